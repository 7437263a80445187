"""The span search's reference, and the batched search beside it. `test_plugins.py` holds the compiled one to that."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertqa.backends.span_search import AllowedSpans, SpanTable, TokenSpan, best_spans, spans_apart


def drawn(seed, rows, length):
    draw = np.random.default_rng(seed)
    return draw.normal(0, 2, (rows, length, 2)).astype(np.float32), draw.random((rows, 2, length)) < draw.random()


@given(seed=st.integers(0, 999), length=st.integers(1, 12), longest=st.integers(1, 14))
def test_the_table_lists_every_allowed_span_best_first(seed, length, longest):
    (logits,), (boundaries,) = drawn(seed, 1, length)
    scopes = np.random.default_rng(seed).integers(0, 2, (2, length))
    allowed = [
        (first, last)
        for first in range(length)
        for last in range(first, min(first + longest, length))
        if boundaries[0, first] and boundaries[1, last] and scopes[0, first] == scopes[1, last]
    ]
    table, listed = SpanTable(AllowedSpans(logits, boundaries, longest, scopes)), []
    while span := table.best():
        listed.append(span)
        table.remove(span)
    assert listed == sorted(allowed, key=lambda span: -(logits[span[0], 0] + logits[span[1], 1]))

    taken = [TokenSpan(seed % length, seed % length)]
    for first, last in listed:
        if all(last < other.first or other.last < first for other in taken):
            taken.append(TokenSpan(first, last))
    assert list(spans_apart(AllowedSpans(logits, boundaries, longest, scopes), taken[:1], 3)) == taken[1:4]


@given(seed=st.integers(0, 999), length=st.integers(1, 60) | st.just(600), longest=st.integers(1, 70))
def test_a_batchs_best_spans_are_the_tables(seed, length, longest):
    logits, boundaries = drawn(seed, 3, length)
    for row, allowed, (start, end, probability) in zip(
        logits, boundaries, best_spans(logits, boundaries, longest).tolist(), strict=True
    ):
        assert (start, end) == (SpanTable(AllowedSpans(row, allowed, longest)).best() or (-1, -1))
        if start >= 0:
            starts, ends = np.exp(row.T) * allowed
            assert probability == pytest.approx(starts[start] * ends[end] / (starts.sum() * ends.sum()), rel=1e-4)
