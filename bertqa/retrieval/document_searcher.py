"""Searches one document as an index of it alone would, without the milliseconds that it takes to make one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from bertqa.retrieval.analysis import count_terms, weighted_terms
from bertqa.retrieval.candidates import FIRST_SCORE_WEIGHT, RERANKED, Candidate, Proposal, Request, Searcher
from bertqa.retrieval.copies import Sieve
from bertqa.retrieval.entries import cuts_of
from bertqa.retrieval.likeness import Likeness
from bertqa.retrieval.models import Reranker
from bertqa.retrieval.terms import idf
from bertqa.text.document import Document
from bertqa.text.loader import unread_parts

_K1, _B = 1.2, 0.75  # As in tantivy.


class DocumentSearcher(Searcher):
    def __init__(self, document: Document, reranker: Callable[[], Reranker | None]) -> None:
        self.reranker, self._document, self._cuts = reranker, document, cuts_of(document)
        self._likeness, lengths = Likeness(), []
        self._postings = defaultdict[str, dict[int, int]](dict)  # How often each passage has each term.
        for number, cut in enumerate(self._cuts):
            lengths.append((counts := count_terms(cut.reading)).total())
            for term, count in counts.items():
                self._postings[term][number] = count
        mean_length = sum(lengths) / len(lengths) if any(lengths) else 1.0
        self._saturations = [_K1 * (1 - _B + _B * _rounded(length) / mean_length) for length in lengths]

    def propose(self, requests: Sequence[Request], count: int, *, load: bool = False) -> list[Proposal]:
        return [self._propose(request, count) for request in requests]

    def load(self, numbers: Iterable[int]) -> dict[int, Document]:
        return dict.fromkeys(numbers, self._document)

    def _propose(self, request: Request, count: int) -> Proposal:
        if request.where and not request.where.matches(self._document.source, self._document.meta):
            return Proposal([], 0)
        scores = self._bm25(request.question)
        best = max(scores, default=0.0) or 1.0
        judges_all = len(scores) <= RERANKED and self.reranker() is not None
        ranked = sorted(range(len(scores)), key=scores.__getitem__, reverse=True)

        def first(most: int) -> list[Candidate]:
            numbers = [number for number in ranked[:most] if scores[number] or judges_all]
            return [Candidate(0, self._cuts[number], FIRST_SCORE_WEIGHT * scores[number] / best) for number in numbers]

        shortlist = Sieve(request.question, self._likeness).shortlist(first, count, request.is_wanted)
        return Proposal(shortlist, len(scores), unread_parts([self._document]), likeness=self._likeness)

    def _bm25(self, question: str) -> list[float]:
        scores = [0.0] * len(self._cuts)
        for term, weight in weighted_terms(question).items():
            found = self._postings.get(term, {})
            worth = weight * idf(len(found), len(scores))
            for number, count in found.items():
                scores[number] += worth * count / (count + self._saturations[number])
        return scores


def _rounded(length: int) -> int:
    """tantivy keeps a length in one byte: of what exceeds 24, only the four highest bits."""
    lost_bits = max(max(length - 24, 0).bit_length() - 4, 0)
    return 24 + ((length - 24) >> lost_bits << lost_bits)
