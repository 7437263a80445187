"""Turns whatever was passed as `doc` into Documents."""

import os
import threading
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bertqa.cache import user_path
from bertqa.errors import InputError, warn
from bertqa.files import read_file, walk
from bertqa.text.document import Document, paged_document

OneDoc = str | os.PathLike[str] | Document
Doc = OneDoc | Sequence[OneDoc]

_REMEMBERED_TEXTS = 256
_REMEMBERED_CHARACTERS = 16_000_000
_LONGEST_LIKELY_PATH = 400


class Skipped(NamedTuple):
    """A file in a folder that could not be read."""

    source: str
    reason: str


class Shelf(NamedTuple):
    """The documents of one question."""

    documents: list[Document]
    skipped: list[Skipped]


class Library:
    """Opens documents, and remembers the latest strings so that asking again reuses their tokens."""

    def __init__(self) -> None:
        self._recent: OrderedDict[str, Document] = OrderedDict()
        self._characters = 0
        self._lock = threading.Lock()

    def open(self, doc: Doc) -> Shelf:
        shelf = Shelf([], [])
        for item in doc if isinstance(doc, list | tuple) else [doc]:
            if isinstance(item, str):
                shelf.documents.append(self._from_text(item))
            elif isinstance(item, Document):
                shelf.documents.append(item)
            elif isinstance(item, os.PathLike):
                _open_path(user_path(item), shelf)
            else:
                raise InputError(
                    f"A document must be a str, a pathlib.Path or a Document, or a list of those, "
                    f"not {type(item).__name__}."
                )
        return shelf

    def clear(self) -> None:
        with self._lock:
            self._recent.clear()
            self._characters = 0

    def _from_text(self, text: str) -> Document:
        if len(text) <= _LONGEST_LIKELY_PATH and os.path.exists(text):  # Path.exists can raise.
            warn(f"The document {text!r} is read as text, but it also names a file. To read that, pass Path({text!r}).")
        with self._lock:
            if known := self._recent.get(text):
                self._recent.move_to_end(text)
                return known
            document = self._recent[text] = Document(text)
            self._characters += len(text)
            while len(self._recent) > 1 and (
                len(self._recent) > _REMEMBERED_TEXTS or self._characters > _REMEMBERED_CHARACTERS
            ):
                self._characters -= len(self._recent.popitem(last=False)[0])
            return document


def _open_path(path: Path, shelf: Shelf) -> None:
    if not os.path.isdir(path):  # Path.is_dir can raise.
        shelf.documents.append(_from_file(path))
        return
    had_documents, had_skipped = len(shelf.documents), len(shelf.skipped)
    for file in walk(path):
        try:
            shelf.documents.append(_from_file(file))
        except InputError as error:
            shelf.skipped.append(Skipped(str(file), str(error)))
    skipped = shelf.skipped[had_skipped:]
    if len(shelf.documents) == had_documents:
        raise InputError(f"The folder {path} has no readable files. {skipped[0].reason if skipped else ''}".strip())
    if skipped:
        others = f" ({len(skipped) - 1} more in result.skipped)" if len(skipped) > 1 else ""
        warn(f"Skipped a file{others}. {skipped[0].reason}")


def _from_file(path: Path) -> Document:
    text, page_starts = read_file(path)
    return paged_document(text, str(path), page_starts)
