"""The best span of every window in a batch."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bertqa.arrays import BEST_SPAN, Array, Floats
from bertqa.text.features import pack_edges
from bertqa.text.windows import Window

BLOCKED = -1e30  # Finite, so that sums and differences of blocked logits never make NaN.
LEXICAL_WEIGHT = 2.0


class Reading(NamedTuple):
    """What the network made of one window. Positions count from the window's first document token."""

    rank: float  # The margin plus the lexical score: the one scale for all windows.
    margin: float  # The best span's logits, less the no-answer logits.
    null_logits: tuple[float, float]
    opening: int
    closing: int
    share: float  # The span's probability within the window.
    logits: Floats  # (size, 2)
    window: Window

    def characters(self) -> tuple[int, int]:
        (starts, ends, _), first = self.window.tokens.places, self.window.first
        return starts.item(first + self.opening), ends.item(first + self.closing)


def read_logits(
    windows: Sequence[Window], logits: Floats, max_answer_length: int, spans: Array | None = None
) -> Iterator[Reading | None]:
    """None for a window that holds no whole word. `spans` are given if the backend has searched already."""
    if spans is None:
        width = max(window.length for window in windows)
        spans = best_spans(logits[:, :width], pack_edges(windows, width), max_answer_length)
    nulls = zip(*logits[:, 0].T.tolist(), strict=True)
    for row, (window, (opening, closing, share), null) in enumerate(zip(windows, spans.tolist(), nulls, strict=True)):
        if opening < 0:
            yield None
            continue
        lead = len(window.lead)
        margin = logits.item(row, opening, 0) + logits.item(row, closing, 1) - (null[0] + null[1])
        rank, own = margin + LEXICAL_WEIGHT * window.lexical, logits[row, lead : lead + window.size].copy()
        yield Reading(rank, margin, null, opening - lead, closing - lead, share, own, window)


def best_spans(logits: Floats, edges: Array, max_answer_length: int) -> Array:
    """Each row's BEST_SPAN. `plugins/spans.cu` finds the same on a GPU."""
    count, width, _ = logits.shape
    longest = min(max_answer_length, width)
    scores = np.full((count, 2, width + longest - 1), BLOCKED, np.float32)
    np.copyto(scores[:, :, :width], logits.transpose(0, 2, 1), where=edges)

    openings = (scores[:, 0, :width] + _running_max(scores[:, 1], longest)).argmax(axis=1)
    peaks = np.maximum.reduce(scores, axis=2, keepdims=True)
    normalizers = np.log(np.add.reduce(np.exp(scores - peaks), axis=2)) + peaks[:, :, 0]

    spans = []
    for own, opening, (of_starts, of_ends) in zip(scores, openings.tolist(), normalizers.tolist(), strict=True):
        closing = opening + int(own[1, opening : opening + longest].argmax())
        value = own.item(0, opening) + own.item(1, closing)
        share = math.exp(min(0.0, value - of_starts - of_ends))
        spans.append((opening, closing, share) if value > BLOCKED / 2 else (-1, -1, 0.0))
    return np.array(spans, BEST_SPAN)


def _running_max(values: Floats, length: int) -> Floats:
    """`result[:, i] = values[:, i : i + length].max(axis=1)` wherever that many are left, by doubling."""
    covered = 1
    while covered < length:
        step = min(covered, length - covered)
        values = np.maximum(values[:, :-step], values[:, step:])
        covered += step
    return values
