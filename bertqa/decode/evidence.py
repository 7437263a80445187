"""What the logits say for and against the best span: the input to its score."""

import math
from bisect import bisect_left
from typing import NamedTuple

from bertqa.decode.spans import Reading
from bertqa.text.document import Document

_NEGLIGIBLE = 20.0  # A window this far behind changes no score.


class Evidence(NamedTuple):
    margin: float  # How much likelier the span is than no answer.
    lexical: float  # How far its window lags the one that best matches the question's words.
    share: float  # The probability of its text within the window.
    lead: float  # How far ahead it is of another window's different answer.


def weigh(readings: list[Reading], documents: list[Document], start: int, end: int) -> Evidence:
    """`readings` are sorted best first, and the first has its span at `start:end`.

    The same text elsewhere is never a rival, so a fact stated twice does not lower the score.
    """
    best = readings[0]
    text = documents[best.window.document].text
    answer, lead = text[start:end], _NEGLIGIBLE
    for other in readings[1:]:
        if best.rank - other.rank >= lead:
            break
        other_start, other_end = other.characters()
        same_place = other.window.document == best.window.document and other_start < end and start < other_end
        if not same_place and documents[other.window.document].text[other_start:other_end] != answer:
            lead = best.rank - other.rank
    return Evidence(best.margin, best.window.lexical, _share_of_text(best, text, answer), lead)


def _share_of_text(reading: Reading, text: str, answer: str) -> float:
    _, tokens, _, first, size, _, _ = reading.window
    starts, ends, edges = tokens.places
    left, right = starts.item(first), ends.item(first + size - 1)
    if text.count(answer, left, right) < 2:
        return reading.share
    found = []
    while (left := text.find(answer, left, right)) >= 0:
        found.append(left)
        left += len(answer)
    share, logits = reading.share, reading.logits
    for side, (offsets, shift, own) in enumerate(((starts, 0, reading.opening), (ends, len(answer), reading.closing))):
        offsets, others = offsets[first : first + size], 0.0
        for character in found:
            at = bisect_left(offsets.data, character + shift)
            if at != own and at < size and offsets.item(at) == character + shift and edges.item(side, first + at):
                others += math.exp(min(logits.item(at, side) - logits.item(own, side), _NEGLIGIBLE))
        share *= 1 + others
    return min(1.0, share)


def share_of_the_rest(readings: list[Reading], ranks: list[float]) -> list[float]:
    """How the probability that the best span lacks is divided among spans of these ranks."""
    best = readings[0]
    place, rest = (best.window.document, best.characters()), 0.0
    for reading in readings:
        if best.rank - reading.rank > 3 * _NEGLIGIBLE:
            break
        seen_again = (reading.window.document, reading.characters()) == place
        rest += math.exp(reading.rank - best.rank) * (1 / max(reading.share, 1e-30) - seen_again)
    return [math.exp(rank - best.rank) / max(rest, 1e-5) for rank in ranks]
