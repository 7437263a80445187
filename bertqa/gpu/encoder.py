"""The whole network on our own kernels: one CUDA graph for each batch."""

import ctypes
import json
import math
import threading
import weakref
from collections.abc import Callable

import ml_dtypes
import numpy as np

from bertqa import cache
from bertqa.arrays import Array, Floats, Inputs
from bertqa.errors import BackendError
from bertqa.gpu import kernels
from bertqa.gpu.driver import Gpu
from bertqa.gpu.kernels import Status
from bertqa.gpu.tuning import Method, fastest_methods
from bertqa.model.weights import Dense, Weights

_LARGEST_FP8 = 448.0
_TUNING_TOKENS = 2048  # Layers times tokens: enough layers that weights do not all stay in the L2 cache.


def check_shape(weights: Weights, fp8: bool = False) -> None:
    head, step = weights.hidden // weights.heads, 16 if fp8 else 8
    widths = weights.words.shape[1], weights.hidden
    wide = {len(layer.up.bias) for layer in weights.layers}
    if head not in (32, 64) or max(widths) > 2048 or len(wide) > 1 or any(n % step for n in (*widths, *wide)):
        raise BackendError(
            f"The CUDA kernels need heads of 32 or 64 and widths that are multiples of {step} up to 2048, but this "
            f"model has heads of {head} and a width of {weights.hidden}. Use backend='tensorrt'."
        )


class Encoder:
    def __init__(self, weights: Weights, fp8: bool, gpu: Gpu, capacity: int) -> None:
        check_shape(weights, fp8)
        self._kernels = kernels.kernels_for(gpu)
        self._library, self._lock = self._kernels.library, threading.Lock()
        self._model = kernels.Model(
            device=gpu.index,
            capacity=capacity,
            layers=len(weights.layers),
            hidden=weights.hidden,
            heads=weights.heads,
            intermediate=len(weights.layers[0].up.bias),
            embedding_width=weights.words.shape[1],
            words=len(weights.words),
            positions=len(weights.positions),
            segments=len(weights.segments),
            activation=kernels.ACTIVATIONS[weights.activation],
            product_type=kernels.FP8 if fp8 else kernels.FP16,
            epsilon=weights.epsilon,
        )
        arrays = _stored(weights, fp8)
        tensors = (kernels.Tensor * len(arrays))(*(kernels.Tensor(a.ctypes.data, a.nbytes, s) for a, s in arrays))
        self._handle = ctypes.c_void_p()
        self._kernels.call(
            "encoder_create", ctypes.byref(self._model), tensors, len(arrays), ctypes.byref(self._handle)
        )
        self._release = weakref.finalize(self, _destroy, self._lock, self._library, self._handle)

    def run(self, inputs: Inputs, logits: Floats) -> int:
        """Fills `logits`, and gives OK, BAD_INPUT or NOT_FINITE."""
        with self._lock:
            return self._checked(self._launch(self._library.bertqa_encoder_run, inputs, _address(logits)))

    def search(self, inputs: Inputs, edges: Callable[[], Array], longest: int, logits: Floats, spans: Array) -> int:
        """Like `run`, for a batch within the capacity. It fills `spans` too, and calls `edges` while the GPU works."""
        with self._lock:
            if not (status := self._launch(self._library.bertqa_encoder_start, inputs)):
                allowed, outputs = edges(), (_address(logits), _address(spans))
                status = self._library.bertqa_encoder_finish(self._handle, _address(allowed), longest, *outputs)
            return self._checked(status)

    def methods(self, bucket: int) -> list[Method]:
        """Timed on first use, and cached."""
        model, gpu = self._model, self._kernels.gpu
        shape = model.hidden, model.heads, model.intermediate, model.activation, model.product_type
        versions = self._kernels.path.name, self._library.bertqa_cublas_version(), gpu and gpu.name
        path = cache.entry("products", ".json", versions, shape, bucket)
        if saved := cache.load(path):
            return [Method(*method) for method in json.loads(saved)]
        layers, repeats = min(model.layers, 6 if bucket <= _TUNING_TOKENS else 1), 5 if bucket <= 16384 else 3
        methods = fastest_methods(
            bucket, model.hidden, model.intermediate, lambda trial: self.time(bucket, 384, trial, layers, repeats)
        )
        cache.remember(path, json.dumps(methods).encode())
        return methods

    def time(self, bucket: int, length: int, methods: list[Method], layers: int, repeats: int) -> float:
        """Median milliseconds on the device, or infinity if a method does not fit."""
        taken = ctypes.c_float()
        arguments = self._handle, bucket, length, _as_c(methods), layers, repeats, ctypes.byref(taken)
        status = self._library.bertqa_encoder_time(*arguments)
        if status == Status.UNSUPPORTED:
            return math.inf
        self._kernels.check(status)
        return taken.value

    def close(self) -> None:
        self._release()

    def _launch(self, function: Callable[..., int], inputs: Inputs, *outputs: int) -> int:
        if not self._handle:
            raise BackendError("This Reader is closed. Open a new one.")
        ids, segments, mask = inputs
        arguments = self._handle, _address(ids), _address(segments), _address(mask), *ids.shape, *outputs
        while (status := function(*arguments)) == Status.NEEDS_BUCKET:
            bucket = self._library.bertqa_encoder_missing_bucket(self._handle)
            self._kernels.call("encoder_add_bucket", self._handle, bucket, _as_c(self.methods(bucket)))
        return status

    def _checked(self, status: int) -> int:
        if status and status not in (Status.BAD_INPUT, Status.NOT_FINITE):
            self._kernels.check(status)
        return status


def _destroy(lock: threading.Lock, library: ctypes.CDLL, handle: ctypes.c_void_p) -> None:
    with lock:
        library.bertqa_encoder_destroy(handle)
        handle.value = None


def _address(array: Array) -> int:
    # Several times as fast as `array.ctypes.data`, which shows in a call of a fifth of a millisecond.
    return ctypes.addressof(ctypes.c_char.from_buffer(array.data)) if array.flags.writeable else array.ctypes.data


def _as_c(methods: list[Method]) -> "ctypes.Array[ctypes.c_int]":
    values = [value for method in methods for value in method]
    return (ctypes.c_int * len(values))(*values)


def _stored(weights: Weights, fp8: bool) -> list[tuple[Array, float]]:
    """Each tensor with its scale, in the order that `bertqa_encoder_create` wants."""

    def halves(*arrays: Floats) -> list[tuple[Array, float]]:
        return [(np.ascontiguousarray(array, np.float16), 1.0) for array in arrays]

    def quantized(dense: Dense) -> list[tuple[Array, float]]:
        scale = max(float(np.abs(dense.weight).max()), 1e-12) / _LARGEST_FP8
        return [((dense.weight / scale).astype(ml_dtypes.float8_e4m3fn), scale), *halves(dense.bias)]

    stored = halves(weights.words, weights.positions, weights.segments, *weights.embedding_norm)
    stored += halves(*weights.projection or ())
    after_projection = weights.layers[0].qkv if weights.projection else None  # Its input is not quantized.
    for layer in weights.layers:
        for part in layer:
            narrow = fp8 and part is not after_projection
            stored += quantized(part) if narrow and isinstance(part, Dense) else halves(*part)
    return stored + halves(*weights.head)
