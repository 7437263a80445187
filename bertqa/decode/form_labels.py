"""Keeps a form's label, such as "Due Date" or "EUR", from answering a plain question about a date or an amount."""

import math
import re

from bertqa.backends.span_search import SpanTable, TokenSpan
from bertqa.decode.predictions import WindowPrediction
from bertqa.fields.currencies import marks
from bertqa.text.windows import Query

_ASKS_FOR_A_VALUE = re.compile(
    r"""\W* (?: when | how\s+much | (?:on\s+|by\s+)? (?:what|which)\s+date ) \b
    | \W* what (?:\s+is|\s+was|['\u2019]s) \s+ the \s+ (?: [\w-]+ \s+ ){0,2}
      (?: date | (?:sub)?total | amount | balance | price | cost | fee )
      (?: \s+ (?:due|payable|paid) | \s+of\s.* )? \W*$""",
    re.IGNORECASE | re.VERBOSE,
)
_LABEL_WORD = re.compile(
    "amount|balance|bill|billing|by|charges|cost|dated?|delivery|due|fee|grand|gross|invoice|issued?|net|of|order|paid"
    "|payable|payment|price|rate|rs|ship|sub|subtotal|tax|total|unit|vat",
    re.IGNORECASE,
)
_MOST_SPANS_TRIED = 50


def without_labels(query: Query, predictions: list[WindowPrediction], longest: int) -> list[WindowPrediction]:
    if not _ASKS_FOR_A_VALUE.match(query.question):
        return predictions
    return [_past_labels(each, query.documents[each.window.document].text, longest) for each in predictions]


def _past_labels(found: WindowPrediction, text: str, longest: int) -> WindowPrediction:
    """The window's best span that is no label."""
    if not _is_label(text[slice(*found.characters())]):
        return found
    table, span = SpanTable(found.allowed_spans(longest)), TokenSpan(found.start, found.end)
    for _ in range(_MOST_SPANS_TRIED):
        table.remove(span)
        if (following := table.best()) is None:
            break
        if not _is_label(text[slice(*found.window.characters_of(*(span := following)))]):
            loss = found.margin - found.margin_of(span)
            found = found._replace(score=found.score - loss, margin=found.margin - loss)
            return found._replace(start=span.first, end=span.last, probability=found.probability * math.exp(-loss))
    return found


def _is_label(span: str) -> bool:
    """Neither "on the Due Date" nor "No fee" is."""
    words = re.findall(r"\w+", span)
    return all(_LABEL_WORD.fullmatch(word) or (word.isupper() and re.fullmatch(marks(), word)) for word in words)
