"""A quicker way for one short text through a byte-level BPE tokenizer, such as RoBERTa's.

`tokenizers` spends longer splitting a paragraph into words than a GPU spends reading it. So the words are found here,
and only merged into tokens there.
"""

import re
from array import array
from codecs import charmap_decode
from collections.abc import Iterable
from functools import lru_cache, partial
from itertools import accumulate

import numpy as np
import tokenizers
from tokenizers import models, pre_tokenizers

from bertqa.arrays import Ints

_LONGEST_TEXT = 8192  # Past this, all cores together are quicker.
_LONGEST_WORD = 100
_REMEMBERED = 1 << 15

_WORD = re.compile(r" ?(?:[A-Za-z]+|[0-9]+)|'(?:[stmd]|re|ve|ll)| ?[^\sA-Za-z0-9]+|\s+(?!\S)|\s+", re.ASCII)
_NOT_ASCII = re.compile(r"[^\0-\x7f]")
_SPLITTER = pre_tokenizers.ByteLevel(add_prefix_space=False)

# The vocabulary spells a printable byte as itself, and the others with the letters from U+0100 on.
_UNPRINTABLE = [byte for byte in range(256) if not chr(byte).isprintable() or byte == 32]
_SPELLING = "".join(chr(256 + _UNPRINTABLE.index(byte) if byte in _UNPRINTABLE else byte) for byte in range(256))


class ByteLevel:
    """Its methods give None for a text that must take the usual way."""

    def __init__(self, tokenizer: tokenizers.Tokenizer) -> None:
        self._tokens_of = lru_cache(_REMEMBERED)(partial(_merge, tokenizer.model))

    @staticmethod
    def suits(tokenizer: tokenizers.Tokenizer) -> bool:
        model, splitter = tokenizer.model, tokenizer.pre_tokenizer
        return (
            tokenizer.normalizer is None
            and isinstance(splitter, pre_tokenizers.ByteLevel)
            and splitter.use_regex
            and not splitter.add_prefix_space
            and isinstance(model, models.BPE)
            and not model.dropout
            and all(token.special for token in tokenizer.get_added_tokens_decoder().values())
        )

    def ids(self, text: str) -> list[int] | None:
        tokens = self._tokens(text)
        return None if tokens is None else array("i", tokens)[::2].tolist()

    def encode(self, text: str) -> tuple[Ints, Ints] | None:
        """The ids, and the (tokens, 2) character offsets."""
        if (tokens := self._tokens(text)) is None:
            return None
        table = np.frombuffer(tokens, np.int32)
        offsets = np.zeros((2, len(table) // 2), np.int32)
        np.add.accumulate(table[1::2], out=offsets[1])
        offsets[0, 1:] = offsets[1, :-1]
        if not text.isascii():
            characters = np.add.accumulate(np.frombuffer(text.encode(), np.int8) >= -64, dtype=np.int32)
            offsets[0], offsets[1] = characters.take(offsets[0]) - 1, characters.take(offsets[1] - 1)
        return table[::2].copy(), offsets.T

    def forget(self) -> None:
        self._tokens_of.cache_clear()

    def _tokens(self, text: str) -> bytes | None:
        if len(text) > _LONGEST_TEXT:
            return None
        if text.isascii():
            words: Iterable[str] = _WORD.findall(text)
        else:
            ends = list(accumulate(map(len, _WORD.findall(_NOT_ASCII.sub(lambda match: _stand_in(match[0]), text)))))
            words = map(text.__getitem__, map(slice, [0, *ends], ends))
        try:
            return b"".join(map(self._tokens_of, words))
        except _UnusualWordError:
            return None


class _UnusualWordError(Exception):
    pass


def _merge(model: models.BPE, word: str) -> bytes:
    """Each token's id and number of bytes."""
    spelled = charmap_decode(word.encode(), "strict", _SPELLING)[0]
    numbers, unspelled = array("i"), len(spelled)
    for token in model.tokenize(spelled):
        size = len(token.value)
        numbers.extend((token.id, size))
        unspelled -= size
    if unspelled or len(word) > _LONGEST_WORD:  # A vocabulary may lack a byte.
        raise _UnusualWordError
    return numbers.tobytes()


@lru_cache(_REMEMBERED)
def _stand_in(character: str) -> str:
    """An ASCII character that splits alike. `tokenizers` is asked, since its Unicode tables are not Python's."""
    return next((each for each in "x0!" if len(_SPLITTER.pre_tokenize_str(each + character)) == 1), "\t")
