"""Word documents: paragraphs, tables, text boxes and notes, with tracked changes accepted."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from bertqa.errors import InputError
from bertqa.files.layout import superscript, table_row
from bertqa.files.limits import check_bytes

_PARAGRAPH, _TABLE, _ROW, _CELL, _RUN = (qn(f"w:{name}") for name in ("p", "tbl", "tr", "tc", "r"))
_FORMULA_TEXT = qn("m:t")
# A text box is stored twice: once more, under Fallback, for old versions of Word.
_LEFT_OUT = {qn("w:del"), qn("w:moveFrom"), "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"}


def read_docx(data: bytes) -> str:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()), "Its unpacked size")
        document = docx.Document(io.BytesIO(data))
        notes = [
            parse_xml(relation.target_part.blob)
            for relation in document.part.rels.values()
            if relation.reltype.endswith(("/footnotes", "/endnotes"))
        ]
        return "\n\n".join(block for part in [document.element.body, *notes] for block in _blocks(part))
    except InputError:
        raise
    except Exception as error:
        raise InputError("It is damaged, or not a plain Word document. Save it again as DOCX.") from error


def _nearest(element: Any, *tags: str) -> Iterator[Any]:
    """Descendants with one of the tags, through wrappers such as links and content controls."""
    for child in element:
        if child.tag in tags:
            yield child
        elif child.tag not in _LEFT_OUT:
            yield from _nearest(child, *tags)


def _blocks(container: Any) -> Iterator[str]:
    for block in _nearest(container, _PARAGRAPH, _TABLE):
        if block.tag == _TABLE:
            rows = ([" ".join(_blocks(cell)) for cell in _nearest(row, _CELL)] for row in _nearest(block, _ROW))
            yield from filter(None, map(table_row, rows))
        else:
            if text := _paragraph_text(block):
                yield text
            yield from _blocks(block)


def _paragraph_text(paragraph: Any) -> str:
    parts = [""]
    for run in _nearest(paragraph, _RUN, _FORMULA_TEXT):
        style = run.rPr if run.tag == _RUN else None
        if run.text and (style is None or style.vanish is None or not style.vanish.val):
            parts.append(superscript(parts[-1], run.text) if style is not None and style.superscript else run.text)
    return "".join(parts).strip()
