"""Finds the passages that say almost the same as a better one, so that they do not crowd out the others."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from bertqa.retrieval.analysis import question_terms, terms_of
from bertqa.retrieval.candidates import Candidate
from bertqa.retrieval.likeness import Likeness

_COPIES_RERANKED = 4  # The reranker may tell apart what BM25 cannot, such as "Canada" for "Canadian".
_SAMPLED = 10  # With no copies among this many of the best, any further down crowd out only long shots.
_DEEP_ENOUGH = 1000  # Candidates.
_MOST_COMPARED = 40  # Only copies of the best are sought, so that a search for thousands takes linear time.


class Sifted(NamedTuple):
    """Both lists are best first."""

    originals: list[Candidate]
    copies: list[Candidate]


class Sieve:
    """For one question. Its work on a text is remembered, since a collection may hold that hundreds of times."""

    def __init__(self, question: str, likeness: Likeness) -> None:
        self._question, self._likeness = question, likeness
        self._asked: dict[str, set[str]] = {}

    def shortlist(
        self, best: Callable[[int], list[Candidate]], count: int, is_wanted: Callable[[str], bool] | None = None
    ) -> list[Candidate]:
        """The `count` best candidates, going deeper into `best(n)` while near-copies or unwanted ones take places."""
        depth = count
        while True:
            candidates = best(depth)
            wanted = [each for each in candidates if not is_wanted or is_wanted(_body(each))]
            if self.sift(wanted[:_SAMPLED], count).copies:
                originals, copies = self.sift(wanted, count, alike=_COPIES_RERANKED)
            else:
                originals, copies = wanted[:count], []
            if len(originals) == count or len(candidates) < depth or depth >= _DEEP_ENOUGH:
                return (originals + copies)[:count]
            depth *= 4

    def sift(self, candidates: Iterable[Candidate], count: int, *, alike: int = 1) -> Sifted:
        """Up to `count` originals, of which at most `alike` say the same, and the copies that were passed on the way.

        A copy yields only to one that has all the question's terms that it has itself. So of four yearly policies,
        the one whose title has the year that was asked for is the original.
        """
        originals: list[Candidate] = []
        bodies: list[str] = []
        copies: list[Candidate] = []
        for candidate in candidates:
            similar = self._likeness.alike(body := _body(candidate), bodies[:_MOST_COMPARED])
            if len(similar) >= alike:
                asked = self._asked_in(candidate.cut.reading)
                theirs = {at: self._asked_in(originals[at].cut.reading) for at in similar}
                if sum(asked <= each for each in theirs.values()) >= alike:
                    copies.append(candidate)
                    continue
                if weaker := [at for at, each in theirs.items() if each < asked]:  # The two change places.
                    at = weaker[0]
                    copies.append(replace(originals[at], score=candidate.score))
                    originals[at], bodies[at] = replace(candidate, score=originals[at].score), body
                    continue
            if len(originals) < count:
                originals.append(candidate)
                bodies.append(body)
        return Sifted(originals, copies)

    def _asked_in(self, reading: str) -> set[str]:
        if reading not in self._asked:
            self._asked[reading] = set(question_terms(self._question)).intersection(terms_of(reading))
        return self._asked[reading]


def _body(candidate: Candidate) -> str:
    """Copies may stand under different headings."""
    return candidate.cut.reading[candidate.cut.body_start :]
