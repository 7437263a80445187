"""The n best spans of a question, across all of its windows."""

import heapq
from typing import NamedTuple

import numpy as np

from bertqa.decode.spans import BLOCKED, Reading


class Span(NamedTuple):
    rank: float
    document: int
    start: int
    end: int
    start_logit: float
    end_logit: float


def top_spans(readings: list[Reading], count: int, max_answer_length: int, distinct: bool) -> list[Span]:
    """Best first. `readings` must be sorted best first too. A window is searched only once it could win a place."""
    queue = [(-reading.rank, number) for number, reading in enumerate(readings)]
    searches: dict[int, _Search] = {}
    chosen: list[Span] = []
    places: dict[int, set[tuple[int, int]]] = {}
    while queue and len(chosen) < count:
        _, number = heapq.heappop(queue)
        if number not in searches:
            searches[number] = _Search(readings[number], max_answer_length)
        search = searches[number]
        span = search.best
        taken = places.setdefault(span.document, set())
        if distinct:
            clash = next(((start, end) for start, end in taken if start < span.end and span.start < end), None)
        else:
            clash = (span.start, span.end) if (span.start, span.end) in taken else None
        if clash is None:
            chosen.append(span)
            taken.add((span.start, span.end))
        if search.advance((clash or (span.start, span.end)) if distinct else None):
            heapq.heappush(queue, (-search.best.rank, number))
    return chosen


class _Search:
    """Every span of one window, as a table of opening by length from which spans are struck out."""

    def __init__(self, reading: Reading, max_answer_length: int) -> None:
        window = self._window = reading.window
        self._reading, self._longest = reading, min(max_answer_length, window.size)
        self._starts = window.tokens.starts[window.first : window.first + window.size]
        self._ends = window.tokens.ends[window.first : window.first + window.size]
        self._closings = np.arange(window.size)[:, None] + np.arange(self._longest)
        ends = np.concatenate([reading.logits[1], np.full(self._longest, BLOCKED)])
        self._table = reading.logits[0, :, None] + ends[self._closings]
        self._cell = reading.opening, reading.closing - reading.opening
        self._offset = reading.rank - self._table.item(self._cell)
        self.best = self._span(reading.rank)

    def advance(self, overlapping: tuple[int, int] | None) -> bool:
        """Strike out the best span, and all that overlap a range of characters. False if none is left."""
        self._table[self._cell] = BLOCKED
        if overlapping:
            first = int(self._ends.searchsorted(np.int32(overlapping[0]), "right"))
            rows = slice(max(0, first - self._longest), int(self._starts.searchsorted(np.int32(overlapping[1]))))
            self._table[rows][self._closings[rows] >= first] = BLOCKED
        self._cell = divmod(int(self._table.argmax()), self._longest)
        value = self._table.item(self._cell)
        if value < BLOCKED / 2:
            return False
        self.best = self._span(min(value + self._offset, self.best.rank))
        return True

    def _span(self, rank: float) -> Span:
        opening, closing, logits = self._cell[0], sum(self._cell), self._reading.logits
        start, end = self._starts.item(opening), self._ends.item(closing)
        return Span(rank, self._window.document, start, end, logits.item(0, opening), logits.item(1, closing))
