"""What a search is asked, and the passages that it weighs before their documents are loaded."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from bertqa.retrieval.entries import Cut
from bertqa.retrieval.likeness import Likeness
from bertqa.retrieval.models import Reranker
from bertqa.retrieval.where import Where
from bertqa.text.document import Document
from bertqa.text.loader import Skipped

RERANKED = 30

# A passage's first score is its BM25 over the question's best, plus its weighted cosine. This much of it is added to
# the reranker's logit, which alone is misled by passages that merely sound like an answer.
FIRST_SCORE_WEIGHT = 5.0


@dataclass
class Candidate:
    document: int  # Its number in its searcher.
    cut: Cut
    score: float
    relevance: float | None = None  # The reranker's logit.


@dataclass
class Proposal:
    """A question's best passages by their first score, all from one state of the index."""

    candidates: list[Candidate]
    passage_count: int  # How many were searched.
    skipped: Sequence[Skipped] = ()
    documents: Mapping[int, Document] = field(default_factory=dict)  # Any that were loaded with them.
    likeness: Likeness = field(default_factory=Likeness)  # It may already know some of the candidates.


class Searcher(ABC):
    """The first stage of a search."""

    reranker: Callable[[], Reranker | None]  # It is loaded by the first call.

    @abstractmethod
    def propose(self, requests: Sequence["Request"], count: int, *, load: bool = False) -> list[Proposal]:
        """Up to `count` candidates for each. With `load`, their documents too."""

    @abstractmethod
    def load(self, numbers: Iterable[int]) -> dict[int, Document]:
        """These documents, but for any that has been removed."""


class Request(NamedTuple):
    searcher: Searcher
    question: str
    where: Where | None = None
    is_wanted: Callable[[str], bool] | None = None  # Whether a passage's text can hold the answer.
