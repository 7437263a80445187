"""The best span of every window in a batch."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bertqa.arrays import Floats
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
    logits: Floats  # (2, size): start and end, BLOCKED where no answer may open or close.
    window: Window

    def characters(self) -> tuple[int, int]:
        tokens, first = self.window.tokens, self.window.first
        return tokens.starts.item(first + self.opening), tokens.ends.item(first + self.closing)


def best_spans(windows: Sequence[Window], logits: Floats, max_answer_length: int) -> list[Reading | None]:
    """None for a window that holds no whole word."""
    count, width = len(windows), max(window.size for window in windows)
    longest = min(max_answer_length, width)
    scores = np.full((count, 2, width + longest - 1), BLOCKED, np.float32)
    by_side = logits.transpose(0, 2, 1)
    for row, (lead, tokens, _, first, size, _, _) in enumerate(windows):
        text = by_side[row, :, len(lead) : len(lead) + size]
        np.copyto(scores[row, :, :size], text, where=tokens.edges[:, first : first + size])

    openings = (scores[:, 0, :width] + _running_max(scores[:, 1], longest)).argmax(axis=1)
    peaks = np.maximum.reduce(scores, axis=2, keepdims=True)
    normalizers = np.log(np.add.reduce(np.exp(scores - peaks), axis=2)) + peaks[:, :, 0]

    readings: list[Reading | None] = []
    nulls = zip(*logits[:, 0].T.tolist(), strict=True)
    columns = zip(windows, scores, openings.tolist(), nulls, *normalizers.T.tolist(), strict=True)
    for window, own, opening, null, of_starts, of_ends in columns:
        closing = opening + int(own[1, opening : opening + longest].argmax())
        value = own.item(0, opening) + own.item(1, closing)
        if value < BLOCKED / 2:
            readings.append(None)
            continue
        margin, share = value - (null[0] + null[1]), math.exp(min(0.0, value - of_starts - of_ends))
        rank = margin + LEXICAL_WEIGHT * window.lexical
        readings.append(Reading(rank, margin, null, opening, closing, share, own[:, : window.size].copy(), window))
    return readings


def _running_max(values: Floats, length: int) -> Floats:
    """`result[:, i] = values[:, i : i + length].max(axis=1)` wherever that many are left, by doubling."""
    covered = 1
    while covered < length:
        step = min(covered, length - covered)
        values = np.maximum(values[:, :-step], values[:, step:])
        covered += step
    return values
