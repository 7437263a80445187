"""Ranks the values that a text holds by the reader's logits, for a question that is a field."""

import math
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from bertqa.decode.answer import Answer
from bertqa.decode.calibration import Calibration
from bertqa.decode.form_labels import without_labels
from bertqa.decode.nbest import Span, best_apart
from bertqa.decode.options import Options
from bertqa.decode.predictions import WindowPrediction
from bertqa.decode.ranking import Listing, Ranking, Scores
from bertqa.decode.score_features import score_features
from bertqa.decode.units import Widener
from bertqa.fields.amounts import Money
from bertqa.fields.base import Field, Mention
from bertqa.fields.lists import List
from bertqa.fields.totals import ASKS_FOR_THE_TOTAL, gross_by_net
from bertqa.support.arrays import Array
from bertqa.text.windows import Query

_COST_OF_A_TOKEN = 0.15  # Logits, for each token by which one of the reader's spans is longer than the value in it.
_FARTHEST_ITEM = 3.0  # Logits behind a list's best span, within which another span adds to the list.
_MOST_ITEM_SPANS = 30
_LEAST_MARGIN, _LEAST_SCORE = 2.0, 0.6  # A form nearly always holds some value of the right kind, which scores fairly.


class _Candidate(NamedTuple):
    prediction: WindowPrediction  # As if this were its window's best span.
    mention: Mention

    @property
    def meaning(self) -> object:
        """The same for candidates that say the same."""
        return self.mention.reason or self.mention.value


def ranked(
    query: Query, predictions: list[WindowPrediction], options: Options, calibration: Calibration
) -> Ranking | Listing:
    if predictions and query.field is None:
        return Ranking(query, without_labels(query, predictions, options.max_answer_length), options, calibration)
    if predictions and isinstance(query.field, List):
        return ListRanking(query, query.field, predictions, options, calibration)
    if query.field and (found := [c for each in predictions for c in _candidates(query, query.field, each)]):
        if isinstance(query.field, Money) and ASKS_FOR_THE_TOTAL.match(query.question):
            found = list(_with_tax(query, found))
        return ValueRanking(query, found, options, calibration)
    return Listing(excerpts=query.passages or [])


class _FieldRanking(Ranking):
    __slots__ = ()

    def gives_an_answer(self) -> bool:
        """A value is summed unseen, so by default the reader must clearly prefer it to no answer."""
        is_overruled = not self.options.allow_no_answer or self.options.no_answer_threshold is not None
        return super().gives_an_answer() and (is_overruled or self._is_convincing())

    def answer_dicts(self) -> list[dict[str, Any]]:
        return [each.to_dict() for each in self.answers]

    def _is_convincing(self) -> bool:
        is_calibrated = self.calibration.min_score is not None
        return self.predictions[0].margin >= _LEAST_MARGIN and (not is_calibrated or self.scores.best >= _LEAST_SCORE)


class ValueRanking(_FieldRanking):
    """Each value is listed once, at its best place, and has the weight of all its places."""

    __slots__ = ("_shares", "_values")

    def __init__(self, query: Query, found: list[_Candidate], options: Options, calibration: Calibration) -> None:
        found.sort(key=lambda each: -each.prediction.score)
        places = {(each.prediction.window.document, each.mention.start): each for each in reversed(found)}
        by_meaning: dict[object, list[_Candidate]] = {}
        for each in sorted(places.values(), key=lambda each: -each.prediction.score):
            by_meaning.setdefault(each.meaning, []).append(each)
        top = found[0].prediction.score
        weights = {key: sum(math.exp(c.prediction.score - top) for c in own) for key, own in by_meaning.items()}
        total, order = sum(weights.values()), sorted(weights, key=lambda key: -weights[key])
        self._values, self._shares = [by_meaning[key][0] for key in order], [weights[key] / total for key in order]
        best = self._values[0].prediction
        super().__init__(query, [best], options, calibration)
        self.predictions += {id(p.window): p for p, _ in reversed(found) if p.window is not best.window}.values()
        self.predictions[1:] = sorted(self.predictions[1:], key=lambda each: -each.score)

    @property
    def widener(self) -> Widener | None:
        return None if self.options.unit == "span" else super().widener

    @property
    def reason(self) -> str | None:
        reason = self._values[0].mention.reason
        return reason if reason and (super().gives_an_answer() or self.scores.is_worth_a_look) else None

    def best_place(self) -> tuple[int, int, int]:
        span = self._span(self._values[0])
        return span.document, span.start, span.end

    def gives_an_answer(self) -> bool:
        return not self._values[0].mention.reason and super().gives_an_answer()

    @property
    def scores(self) -> Scores:
        if self._scores is None:
            features = score_features(self.question, self.predictions[:1], self.documents)
            features = features._replace(probability=self._shares[0])
            answerable, best = self.calibration.chances(features)
            self._scores = Scores(1 - answerable, best, features)
        return self._scores

    @property
    def answers(self) -> list[Answer]:
        if self._answers is None:
            best = self.scores.best
            for_each_share = max(0.0, 1 - self.scores.chance_of_none - best) / max(1 - self._shares[0], 1e-5)
            scores = [best, *(min(best, for_each_share * share) for share in self._shares[1 : self.options.top_k])]
            self._answers = [
                _with_value(self._answer(self._span(each), score), each.mention)
                for each, score in zip(self._values, scores, strict=False)
            ]
        return self._answers

    @property
    def squad_nbest(self) -> list[dict[str, Any]]:
        return [
            {"text": each.text, "probability": share, "start_logit": each.start_logit, "end_logit": each.end_logit}
            for each, share in zip(self.answers, self._shares, strict=False)
        ]

    def _span(self, candidate: _Candidate) -> Span:
        prediction, (start, end, *_) = candidate
        document, logits = prediction.window.document, prediction.logits
        if widener := self.widener:
            start, end = widener.around(document, start, end)
        of_ends = logits.item(prediction.start, 0), logits.item(prediction.end, 1)
        return Span(prediction.score, document, start, end, *of_ends)


class ListRanking(_FieldRanking):
    """A candidate is one of the reader's spans, and its value is the items in it. The best has its rivals' too."""

    __slots__ = ("_field", "_lists")

    def __init__(
        self, query: Query, field: List, predictions: list[WindowPrediction], options: Options, calibration: Calibration
    ) -> None:
        super().__init__(query, predictions, options, calibration)
        self._field = field
        self._lists: list[Answer] | None = None

    @property
    def reason(self) -> str | None:
        return self.answers[0].reason if super().gives_an_answer() or self.scores.is_worth_a_look else None

    def best_place(self) -> tuple[int, int, int]:
        best = self.answers[0]
        return best.document, best.start, best.end

    def gives_an_answer(self) -> bool:
        return super().gives_an_answer() and not self.answers[0].reason

    def _is_convincing(self) -> bool:
        lacks_a_party = self._field.asks_for_parties and len(self.answers[0].value or ()) < 2
        return super()._is_convincing() and not lacks_a_party

    @property
    def answers(self) -> list[Answer]:
        if self._lists is None:
            best, *others = super().answers
            self._lists = [self._as_list(best, list(self._near_the_best()))]
            for each in (self._as_list(other, [other]) for other in others):
                if all((each.document, each.start) != (seen.document, seen.start) for seen in self._lists):
                    self._lists.append(each)
        return self._lists

    def _near_the_best(self) -> Iterator[Answer]:
        best = self.predictions[0]
        for span in best_apart(self.predictions, self.options.max_answer_length, _MOST_ITEM_SPANS):
            if best.score - span.score > min(_FARTHEST_ITEM, max(best.margin, 0.0)):
                break
            yield self._answer(span, self.scores.best * math.exp(span.score - best.score))

    def _as_list(self, whole: Answer, spans: list[Answer]) -> Answer:
        items: dict[object, Answer] = {}
        if parties := self._field.parties(self.documents[whole.document].text, whole.start, whole.end):
            clause = Span(0.0, whole.document, parties[0].start, parties[-1].end, whole.start_logit, whole.end_logit)
            spans = [self._answer(clause, whole.score)]
            whole = spans[0] if self.options.unit == "span" else whole
        for number, span in enumerate(spans):
            for mention in parties or self._field.items(self.documents[span.document].text, span.start, span.end):
                place = Span(0.0, span.document, mention.start, mention.end, span.start_logit, span.end_logit)
                item = _with_value(self._answer(place, span.score), mention)
                # Two fees in one list may be equal, but what another place repeats is no new item.
                key = str(mention.reason or mention.value).casefold()
                items.setdefault((key, item.start) if key in items and not (number or parties) else key, item)
        listed = sorted(items.values(), key=lambda item: (item.document, item.start))
        reasons = [each.reason for each in listed] or [f"There is no {self._field.noun} in {whole.text!r:.80}."]
        reason = next(filter(None, reasons), None)
        return replace(whole, value=listed or None, reason=reason)


def _with_value(answer: Answer, mention: Mention) -> Answer:
    return replace(answer, value=mention.value, value_unit=mention.unit, reason=mention.reason)


def _candidates(query: Query, field: Field, prediction: WindowPrediction) -> Iterator[_Candidate]:
    """A value has the weight of all the spans that reach into it and into no other, such as "Total: $5" for "$5"."""
    window, null = prediction.window, sum(prediction.null_logits)
    mentions = list(field.find(query.documents[window.document].text, *window.characters()))
    tokens = [window.tokens_in(each.start, each.end) for each in mentions]
    starts, ends = np.where(window.boundaries(), prediction.logits.T.astype(float), -np.inf)
    for number, (mention, (first, last)) in enumerate(zip(mentions, tokens, strict=True)):
        if first > last:  # The tokenizer dropped its characters.
            continue
        earliest = min(tokens[number - 1][1] + 1, first) if number else 0
        latest = max(tokens[number + 1][0] - 1, last) if number + 1 < len(tokens) else window.size - 1
        inside = prediction.logits[first : last + 1]
        of_start = _total(inside[:, 0], starts[earliest:first][::-1])
        margin = of_start + _total(inside[:, 1], ends[last + 1 : latest + 1]) - null - mention.doubt
        own = prediction._replace(score=margin + window.match.prior, margin=margin, start=first, end=last)
        yield _Candidate(own, mention)


def _with_tax(query: Query, found: list[_Candidate]) -> Iterator[_Candidate]:
    """Where the reader prefers an amount before tax to the same with its tax, the two change places."""
    for document, group in groupby(sorted(found, key=_document_of), _document_of):
        own = sorted(group, key=lambda each: -each.prediction.score)
        net, sums = own[0], gross_by_net(query.documents[document].text, [each.mention for each in own])
        if isinstance(net.mention.value, Decimal) and (value := sums.get(net.mention.value)):
            gross = next(each for each in own if each.mention.value == value)
            own = [each for each in own if each.mention.value not in (value, net.mention.value)]
            for each, (score, margin, *_) in ((gross, net.prediction), (net, gross.prediction)):
                own.append(each._replace(prediction=each.prediction._replace(score=score, margin=margin)))
        yield from own


def _document_of(candidate: _Candidate) -> int:
    return candidate.prediction.window.document


def _total(inside: Array, outwards: Array) -> float:
    """The logit of starting, or ending, in a value or beside it."""
    costs = _COST_OF_A_TOKEN * np.arange(1, len(outwards) + 1)
    return float(np.logaddexp.reduce(np.concatenate((inside, outwards - costs))))
