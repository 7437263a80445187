"""Batch and predict: run the windows of many questions through the network together."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from bertqa.backends.base import Backend
from bertqa.backends.batching import Batch, Batcher, Collect
from bertqa.decode.predictions import WindowPrediction, predictions_from
from bertqa.errors import InputError
from bertqa.support.arrays import Array, Floats
from bertqa.support.progress import Progress
from bertqa.text.tokenizer import Tokenizer
from bertqa.text.tokens import find_offsets_together
from bertqa.text.windows import Query, Window

_Outputs = tuple[Floats, Array]  # Logits, and each row's best span.


class Job:
    """A question on its way through the network, with its share of the seconds that each stage has taken."""

    __slots__ = ("decoding", "inferring", "predictions", "query", "tokenizing", "unread")

    def __init__(self, query: Query, tokenizing: float = 0.0) -> None:
        self.query, self.unread = query, len(query.windows)
        self.predictions: list[WindowPrediction] = []
        self.tokenizing, self.inferring, self.decoding = tokenizing, 0.0, 0.0


class Predictor:
    """One call's pass through the network."""

    def __init__(self, backend: Backend, tokenizer: Tokenizer, batch_size: int | None, max_answer_length: int) -> None:
        self._batcher = Batcher(backend, tokenizer, partial(_span_search, max_answer_length), batch_size)
        self._max_answer_length, self._spans_apart = max_answer_length, backend.spans_apart
        self._waiting: deque[Job | InputError] = deque()
        self._job_of_row: dict[int, Job] = {}
        self._questions_seen = self._windows_seen = self._windows_read = 0

    def predict(
        self, groups: Iterable[Sequence[Job | InputError]], bar: Progress, questions: int
    ) -> Iterator[Job | InputError]:
        """Each job once all its windows are read, in order. `questions` is their number if known, for the bar."""
        for batch in self._batcher.run(map(self._take, groups)):
            if batch.rows:
                self._share_out(batch)
                seen = self._questions_seen
                bar.update(self._windows_read, self._windows_seen * max(questions, seen) // seen)
            while self._waiting and (isinstance(first := self._waiting[0], InputError) or not first.unread):
                yield self._waiting.popleft()

    def _take(self, jobs: Sequence[Job | InputError]) -> list[Window]:
        windows: list[Window] = []
        for job in jobs:
            if isinstance(job, Job):
                for window in job.query.windows:
                    self._job_of_row[self._windows_seen + len(windows)] = job
                    windows.append(window)
        self._waiting += jobs
        self._questions_seen += len(jobs)
        self._windows_seen += len(windows)
        return windows

    def _share_out(self, batch: Batch[Window, _Outputs]) -> None:
        started, count = time.perf_counter(), len(batch.rows)
        _ = batch.rows[0].match.prior  # Works out a long text's BM25 scores while a GPU is busy.
        logits, spans = batch.wait()
        inferred = time.perf_counter()
        predictions = list(predictions_from(batch.rows, logits, spans, self._max_answer_length, self._spans_apart))
        inferring = (batch.packing_seconds + inferred - started) / count
        decoding = (time.perf_counter() - inferred) / count
        for number, prediction in zip(batch.numbers, predictions, strict=True):
            job = self._job_of_row.pop(number)
            if prediction:
                job.predictions.append(prediction)
            job.unread -= 1
            job.inferring += inferring
            job.decoding += decoding
        self._windows_read += count


def _span_search(max_answer_length: int, windows: list[Window], width: int) -> Collect[_Outputs]:
    """Offsets are first needed here, so those of a lone batch are found while a GPU runs it."""
    boundaries = pack_boundaries(windows, width)
    return lambda pending: pending.best_spans(boundaries, max_answer_length)


def pack_boundaries(windows: Sequence[Window], width: int) -> Array:
    """(windows, 2, width): where in each row an answer may start, and where it may end."""
    if len(windows) > 1:
        find_offsets_together(window.tokens for window in windows)
    boundaries = np.zeros((len(windows), 2, width), np.bool_)
    for row, window in enumerate(windows):
        boundaries[row, :, len(window.prefix) : len(window.prefix) + window.size] = window.boundaries()
    return boundaries
