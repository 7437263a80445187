"""Our own fused kernels."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NoReturn

import numpy as np

from bertqa.backends.base import (
    Backend,
    BackendSpec,
    Device,
    Limits,
    PendingBatch,
    Settings,
    checked_lengths,
    not_finite,
)
from bertqa.backends.span_search import AllowedSpans, TokenSpan
from bertqa.backends.verify import verify
from bertqa.errors import BackendError
from bertqa.gpu import driver
from bertqa.gpu.encoder import Encoder, Launch
from bertqa.gpu.kernels import kernels_for
from bertqa.model.checkpoint import Checkpoint
from bertqa.model.weights import Weights
from bertqa.support import cache
from bertqa.support.arrays import BEST_SPAN, Array, Floats, Inputs

_TOKENS, _TOKENS_ON_A_LARGE_GPU = 12_288, 49_152


class CudaBackend(Backend):
    name = "cuda"
    is_async = True

    def __init__(self, checkpoint: Checkpoint, settings: Settings) -> None:
        gpu, precision, batch_size = driver.gpu(settings.device), settings.precision, settings.batch_size
        if not isinstance(checkpoint.network, Weights):
            raise BackendError("The cuda backend cannot run an exported model.onnx. Use backend='tensorrt'.")
        if precision == "fp8" and gpu.capability < (8, 9):
            raise BackendError(f"FP8 needs compute capability 8.9 or more, which {gpu.name} lacks. Use 'fp16'.")
        if (
            precision == "fp8"
            and gpu.capability == (8, 9)
            and kernels_for(gpu).library.bertqa_cublas_version() < 120302
        ):
            raise BackendError(f"FP8 on {gpu.name} needs cuBLAS 12.3.2 or later. Upgrade it, or use 'fp16'.")
        self.precision, self.limits = precision, Limits.of(checkpoint)
        most = _TOKENS_ON_A_LARGE_GPU if gpu.memory > 30 << 30 else _TOKENS
        self.batch_tokens = min(most, batch_size * checkpoint.max_length) if batch_size else most
        self.batch_rows = batch_size or self.batch_tokens
        self.spans_apart = partial(compiled_spans_apart, kernels_for(gpu).library.bertqa_spans_apart)
        self.encoder = Encoder(checkpoint.network, precision == "fp8", gpu, self.batch_tokens)
        try:  # A driver that is too old for the kernels shows only when one runs.
            # CUDA loads each kernel on first use, so one batch of each kind now spares a later call the wait.
            for rows in (1, 8, 64, self.batch_tokens // 32):
                self.infer(Inputs(*np.ones((3, rows, min(32, checkpoint.max_length)), np.int32)))
            checked = cache.entry("checked", ".txt", kernels_for(gpu).path.name, gpu.name, checkpoint.identity)
            if precision == "fp16" and not cache.is_intact(checked):
                verify(self, checkpoint)
                cache.remember(checked, b"The logits matched the CPU's.")
        except BaseException:
            self.close()
            raise

    def infer(self, inputs: Inputs) -> Floats:
        outputs = np.zeros(self.limits.output_shape(inputs), np.float32)
        if inputs.input_ids.size and not self.encoder.run(inputs, outputs):
            self.explain_refusal(inputs)
        return outputs

    def submit(self, inputs: Inputs) -> PendingBatch:
        launch = self.encoder.start(inputs, np.empty(self.limits.output_shape(inputs), np.float32))
        # `infer` splits a batch that is too large for one launch, and explains one that is refused.
        return _LaunchedBatch(self, inputs, launch) if launch else super().submit(inputs)

    def finish_tuning(self) -> None:
        self.encoder.tuner.finish()

    def close(self) -> None:
        self.encoder.close()

    def explain_refusal(self, inputs: Inputs) -> NoReturn:
        checked_lengths(inputs, self.limits)  # The C side has checked the same, quickly. This says what is wrong.
        raise not_finite(self.precision)


class _LaunchedBatch(PendingBatch):
    """A batch on the GPU, where its spans are searched too."""

    def __init__(self, backend: CudaBackend, inputs: Inputs, launch: Launch) -> None:
        super().__init__(partial(_finished, backend, inputs, launch))
        self._encoder, self._launch = backend.encoder, launch

    def best_spans(self, boundaries: Array, max_answer_length: int) -> tuple[Floats, Array]:
        spans = np.empty(len(boundaries), BEST_SPAN)
        if self._encoder.search(self._launch, boundaries, min(max_answer_length, boundaries.shape[2]), spans):
            return self._launch.outputs, spans
        return super().best_spans(boundaries, max_answer_length)


def _finished(backend: CudaBackend, inputs: Inputs, launch: Launch) -> Floats:
    if not backend.encoder.finish(launch):
        backend.explain_refusal(inputs)
    return launch.outputs


def compiled_spans_apart(
    function: Callable[..., int], allowed: AllowedSpans, taken: Sequence[TokenSpan], count: int
) -> Iterator[tuple[int, int]]:
    """`span_search.spans_apart` in C++. In NumPy, a question's runners-up take longer than its network."""
    logits, boundaries, longest, scopes = allowed
    length = len(logits)
    count, longest = min(count, length), min(longest, length)
    given, out = array("i", chain.from_iterable(sorted(taken))), array("i", bytes(8 * count))
    row = logits.astype(np.float32, copy=False).tobytes(), boundaries.tobytes()
    of_scopes = None if scopes is None else scopes.astype(np.int32).tobytes()
    listed = function(*row, of_scopes, length, longest, given.tobytes(), len(taken), count, out.buffer_info()[0])
    return zip(out[: 2 * listed : 2], out[1::2], strict=False)


SPEC = BackendSpec(CudaBackend.name, Device.GPU, ("fp16", "fp8"), CudaBackend)
