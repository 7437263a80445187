"""Streams the windows of many questions through a backend, in bounded batches of similar length."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain, islice

from bertqa.arrays import Array, Floats, Inputs
from bertqa.backends.base import Backend
from bertqa.decode.spans import Reading, read_logits
from bertqa.progress import Progress
from bertqa.text.features import pack, pack_edges
from bertqa.text.tokenizer import Tokenizer
from bertqa.text.windows import Query, Window

_BATCHES_AHEAD = 3


class _Job:
    __slots__ = ("number", "query", "readings", "unread")

    def __init__(self, number: int, query: Query) -> None:
        self.number, self.query, self.unread = number, query, len(query.windows)
        self.readings: list[Reading] = []


_Batch = tuple[list[Window], list[_Job]]
_Outputs = tuple[Floats, Array | None]  # Logits, and the best spans if the backend found them.


class Stream:
    """One call's pass through the network. It times its stages, less what they overlap."""

    def __init__(self, backend: Backend, tokenizer: Tokenizer, batch_size: int | None, max_answer_length: int) -> None:
        self._backend, self._tokenizer, self._max_answer_length = backend, tokenizer, max_answer_length
        self._rows = batch_size or backend.batch_rows
        self._tokens = batch_size * backend.limits.length if batch_size else backend.batch_tokens
        if backend.search:  # Unlike `infer`, it cannot split a batch.
            self._tokens = min(self._tokens, backend.batch_tokens)
        self._questions = self._windows = 0
        self._without_windows: list[_Job] = []
        self.tokenize_seconds = self.infer_seconds = 0.0

    def read(
        self, groups: Iterable[list[Query]], questions: int, progress: Progress
    ) -> Iterator[tuple[int, Query, list[Reading]]]:
        """Each question's number, query and readings, as soon as its last window has been read."""
        done = 0
        for (windows, jobs), (logits, spans) in self._inferred(self._batches(groups)):
            for job, reading in zip(jobs, read_logits(windows, logits, self._max_answer_length, spans), strict=True):
                if reading:
                    job.readings.append(reading)
                job.unread -= 1
                if not job.unread:
                    yield job.number, job.query, job.readings
                    job.readings = []
            done += len(windows)
            progress.update(done, self._windows * questions // self._questions)
        for job in self._without_windows:
            yield job.number, job.query, []

    def _batches(self, groups: Iterable[list[Query]]) -> Iterator[_Batch]:
        """What is left of one group joins the next, since a GPU is tuned anew for each size of batch."""
        started = time.perf_counter()
        batch: _Batch = ([], [])
        for queries in groups:
            jobs = [_Job(number, query) for number, query in enumerate(queries, self._questions)]
            rows = [(window, job) for job in jobs for window in job.query.windows]
            self._without_windows += [job for job in jobs if not job.unread]
            self._questions, self._windows = self._questions + len(jobs), self._windows + len(rows)
            rows = sorted(chain(zip(*batch, strict=True), rows), key=lambda row: row[0].length)
            self.tokenize_seconds += time.perf_counter() - started

            batch, tokens = ([], []), 0
            for window, job in rows:
                if tokens and (tokens + window.length > self._tokens or len(batch[0]) == self._rows):
                    yield batch
                    batch, tokens = ([], []), 0
                batch[0].append(window)
                batch[1].append(job)
                tokens += window.length
            started = time.perf_counter()
        if batch[0]:
            yield batch

    def _inferred(self, batches: Iterator[_Batch]) -> Iterator[tuple[_Batch, _Outputs]]:
        first = list(islice(batches, 2))
        packed = ((each, pack(each[0], self._tokenizer, each[0][-1].length)) for each in chain(first, batches))
        if len(first) < 2 or not self._backend.runs_apart:
            for batch, inputs in packed:
                started = time.perf_counter()
                outputs = self._infer(batch[0], inputs)
                self.infer_seconds += time.perf_counter() - started
                yield batch, outputs
            return

        # A second thread keeps the GPU fed while this one tokenizes what is next and decodes what is done.
        feeder = ThreadPoolExecutor(1, "bertqa-infer")
        waiting: deque[tuple[_Batch, Future[_Outputs]]] = deque()
        try:
            while True:
                for batch, inputs in islice(packed, _BATCHES_AHEAD - len(waiting)):
                    waiting.append((batch, feeder.submit(self._infer, batch[0], inputs)))
                if not waiting:
                    return
                (batch, future), started = waiting.popleft(), time.perf_counter()
                outputs = future.result()
                self.infer_seconds += time.perf_counter() - started
                yield batch, outputs
        finally:
            feeder.shutdown(cancel_futures=True)

    def _infer(self, windows: list[Window], inputs: Inputs) -> _Outputs:
        if search := self._backend.search:
            return search(inputs, partial(pack_edges, windows, windows[-1].length), self._max_answer_length)
        return self._backend.infer(inputs), None
