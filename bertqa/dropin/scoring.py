"""Answers as the transformers pipeline scored them, so that cut-offs which were tuned on it still hold.

A span's score is the product of its start's and its end's probability, within its own window. Spans with the same
words, in any case, count as one answer with the sum of their scores.
"""

import math
from bisect import bisect, bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bertqa.backends.span_search import AllowedSpans, SpanTable
from bertqa.dropin.windows import Query, Window
from bertqa.support.arrays import Floats

Prediction = dict[str, Any]


class Scoring(NamedTuple):
    top_k: int
    max_answer_len: int
    handle_impossible_answer: bool
    align_to_words: bool


def predictions(query: Query, logits: Floats, scoring: Scoring) -> list[Prediction]:
    text, by_words, null_score = query.context, dict[str, Prediction](), 1.0
    for window, row in zip(query.windows, logits, strict=True):
        # The first token stands for no answer, and shares the probability with the text's tokens.
        scores = row[np.r_[0, len(window.prefix) : len(window.prefix) + len(window.ids)]].astype(np.float64)
        log_chances = scores - np.logaddexp.reduce(scores, axis=0)
        null_score = min(null_score, math.exp(log_chances[0].sum()))
        for score, start, end in _best_spans(window, log_chances[1:], scoring):
            new = {"score": 0.0, "start": start, "end": end, "answer": text[start:end]}
            by_words.setdefault(text[start:end].lower(), new)["score"] += score
    found = list(by_words.values())
    if scoring.handle_impossible_answer or not found:
        found.append({"score": null_score, "start": 0, "end": 0, "answer": ""})
    return sorted(found, key=lambda each: -each["score"])[: scoring.top_k]


def _best_spans(window: Window, log_chances: Any, scoring: Scoring) -> Iterator[tuple[float, int, int]]:
    """Each one's score and characters. More are taken where widening them to words will merge some."""
    table = SpanTable(AllowedSpans(log_chances, np.ones((2, len(window.ids)), np.bool_), scoring.max_answer_len))
    for _ in range(2 * scoring.top_k + 10 if scoring.align_to_words else scoring.top_k):
        if (span := table.best()) is None:
            return
        table.remove(span)
        first, last = span
        score = math.exp(log_chances[first, 0] + log_chances[last, 1])
        if scoring.align_to_words:
            first, last = bisect_left(window.words, window.words[first]), bisect(window.words, window.words[last]) - 1
        yield score, window.offsets[first][0], window.offsets[last][1]
