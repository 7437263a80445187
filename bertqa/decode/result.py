"""The answer to one question."""

import copy
from typing import Any, NamedTuple

from bertqa.decode.calibration import Calibration
from bertqa.decode.evidence import Evidence
from bertqa.decode.options import Options
from bertqa.decode.ranking import Answer, Ranking
from bertqa.decode.spans import Reading
from bertqa.render.answers import result_html
from bertqa.render.markup import printable
from bertqa.text.document import Document, page_at
from bertqa.text.library import Skipped
from bertqa.text.sentences import Sentences
from bertqa.text.windows import Query

_MOST_WINDOWS_KEPT = 64  # Their logits take 200 KB.
_FIELDS = (
    *("question", "text", "start", "end", "score", "context", "document", "source", "page", "score_diff"),
    *("windows_read", "windows_total"),
)


class SquadPrediction(NamedTuple):
    prediction: str
    nbest: list[dict[str, Any]]
    score_diff: float | None


class Result:
    """The best answer, and the candidates behind it. It is falsy when the documents hold no answer."""

    def __init__(self, query: Query, readings: list[Reading], options: Options, calibration: Calibration) -> None:
        self.question = query.question
        self.documents: list[Document] = query.shelf.documents
        self.skipped: list[Skipped] = query.shelf.skipped
        self.windows_read = len(query.windows)
        self.windows_total = query.windows_total
        self.timing: dict[str, float] = {}

        self.text = ""
        self.score = 1.0
        self.score_diff: float | None = None
        self.start: int | None = None
        self.end: int | None = None
        self.document: int | None = None
        self.source: str | None = None
        self.page: int | None = None

        self._ranking = ranking = Ranking(readings, self.documents, options, calibration) if readings else None
        self._nbest: list[Answer] | None = None if ranking else []
        self._classic: list[dict[str, Any]] | None = None if ranking else []
        self._evidence: Evidence | None = ranking.evidence if ranking else None
        self._chance_of_none = 1 - ranking.answerable if ranking else 1.0
        if ranking is None:
            return
        self.score_diff = -ranking.evidence.margin
        if self.score_diff > (calibration.threshold if options.threshold is None else options.threshold):
            self.score = self._chance_of_none
        else:
            document = self.documents[ranking.document]
            self.text, self.score = document.text[ranking.start : ranking.end], ranking.score
            self.start, self.end, self.document = ranking.start, ranking.end, ranking.document
            self.source, self.page = document.source, page_at(document, ranking.start)
        if len(readings) > _MOST_WINDOWS_KEPT:
            self._settle()

    @property
    def context(self) -> str | None:
        """The answer's sentence."""
        if self.document is None or self.start is None or self.end is None:
            return None
        if self._nbest:
            return self._nbest[0].context
        text = self.documents[self.document].text
        return text[slice(*Sentences(text).around(self.start, self.end))]

    @property
    def nbest(self) -> list[Answer]:
        """The candidates, best first."""
        if (ranking := self._ranking) and self._nbest is None:
            self._nbest = ranking.answers()
        assert self._nbest is not None
        return self._nbest

    def to_dict(self) -> dict[str, Any]:
        """Everything but `documents`, as values that are valid JSON."""
        return {name: getattr(self, name) for name in _FIELDS} | {
            "nbest": [dict(vars(answer)) for answer in self.nbest],
            "skipped": [each._asdict() for each in self.skipped],
            "timing": dict(self.timing),
        }

    def to_squad(self) -> SquadPrediction:
        """The prediction, n-best list and score difference, as BERT's `run_squad.py` gives them."""
        if (ranking := self._ranking) and self._classic is None:
            self._classic = ranking.classic_nbest()
        return SquadPrediction(self.text, [dict(entry) for entry in self._classic or []], self.score_diff)

    def __bool__(self) -> bool:
        return bool(self.text)

    def __repr__(self) -> str:
        if not self:
            return f"<Result: no answer, score {self.score:.2f}>"
        source = f" of {printable(self.source[-100:])}" if self.source else ""
        page = f", page {self.page}" if self.page else ""
        return (
            f"<Result: {self.text[:200]!r}, score {self.score:.2f}, characters {self.start}:{self.end}{source}{page}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        self._settle()
        return self.__dict__

    def _repr_html_(self) -> str:
        return result_html(self.to_dict(), [document.text for document in self.documents])

    def _settle(self) -> None:
        """Work out the candidates now, and let the logits go."""
        self._nbest, self._classic = self.nbest, self.to_squad().nbest
        self._ranking = None


def without_documents(result: Result) -> Result:
    """A copy that is small to pickle."""
    light = copy.copy(result)
    light.documents = []
    return light
