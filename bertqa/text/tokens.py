"""A tokenized text."""

from collections.abc import Callable

import numpy as np

from bertqa.arrays import Array, Ints
from bertqa.text.lexical import term_index
from bertqa.text.offsets import TokenOffsets, find_offsets
from bertqa.text.scopes import FARTHEST, TokenScopes, token_scopes
from bertqa.text.visible import Visible

_SEARCHED_WHOLE = 4 * FARTHEST


class Tokens:
    """Only the ids are found at once. The rest waits for its first use, which may be while a GPU reads the ids.

    `base` is where `text` starts in its document, if it is a passage of one. The ids are those of `seen`.
    """

    __slots__ = ("_last_scopes", "_offsets", "_terms", "_visible", "base", "ids", "text")

    def __init__(self, text: str, seen: Visible, ids: Ints, raw_offsets: Callable[[], Ints], base: int = 0) -> None:
        self.text, self._visible, self.ids, self.base = text, seen, ids, base
        self._offsets: TokenOffsets | Callable[[], Ints] = raw_offsets
        self._terms: Array | None = None
        self._last_scopes: tuple[object, TokenScopes | None] = None, None

    @property
    def offsets(self) -> TokenOffsets:
        if callable(offsets := self._offsets):
            seen = self._visible
            starts, ends, boundaries = find_offsets(seen.text, offsets())
            given = np.array((seen.given_starts(starts), seen.given_ends(ends)), np.int32)
            if self.base:
                given += self.base
            offsets = self._offsets = TokenOffsets(given[0], given[1], boundaries)
        return offsets

    @property
    def terms(self) -> Array:
        if self._terms is None:
            self._terms = term_index(self._visible)
        return self._terms

    def scopes(self, first: int, size: int) -> TokenScopes:
        """`token_scopes` of a run of tokens. The text just outside it may hold the other half of a pair."""
        if len(self.text) <= _SEARCHED_WHOLE:  # Its windows overlap so much that one search is quicker than one each.
            of_tokens, number = self._scopes_of_run(0, len(self.ids))
            return TokenScopes(of_tokens[:, first : first + size], number)
        return self._scopes_of_run(first, size)

    def _scopes_of_run(self, first: int, size: int) -> TokenScopes:
        run, scopes = self._last_scopes  # Many questions in a row are often about one paragraph.
        if scopes is None or run != (first, size):
            starts, ends = (each[first : first + size] for each in self.offsets[:2])
            low = max(0, starts.item(0) - self.base - FARTHEST)
            shift = low + self.base
            scopes = token_scopes(self.text[low : ends.max() - self.base + FARTHEST], starts - shift, ends - shift)
            self._last_scopes = (first, size), scopes
        return scopes

    def __getstate__(self) -> object:
        self._offsets = self.offsets  # Or the whole tokenizer would be pickled too.
        return super().__getstate__()
