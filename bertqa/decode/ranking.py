"""Turns the readings of one question into scored answers."""

import math
from dataclasses import dataclass
from typing import Any

from bertqa.decode.calibration import Calibration
from bertqa.decode.candidates import Span, top_spans
from bertqa.decode.evidence import share_of_the_rest, weigh
from bertqa.decode.options import Options
from bertqa.decode.spans import Reading
from bertqa.text.document import Document, page_at
from bertqa.text.sentences import Sentences


@dataclass(frozen=True)
class Answer:
    """One candidate. `result.documents[a.document].text[a.start:a.end] == a.text`."""

    text: str
    start: int
    end: int
    score: float
    context: str
    document: int
    source: str | None
    page: int | None
    start_logit: float
    end_logit: float


class Ranking:
    """Scores the best span at once. The search for the runners-up waits until someone wants them."""

    def __init__(
        self, readings: list[Reading], documents: list[Document], options: Options, calibration: Calibration
    ) -> None:
        if len(readings) > 1:
            readings.sort(key=lambda reading: (-reading.rank, reading.window.document, reading.window.first))
        self._readings, self._documents, self._options = readings, documents, options
        self.document = readings[0].window.document
        self.start, self.end = readings[0].characters()
        self.evidence = weigh(readings, documents, self.start, self.end)
        self.answerable, self.score = calibration._chances(self.evidence)

    def answers(self) -> list[Answer]:
        spans = self._spans(self._options.distinct)
        scores, spare = [self.score], self.answerable - self.score
        left = spare
        for share in share_of_the_rest(self._readings, [span.rank for span in spans[1:]]):
            scores.append(min(spare * share, scores[-1], left))
            left -= scores[-1]
        sentences = {number: Sentences(self._documents[number].text) for number in {span.document for span in spans}}
        return [self._answer(span, score, sentences[span.document]) for span, score in zip(spans, scores, strict=True)]

    def classic_nbest(self) -> list[dict[str, Any]]:
        """Overlapping spans, each text once, with the empty answer among them where it is allowed."""
        best, top_k = self._readings[0], self._options.top_k
        entries: dict[str, Span] = {}
        wanted = top_k
        while True:
            spans = self._spans(distinct=False, count=wanted)
            for span in spans:
                entries.setdefault(self._documents[span.document].text[span.start : span.end], span)
            if len(entries) >= top_k or len(spans) < wanted or wanted >= 16 * top_k:
                break
            wanted *= 4
        if self._options.threshold != math.inf:
            entries[""] = Span(best.rank - best.margin, 0, 0, 0, *best.null_logits)
        ranked = sorted(entries.items(), key=lambda entry: -entry[1].rank)[:top_k]
        weights = [math.exp(span.rank - ranked[0][1].rank) for _, span in ranked]
        total = sum(weights)
        return [
            {"text": text, "probability": weight / total, "start_logit": span.start_logit, "end_logit": span.end_logit}
            for (text, span), weight in zip(ranked, weights, strict=True)
        ]

    def _spans(self, distinct: bool, count: int | None = None) -> list[Span]:
        return top_spans(self._readings, count or self._options.top_k, self._options.max_answer_length, distinct)

    def _answer(self, span: Span, score: float, sentences: Sentences) -> Answer:
        _, number, start, end, start_logit, end_logit = span
        document = self._documents[number]
        text, page = document.text, page_at(document, start)
        left, right = sentences.around(start, end)
        return Answer(
            text[start:end], start, end, score, text[left:right], number, document.source, page, start_logit, end_logit
        )
