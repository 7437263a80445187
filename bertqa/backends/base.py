"""The contract that every backend keeps, and the parts that they share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from enum import Enum
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from bertqa.backends.span_search import SpansApart, best_spans, spans_apart
from bertqa.errors import BackendError, FitError, InputError
from bertqa.model.checkpoint import Checkpoint
from bertqa.support.arrays import Array, Floats, Inputs


class Limits(NamedTuple):
    """What a network accepts, and what it gives."""

    length: int
    vocabulary: int
    segment_types: int  # With one type, segment ids are ignored.
    pooled_width: int = 0  # The values that a pooled head gives for a row, or 0 for a span head.

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        return cls(checkpoint.max_length, checkpoint.vocabulary_size, checkpoint.segment_types, checkpoint.pooled_width)

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        rows, length = inputs.input_ids.shape
        return (rows, self.pooled_width) if self.pooled_width else (rows, length, 2)


class PendingBatch:
    """A batch that a backend has been given. A GPU may be running it while the caller prepares its span search."""

    def __init__(self, outputs: Callable[[], Floats]) -> None:
        self.outputs = outputs

    def best_spans(self, boundaries: Array, max_answer_length: int) -> tuple[Floats, Array]:
        """Wait for the logits, and give them with each row's BEST_SPAN."""
        logits = self.outputs()
        return logits, best_spans(logits, boundaries, max_answer_length)


class Backend(ABC):
    """Runs one encoder with its head. Any thread may call."""

    name: str
    precision: str
    limits: Limits
    batch_tokens: int  # How much work keeps it busy.
    batch_rows: int
    is_async: bool  # Whether the CPU is free for other work while it runs.
    spans_apart: SpansApart = staticmethod(spans_apart)  # A result keeps it, so it must not hold the backend.

    @abstractmethod
    def infer(self, inputs: Inputs) -> Floats:
        """New, finite outputs for any number of rows. Bad values raise InputError."""

    def submit(self, inputs: Inputs) -> PendingBatch:
        return PendingBatch(partial(self.infer, inputs))

    def finish_tuning(self) -> None:  # noqa: B027  (Most backends have nothing to tune.)
        """Wait until the shapes seen so far run at their best speed."""

    @abstractmethod
    def close(self) -> None: ...


class Settings(NamedTuple):
    """How to open a backend."""

    precision: str
    length: int  # Of the longest row that it will be given.
    device: int = 0
    batch_size: int | None = None
    names: Mapping[str, str] | None = None


Device = Enum("Device", "CPU GPU")


class BackendSpec(NamedTuple):
    """What a backend's module declares about it."""

    name: str
    device: Device
    precisions: tuple[str, ...]  # The default first.
    open: Callable[[Checkpoint, Settings], Backend]
    for_our_models: str | None = None  # A faster default, whose accuracy we have measured on them.

    def default_precision(self, checkpoint: Checkpoint) -> str:
        return self.for_our_models if self.for_our_models and checkpoint.is_ours else self.precisions[0]


def as_inputs(features: Mapping[str, Array]) -> Inputs:
    arrays: list[Array] = []
    for name in Inputs._fields:
        try:
            array = np.asarray(features[name])
        except (KeyError, TypeError, IndexError, ValueError) as error:
            raise InputError(
                f"The features have no array {name}. Pass a mapping of {', '.join(Inputs._fields)}, "
                "such as reader.features(doc, question)."
            ) from error
        if array.ndim != 2 or array.dtype.kind not in "iub":
            raise InputError(f"{name} must be integers of shape (windows, length), not {array.dtype} {array.shape}.")
        if arrays and array.shape != arrays[0].shape:
            raise InputError(f"{name} has shape {array.shape}, but input_ids has {arrays[0].shape}.")
        arrays.append(np.ascontiguousarray(array, np.int32))
        if arrays[-1] is not array and not np.array_equal(array, arrays[-1]):
            raise InputError(f"{name} has values that do not fit in 32 bits.")
    return Inputs(*arrays)


def checked_lengths(inputs: Inputs, limits: Limits) -> Array:
    """The number of real tokens in each row."""
    ids, segments, mask = inputs
    if not ids.size:
        return np.zeros(len(ids), np.int64)
    # Seen as unsigned, a negative value is a huge one.
    if mask.view(np.uint32).max() > 1 or (mask[:, 1:] > mask[:, :-1]).any():
        raise InputError("Each row of input_mask must be ones and then zeros. Put the padding on the right.")
    if ids.view(np.uint32).max() >= limits.vocabulary:
        raise InputError(f"input_ids must lie in 0..{limits.vocabulary - 1}. Use this model's own tokenizer.")
    if segments.view(np.uint32).max() >= max(2, limits.segment_types):
        raise InputError(f"segment_ids must lie in 0..{max(2, limits.segment_types) - 1}.")
    lengths: Array = mask.sum(axis=1)
    if ids.shape[1] > limits.length and lengths.max() > limits.length:
        raise FitError(
            f"input_ids has a row of {lengths.max()} tokens, but this reader accepts 1..{limits.length}. "
            "Use shorter windows, or open it with a larger max_seq_length if the model allows."
        )
    return lengths


def not_finite(precision: str) -> BackendError:
    advice = "Check that the weights are sound." if precision == "fp32" else "Try precision='fp32'."
    return BackendError(f"The network gave logits that are not finite in {precision}. {advice}")


def infer_in_shapes(
    inputs: Inputs,
    backend: Backend,
    choose_shape: Callable[[Array], tuple[int, int]],
    run: Callable[[Inputs], Floats],
) -> Floats:
    """Run the rows, longest first, in the shapes that `choose_shape` picks given the lengths still to do."""
    lengths = checked_lengths(inputs, backend.limits)
    if backend.limits.segment_types == 1:
        inputs = inputs._replace(segment_ids=np.zeros_like(inputs.segment_ids))
    if inputs.input_ids.size and lengths.all() and choose_shape(np.sort(lengths)[::-1]) == inputs.input_ids.shape:
        return _finite(run(inputs), inputs, backend)  # No padding or splitting, so save the copies.
    outputs = np.zeros(backend.limits.output_shape(inputs), np.float32)
    order = (-lengths).argsort(kind="stable")[: np.count_nonzero(lengths)]
    while len(order):
        shape = choose_shape(lengths[order])
        rows, order = order[: shape[0]], order[shape[0] :]
        width = min(shape[1], inputs.input_ids.shape[1])
        padded = np.zeros((3, *shape), np.int32)
        for target, source in zip(padded, inputs, strict=True):
            target[: len(rows), :width] = source[rows, :width]
        padded[2, len(rows) :, 0] = 1  # Attention over a row with no tokens at all can give NaN.
        kept = backend.limits.pooled_width or width
        outputs[rows, :kept] = run(Inputs(*padded))[: len(rows), :kept]
    return _finite(outputs, inputs, backend)


def _finite(outputs: Floats, inputs: Inputs, backend: Backend) -> Floats:
    if not np.isfinite(outputs).all():
        if not backend.limits.pooled_width:
            outputs[inputs.input_mask == 0] = 0
        if not np.isfinite(outputs).all():
            raise not_finite(backend.precision)
    return outputs
