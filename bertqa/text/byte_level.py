"""Short cuts through a byte-level BPE tokenizer, such as RoBERTa's, that give the very same tokens and offsets.

`tokenizers` spends longer splitting a paragraph into words, and handing over offsets, than a GPU spends reading it. So
words are found here and only merged there, and offsets follow from the tokens' lengths.
"""

import re
from array import array
from codecs import charmap_decode
from collections.abc import Iterable
from functools import cached_property, lru_cache, partial
from itertools import accumulate

import numpy as np
import tokenizers
from tokenizers import models, pre_tokenizers

from bertqa.support.arrays import Ints
from bertqa.support.word_cache import WordCache

_LETTERS = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u02af"
_WORD = re.compile(
    rf" [{_LETTERS}]+|[{_LETTERS}]+| ?[0-9]+|'(?:[stmd]|re|ve|ll)| ?[^\s{_LETTERS}0-9]+|\s+(?!\S)|\s+", re.ASCII
)
_UNFAMILIAR = re.compile(f"[^\\0-\\x7f{_LETTERS}\u00a1-\u00a9\u00b0\u2010-\u2027]")  # Beyond these letters and signs.
_SPLITTER = pre_tokenizers.ByteLevel(add_prefix_space=False)

# The vocabulary spells a printable byte as itself, and the others with the letters from U+0100 on.
_UNPRINTABLE = [byte for byte in range(256) if not chr(byte).isprintable() or byte == 32]
_SPELLING = "".join(chr(256 + _UNPRINTABLE.index(byte) if byte in _UNPRINTABLE else byte) for byte in range(256))


class ByteLevel:
    def __init__(self, tokenizer: tokenizers.Tokenizer) -> None:
        self._tokenizer, self.words = tokenizer, WordCache(partial(_merged, tokenizer.model))

    @staticmethod
    def suits(tokenizer: tokenizers.Tokenizer) -> bool:
        model, splitter = tokenizer.model, tokenizer.pre_tokenizer
        return (
            tokenizer.normalizer is None
            and isinstance(splitter, pre_tokenizers.ByteLevel)
            and splitter.use_regex
            and not splitter.add_prefix_space
            and isinstance(model, models.BPE)
            and not (model.dropout or model.continuing_subword_prefix or model.end_of_word_suffix)
            and all(model.token_to_id(byte) is not None for byte in _SPELLING)
            and all(token.special for token in tokenizer.get_added_tokens_decoder().values())
        )

    def ids(self, text: str) -> Ints:
        if text.isascii() or not _UNFAMILIAR.search(text):
            words: Iterable[str] = _WORD.findall(text)
        else:
            ends = list(accumulate(map(len, _WORD.findall(_UNFAMILIAR.sub(lambda match: _stand_in(match[0]), text)))))
            words = map(text.__getitem__, map(slice, [0, *ends], ends))
        return np.frombuffer(bytearray().join(map(self.words.__getitem__, words)), np.int32)

    def offsets(self, text: str, ids: Ints) -> Ints:
        """(tokens, 2), in characters."""
        offsets = np.zeros((2, len(ids)), np.int32)
        np.add.accumulate(self._sizes.take(ids), out=offsets[1])
        offsets[0, 1:] = offsets[1, :-1]
        if not text.isascii():
            begun = np.add.accumulate(np.frombuffer(text.encode(), np.int8) >= -64, dtype=np.int32)
            offsets[0], offsets[1] = begun.take(offsets[0]) - 1, begun.take(offsets[1] - 1)
        return offsets.T

    def warm_word_cache(self) -> None:
        """Merge each word of the vocabulary now, since most words of most texts are among them."""
        words = (token.replace(_SPELLING[32], " ") for token in self._tokenizer.get_vocab())
        model = self._tokenizer.model
        self.words.update((word, _merged(model, word)) for word in words if word.isascii())

    @cached_property
    def _sizes(self) -> Ints:
        """Each token's bytes."""
        vocabulary = self._tokenizer.get_vocab()
        sizes = np.zeros(max(vocabulary.values()) + 1, np.int32)
        sizes[list(vocabulary.values())] = list(map(len, vocabulary))
        return sizes


def _merged(model: models.BPE, word: str) -> bytes:
    """Its int32 ids."""
    spelled, _ = charmap_decode(word.encode(), "strict", _SPELLING)
    return array("i", [token.id for token in model.tokenize(spelled)]).tobytes()


@lru_cache(1 << 15)
def _stand_in(character: str) -> str:
    """An ASCII character that splits alike. `tokenizers` is asked, since its Unicode tables are not Python's."""
    return next((each for each in "x0!" if len(_SPLITTER.pre_tokenize_str(each + character)) == 1), "\t")
