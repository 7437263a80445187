"""A short cut to the very same ids through a WordPiece tokenizer, such as BERT's.

`tokenizers` takes longer over a question's passages than a GPU takes to rerank them. But WordPiece splits a text at
every space and punctuation mark, and then looks at each word alone, so a word's ids can be remembered.
"""

from array import array
from functools import partial

import numpy as np
import tokenizers
from tokenizers import models, normalizers, pre_tokenizers

from bertqa.support.arrays import Ints
from bertqa.support.word_cache import WordCache

_SPACED = [(b"\n", b" "), *((bytes([mark]), b" %c " % mark) for mark in b",.-()")]  # Fewer words are then new.


class WordPiece:
    def __init__(self, tokenizer: tokenizers.Tokenizer) -> None:
        self._tokenizer, self._is_uncased = tokenizer, tokenizer.normalizer.lowercase
        self._words = WordCache(partial(_ids_of_word, tokenizer, tokenizer.model))

    @staticmethod
    def suits(tokenizer: tokenizers.Tokenizer) -> bool:
        return (
            isinstance(tokenizer.normalizer, normalizers.BertNormalizer)
            and isinstance(tokenizer.pre_tokenizer, pre_tokenizers.BertPreTokenizer)
            and isinstance(tokenizer.model, models.WordPiece)
            and all(token.special for token in tokenizer.get_added_tokens_decoder().values())
        )

    def ids(self, text: str) -> Ints:
        spaced = text.encode().lower() if self._is_uncased else text.encode()  # Of bytes, only ASCII is lowered.
        for mark, apart in _SPACED:
            spaced = spaced.replace(mark, apart)
        return np.frombuffer(bytearray().join(map(self._words.__getitem__, filter(None, spaced.split(b" ")))), np.int32)

    def warm_word_cache(self) -> None:
        """Most words of most texts are tokens themselves."""
        tokens = ((token.encode(), number) for token, number in self._tokenizer.get_vocab().items())
        longest = self._tokenizer.model.max_input_chars_per_word
        self._words.update((t, array("i", [n]).tobytes()) for t, n in tokens if t.isalnum() and len(t) <= longest)


def _ids_of_word(tokenizer: tokenizers.Tokenizer, model: models.WordPiece, word: bytes) -> bytes:
    if word.isalnum():  # There is nothing to normalize or split, and that is most of the library's time.
        return array("i", [token.id for token in model.tokenize(word.decode())]).tobytes()
    return array("i", tokenizer.encode(word.decode()).ids).tobytes()
