"""BM25 over passages' stemmed words, on tantivy."""

import re
import unicodedata
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import tantivy
from tantivy import Filter, Occur, Query

from bertqa.files.layout import as_seen
from bertqa.text.offsets import SCRIPTS_WITHOUT_SPACES

_WRITER_BYTES = 64_000_000
_MOST_TERMS = 256
_COMMITS_AT_ONCE = 4
# Korean has spaces, but its endings are joined to its words, so it too is best matched by pairs of characters.
_UNSPACED_RUN = re.compile(f"(?:{SCRIPTS_WITHOUT_SPACES.pattern}|[\uac00-\ud7a3])+")
# These make a sentence a question, and say nothing of its subject. In a manual they are rare enough to mislead BM25.
_ASKING_WORDS = "what which who whom whose when where why how do does did i my me"

_ANALYZER = (
    tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    .filter(Filter.remove_long(200))
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .filter(Filter.stemmer("english"))
    .build()
)
_ASKING_TERMS = frozenset(_ANALYZER.analyze(_ASKING_WORDS))


class Committer(ThreadPoolExecutor):
    """Even a tiny commit takes milliseconds. In memory, where no disk can fail it, it can be left to these threads."""

    def __init__(self) -> None:
        super().__init__(_COMMITS_AT_ONCE, "bertqa-index")
        self._pending: deque[Future[None]] = deque()

    def commit(self, writer: tantivy.IndexWriter) -> Future[None] | None:
        if len(self._pending) >= _COMMITS_AT_ONCE:  # Each writer holds threads and memory of its own.
            self._pending.popleft().result()
        try:
            self._pending.append(self.submit(_commit_and_close, writer))
        except RuntimeError:  # The main thread has ended, and then no executor takes work.
            _commit_and_close(writer)
            return None
        return self._pending[-1]


class TermIndex:
    """In a folder, or in memory. It stores only the terms and each passage's number."""

    def __init__(self, folder: Path | None, create: bool) -> None:
        if create:
            fields = tantivy.SchemaBuilder()
            fields.add_integer_field("passage", fast=True)
            fields.add_integer_field("document", indexed=True)
            fields.add_text_field("text", tokenizer_name="bertqa", index_option="freq")
            self._index = tantivy.Index(fields.build(), str(folder) if folder else None)
        else:
            self._index = tantivy.Index.open(str(folder))
        self._index.register_tokenizer("bertqa", _ANALYZER)
        self._index.config_reader("manual")
        self._schema = self._index.schema
        self._snapshot: tantivy.Searcher | None = self._index.searcher()
        self._writer: tantivy.IndexWriter | None = None
        self.committer: Committer | None = None
        self._commit: Future[None] | None = None

    def __len__(self) -> int:
        return self._searcher().num_docs

    def search(self, question: str, count: int) -> dict[int, float]:
        """The best passages' scores, by number. The query is built from terms, so a question is never parsed."""
        terms = list(dict.fromkeys(_ANALYZER.analyze(_searchable(question))))
        terms = ([term for term in terms if term not in _ASKING_TERMS] or terms)[:_MOST_TERMS]
        any_term = Query.boolean_query(
            [(Occur.Should, Query.term_query(self._schema, "text", t, "freq")) for t in terms]
        )
        searcher = self._searcher()
        hits = searcher.search(any_term, max(1, min(count, len(self))), count=False).hits
        numbers = searcher.fast_field_values("passage", [address for _, address in hits])
        return {int(number or 0): score for number, (score, _) in zip(numbers, hits, strict=True)}

    def replace(self, documents: Iterable[int], passages: Iterable[tuple[int, int, str]]) -> None:
        """Drop these documents' passages, and add each (passage, document, text). Doing it twice does no harm."""
        self._await_commit()
        writer = self._writer = self._writer or self._index.writer(_WRITER_BYTES, 1)
        for document in documents:
            writer.delete_documents_by_term("document", document)
        for passage, document, text in passages:
            entry = tantivy.Document(text=_searchable(text))
            entry.add_integer("passage", passage)
            entry.add_integer("document", document)
            writer.add_document(entry)
        if self.committer:
            self._writer = None  # First, so that after Ctrl-C nobody touches it while the other thread does.
            self._commit = self.committer.commit(writer)
        else:
            writer.commit()
        self.reload()

    def stop_writing(self) -> None:
        """Let another process write. What was not committed is dropped."""
        writer, self._writer = self._writer, None
        if writer:
            writer.wait_merging_threads()

    def reload(self) -> None:
        """Have searches see the latest commit."""
        self._snapshot = self._latest() if self._commit is None else None

    def _searcher(self) -> tantivy.Searcher:
        if self._snapshot is None:
            self._await_commit()
            self._snapshot = self._latest()
        return self._snapshot

    def _latest(self) -> tantivy.Searcher:
        self._index.reload()
        return self._index.searcher()

    def _await_commit(self) -> None:
        if self._commit:
            self._commit.result()
            self._commit = None


def _commit_and_close(writer: tantivy.IndexWriter) -> None:
    writer.commit()
    writer.wait_merging_threads()


def _searchable(text: str) -> str:
    if text.isascii():
        return text
    return _UNSPACED_RUN.sub(
        _characters_and_pairs, unicodedata.normalize("NFKC", as_seen(text).encode("utf-8", "replace").decode())
    )


def _characters_and_pairs(run: re.Match[str]) -> str:
    """Without a dictionary nobody knows where these words end, but a word's pairs of characters find it."""
    characters = "".join(filter(str.isalnum, run[0]))
    return f" {' '.join([*characters, *map(str.__add__, characters, characters[1:])])} "
