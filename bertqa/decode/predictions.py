"""What the network made of each window."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bertqa.backends.span_search import AllowedSpans, SpansApart, TokenSpan
from bertqa.support.arrays import Array, Floats
from bertqa.text.windows import Window


class WindowPrediction(NamedTuple):
    """A window's logits and its best span. Positions count from the window's first document token."""

    score: float  # The margin plus the window's prior: the one scale on which all windows' spans are ranked.
    margin: float  # The best span's logits, less the no-answer logits.
    null_start_logit: float
    null_end_logit: float
    start: int
    end: int
    probability: float  # Of the span, within the window.
    logits: Floats  # (size, 2)
    window: Window
    spans_apart: SpansApart  # Its backend's search for runners-up.

    @property
    def null_logits(self) -> tuple[float, float]:
        return self.null_start_logit, self.null_end_logit

    def characters(self) -> tuple[int, int]:
        return self.window.characters_of(self.start, self.end)

    def margin_of(self, span: TokenSpan) -> float:
        return self.logits.item(span.first, 0) + self.logits.item(span.last, 1) - sum(self.null_logits)

    def allowed_spans(self, max_answer_length: int) -> AllowedSpans:
        """Its spans of whole words that leave nothing half open."""
        scopes = self.window.scopes()
        of_tokens = scopes.of_tokens if scopes.number > 1 else None
        return AllowedSpans(self.logits, self.window.boundaries(), max_answer_length, of_tokens)


def predictions_from(
    windows: Sequence[Window], logits: Floats, spans: Array, max_answer_length: int, spans_apart: SpansApart
) -> Iterator[WindowPrediction | None]:
    """From a batch's logits and each row's BEST_SPAN. None for a window that holds no whole word."""
    rows = zip(windows, spans.tolist(), *logits[:, 0].T.tolist(), strict=True)
    for row, (window, (start, end, probability), null_start, null_end) in enumerate(rows):
        if start < 0:
            yield None
            continue
        margin = logits.item(row, start, 0) + logits.item(row, end, 1) - (null_start + null_end)
        score, skipped = margin + window.match.prior, len(window.prefix)
        start, end, own = start - skipped, end - skipped, logits[row, skipped : skipped + window.size].copy()
        found = WindowPrediction(score, margin, null_start, null_end, start, end, probability, own, window, spans_apart)
        # A backend's search knows nothing of brackets and paragraphs, so the rare span that cuts one is found again.
        yield _balanced(found, max_answer_length) if window.leaves_its_scope(start, end) else found


def _balanced(found: WindowPrediction, max_answer_length: int) -> WindowPrediction | None:
    """The window's best span that leaves nothing half open."""
    if (tokens := next(found.spans_apart(found.allowed_spans(max_answer_length), (), 1), None)) is None:
        return None
    margin = found.margin_of(best := TokenSpan(*tokens))
    # The network's choice differed only by a mark or a few words, so this span inherits its probability.
    overlaps = best.first <= found.end and found.start <= best.last
    probability = found.probability * (1.0 if overlaps else math.exp(margin - found.margin))
    score = margin + found.window.match.prior
    return found._replace(score=score, margin=margin, start=best.first, end=best.last, probability=probability)
