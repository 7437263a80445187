"""The Python bindings of `plugins/bertqa_plugins.h`."""

import ctypes
from ctypes import POINTER, c_char_p, c_float, c_int, c_int64, c_void_p
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any

from bertqa.errors import BackendError, first_line
from bertqa.gpu import driver
from bertqa.gpu.compiler import build_library, check_gpu, cuda_of, shipped_library
from bertqa.gpu.context import out_of_memory
from bertqa.gpu.libraries import load_cublas

FP16, FP8, FP32 = range(3)
IDENTITY, GELU, RELU, TANH = range(4)
SPAN_HEAD, FIRST_TOKEN_HEAD, MEAN_HEAD = range(3)
ACTIVATIONS = {"gelu": GELU, "gelu_tanh": GELU, "relu": RELU, "tanh": TANH}

Status = IntEnum("Status", "OK UNSUPPORTED FAILED OUT_OF_MEMORY BAD_INPUT NOT_FINITE NEEDS_BUCKET", start=0)


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Statistics(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("parts", c_int))


class Gemm(ctypes.Structure):
    _fields_ = (
        *_fields(c_void_p, "x weight bias residual out"),
        *_fields(c_int, "rows outputs inputs in_type out_type activation"),
        ("scale", c_float),
        ("statistics", Statistics),
        *_fields(c_void_p, "gamma out_fp8"),
        ("out_statistics", Statistics),
        ("epsilon", c_float),
    )


class Pooling(ctypes.Structure):
    _fields_ = (
        *_fields(c_void_p, "hidden_weight hidden_bias out_weight out_bias"),
        *_fields(c_int, "mean activation outputs"),
    )


class Model(ctypes.Structure):
    _fields_ = (
        *_fields(c_int, "device capacity layers hidden heads intermediate embedding_width"),
        *_fields(c_int, "words positions segments activation gemm_type head head_activation head_outputs"),
        ("epsilon", c_float),
    )


class Tensor(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("data", c_void_p), ("bytes", c_int64), ("scale", c_float))


_TYPES = {"p": c_void_p, "i": c_int, "l": c_int64, "f": c_float, "P": POINTER(Gemm)}
# One letter an argument: pointer, int, int64, float, Gemm.
SIGNATURES = {
    "bertqa_last_error": "",
    "bertqa_cublas_version": "",
    "bertqa_pack": "piipp",
    "bertqa_embed": "pppipippippfipppp",
    "bertqa_residual_layer_norm": "pipppippfiipppp",
    "bertqa_attention": "ppiiipip",
    "bertqa_cublas_gemm": "Piplp",
    "bertqa_tiled_gemm": "Piiiiplp",
    "bertqa_resident_gemm": "Pip",
    "bertqa_paired_gemm": "Pp",
    "bertqa_logits": "ppipiipppip",
    "bertqa_pool": "ppiippp",
    "bertqa_best_spans": "pppiiipp",
    "bertqa_spans_apart": "pppiipiip",
    "bertqa_encoder_create": "ppip",
    "bertqa_encoder_destroy": "p",
    "bertqa_encoder_time": "piipiip",
    "bertqa_encoder_add_bucket": "pip",
    "bertqa_encoder_run": "ppppiip",
    "bertqa_encoder_start": "ppppii",
    "bertqa_encoder_finish": "ppipp",
    "bertqa_encoder_missing_bucket": "p",
}


class Kernels:
    def __init__(self, path: Path, gpu: driver.Gpu | None = None) -> None:
        self.path, self.gpu = path, gpu
        try:
            self.library = ctypes.CDLL(str(path))
        except OSError as error:
            raise BackendError(
                f"The compiled kernels do not load: {first_line(error)}. Run `bertqa doctor`."
            ) from error
        for name, letters in SIGNATURES.items():
            getattr(self.library, name).argtypes = [_TYPES[letter] for letter in letters]
        self.library.bertqa_last_error.restype = c_char_p
        self.library.bertqa_encoder_destroy.restype = None

    def call(self, name: str, *arguments: object) -> None:
        self.check(getattr(self.library, f"bertqa_{name}")(*arguments))

    def check(self, status: int) -> None:
        if status == Status.OUT_OF_MEMORY and self.gpu:
            raise out_of_memory(self.gpu)
        if status:
            reason = self.library.bertqa_last_error().decode()
            raise BackendError(f"The CUDA kernels failed: {reason}. Run `bertqa doctor`, or use backend='tensorrt'.")


@cache
def kernels_for(gpu: driver.Gpu) -> Kernels:
    check_gpu(gpu)
    if shipped := shipped_library():
        load_cublas(f"libcublasLt.so.{cuda_of(shipped)}")
    return Kernels(shipped or build_library([gpu.capability]), gpu)
