"""BM25 over passages' terms, on tantivy."""

import math
import shutil
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import tantivy
from tantivy import FieldType, Occur, Query

from bertqa.retrieval.analysis import ANALYZER, searchable, weighted_terms

_WRITER_BYTES = 64_000_000
_SCHEMA = (
    tantivy.SchemaBuilder()
    .add_integer_field("passage", fast=True)
    .add_integer_field("document", indexed=True, fast=True)
    .add_text_field("text", tokenizer_name="bertqa", index_option="freq")
    .build()
)
_LARGE = 10_000  # Passages. In so many, half of a search goes on the likes of "the", which barely move a score.
_LEAST_WORTH = 0.1  # A term's weight times its idf.
_SEGMENT_LIST = "meta.json"
_RETRY_SECONDS = (0.01, 0.05, 0.2, 1.0)


class NumberedText(NamedTuple):
    passage: int
    document: int
    text: str


class Strays(NamedTuple):
    """The documents that may have terms though the catalogue does not hold them."""

    dropped: Sequence[int]
    first_unused: int

    def query(self) -> Query:
        unused = Query.range_query(_SCHEMA, "document", FieldType.Integer, self.first_unused, 2**62)
        return Query.boolean_query([(Occur.Should, among(self.dropped)), (Occur.Should, unused)])


def among(documents: Sequence[int]) -> Query:
    """Matches the passages of these documents, and adds nothing to their scores."""
    return Query.const_score_query(Query.term_set_query(_SCHEMA, "document", documents), 0.0)


def idf(passages_with_term: int, passage_count: int) -> float:
    """As in tantivy."""
    return math.log((passage_count + 1) / (passages_with_term + 0.5))


class Terms:
    """The terms of one state of an index. Later writes do not change them."""

    def __init__(self, searcher: tantivy.Searcher, strays: Strays) -> None:
        self._searcher, query = searcher, strays.query()
        count: int = searcher.search(query, 1).count  # type: ignore[attr-defined]
        self.passage_count = searcher.num_docs - count
        self._conditions = [(Occur.MustNot, query)] if count else []
        self._passages_with = lru_cache(4096)(partial(searcher.doc_freq, "text"))

    def search(self, question: str, count: int, only: Query | None = None) -> dict[int, float]:
        """The best passages' scores, by number. The query is built from terms, so a question is never parsed."""
        terms = weighted_terms(question)
        if self.passage_count >= _LARGE and only is None:
            telling = {term: weight for term, weight in terms.items() if weight * self._idf(term) >= _LEAST_WORTH}
            if len(found := self._search(telling, count, only)) >= count:
                return found
        return self._search(terms, count, only)

    def _idf(self, term: str) -> float:
        return idf(self._passages_with(term), self.passage_count)

    def _search(self, terms: Mapping[str, float], count: int, only: Query | None) -> dict[int, float]:
        query = Query.boolean_query(
            [
                (Occur.Should, Query.boost_query(Query.term_query(_SCHEMA, "text", term, "freq"), weight))
                for term, weight in terms.items()
            ]
        )
        if conditions := self._conditions + ([(Occur.Must, only)] if only else []):
            query = Query.boolean_query([(Occur.Must, query), *conditions])
        hits = self._searcher.search(query, max(1, min(count, self.passage_count)), count=False).hits
        numbers = self._searcher.fast_field_values("passage", [address for _, address in hits])
        return {int(number or 0): score for number, (score, _) in zip(numbers, hits, strict=True)}


class TermIndex:
    """In a folder, or in memory. It stores only the terms and each passage's number."""

    def __init__(self, folder: Path | None, create: bool) -> None:
        path = None if folder is None else str(folder)
        self._index = tantivy.Index(_SCHEMA, path) if create else tantivy.Index.open(str(path))
        self._index.register_tokenizer("bertqa", ANALYZER)
        self._index.config_reader("manual")
        self._writer: tantivy.IndexWriter | None = None

    def latest(self, strays: Strays) -> Terms:
        self._index.reload()
        return Terms(self._index.searcher(), strays)

    def write(self, strays: Strays, added: Iterable[NumberedText]) -> None:
        """Delete the strays and add these passages, all or nothing."""
        writer = self._writer = self._writer or self._index.writer(_WRITER_BYTES, 1)
        writer.delete_documents_by_query(strays.query())
        for passage, document, text in added:
            entry = tantivy.Document(text=searchable(text))
            entry.add_integer("passage", passage)
            entry.add_integer("document", document)
            writer.add_document(entry)
        writer.commit()

    def stop_writing(self) -> None:
        """Let another process write. What was not committed is dropped."""
        writer, self._writer = self._writer, None
        if writer:
            writer.wait_merging_threads()


class ReadOnlyTermIndex:
    """tantivy writes a lock file even to read. So it is given a folder of our own, with links to the real files."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def latest(self, strays: Strays) -> Terms:
        for seconds in _RETRY_SECONDS:
            with suppress(OSError, ValueError):  # Without the real lock, its owner may be replacing files just now.
                return self._through_links(strays)
            time.sleep(seconds)
        return self._through_links(strays)

    def _through_links(self, strays: Strays) -> Terms:
        with tempfile.TemporaryDirectory(prefix="bertqa-") as links:  # The files stay mapped after it has gone.
            shutil.copyfile(self._folder / _SEGMENT_LIST, Path(links, _SEGMENT_LIST))
            for file in self._folder.glob("[!.]*"):
                if file.name != _SEGMENT_LIST:
                    Path(links, file.name).symlink_to(file)
            return TermIndex(Path(links), create=False).latest(strays)
