"""Joins the steps. A `Reader` forwards to an `Answerer`, and the package's other parts use that too."""

import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from operator import length_hint
from typing import Any, TypeVar

from bertqa.answering.features import Features
from bertqa.answering.language import check_english, knows_only_english
from bertqa.answering.loading import Askable, Asked, load, load_groups
from bertqa.answering.predicting import Job, Predictor, pack_boundaries
from bertqa.answering.selecting import select
from bertqa.backends.base import Backend
from bertqa.backends.batching import pack
from bertqa.backends.choose import Request, open_model, uses_gpu
from bertqa.backends.span_search import best_spans, spans_apart
from bertqa.decode.calibration import Calibration, as_calibration, choose_calibration
from bertqa.decode.options import DEFAULTS, Options
from bertqa.decode.predictions import predictions_from
from bertqa.decode.result import Result
from bertqa.decode.typed import ranked
from bertqa.errors import BackendError, InputError
from bertqa.fields.stored import Question
from bertqa.retrieval.index import Index
from bertqa.support.arrays import Array
from bertqa.support.progress import Progress, ProgressOption, showing_pages
from bertqa.text.loader import DocumentLoader
from bertqa.text.windows import Query, WindowSplitter

_Outcome = TypeVar("_Outcome")

_FEWEST_QUESTIONS_AT_ONCE, _MOST_QUESTIONS_AT_ONCE = 64, 1024
_WINDOWS_AT_ONCE = 4096
# A result holds 3 KB of logits for each window. With more than these, it lists its candidates at once and frees them.
_WINDOWS_KEPT_ALONE, _WINDOWS_KEPT_IN_BULK = 1024, 8


class Answerer:
    """A loaded model, and the way from a question to its result. Options must have been checked."""

    def __init__(
        self,
        request: Request,
        calibration: str | os.PathLike[str] | Calibration | None,
        doc_stride: int | None,
        max_query_length: int,
    ) -> None:
        given = as_calibration(calibration)
        if given and request.model is None and not os.environ.get("BERTQA_MODEL"):
            request = replace(request, model=given.checkpoint or None)
        opened = open_model(request)
        self._backend: Backend | None = opened.backend
        self.request, self.name, self.identity, self.tokenizer = request, opened.name, opened.identity, opened.tokenizer
        self.calibration = choose_calibration(given, opened.name, opened.identity, opened.calibration)
        self.splitter = WindowSplitter(
            opened.tokenizer, opened.max_seq_length, doc_stride, max_query_length, priors=self.calibration.priors
        )
        self.loader, self._knows_only_english = DocumentLoader(), knows_only_english(opened.tokenizer)
        if opened.backend.is_async:  # On a GPU, tokenizing is a large part of a call, so warm the word cache.
            opened.tokenizer.warm_word_cache()

    @property
    def backend(self) -> Backend:
        if (backend := self._backend) is None:
            raise BackendError("This Reader is closed. Open a new one.")
        return backend

    @property
    def is_closed(self) -> bool:
        return self._backend is None

    def answer(self, doc: Askable, question: Question, options: Options, progress: ProgressOption) -> Result:
        predictor = Predictor(self.backend, self.tokenizer, None, options.max_answer_length)
        started = time.perf_counter()
        with showing_pages(progress):
            job = Job(self.query(doc, question, options), tokenizing=time.perf_counter() - started)
        with Progress(progress, "Reading", " windows") as bar:
            (_,) = predictor.predict([[job]], bar, 1)
        return self._rank(job, options, _WINDOWS_KEPT_ALONE)

    def answer_many(self, pairs: Iterable[Any], options: Options, progress: ProgressOption) -> list[Result]:
        """Every pair is loaded, and so checked, before the first is answered."""
        with showing_pages(progress):
            groups = deque(self._load(pairs, options, keep_all=True))
        count = sum(1 for _ in raising(asked for group in groups for asked in group))
        in_turn = (groups.popleft() for _ in range(len(groups)))  # Each is freed once it has been split.
        return list(raising(self._answer_groups(in_turn, count, options, progress, None)))

    def stream(
        self, pairs: Iterable[Any], options: Options, progress: ProgressOption, batch_size: int | None = None
    ) -> Iterator[Result | InputError]:
        """In bounded memory, with an error in place of each bad pair. `batch_size` overrides the backend's."""
        return self._answer_groups(
            self._load(pairs, options, keep_all=False), length_hint(pairs), options, progress, batch_size
        )

    def query(self, doc: Askable, question: Question, options: Options = DEFAULTS) -> Query:
        """The windows that would be read."""
        (query,) = select([load(doc, question, self.loader, options.encoding)], self.splitter, options)
        return query

    def features(self, doc: Askable, question: Question, options: Options) -> Features:
        started = time.perf_counter()
        query = self.query(doc, question, options)
        inputs = pack(query.windows, self.tokenizer, self.splitter.max_seq_length)
        return Features(query, inputs, time.perf_counter() - started)

    def decode(self, features: Features, logits: Array, options: Options) -> Result:
        started, job, longest = time.perf_counter(), Job(features.query, features.seconds), options.max_answer_length
        logits, windows = features.checked_logits(logits), features.query.windows
        width = max((window.length for window in windows), default=1)
        spans = best_spans(logits[:, :width], pack_boundaries(windows, width), longest)
        job.predictions += filter(None, predictions_from(windows, logits, spans, longest, spans_apart))
        job.decoding = time.perf_counter() - started
        return self._rank(job, options, _WINDOWS_KEPT_ALONE)

    def new_index(self, reranker: str | os.PathLike[str] | bool | None) -> Index:
        """An empty index in memory, whose reranker runs on this model's device."""
        backend = "auto" if uses_gpu(self.backend.name) else self.backend.name
        return Index(reranker=reranker, backend=backend, device=self.request.device, progress=False)

    def close(self) -> None:
        backend, self._backend = self._backend, None
        self.loader.clear()
        if backend:
            backend.close()

    def _load(self, pairs: Iterable[Any], options: Options, keep_all: bool) -> Iterator[list[Asked | InputError]]:
        if not isinstance(pairs, Iterable):
            raise InputError(f"Expected an iterable of (doc, question) pairs, not {type(pairs).__name__}.")
        # Enough short questions to fill several batches: more would only delay the first result.
        most = min(max(self.backend.batch_tokens // 24, _FEWEST_QUESTIONS_AT_ONCE), _MOST_QUESTIONS_AT_ONCE)
        return load_groups(pairs, self.loader, most, keep_all, options.encoding)

    def _answer_groups(
        self,
        groups: Iterable[list[Asked | InputError]],
        count: int,
        options: Options,
        progress: ProgressOption,
        batch_size: int | None,
    ) -> Iterator[Result | InputError]:
        predictor = Predictor(self.backend, self.tokenizer, batch_size, options.max_answer_length)
        jobs = (some for group in groups for some in self._jobs(group, options))
        kept = _WINDOWS_KEPT_ALONE if count == 1 else _WINDOWS_KEPT_IN_BULK
        with Progress(progress, "Reading", " windows") as bar:
            for job in predictor.predict(jobs, bar, count):
                yield job if isinstance(job, InputError) else self._rank(job, options, kept)

    def _jobs(self, group: list[Asked | InputError], options: Options) -> Iterator[list[Job | InputError]]:
        """A group's jobs, in lots that are large enough to sort into even batches, and small enough to hold."""
        started, windows = time.perf_counter(), 0
        queries = select([each for each in group if isinstance(each, Asked)], self.splitter, options)
        jobs: list[Job | InputError] = []
        for number, asked in enumerate(group, 1):
            jobs.append(job := asked if isinstance(asked, InputError) else Job(next(queries)))
            windows += max(job.unread, 1) if isinstance(job, Job) else 1
            if windows >= _WINDOWS_AT_ONCE or number == len(group):
                seconds = (time.perf_counter() - started) / windows
                for job in jobs:
                    if isinstance(job, Job):
                        job.tokenizing = seconds * max(job.unread, 1)
                yield jobs
                jobs, windows, started = [], 0, time.perf_counter()

    def _rank(self, job: Job, options: Options, most_windows_kept: int) -> Result:
        started, query = time.perf_counter(), job.query
        result = Result.of(query, ranked(query, job.predictions, options, self.calibration))
        if self._knows_only_english and job.predictions:
            window = job.predictions[0].window
            check_english(query.documents[window.document].text[slice(*window.characters())], self.tokenizer, self.name)
        if len(job.predictions) > most_windows_kept:
            result.candidates = result.candidates.listed()
        tokenize, infer = 1000 * job.tokenizing, 1000 * job.inferring
        decode = 1000 * (job.decoding + time.perf_counter() - started)
        result.timing = {"tokenize": tokenize, "infer": infer, "decode": decode, "total": tokenize + infer + decode}
        return result


def raising(outcomes: Iterable[_Outcome | InputError]) -> Iterator[_Outcome]:
    """Raises the first error when its turn comes, with its pair's number."""
    for number, outcome in enumerate(outcomes):
        if isinstance(outcome, InputError):
            raise InputError(f"Pair {number}: {outcome}") from outcome
        yield outcome
