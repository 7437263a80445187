"""Whether two passages say almost the same."""

from functools import cache
from itertools import pairwise

_SHARED_PAIRS = 0.8  # Near-copies share this much of their pairs of neighbouring words.

_Pairs = frozenset[int]  # Their hashes.


class Likeness:
    """Most texts bring so many pairs that no earlier one had that they need not be compared with each of them."""

    def __init__(self) -> None:
        self._met: set[int] = set()
        self._is_novel: dict[str, bool] = {}
        self._pairs, self._are_alike = cache(_pairs), cache(_are_alike)

    def alike(self, text: str, others: list[str]) -> list[int]:
        """The places in `others` of its near-copies. Each of those must have been a `text` before."""
        if (is_novel := self._is_novel.get(text)) is None:
            words, before = _words(text), len(self._met)
            self._met.update(map(hash, pairwise(words)))
            is_novel = self._is_novel[text] = len(self._met) - before > (1 - _SHARED_PAIRS) * len(words)
        return [
            at
            for at, other in enumerate(others)
            if other == text
            or (not (is_novel and self._is_novel[other]) and self._are_alike(self._pairs(text), self._pairs(other)))
        ]


def _words(text: str) -> list[str]:
    return ["", *text.lower().split(), ""]


def _pairs(text: str) -> _Pairs:
    return frozenset(map(hash, pairwise(_words(text))))


def _are_alike(first: _Pairs, second: _Pairs) -> bool:
    needed = _SHARED_PAIRS * max(len(first), len(second))
    return min(len(first), len(second)) >= needed and len(first & second) >= needed
