"""The contract that every backend keeps, and the parts that they share."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from bertqa.arrays import Array, Floats, Inputs
from bertqa.errors import BackendError, FitError, InputError


class Limits(NamedTuple):
    """What a network accepts."""

    length: int
    vocabulary: int
    segment_types: int  # With one type, segment ids are ignored.


class Search(Protocol):
    def __call__(self, inputs: Inputs, edges: Callable[[], Array], max_answer_length: int) -> tuple[Floats, Array]:
        """The logits and each row's BEST_SPAN, for up to `batch_tokens`. It calls `edges` while the network runs."""


class Backend(Protocol):
    """Any thread may call."""

    name: str
    precision: str
    limits: Limits
    batch_tokens: int  # How much work keeps it busy.
    batch_rows: int
    runs_apart: bool  # Whether the CPU is free for other work while it runs.

    @property
    def search(self) -> Search | None:
        """Only where the device can find spans itself."""

    def infer(self, inputs: Inputs) -> Floats:
        """New, finite (windows, length, 2) logits for any number of windows. Bad values raise InputError."""

    def close(self) -> None: ...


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
        if array.dtype != np.int32 and not np.array_equal(array, arrays[-1]):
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
    logits = np.zeros((*inputs.input_ids.shape, 2), np.float32)
    order = (-lengths).argsort(kind="stable")[: np.count_nonzero(lengths)]
    while len(order):
        shape = choose_shape(lengths[order])
        rows, order = order[: shape[0]], order[shape[0] :]
        width = min(shape[1], logits.shape[1])
        padded = np.zeros((3, *shape), np.int32)
        for target, source in zip(padded, inputs, strict=True):
            target[: len(rows), :width] = source[rows, :width]
        padded[2, len(rows) :, 0] = 1  # Attention over a row with no tokens at all can give NaN.
        logits[rows, :width] = run(Inputs(*padded))[: len(rows), :width]
    if not np.isfinite(logits).all():
        logits[inputs.input_mask == 0] = 0
        if not np.isfinite(logits).all():
            raise not_finite(backend.precision)
    return logits
