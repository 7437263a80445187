"""How tables, lists, raised text and invisible characters become plain text, in every format that has them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from bertqa.files.blocks import Block, Code, Definition, Heading, Labelled, ListItem, Paragraph, PlainText, Row

LIST_MARKER = re.compile(
    r"(?:[-*+\u2013\u2022\u25aa\u25e6\u25cf\u25a0\u2023\uf0b7\uf0a7]|\[[x ]\]|\[\d{1,3}\]"
    r"|\(?(?:\d{1,3}|[a-zA-Z]|[ivxIVX]{1,5})[.)]|\d{1,2}(?:\.\d{1,2})+\.?) "
)
_INVISIBLE, _LIGATURES = "\u00ad\u200b-\u200f\u2060\ufeff", "\ufb00-\ufb06"
# Joiners shape Persian, Indic scripts and emoji, so they are invisible only after Latin, Greek or Cyrillic.
INVISIBLE = re.compile(f"[{_INVISIBLE}](?<![^\0-\u052f\u200b-\u200f][\u200c\u200d])")
LIGATURE = re.compile(f"[{_LIGATURES}]")
NOTE_TITLE = re.compile(r"(?i)(?:note|tip|hint|important|warning|caution|attention|danger):?")
_ODD_SPACES = ("\u00a0", *map(chr, range(0x2000, 0x200B)), "\u202f", "\u205f")
_UNSEEN = re.compile(f"[{_INVISIBLE}{_LIGATURES}{''.join(_ODD_SPACES)}]")  # To rule them all out in one pass.

_CURRENCY = re.compile(r"[$\u20ac\u00a3\u00a5]\(?")
_TRAILING_SIGN = re.compile(r"\)?%|\)")
_ORDINAL = re.compile(r"(?i)(?:st|nd|rd|th|e|er|re|\u00e8?me|o|a)\b")
BOLD_LEVEL = 7  # That of a bold line, below the headings that are marked as such.
_MOST_BOLD_HEADING_WORDS = 10
_MOST_WORDS_IN_A_NAME = 4
_SHORTEST_DESCRIPTION = 80  # Characters.
_ROMAN = dict(m=1000, cm=900, d=500, cd=400, c=100, xc=90, l=50, xl=40, x=10, ix=9, v=5, iv=4, i=1)  # noqa: C408


def is_as_seen(text: str) -> bool:
    return text.isascii() or not _UNSEEN.search(text)


def as_seen(text: str) -> str:
    return text if is_as_seen(text) else with_plain_spaces(without_ligatures(INVISIBLE.sub("", text)))


def without_ligatures(text: str) -> str:
    return LIGATURE.sub(lambda ligature: unicodedata.normalize("NFKC", ligature[0]), text)


def with_plain_spaces(text: str) -> str:
    for space in _ODD_SPACES:  # Together these are several times as quick as one regular expression.
        text = text.replace(space, " ")
    return text


def is_leading_sign(cell: str, following: str) -> bool:
    """Accounts set a number's currency apart from it."""
    return bool(_CURRENCY.fullmatch(cell)) and not _CURRENCY.fullmatch(following) and not following[0].isalpha()


def is_trailing_sign(cell: str, preceding: str) -> bool:
    """And so they do its closing bracket and its percent sign."""
    return preceding[-1].isdigit() and bool(_TRAILING_SIGN.fullmatch(cell))


def one_line(blocks: Iterable[Block]) -> str:
    """Their text as a cell, a term or a heading holds it."""
    return " ".join(" ".join(_texts(blocks)).split())


def _texts(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case Paragraph(text) | ListItem(text) | Heading(text) | Code(text) | PlainText(text):
                yield text
            case Labelled(label, value):
                yield f"{label.removesuffix(':')}: {value}"
            case Definition(term, inner):
                yield from (term and f"{term.removesuffix(':')}:", *_texts(inner))
            case Row(cells):
                yield from cells


def with_marker(marker: str, blocks: list[Block]) -> list[Block]:
    """A list's item, from its blocks and its bullet or number."""
    match blocks:
        case [Paragraph(text), *others] if not any(map(str.isalnum, marker)) and is_term(text, others):
            return [Definition(text, others)]
        case [Paragraph(text), *others]:
            return [ListItem(f"{marker} {text}".lstrip()), *others]
        case [Labelled(label, value), *others]:
            return [ListItem(f"{marker} {label}: {value}".lstrip()), *others]
        case [Heading(text, level), *others] if any(map(str.isalnum, marker)):
            return [Heading(f"{marker} {text}", level), *others]
    return [ListItem(marker), *blocks] if blocks and any(map(str.isalnum, marker)) else blocks


def is_term(text: str, description: list[Block]) -> bool:
    """Manuals often list their options as bullets, each a name with its description below."""
    is_name = len(text.split()) <= _MOST_WORDS_IN_A_NAME and not text.endswith((".", ":", ",", ";"))
    return is_name and sum(map(len, _texts(description))) >= _SHORTEST_DESCRIPTION


def reads_like_a_heading(line: str) -> bool:
    """For a line that stands out by its type."""
    if any(map(str.isdigit, line.partition(": ")[2])) or not any(map(str.isalpha, line)):  # As in "Total: $5".
        return False
    return line.count(" ") < _MOST_BOLD_HEADING_WORDS and line[0].isalnum() and (line[-1].isalnum() or line[-1] in "?)")


def shared_length(a: str, b: str) -> int:
    """Of what two texts begin with."""
    return next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def superscript(before: str, text: str) -> str:
    """A power or a footnote's mark must not run into what stands before it. An ordinal's ending should."""
    if not before[-1:].strip() or not (text[:1].isalnum() or text[:1] in "+-\u2212\u2013"):
        return text
    if (before[-1].isdigit() and _ORDINAL.match(text)) or text in ("TM", "SM"):
        return text
    return "^" + ("-" + text[1:] if text[0] in "\u2212\u2013" else text)


def subscript(before: str, text: str) -> str:
    return f"_{text}" if before[-1:].isdigit() and text[:1].isdigit() else text


SHIFTS = {"superscript": superscript, "subscript": subscript}  # By Office's names.


def list_number(number: int, kind: str) -> str:
    """`kind` is the first of its series: "1", "a", "A", "i" or "I"."""
    if kind in "aA" and 0 < number < 4000:
        return chr(ord(kind) + (number - 1) % 26) * (1 + (number - 1) // 26)
    if kind in "iI" and 0 < number < 4000:
        numeral = ""
        for letters, value in _ROMAN.items():
            numeral, number = numeral + letters * (number // value), number % value
        return numeral if kind == "i" else numeral.upper()
    return str(number)
