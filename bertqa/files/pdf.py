"""PDF text by page, with the lines of each paragraph joined again."""

import re
import threading
from collections import Counter
from contextlib import closing
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import pypdfium2 as pdfium

from bertqa.errors import InputError, first_line
from bertqa.files.limits import check_characters

_PDFIUM = threading.Lock()  # PDFium is not thread-safe, even on different documents.
_PASSWORD_ERRORS = (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
_LINE = re.compile(r"[^\r\n]*[^\s]")
_BROKEN_WORD = re.compile(r"\b([\w-]{0,40})[\x02\ufffe]\s*([\w-]*)")  # PDFium's mark for a line-end hyphen.
_COMPOUND_HEADS = re.compile(r"(?i)well|self|half|non|(?:twen|thir|for|fif|six|seven|eigh|nine)ty")
_WORD = re.compile(r"\w+(?:-\w+)?")
_SENTENCE_END = re.compile("[.!?:\u3002][\"'\u201d\u2019)]*$")
_UNSPACED = re.compile("[\u3000-\u9fff\uff00-\uffef]{2}")
_LIST_ITEM = re.compile("[\u2022\u25aa\u25e6\uf0b7]")
_LIGATURES = {0xFB00: "ff", 0xFB01: "fi", 0xFB02: "fl", 0xFB03: "ffi", 0xFB04: "ffl"}


class _Line(NamedTuple):
    text: str
    baseline: float
    height: float


def read_pdf(data: bytes) -> tuple[str, list[int]]:
    """The text, and the character at which each page starts."""
    pages, characters = [], 0
    try:
        with _PDFIUM, closing(pdfium.PdfDocument(data)) as pdf:
            for number in range(len(pdf)):
                with closing(pdf[number]) as page, closing(page.get_textpage()) as characters_on_page:
                    pages.append(_paragraphs(_lines(characters_on_page)))
                characters += len(pages[-1])
                check_characters(characters)
    except pdfium.PdfiumError as error:
        if getattr(error, "err_code", None) in _PASSWORD_ERRORS:
            raise InputError("The PDF is locked with a password. Save a copy without one.") from error
        raise InputError(f"The PDF is damaged: {first_line(error)}. Export or download it again.") from error
    if not characters:
        raise InputError("The PDF has no text, so it is probably a scan. Run OCR on it first.")

    words = Counter(_WORD.findall(_BROKEN_WORD.sub(" ", " ".join(pages)).lower()))
    pages = [_BROKEN_WORD.sub(lambda match: _mended(match[1], match[2], words), page) for page in pages]
    pages = [page + _page_break(page, following) for page, following in pairwise(pages)] + pages[-1:]
    return "".join(pages), list(accumulate(map(len, pages[:-1]), initial=0))


def _lines(page: Any) -> list[_Line]:
    lines = []
    for match in _LINE.finditer(page.get_text_range()):
        character = pdfium.raw.FPDFText_GetCharIndexFromTextIndex(page, match.start())
        last = pdfium.raw.FPDFText_GetCharIndexFromTextIndex(page, match.end() - 1)
        try:
            _, bottom, _, top = page.get_charbox(character, loose=True)
            end = page.get_charbox(last, loose=True)[1]
        except pdfium.PdfiumError:
            bottom = top = end = 0.0
        lines.append(_Line(match[0].strip().translate(_LIGATURES), bottom, top - bottom))
        if abs(end - bottom) > (top - bottom) / 2:  # PDFium runs a hyphenated line into the next.
            lines.append(_Line("", end, top - bottom))
    return lines


def _paragraphs(lines: list[_Line]) -> str:
    if not lines:
        return ""
    drops = sorted(a.baseline - b.baseline for a, b in pairwise(lines) if b.text and a.baseline > b.baseline)
    usual_drop = drops[len(drops) // 4] if drops else 0.0
    usual_width = sorted(len(line.text) for line in lines)[len(lines) * 3 // 4]
    text, previous = [lines[0].text], lines[0].text
    for above, line in pairwise(lines):
        if not line.text:
            continue
        set_apart = above.baseline - line.baseline > 1.35 * usual_drop > 0
        resized = abs(above.height - line.height) > 0.25 * line.height
        ends_early = len(previous) < 0.6 * usual_width and _SENTENCE_END.search(previous)
        if _LIST_ITEM.match(line.text) or ((set_apart or resized or ends_early) and not line.text[0].islower()):
            text.append("\n\n")
        elif not _UNSPACED.match(previous[-1] + line.text[0]) and not re.search(r"\w-$", previous[-2:]):
            text.append(" ")
        text.append(line.text)
        previous = line.text
    return "".join(text)


def _mended(head: str, tail: str, words: Counter[str]) -> str:
    """A word broken at a line's end. Its hyphen stays where the rest of the document suggests that it is real."""
    joined, hyphenated = head + tail, f"{head}-{tail}"
    if words[joined.lower()] or words[hyphenated.lower()]:
        return joined if words[joined.lower()] >= words[hyphenated.lower()] else hyphenated
    both_are_words = min(len(head), len(tail)) > 3 and words[head.lower()] and words[tail.lower()]
    compound = both_are_words or "-" in joined or _COMPOUND_HEADS.fullmatch(head)
    return joined if head.isalpha() and tail[:1].islower() and not compound else hyphenated


def _page_break(page: str, following: str) -> str:
    if not page or page.endswith("-"):
        return ""
    return "\n\n" if _SENTENCE_END.search(page[-4:]) or not following else " "
