"""A question's spans across all of its windows, best first. A window is searched only once it could win a place."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import chain, islice
from typing import NamedTuple

from bertqa.backends.span_search import SpanTable, TokenSpan
from bertqa.decode.predictions import WindowPrediction
from bertqa.decode.units import Widener
from bertqa.text.cutting import Range


class Span(NamedTuple):
    score: float  # As a WindowPrediction's.
    document: int
    start: int  # In characters.
    end: int
    start_logit: float
    end_logit: float


class _Offer(NamedTuple):
    """The best span that a window has left. The least comes first out of a heap."""

    negated_score: float
    window: int
    tokens: TokenSpan


def best_apart(
    predictions: list[WindowPrediction], max_answer_length: int, count: int, widener: Widener | None = None
) -> Iterator[Span]:
    """Up to `count`, of which none overlaps an earlier one. `predictions` must be sorted best first too."""
    if len(predictions) == 1 and not widener:
        return _apart_in_one_window(predictions[0], max_answer_length, count)
    return islice(_apart_in_windows(predictions, max_answer_length, count, widener), count)


def best_overlapping(predictions: list[WindowPrediction], max_answer_length: int) -> Iterator[Span]:
    """Every span, and each place only once. `predictions` must be sorted best first too."""
    offers, tables, listed = _first_offers(predictions), dict[int, SpanTable](), set[tuple[int, int, int]]()
    while offers:
        offer = heappop(offers)
        prediction = predictions[offer.window]
        span = _span(prediction, offer, Range(*prediction.window.characters_of(*offer.tokens)))
        if (place := (span.document, span.start, span.end)) not in listed:
            listed.add(place)
            yield span
        if offer.window not in tables:
            tables[offer.window] = SpanTable(prediction.allowed_spans(max_answer_length))
        tables[offer.window].remove(offer.tokens)
        if following := tables[offer.window].best():
            heappush(offers, _next_offer(prediction, offer, following))


def _apart_in_one_window(prediction: WindowPrediction, max_answer_length: int, count: int) -> Iterator[Span]:
    """Most questions have one, and then spans that share no token share no character."""
    window, logits, score = prediction.window, prediction.logits, prediction.score
    starts, ends = (each[window.first :] for each in window.tokens.offsets[:2])
    base, best = window.match.prior - sum(prediction.null_logits), TokenSpan(prediction.start, prediction.end)
    others = prediction.spans_apart(prediction.allowed_spans(max_answer_length), [best], count - 1) if count > 1 else ()
    for first, last in chain([best], others):
        start_logit, end_logit = logits.item(first, 0), logits.item(last, 1)
        score = min(base + start_logit + end_logit, score)
        yield Span(score, window.document, starts.item(first), ends.item(last), start_logit, end_logit)


def _apart_in_windows(
    predictions: list[WindowPrediction], max_answer_length: int, count: int, widener: Widener | None
) -> Iterator[Span]:
    offers, searches = _first_offers(predictions), dict[int, Iterator[tuple[int, int]]]()
    # What is taken is kept by its characters, since windows overlap.
    taken: defaultdict[int, list[Range]] = defaultdict(list)  # Sorted, by document.
    used: defaultdict[int, list[TokenSpan]] = defaultdict(list)  # By window.
    while offers:
        offer = heappop(offers)
        prediction, tokens = predictions[offer.window], offer.tokens
        window = prediction.window
        place = Range(*window.characters_of(*tokens))
        clash = spent = _overlapped(taken[window.document], place)  # What this window can offer no more of.
        if widener and not spent:
            spent = place = widener.around(window.document, *place)
            clash = _overlapped(taken[window.document], place)
        if not clash:
            yield _span(prediction, offer, place)
            insort(taken[window.document], place)

        first, last = window.tokens_in(*spent) if spent else tokens
        used[offer.window].append(TokenSpan(min(first, tokens.last), max(last, tokens.first)))
        if spent or offer.window not in searches:  # A search knows only of the spans that it has itself given.
            allowed = prediction.allowed_spans(max_answer_length)
            searches[offer.window] = prediction.spans_apart(allowed, used[offer.window], count)
        if following := next(searches[offer.window], None):
            heappush(offers, _next_offer(prediction, offer, TokenSpan(*following)))


def _first_offers(predictions: list[WindowPrediction]) -> list[_Offer]:
    return [_Offer(-each.score, number, TokenSpan(each.start, each.end)) for number, each in enumerate(predictions)]


def _next_offer(prediction: WindowPrediction, earlier: _Offer, tokens: TokenSpan) -> _Offer:
    score = min(prediction.margin_of(tokens) + prediction.window.match.prior, -earlier.negated_score)
    return _Offer(-score, earlier.window, tokens)


def _span(prediction: WindowPrediction, offer: _Offer, place: Range) -> Span:
    logits, (first, last) = prediction.logits, offer.tokens
    return Span(-offer.negated_score, prediction.window.document, *place, logits.item(first, 0), logits.item(last, 1))


def _overlapped(taken: list[Range], place: Range) -> Range | None:
    """One of `taken` that overlaps `place`."""
    before = bisect_left(taken, (place.end, 0))
    return taken[before - 1] if before and taken[before - 1].end > place.start else None
