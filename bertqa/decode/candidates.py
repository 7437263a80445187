"""The n best spans of a question, across all of its windows."""

import heapq
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bertqa.arrays import Floats
from bertqa.decode.spans import BLOCKED, Reading


class Span(NamedTuple):
    rank: float
    document: int
    start: int
    end: int
    start_logit: float
    end_logit: float


_Place = tuple[int, int]  # A first and a last token of a document.


def top_spans(readings: list[Reading], count: int, max_answer_length: int, distinct: bool) -> list[Span]:
    """Best first. `readings` must be sorted best first too. A window is searched only once it could win a place."""
    queue = [(-reading.rank, number) for number, reading in enumerate(readings)]
    searches: dict[int, _Search] = {}
    chosen: dict[tuple[int, int, int], Span] = {}  # By characters: a blank token opens where the next one does.
    places: dict[int, list[_Place]] = {}
    while queue and len(chosen) < count:
        _, number = heapq.heappop(queue)
        if number not in searches:
            searches[number] = _Search(readings[number], max_answer_length)
        search, clash = searches[number], None
        first, last = place = search.place
        taken = places.setdefault(search.document, [])
        if distinct and len(searches) > 1:  # A window never offers what overlaps its own spans.
            clash = next(((a, b) for a, b in taken if a <= last and first <= b), None)
        if clash is None:
            span = search.span()
            chosen.setdefault((span.document, span.start, span.end), span)
            taken.append(place)
        if search.advance((clash or place) if distinct else None):
            heapq.heappush(queue, (-search.rank, number))
    return list(chosen.values())


class _Search:
    """Every span of one window, as a table of opening by length from which spans are struck out."""

    def __init__(self, reading: Reading, max_answer_length: int) -> None:
        window = reading.window
        self.document, self._first, self._places = window.document, window.first, window.tokens.places
        self._logits, self._longest = reading.logits, min(max_answer_length, window.size)
        scores = np.full((2, window.size + self._longest), BLOCKED, np.float32)
        edges = self._places.edges[:, window.first : window.first + window.size]
        np.copyto(scores[:, : window.size], reading.logits.T, where=edges)
        # A sliding window over the end logits, made several times as fast as by `sliding_window_view`.
        by_length = np.ndarray((window.size, self._longest), np.float32, scores[1], strides=(4, 4))
        self._table = np.add(scores[0, : window.size, None], by_length, order="C")

        self._cell = reading.opening, reading.closing - reading.opening
        self._offset = reading.rank - self._table.item(self._cell)
        self.rank = reading.rank

    @property
    def place(self) -> _Place:
        opening, extra = self._cell
        return self._first + opening, self._first + opening + extra

    def span(self) -> Span:
        (first, last), (opening, extra) = self.place, self._cell
        start, end = self._places.starts.item(first), self._places.ends.item(last)
        start_logit, end_logit = self._logits.item(opening, 0), self._logits.item(opening + extra, 1)
        return Span(self.rank, self.document, start, end, start_logit, end_logit)

    def advance(self, overlapping: _Place | None) -> bool:
        """Strike out the best span, or all that overlap a place. False if none is left."""
        table, longest = self._table, self._longest
        if overlapping:
            first = max(0, overlapping[0] - self._first)
            table[first : overlapping[1] - self._first + 1] = BLOCKED
            before = table[max(0, first - longest) : first]
            np.minimum(before, _ceilings(longest)[longest - len(before) :], out=before)
        else:
            table[self._cell] = BLOCKED
        cell = int(table.argmax())
        if (value := table.item(cell)) < BLOCKED / 2:
            return False
        self._cell = divmod(cell, longest)
        self.rank = min(value + self._offset, self.rank)
        return True


@lru_cache(32)
def _ceilings(longest: int) -> Floats:
    """For the rows of the table just before a token: BLOCKED where a span reaches it."""
    steps = np.arange(longest)
    return np.where(steps[:, None] + steps >= longest, BLOCKED, np.inf).astype(np.float32)
