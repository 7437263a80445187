"""Chooses passages: a searcher proposes them, the reranker judges them, and near-copies give way."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import tee
from typing import NamedTuple

from bertqa.retrieval.candidates import RERANKED, Candidate, Proposal, Request, Searcher
from bertqa.retrieval.copies import Sieve, Sifted
from bertqa.retrieval.models import Reranker
from bertqa.text.loader import Skipped
from bertqa.text.passage import Origin, Passage

_JUDGED_FIRST = 10  # The other candidates are reranked only if they could still come first.


class _Contest:
    """One question's candidates on their way through the reranker. Each list is best first."""

    def __init__(self, request: Request, proposal: Proposal, count: int) -> None:
        self.request, self.proposal, self._count = request, proposal, count
        self._sieve = Sieve(request.question, proposal.likeness)
        self._judged: list[Candidate] = []
        self.due = proposal.candidates[: max(_JUDGED_FIRST, 2 * count)]
        self.sifted = Sifted([], [])

    def pairs(self) -> list[tuple[str, str]]:
        return [(self.request.question, each.cut.reading) for each in self.due]

    def judge(self, logits: Iterator[float], sure_logit: float) -> None:
        """Takes a logit for each that was due. Then those are due that would lead if they got `sure_logit`."""
        for candidate in self.due:
            candidate.relevance = next(logits)
            candidate.score += candidate.relevance
        self._judged = sorted(self._judged + self.due, key=lambda candidate: -candidate.score)
        self.sifted = self._sieve.sift(self._judged, self._count)
        is_full = len(self.sifted.originals) == self._count
        least = self._judged[0].score - sure_logit if is_full else -math.inf
        self.due = [each for each in self.proposal.candidates if each.relevance is None and each.score > least]

    def skip_judging(self) -> None:
        self.sifted, self.due = self._sieve.sift(self.proposal.candidates, self._count), []


class Found(NamedTuple):
    """All from one state of the index."""

    passages: list[Passage]  # Best first. Those of one document share one `Document`.
    passage_count: int  # How many were searched.
    skipped: Sequence[Skipped]


def search(requests: Sequence[Request], count: int, *, with_copies: bool = False) -> list[Found]:
    """Up to `count` passages for each. Questions share the models' batches, even across indexes.

    Near-copies count once. `with_copies` lets them fill the places that are left.
    """
    found = []
    for contest in _judged(requests, count, load=False):
        # Only the chosen passages' documents are loaded, after the reranker has run. If a writer has removed one
        # meanwhile, the question is searched again, and all its candidates' documents are loaded with them.
        while not (loaded := _loaded(contest, count, with_copies)):
            (contest,) = _judged([contest.request], count, load=True)
        found.append(loaded)
    return found


def _judged(requests: Sequence[Request], count: int, load: bool) -> list[_Contest]:
    groups: dict[Reranker | None, dict[Searcher, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, request in enumerate(requests):
        groups[request.searcher.reranker()][request.searcher].append(number)
    contests: dict[int, _Contest] = {}

    def begun(group: dict[Searcher, list[int]]) -> Iterator[_Contest]:
        for searcher, numbers in group.items():
            proposals = searcher.propose([requests[number] for number in numbers], max(count, RERANKED), load=load)
            for number, proposal in zip(numbers, proposals, strict=True):
                contests[number] = _Contest(requests[number], proposal, count)
                yield contests[number]

    for reranker, group in groups.items():
        if reranker:
            _rerank(begun(group), reranker)
        else:
            for contest in begun(group):
                contest.skip_judging()
    return [contests[number] for number in range(len(requests))]


def _rerank(contests: Iterable[_Contest], reranker: Reranker) -> None:
    while contests:
        sent, contests = tee(contests)  # So that the next questions are searched while a GPU reads.
        logits = iter(reranker.relevance(contest.pairs() for contest in sent).tolist())
        contests = list(contests)
        for contest in contests:
            contest.judge(logits, reranker.sure_logit)
        contests = [contest for contest in contests if contest.due]


def _loaded(contest: _Contest, count: int, with_copies: bool) -> Found | None:
    """None if a chosen passage's document has gone."""
    request, proposal, (chosen, copies) = contest.request, contest.proposal, contest.sifted
    for copy in copies[: count - len(chosen)] if with_copies else []:
        chosen.append(replace(copy, score=min(copy.score, chosen[-1].score)))
    numbers = {each.document for each in chosen}
    documents = proposal.documents or request.searcher.load(numbers)
    if not numbers <= documents.keys():
        return None
    passages = [
        Passage.of(
            Origin(documents[each.document], request.question, each.relevance), each.cut.start, each.cut.end, each.score
        )
        for each in chosen
    ]
    return Found(passages, proposal.passage_count, proposal.skipped)
