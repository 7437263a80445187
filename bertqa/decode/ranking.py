"""Turns the predictions for one question into scored candidates."""

import math
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from itertools import islice
from typing import Any, NamedTuple

from bertqa.decode.answer import Answer
from bertqa.decode.calibration import Calibration
from bertqa.decode.nbest import Span, best_apart, best_overlapping
from bertqa.decode.options import Options
from bertqa.decode.predictions import WindowPrediction
from bertqa.decode.score_features import ScoreFeatures, score_diff, score_features, weight_of_others
from bertqa.decode.units import Widener
from bertqa.text.questions import is_yes_or_no
from bertqa.text.windows import Excerpt, Query

WORTH_A_LOOK = 0.1  # A candidate with at least this chance of being right is shown as a guess.

_SPANS_TRIED_FOR_EACH_TEXT = 16  # A text that stands in many places must not make the search for others endless.
_BLANK: dict[str, Any] = dict.fromkeys(each.name for each in fields(Answer))


class Scores(NamedTuple):
    chance_of_none: float = 1.0
    best: float = 0.0  # The chance that the best span is right.
    features: ScoreFeatures | None = None  # What they were worked out from.

    @property
    def is_worth_a_look(self) -> bool:
        return self.chance_of_none < 0.5 or self.best >= WORTH_A_LOOK


@dataclass(frozen=True)
class Listing:
    """All that a Ranking gives, without the logits. By default, that of a question with no candidates."""

    scores: Scores = field(default_factory=Scores)
    answers: list[Answer] = field(default_factory=list)
    squad_nbest: list[dict[str, Any]] = field(default_factory=list)
    excerpts: list[Excerpt] = field(default_factory=list)

    def answer_dicts(self) -> list[dict[str, Any]]:
        return [each.to_dict() for each in self.answers]

    def listed(self) -> "Listing":
        return self


class Ranking:
    """A question's windows, best first. Scores and runners-up are found from their logits when first asked for."""

    __slots__ = (
        "_answers",
        "_scores",
        "calibration",
        "documents",
        "options",
        "passages",
        "predictions",
        "question",
        "score_diff",
    )

    def __init__(
        self, query: Query, predictions: list[WindowPrediction], options: Options, calibration: Calibration
    ) -> None:
        self.question, self.documents, self.passages = query.question, query.documents, query.passages
        if len(predictions) > 1:
            predictions.sort(key=lambda each: (-each.score, each.window.document, each.window.first))
        self.predictions, self.options, self.calibration = predictions, options, calibration
        self.score_diff = score_diff(predictions[0].margin, predictions[0].window.match.relevance)
        # Not `cached_property`: in Python 3.11 it takes one lock for all instances, which can hang a forked child.
        self._scores: Scores | None = None
        self._answers: list[Answer] | None = None

    @property
    def widener(self) -> Widener | None:
        """None if the answers are spans."""
        if self.options.unit != "span":
            return Widener(self.options.unit, self.documents, self.passages)
        return Widener("sentence", self.documents, self.passages) if is_yes_or_no(self.question) else None

    @property
    def reason(self) -> str | None:
        """Why a field's best candidate, which is worth a look, has no value."""
        return None

    def best_place(self) -> tuple[int, int, int]:
        """The first candidate's document, start and end. This needs no scores and no search."""
        best, widener = self.predictions[0], self.widener
        document, (start, end) = best.window.document, best.characters()
        return (document, *widener.around(document, start, end)) if widener else (document, start, end)

    def gives_an_answer(self) -> bool:
        threshold, calibration = self.options.no_answer_threshold, self.calibration
        if not self.options.allow_no_answer:
            return True
        if threshold is None and calibration.min_score is not None:
            return self.scores.best >= calibration.min_score
        return self.score_diff <= (calibration.threshold if threshold is None else threshold)

    @property
    def scores(self) -> Scores:
        if self._scores is None:
            features = score_features(self.question, self.predictions, self.documents)
            answerable, best = self.calibration.chances(features)
            self._scores = Scores(1 - answerable, best, features)
        return self._scores

    @property
    def answers(self) -> list[Answer]:
        if self._answers is None:
            self._answers = list(map(Answer.of, self._candidates()))
        return self._answers

    def answer_dicts(self) -> list[dict[str, Any]]:
        """Each answer's `to_dict()`. A caller who wants only these pays for no Answers."""
        return self._candidates() if self._answers is None else [each.to_dict() for each in self._answers]

    @property
    def squad_nbest(self) -> list[dict[str, Any]]:
        """Overlapping spans, each text once, with the empty answer among them where it is allowed."""
        best, top_k = self.predictions[0], self.options.top_k
        most = min(_SPANS_TRIED_FOR_EACH_TEXT * top_k, sys.maxsize)
        by_text: dict[str, Span] = {}
        for span in self._spans(most, distinct=False):
            by_text.setdefault(self.documents[span.document].text[span.start : span.end], span)
            if len(by_text) == top_k:
                break
        if self.options.allow_no_answer:
            by_text[""] = Span(best.score - best.margin, 0, 0, 0, *best.null_logits)
        texts = sorted(by_text, key=lambda text: -by_text[text].score)[:top_k]
        kept = [by_text[text] for text in texts]
        weights = [math.exp(span.score - kept[0].score) for span in kept]
        total = sum(weights)
        return [
            {"text": text, "probability": weight / total, "start_logit": span.start_logit, "end_logit": span.end_logit}
            for text, span, weight in zip(texts, kept, weights, strict=True)
        ]

    @property
    def excerpts(self) -> list[Excerpt]:
        """The passages that an Index chose, or else the windows that were read."""
        if self.passages is not None:
            return self.passages
        return [Excerpt(each.window.document, *each.window.characters(), each.score) for each in self.predictions]

    def listed(self) -> Listing:
        return Listing(self.scores, self.answers, self.squad_nbest, self.excerpts)

    def _spans(self, count: int, distinct: bool) -> Iterator[Span]:
        """Best first. Sentences and passages never overlap."""
        longest, widener = self.options.max_answer_length, self.widener
        if distinct or widener:
            return best_apart(self.predictions, longest, count, widener)
        return islice(best_overlapping(self.predictions, longest), count)

    def _candidates(self) -> list[dict[str, Any]]:
        spans = list(self._spans(self.options.top_k, self.options.distinct))
        return self._described(spans, self._scores_of(spans))

    def _scores_of(self, spans: list[Span]) -> Iterator[float]:
        """A runner-up gets its part of the chance that is left, and never more than the one before it."""
        best, score = spans[0].score, self.scores.best
        yield score
        left = max(0.0, 1 - self.scores.chance_of_none - score)
        for_each_weight = left / weight_of_others(self.predictions)
        for span in spans[1:]:
            score = min(for_each_weight * math.exp(span.score - best), score, left)
            left -= score
            yield score

    def _described(self, spans: Iterable[Span], scores: Iterable[float]) -> list[dict[str, Any]]:
        """Each as `Answer.to_dict` gives it."""
        described, last = [], None
        for (_, number, start, end, start_logit, end_logit), score in zip(spans, scores, strict=True):
            if number != last:
                document, last = self.documents[number], number
                text, is_bare, sentences = document.text, document.is_bare, document.sentences
                shared = _BLANK | {"document": number, "source": document.source}
            values = shared.copy()
            values["text"], values["start"], values["end"] = text[start:end], start, end
            values["score"], values["start_logit"], values["end_logit"] = score, start_logit, end_logit
            if is_bare:
                left, right = sentences.around(start, end)
                values["headings"] = []
            else:
                left, right = document.sentence_around(start, end)
                values["page"], values["meta"] = document.page_at(start), document.meta
                values["headings"] = list(document.headings_at(start))
            values["context"] = text[left:right]
            described.append(values)
        return described

    def _answer(self, span: Span, score: float) -> Answer:
        return Answer.of(self._described([span], [score])[0])
