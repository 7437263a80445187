"""Joins the stages: documents, windows, backend, spans, result."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from bertqa.arrays import Array, Floats
from bertqa.backends.base import Backend, as_inputs
from bertqa.backends.choose import Request, open_model
from bertqa.cache import user_path
from bertqa.decode.calibration import Calibration, choose_calibration
from bertqa.decode.options import Options, checked_options
from bertqa.decode.result import Result
from bertqa.decode.spans import read_logits
from bertqa.errors import BackendError, InputError, optional_whole_number, whole_number
from bertqa.progress import Progress, ProgressOption
from bertqa.stream import Stream
from bertqa.text.document import Document, tokenize
from bertqa.text.features import Features, pack
from bertqa.text.library import Doc, Library, Shelf
from bertqa.text.questions import check_question
from bertqa.text.windows import Cutter, Query

_Path = str | os.PathLike[str]

_QUESTIONS_AT_ONCE = 1024
_WINDOWS_AT_ONCE = 4096
_WINDOWS_KEPT_IN_BULK = 4  # Past this, a result's logits outweigh the candidates that they stand for.


class Reader:
    """A loaded model that answers questions. Any number of threads may share one.

    `model` is a Hugging Face name, a checkpoint folder or a TensorRT engine file. It defaults to `BERTQA_MODEL`,
    or else deepset/tinyroberta-squad2. `max_seq_length` defaults to 384, or to what an engine was built for.
    `vocab`, `plugins` and `lowercase` are for engine files, and `names` also for exported ONNX graphs.
    """

    def __init__(
        self,
        model: _Path | None = None,
        *,
        revision: str | None = None,
        calibration: _Path | Calibration | None = None,
        backend: str = "auto",
        precision: str = "auto",
        device: int = 0,
        batch_size: int | None = None,
        max_seq_length: int | None = None,
        doc_stride: int | None = None,
        max_query_length: int = 64,
        vocab: _Path | None = None,
        plugins: _Path | Sequence[_Path] = (),
        lowercase: bool = True,
        names: Mapping[str, str] | None = None,
    ) -> None:
        doc_stride = optional_whole_number("doc_stride", doc_stride)
        max_query_length = whole_number("max_query_length", max_query_length)
        self._request = Request(
            model=model,
            revision=revision,
            backend=backend,
            precision=precision,
            device=whole_number("device", device, least=0),
            batch_size=optional_whole_number("batch_size", batch_size),
            max_seq_length=optional_whole_number("max_seq_length", max_seq_length),
            vocab=vocab,
            plugins=plugins,
            lowercase=lowercase,
            names=names,
        )
        opened = open_model(self._request)
        self._backend: Backend | None = opened.backend
        self._tokenizer, self._identity = opened.tokenizer, opened.identity
        if opened.backend.runs_apart:  # Only beside a GPU does tokenizing show.
            opened.tokenizer.learn_vocabulary()
        self._cutter = Cutter(opened.tokenizer, opened.max_seq_length, doc_stride, max_query_length)
        self._calibration = choose_calibration(calibration, opened.name, opened.identity)
        self._library = Library()
        self.model = opened.name
        self.backend = opened.backend.name
        self.precision = opened.backend.precision
        self.max_seq_length = opened.max_seq_length

    def answer(
        self,
        doc: Doc,
        question: str,
        *,
        top_k: int = 20,
        max_answer_length: int = 30,
        distinct: bool = True,
        allow_no_answer: bool = True,
        no_answer_threshold: float | None = None,
        max_windows: int | None = None,
        progress: ProgressOption = None,
    ) -> Result:
        """Answer a question about a text, a `Path` to a file or folder, a `Document`, or a list of those."""
        options = checked_options(top_k, max_answer_length, distinct, allow_no_answer, no_answer_threshold, max_windows)
        return self._answer([(doc, question)], options, progress)[0]

    def answer_many(
        self,
        pairs: Iterable[tuple[Doc, str]],
        *,
        top_k: int = 20,
        max_answer_length: int = 30,
        distinct: bool = True,
        allow_no_answer: bool = True,
        no_answer_threshold: float | None = None,
        max_windows: int | None = None,
        progress: ProgressOption = None,
    ) -> list[Result]:
        """Answer (doc, question) pairs in shared batches. The results are in the same order."""
        options = checked_options(top_k, max_answer_length, distinct, allow_no_answer, no_answer_threshold, max_windows)
        if not isinstance(pairs, Iterable):
            raise InputError(f"answer_many takes a list of (doc, question) pairs, not {type(pairs).__name__}.")
        return self._answer(list(pairs), options, progress)

    def prepare(self, doc: Doc) -> Document | list[Document]:
        """Read and tokenize now, to ask many questions later. A list or a folder gives a list."""
        documents = self._library.open(doc).documents
        tokenize(documents, self._tokenizer)
        several = isinstance(doc, list | tuple) or (isinstance(doc, os.PathLike) and user_path(doc).is_dir())
        return documents if several else documents[0]

    def features(self, doc: Doc, question: str, *, max_windows: int | None = None) -> Features:
        """The windows as `input_ids`, `segment_ids` and `input_mask`."""
        started = time.perf_counter()
        ((query,),) = self._queries(self._opened([(doc, question)]), optional_whole_number("max_windows", max_windows))
        inputs = pack(query.windows, self._tokenizer, self.max_seq_length)
        return Features(query, inputs, 1000 * (time.perf_counter() - started))

    def infer(self, features: Mapping[str, Array]) -> Floats:
        """Start and end logits, float32 (windows, length, 2). It returns when the device has finished."""
        return self._open_backend().infer(as_inputs(features))

    def decode(
        self,
        features: Features,
        logits: Array,
        *,
        top_k: int = 20,
        max_answer_length: int = 30,
        distinct: bool = True,
        allow_no_answer: bool = True,
        no_answer_threshold: float | None = None,
    ) -> Result:
        """Rank the spans that the logits of these features point to."""
        started = time.perf_counter()
        options = checked_options(top_k, max_answer_length, distinct, allow_no_answer, no_answer_threshold, None)
        logits, query = _checked_logits(features, logits), features._query
        readings = read_logits(query.windows, logits, options.max_answer_length) if query.windows else []
        result = Result(query, list(filter(None, readings)), options, self._calibration)
        result.timing = _timing(features._milliseconds, 0.0, 1000 * (time.perf_counter() - started))
        return result

    def close(self) -> None:
        """Free the model's memory. Results and documents stay usable."""
        backend, self._backend = self._backend, None
        self._library.clear()
        if backend:
            backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Reader {self.model} on {self.backend}, {self.precision}{'' if self._backend else ', closed'}>"

    def _answer(
        self, pairs: Sequence[Any], options: Options, progress: ProgressOption, batch_size: int | None = None
    ) -> list[Result]:
        started = time.perf_counter()
        backend = self._open_backend()
        stream = Stream(backend, self._tokenizer, batch_size, options.max_answer_length)
        groups = self._queries(self._opened(pairs), options.max_windows, defer=bool(backend.search))
        stream.tokenize_seconds += time.perf_counter() - started
        results: list[Any] = [None] * len(pairs)
        with Progress(progress, "Reading", " windows") as bar:
            for number, query, readings in stream.read(groups, len(pairs), bar):
                results[number] = result = Result(query, readings, options, self._calibration)
                if len(readings) > _WINDOWS_KEPT_IN_BULK and len(pairs) > 1:
                    result._settle()

        # Questions share batches, so each gets the part of the time that its windows account for.
        cutting, inferring = stream.tokenize_seconds, stream.infer_seconds
        decoding = max(0.0, time.perf_counter() - started - cutting - inferring)
        windows = sum(result.windows_read or 1 for result in results)
        for result in results:
            scale = 1000 * (result.windows_read or 1) / windows
            result.timing = _timing(cutting * scale, inferring * scale, decoding * scale)
        return results

    def _opened(self, pairs: Sequence[Any]) -> list[tuple[Shelf, str]]:
        """Check every pair before any is answered, and open each different `doc` once."""
        shelves: dict[object, Shelf] = {}
        opened = []
        for number, pair in enumerate(pairs):
            try:
                if not isinstance(pair, tuple | list) or len(pair) != 2:
                    raise InputError(f"Expected a (doc, question) pair, not {pair!r:.80}.")
                doc, question = pair
                check_question(question, doc)
                key = doc if isinstance(doc, str | Path) else id(doc)
                if key not in shelves:
                    shelves[key] = self._library.open(doc)
            except InputError as error:
                if len(pairs) == 1:
                    raise
                raise InputError(f"Pair {number}: {error}") from error
            opened.append((shelves[key], question))
        return opened

    def _queries(
        self, opened: list[tuple[Shelf, str]], max_windows: int | None, defer: bool = False
    ) -> Iterator[list[Query]]:
        """Groups that are large enough to sort into even batches, and small enough to hold."""
        for at in range(0, len(opened), _QUESTIONS_AT_ONCE):
            chunk = opened[at : at + _QUESTIONS_AT_ONCE]
            tokenize((document for shelf, _ in chunk for document in shelf.documents), self._tokenizer, defer)
            group, windows = [], 0
            for (shelf, question), ids in zip(chunk, self._tokenizer.questions([q for _, q in chunk]), strict=True):
                group.append(self._cutter.cut(shelf, question, ids, max_windows))
                windows += len(group[-1].windows)
                if windows >= _WINDOWS_AT_ONCE:
                    yield group
                    group, windows = [], 0
            if group:
                yield group

    def _open_backend(self) -> Backend:
        if (backend := self._backend) is None:
            raise BackendError("This Reader is closed. Open a new one.")
        return backend


def check_reader(reader: object) -> None:
    if not isinstance(reader, Reader):
        raise InputError(f"The first argument must be a bertqa.Reader, not {type(reader).__name__}.")


def _timing(tokenizing: float, inferring: float, decoding: float) -> dict[str, float]:
    return {"tokenize": tokenizing, "infer": inferring, "decode": decoding, "total": tokenizing + inferring + decoding}


def _checked_logits(features: Features, logits: Array) -> Floats:
    if not isinstance(features, Features):
        raise InputError("decode needs what reader.features returned, because that carries the character offsets.")
    logits, expected = np.asarray(logits), (*features["input_ids"].shape, 2)
    if logits.shape != expected or logits.dtype.kind not in "fiu":
        raise InputError(
            f"The logits are {logits.dtype} {logits.shape}, but these features need numbers of {expected}."
        )
    if not np.isfinite(logits).all() and not np.isfinite(logits[features["input_mask"] > 0]).all():
        raise InputError("The logits are not all finite. Check the network that made them, or run it in FP32.")
    return logits.astype(np.float32, copy=False)
