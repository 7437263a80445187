"""Cuts a long text where the cut cannot change its tokens, so that the pieces can be tokenized in parallel."""

import re
from itertools import pairwise

import tokenizers

PIECE_CHARACTERS = 8192
_NEIGHBOURHOOD = 128
_TRIES = 4
_LONE_SPACE = re.compile(r"(?<=[!-~\w]) (?=\w)")


def cut(tokenizer: tokenizers.Tokenizer, text: str) -> list[tuple[int, int]]:
    """The (start, end) of each piece."""
    cuts, reach = [0], PIECE_CHARACTERS
    while (target := cuts[-1] + reach) < len(text) - 2 * _NEIGHBOURHOOD:
        if space := _LONE_SPACE.search(text, target, target + PIECE_CHARACTERS // 2):
            found: int | None = space.start()
        else:
            found = _tested_cut(tokenizer, text, target - _NEIGHBOURHOOD, target, between_words=True)
        if found is None and reach == PIECE_CHARACTERS:
            # Inside one huge word the tokens depend on where it began, so read on from the last cut.
            found = _tested_cut(tokenizer, text, cuts[-1], target, between_words=False)
        if found is None:
            reach += PIECE_CHARACTERS
        else:
            cuts.append(found)
            reach = PIECE_CHARACTERS
    return list(pairwise([*cuts, len(text)]))


def _tested_cut(tokenizer: tokenizers.Tokenizer, text: str, start: int, target: int, between_words: bool) -> int | None:
    """A token boundary just past `target` at which the text around it tokenizes the same, cut or whole."""
    around = text[start : target + 2 * _NEIGHBOURHOOD]
    whole = tokenizer.encode(around, add_special_tokens=False)
    ids, offsets, words = whole.ids, whole.offsets, whole.word_ids
    boundaries = [
        token
        for token in range(max(1, len(ids) - 8 * _NEIGHBOURHOOD), len(ids))
        if offsets[token - 1][1] <= offsets[token][0]
        and 0 <= start + offsets[token][0] - target < _NEIGHBOURHOOD
        and (words[token - 1] != words[token] or not between_words)
    ]
    for token in boundaries[:_TRIES]:
        at = offsets[token][0]
        if tokenizer.encode(around[at:], add_special_tokens=False).ids != ids[token:]:
            continue
        if not between_words or tokenizer.encode(around[:at], add_special_tokens=False).ids == ids[:token]:
            return int(start + at)
    return None
