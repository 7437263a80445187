"""A question's windows, laid over their documents."""

from collections.abc import Sequence
from typing import NamedTuple

from bertqa.render import markup
from bertqa.render.markup import clip, escape

_MOST_ROWS = 24
_EDGE = 32


class WindowView(NamedTuple):
    document: int
    start: int
    end: int
    first_token: int
    tokens: int


def windows_html(question: str, texts: Sequence[str], windows: Sequence[WindowView], total: int, length: int) -> str:
    rows = []
    for number, (document, start, end, first_token, tokens) in enumerate(windows[:_MOST_ROWS]):
        text, colour = texts[document], markup.SERIES[document % len(markup.SERIES)]
        edges = (
            text[start:end]
            if end - start <= 2 * _EDGE
            else f"{text[start : start + _EDGE]} \u2026 {text[end - _EDGE : end]}"
        )
        extent = markup.bar(max((end - start) / len(text), 0.005), start / len(text), colour)
        label = f"{number} (document {document})" if len(texts) > 1 else str(number)
        rows.append([label, f"{first_token}:{first_token + tokens}", extent, escape(edges)])
    hidden = len(windows) - len(rows)
    return markup.card(
        markup.headline(f"{len(windows):,} of {total:,} windows"),
        markup.note(
            escape(clip(question, 200)), f"input_ids, segment_ids, input_mask: int32 ({len(windows)}, {length})"
        ),
        markup.table(["Window", "Tokens", "Part of the document", "Text"], rows, "rrbl"),
        markup.note(f"and {hidden:,} more") if hidden else "",
    )
