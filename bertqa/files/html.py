"""The text that a browser shows for an HTML page."""

import codecs
import re
from typing import Any

from lxml import etree

from bertqa.files.layout import superscript, table_row
from bertqa.files.plain import decode_text

_UNSEEN = {"script", "style", "template", "noscript", "svg", "iframe", "object", "select", "title"}
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "body", "caption", "dd", "details", "div", "dl", "dt", "fieldset"),
    *("figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "legend", "li"),
    *("main", "nav", "ol", "p", "pre", "section", "summary", "table", "tr", "ul", "center", "dialog", "menu"),
}
_NEVER_CLOSED = {"embed", "source", "track", "wbr"}  # The parser thinks that they hold what follows.
_HIDING_STYLE = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_CHARSET = re.compile(rb"""<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)


def read_html(data: bytes) -> str:
    parser = etree.HTMLParser(target=_Page(), encoding="utf-8", huge_tree=True)
    parser.feed(decode_text(data, _declared_encoding(data)).encode() or b" ")
    return str(parser.close())


def _declared_encoding(data: bytes) -> str | None:
    """Only an encoding that could not be recognised without being told."""
    match = _CHARSET.search(data[:4096])
    try:
        name = codecs.lookup(match[1].decode()).name if match else "ascii"
        b"a".decode(name, "replace")
    except (LookupError, UnicodeError):
        return None
    return None if name.startswith("utf") or name in ("ascii", "iso8859-1", "cp1252") else name


class _Page:
    """Collects text from the parser's events, so that no depth of nesting is too much."""

    def __init__(self) -> None:
        self._blocks: list[str] = []
        self._cells: list[str] = []
        self._parts: list[str] = []
        self._hidden_depth = self._preformatted = 0
        self._in_cell = self._raised = False

    def start(self, tag: str, attributes: Any) -> None:
        hidden = "hidden" in attributes or _HIDING_STYLE.search(attributes.get("style", ""))
        if self._hidden_depth or tag in _UNSEEN or (hidden and tag not in _NEVER_CLOSED):
            self._hidden_depth += 1
            return
        if tag in _BLOCKS:
            self._end_block(tag)
        elif tag == "br":
            self._parts.append("\n")
        self._preformatted += tag == "pre"
        self._in_cell |= tag in ("td", "th")
        self._raised |= tag == "sup"

    def end(self, tag: str) -> None:
        if self._hidden_depth:
            self._hidden_depth -= 1
            return
        if tag in _BLOCKS:
            self._end_block(tag)
        elif tag in ("td", "th"):
            self._cells.append(self._take_text())
            self._in_cell = False
        self._preformatted -= tag == "pre"
        self._raised &= tag != "sup"

    def data(self, text: str) -> None:
        if not self._hidden_depth:
            if self._raised and self._parts:
                text, self._raised = superscript(self._parts[-1], text), False
            self._parts.append(text if self._preformatted else text.replace("\n", " "))

    def close(self) -> str:
        self._end_block("table")
        return "\n\n".join(self._blocks)

    def _end_block(self, tag: str) -> None:
        if self._in_cell and tag not in ("table", "tr"):
            self._parts.append(" ")
            return
        if block := table_row([*self._cells, self._take_text()]):
            self._blocks.append(block)
        self._cells, self._in_cell = [], False

    def _take_text(self) -> str:
        text, self._parts = "".join(self._parts), []
        if not self._preformatted:
            text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
        return text.strip()
