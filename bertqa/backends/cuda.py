"""Our own fused kernels."""

from collections.abc import Callable
from typing import NoReturn

import numpy as np

from bertqa import cache
from bertqa.arrays import BEST_SPAN, Array, Floats, Inputs
from bertqa.backends.base import Limits, checked_lengths, not_finite
from bertqa.backends.verify import verify
from bertqa.errors import BackendError
from bertqa.gpu.driver import Gpu
from bertqa.gpu.encoder import Encoder
from bertqa.gpu.kernels import kernels_for
from bertqa.model.checkpoint import Checkpoint
from bertqa.model.weights import Weights

_TOKENS, _TOKENS_ON_A_LARGE_GPU = 12_288, 49_152


class CudaBackend:
    name = "cuda"
    runs_apart = True

    def __init__(self, checkpoint: Checkpoint, precision: str, gpu: Gpu, batch_size: int | None) -> None:
        if not isinstance(checkpoint.network, Weights):
            raise BackendError("The cuda backend cannot run an exported model.onnx. Use backend='tensorrt'.")
        if precision == "fp8" and gpu.capability < (8, 9):
            raise BackendError(f"FP8 needs compute capability 8.9 or more, which {gpu.name} lacks. Use 'fp16'.")
        self.precision = precision
        self.limits = Limits(checkpoint.max_length, checkpoint.vocabulary_size, checkpoint.segment_types)
        most = _TOKENS_ON_A_LARGE_GPU if gpu.memory > 30 << 30 else _TOKENS
        self.batch_tokens = min(most, batch_size * checkpoint.max_length) if batch_size else most
        self.batch_rows = batch_size or self.batch_tokens
        self.encoder = Encoder(checkpoint.network, precision == "fp8", gpu, self.batch_tokens)
        try:  # A driver that is too old for the kernels shows only when one runs.
            self.infer(Inputs(*np.ones((3, 1, 1), np.int32)))
            checked = cache.entry("checked", ".txt", kernels_for(gpu).path.name, gpu.name, checkpoint.identity)
            if precision == "fp16" and not cache.is_intact(checked):
                verify(self, checkpoint)
                cache.remember(checked, b"The logits matched the CPU's.")
        except BaseException:
            self.close()
            raise

    def infer(self, inputs: Inputs) -> Floats:
        logits = np.empty((*inputs.input_ids.shape, 2), np.float32)
        if logits.size and self.encoder.run(inputs, logits):
            self._explain(inputs)
        return logits

    def search(self, inputs: Inputs, edges: Callable[[], Array], max_answer_length: int) -> tuple[Floats, Array]:
        rows, width = inputs.input_ids.shape
        logits, spans = np.empty((rows, width, 2), np.float32), np.empty(rows, BEST_SPAN)
        if self.encoder.search(inputs, edges, min(max_answer_length, width), logits, spans):
            self._explain(inputs)
        return logits, spans

    def close(self) -> None:
        self.encoder.close()

    def _explain(self, inputs: Inputs) -> NoReturn:
        checked_lengths(inputs, self.limits)  # The C side has checked the same, quickly. This says what is wrong.
        raise not_finite(self.precision)
