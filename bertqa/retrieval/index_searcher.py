"""The first stage of a search in an index: BM25 and embeddings propose passages."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from bertqa.retrieval.candidates import FIRST_SCORE_WEIGHT, RERANKED, Candidate, Proposal, Request, Searcher
from bertqa.retrieval.copies import Sieve
from bertqa.retrieval.likeness import Likeness
from bertqa.retrieval.models import Embedder, Reranker
from bertqa.retrieval.state import Scope, State
from bertqa.retrieval.store import Store
from bertqa.support.arrays import Floats
from bertqa.support.cores import map_on_cores
from bertqa.text.document import Document

_PROPOSED = 200  # By each of BM25 and the embeddings, when both are used.
_REMEMBERED_CHARACTERS = 64_000_000


class _Asked(NamedTuple):
    request: Request
    vector: Floats | None  # The question's embedding.
    scope: Scope


class IndexSearcher(Searcher):
    """What an `Index` wraps. The rest of the package searches it and lists its documents through this."""

    def __init__(self, store: Store, embedder: Embedder | None, reranker: Callable[[], Reranker | None]) -> None:
        self.store, self.embedder, self.reranker = store, embedder, reranker
        self._documents = LRUCache[int, Document](_REMEMBERED_CHARACTERS, lambda document: len(document.text) + 1000)

    def propose(self, requests: Sequence[Request], count: int, *, load: bool = False) -> list[Proposal]:
        questions = [request.question for request in requests]
        vectors = self.embedder.embed_questions(questions) if self.embedder else [None] * len(requests)
        self.reranker()  # It may have to be loaded, which must not hold up the index's other users.
        with self.store.reading() as state:
            asked = [
                _Asked(each, vector, state.scope(each.where)) for each, vector in zip(requests, vectors, strict=True)
            ]
            if self.embedder:
                state.embeddings()  # Loaded here, since the catalogue serves one thread at a time.
            scores = map_on_cores(partial(self._first_scores, count, state), asked)
            proposals = list(map(partial(self._propose, count, state), asked, scores))
            for proposal in proposals if load else ():
                proposal.documents = self._load({each.document for each in proposal.candidates}, state)
            return proposals

    def load(self, numbers: Iterable[int]) -> dict[int, Document]:
        with self.store.reading() as state:
            return self._load(numbers, state)

    def documents(self, source: str | None = None) -> Iterator[Document]:
        """All that it holds, one at a time, or those with this source."""
        with self.store.reading() as state:
            listed = state.catalogue.labels() if source is None else state.catalogue.listings("source", [source])
        for each in listed:
            if document := self.load([each.id]).get(each.id):
                yield document
            elif each.source is not None:  # It has been replaced since.
                yield from self._latest(each.source)

    def _latest(self, source: str) -> list[Document]:
        with self.store.reading() as state:
            return list(self._load([each.id for each in state.catalogue.listings("source", [source])], state).values())

    def _load(self, numbers: Iterable[int], state: State) -> dict[int, Document]:
        """A number never means another text, so a remembered document is never wrong."""
        loaded = {}
        for number in numbers:
            if document := self._documents.get(number) or state.catalogue.document(number):
                loaded[number] = self._documents[number] = document
        return loaded

    def _propose(self, count: int, state: State, asked: _Asked, first: dict[int, float]) -> Proposal:
        (request, vector, scope), likeness = asked, Likeness()

        def best(most: int) -> list[Candidate]:
            scores = first if most == count else self._first_scores(most, state, asked)
            if vector is None and scope.passage_count <= RERANKED and self.reranker():
                # The reranker can judge them all, even those that share no word with the question.
                scores = dict.fromkeys(state.catalogue.passage_numbers(scope.documents), 0.0) | scores
            chosen = sorted(scores, key=lambda number: (-scores[number], number))[:most]
            cuts = state.catalogue.cuts(chosen)
            return [Candidate(*cuts[number], FIRST_SCORE_WEIGHT * scores[number]) for number in chosen]

        candidates = Sieve(request.question, likeness).shortlist(best, count, request.is_wanted)
        return Proposal(candidates, scope.passage_count, state.skipped, likeness=likeness)

    def _first_scores(self, count: int, state: State, asked: _Asked) -> dict[int, float]:
        request, vector, scope = asked
        count = count if vector is None else max(count, _PROPOSED)
        bm25 = state.terms.search(request.question, count, scope.query)
        best = max(bm25.values(), default=0.0) or 1.0
        lexical = {number: score / best for number, score in bm25.items()}
        if vector is None or self.embedder is None or not scope.passage_count:
            return lexical
        numbers, documents, vectors = state.embeddings()
        # Not a matrix product: BLAS would leave its threads spinning while the reranker needs the cores.
        cosines = np.einsum("ij,j->i", vectors, vector)
        if scope.documents is not None:
            is_searched = np.isin(documents, scope.documents)
            numbers, cosines = numbers[is_searched], cosines[is_searched]
        nearest = np.argpartition(-cosines, min(count, len(cosines)) - 1)[:count]
        rows = np.union1d(nearest, numbers.searchsorted(list(lexical)))
        weighted = (self.embedder.weight * (cosines[rows] - cosines.max())).tolist()
        return {n: lexical.get(n, 0.0) + cosine for n, cosine in zip(numbers[rows].tolist(), weighted, strict=True)}
