"""A text, where it came from, and its tokens once a reader has needed them."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence

from bertqa.errors import InputError
from bertqa.files.limits import check_characters
from bertqa.text.tokenizer import Tokenizer, Tokens

_SENTENCE_REACH = 400
_SENTENCE_END = re.compile(
    r"""
    [.!?\u2026\u3002\uff01\uff1f\u0964\n]    # First, so that the search can skip ahead to one of these.
    (?: (?<=[\u3002\uff01\uff1f\u0964])
      | (?<=\n) (?=[ \t\r]*[-*\#|\u2022\n])  # a blank line, list item or table row
      | (?<!\n) (?<!\b[A-Z]\.) (?<!\b(?:[DM]r|Ms|St|No|vs)\.) (?<!\b(?:Mrs|e\.g|i\.e)\.)  # no abbreviation
        ["'\u201d\u2019)\]]* (?=\s+[^\sa-z])
    )
    """,
    re.VERBOSE,
)


class Document:
    """A text that is tokenized only once, whatever is asked about it. It works with any reader."""

    __slots__ = ("_page_starts", "_source", "_text", "_tokens")

    def __init__(self, text: str, *, source: str | None = None) -> None:
        if not isinstance(text, str):
            raise InputError(f"A Document is made from a str, not {type(text).__name__}. Use reader.prepare(path).")
        check_characters(len(text))
        self._text, self._source = text, None if source is None else str(source)
        self._page_starts: Sequence[int] = ()
        self._tokens: dict[int, Tokens] = {}

    @property
    def text(self) -> str:
        return self._text

    @property
    def source(self) -> str | None:
        """The file that the text was read from."""
        return self._source

    def __repr__(self) -> str:
        preview = self._text if len(self._text) <= 40 else f"{self._text[:40]}..."
        return f"<Document {self._source or preview!r}, {len(self._text):,} characters>"

    def __reduce__(self) -> tuple[object, ...]:
        return paged_document, (self._text, self._source, self._page_starts)


def paged_document(text: str, source: str | None, page_starts: Sequence[int]) -> Document:
    document = Document(text, source=source)
    document._page_starts = page_starts
    return document


def page_at(document: Document, character: int) -> int | None:
    return bisect_right(document._page_starts, character) or None


def tokenize(documents: Iterable[Document], tokenizer: Tokenizer) -> None:
    """Tokenize, all in one batch, the documents that this tokenizer has not seen."""
    if new := list(dict.fromkeys(each for each in documents if tokenizer.key not in each._tokens)):
        for document, tokens in zip(new, tokenizer.documents([each.text for each in new]), strict=True):
            document._tokens[tokenizer.key] = tokens


def tokens_of(document: Document, tokenizer: Tokenizer) -> Tokens:
    return document._tokens[tokenizer.key]


def sentence_around(text: str, start: int, end: int) -> tuple[int, int]:
    """The range of the sentence, or sentences, that hold `text[start:end]`."""
    left, right = max(0, start - _SENTENCE_REACH), min(len(text), end + _SENTENCE_REACH)
    if left:
        left = max(left, text.find(" ", left, start))
    if right < len(text):
        right = max(end, text.rfind(" ", end, right)) if " " in text[end:right] else right
    for match in _SENTENCE_END.finditer(text, left, right):
        if match.end() <= start:
            left = match.end()
        elif match.end() >= end:
            right = match.end()
            break
    sentence = text[left:right]
    return min(start, right - len(sentence.lstrip())), max(end, left + len(sentence.rstrip()))
