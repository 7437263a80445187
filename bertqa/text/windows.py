"""Lays doc-stride windows over the documents of a question."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bertqa.errors import InputError, warn
from bertqa.text.document import tokens_of
from bertqa.text.lexical import window_scores
from bertqa.text.library import Shelf
from bertqa.text.tokenizer import Tokenizer, Tokens

_DEFAULT_OVERLAP = 128


class Window(NamedTuple):
    """One row of the network's input: `lead`, then a run of a document's tokens, then the closing token."""

    lead: list[int]  # The question between its special tokens.
    tokens: Tokens
    document: int
    first: int
    size: int
    length: int  # Of the whole row.
    lexical: float  # Its BM25 score, less that of the question's best window.


class Query(NamedTuple):
    """A question, and the windows chosen for it."""

    question: str
    shelf: Shelf
    windows: list[Window]
    windows_total: int


@dataclass(frozen=True)
class Cutter:
    tokenizer: Tokenizer
    max_seq_length: int
    doc_stride: int | None
    max_query_length: int

    def __post_init__(self) -> None:
        least = 2 * (self.tokenizer.special_count + 1)
        if self.max_seq_length < least:
            raise InputError(f"max_seq_length must be at least {least} to hold a question and some text.")

    def cut(self, shelf: Shelf, question: str, question_ids: list[int], max_windows: int | None) -> Query:
        """The documents must have been tokenized."""
        tokenizer = self.tokenizer
        question_ids = self._shortened(question_ids)
        lead = tokenizer.opening + question_ids + tokenizer.separator
        fixed = len(lead) + len(tokenizer.closing)
        room = self.max_seq_length - fixed
        if len(shelf.documents) == 1:  # The usual paragraph needs none of what follows.
            tokens = tokens_of(shelf.documents[0], tokenizer)
            if 0 < (size := len(tokens.ids)) <= room:
                return Query(question, shelf, [Window(lead, tokens, 0, 0, size, fixed + size, 0.0)], 1)
        step = min(self.doc_stride or room - min(_DEFAULT_OVERLAP, room // 2), room)

        documents = []
        for document in shelf.documents:
            tokens = tokens_of(document, tokenizer)
            count = len(tokens.ids)
            documents.append((tokens, range(0, max(count - room, 0) + step, step) if count else range(0)))
        places = [(number, tokens, first) for number, (tokens, firsts) in enumerate(documents) for first in firsts]
        total = len(places)

        lexical = [0.0] * total
        if total > 1:
            scores = window_scores(question_ids, documents, room)
            if max_windows is not None and max_windows < total:
                best = np.sort(np.argsort(-scores, kind="stable")[:max_windows])
                places, scores = [places[i] for i in best], scores[best]
            lexical = (scores - scores.max()).tolist()

        windows = []
        for (number, tokens, first), score in zip(places, lexical, strict=True):
            size = min(room, len(tokens.ids) - first)
            windows.append(Window(lead, tokens, number, first, size, fixed + size, score))
        return Query(question, shelf, windows, total)

    def _shortened(self, question_ids: list[int]) -> list[int]:
        half = self.max_seq_length // 2 - self.tokenizer.special_count
        limit = min(self.max_query_length, half)
        if len(question_ids) > limit:
            option = "max_seq_length" if half <= self.max_query_length else "max_query_length"
            warn(f"The question was cut from {len(question_ids)} tokens to {limit}. Shorten it, or raise {option}.")
        return question_ids[:limit]
