"""Remembers what a function gives for each word."""

from collections.abc import Callable, Sized
from typing import TypeVar

_Word = TypeVar("_Word", bound=Sized)
_Value = TypeVar("_Value")

_LONGEST_WORD = 100
_REMEMBERED = 1 << 15


class WordCache(dict[_Word, _Value]):
    """A text's words are looked up in half the time that `lru_cache` takes. What `update` puts in stays for good."""

    def __init__(self, function: Callable[[_Word], _Value]) -> None:
        self._function = function
        self._from_texts: list[_Word] = []

    def __missing__(self, word: _Word) -> _Value:
        value = self._function(word)
        if len(self._from_texts) >= _REMEMBERED:
            self.forget()
        if len(word) <= _LONGEST_WORD:
            self[word] = value
            self._from_texts.append(word)
        return value

    def forget(self) -> None:
        from_texts, self._from_texts = self._from_texts, []
        for word in from_texts:
            self.pop(word, None)
