"""The span search. A span's value is its first token's start logit plus its last token's end logit.

`SpanTable` is the reference, and lists a row's spans in turn. `best_spans` finds just the first for a whole batch.
The `cuda` backend has a compiled form of both, in `plugins/spans.cu`.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bertqa.support.arrays import BEST_SPAN, Array, Floats

_BLOCKED = -1e30  # Finite, so that sums and differences of blocked logits never make NaN.
_FLOOR = _BLOCKED / 2  # Any sum with a blocked logit is below this.


class TokenSpan(NamedTuple):
    first: int
    last: int


class AllowedSpans(NamedTuple):
    """One row's logits, and which of its spans may be answers."""

    logits: Floats  # (length, 2)
    boundaries: Array  # (2, length): where a span may start, and where it may end.
    max_answer_length: int
    scopes: Array | None = None  # (2, length), for starts and for ends. A span's two ends must have the same.


class SpanTable:
    """The value of every span of one row, by its first and last token."""

    def __init__(self, allowed: AllowedSpans) -> None:
        logits, boundaries, max_answer_length, scopes = allowed
        length = len(logits)
        starts, ends = np.where(boundaries, logits.T, np.float32(_BLOCKED))
        penalties = _length_penalties(max(length, 512), max_answer_length)[:length, :length]
        if scopes is None:
            self._values = penalties + ends
        else:  # The starts in one scope have the same ends, and copying a row is far quicker than masking it.
            each_scope = np.arange(int(scopes[0].max()) + 1)[:, None]
            self._values = np.where(scopes[1] == each_scope, ends, np.float32(_BLOCKED)).take(scopes[0], axis=0)
            self._values += penalties
        self._values += starts[:, None]

    def best(self) -> TokenSpan | None:
        """Of those that are left."""
        first, last = divmod(int(self._values.argmax()), len(self._values))
        return TokenSpan(first, last) if self._values.item(first, last) > _FLOOR else None

    def remove(self, span: TokenSpan) -> None:
        self._values[span] = _BLOCKED

    def remove_overlapping(self, span: TokenSpan) -> None:
        self._values[: span.last + 1, span.first :] = _BLOCKED


SpansApart = Callable[[AllowedSpans, Sequence[TokenSpan], int], Iterator[tuple[int, int]]]


def spans_apart(allowed: AllowedSpans, taken: Sequence[TokenSpan], count: int) -> Iterator[TokenSpan]:
    """Up to `count` spans, each the best that overlaps no earlier one and none of `taken`."""
    table = SpanTable(allowed)
    for span in taken:
        table.remove_overlapping(span)
    while count and (best := table.best()):
        yield best
        table.remove_overlapping(best)
        count -= 1


@lru_cache(4)
def _length_penalties(size: int, longest: int) -> Floats:
    """Zero for the spans of an allowed length."""
    lengths = np.arange(2 - size, size + 1)
    by_length = np.where((lengths >= 1) & (lengths <= min(longest, size)), np.float32(0), np.float32(_BLOCKED))
    return sliding_window_view(by_length, size)[::-1]  # A view, which fits in the processor's nearest cache.


def best_spans(logits: Floats, boundaries: Array, max_answer_length: int) -> Array:
    """Each row's BEST_SPAN. `logits` is (rows, length, 2), and `boundaries` (rows, 2, length)."""
    rows, width, _ = logits.shape
    longest = min(max_answer_length, width)
    scores = np.full((rows, 2, width + longest - 1), _BLOCKED, np.float32)
    np.copyto(scores[:, :, :width], logits.transpose(0, 2, 1), where=boundaries)

    starts = (scores[:, 0, :width] + _running_max(scores[:, 1], longest)).argmax(axis=1)
    peaks = scores.max(axis=2, keepdims=True)
    normalizers = np.log(np.exp(scores - peaks).sum(axis=2)) + peaks[:, :, 0]

    spans = []
    for row, start, (of_starts, of_ends) in zip(scores, starts.tolist(), normalizers.tolist(), strict=True):
        end = start + int(row[1, start : start + longest].argmax())
        value = row.item(0, start) + row.item(1, end)
        probability = math.exp(min(0.0, value - of_starts - of_ends))
        spans.append((start, end, probability) if value > _FLOOR else (-1, -1, 0.0))
    return np.array(spans, BEST_SPAN)


def _running_max(values: Floats, length: int) -> Floats:
    """`result[:, i] = values[:, i : i + length].max(axis=1)` wherever that many are left, by doubling."""
    covered = 1
    while covered < length:
        step = min(covered, length - covered)
        values = np.maximum(values[:, :-step], values[:, step:])
        covered += step
    return values
