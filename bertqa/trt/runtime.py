"""Finds the installed TensorRT, keeps its log, and loads plans."""

import importlib
import re
import struct
from collections import deque
from functools import cache
from typing import Any

from bertqa.errors import BackendError, BertQAError, ModelError, first_line
from bertqa.gpu.context import out_of_memory
from bertqa.gpu.driver import Gpu, memory_is_exhausted

_MODULES = ("tensorrt", "tensorrt_rtx", "tensorrt_lean", "tensorrt_lean_bindings")
_RTX_MAGIC = b"vtrt"  # Such a plan states its own size.
_REBUILD = "Build it again here: `bertqa build --model CHECKPOINT -o FILE`, or trtexec on its ONNX graph."

_messages: deque[str] = deque(maxlen=6)


@cache
def tensorrt() -> Any:
    broken = ""
    for name in _MODULES:
        try:
            module = importlib.import_module(name)
        except (ImportError, OSError) as error:
            if not (isinstance(error, ModuleNotFoundError) and error.name == name):
                broken = broken or f" ({name} does not load: {first_line(error)})"
            continue
        if hasattr(getattr(module, "Runtime", None), "deserialize_cuda_engine") and hasattr(module, "IPluginV3"):
            return module
        broken = broken or f" ({name} is older than TensorRT 10)"
    raise BackendError(
        f"TensorRT is not installed{broken}. Install it with `pip install tensorrt` or `pip install tensorrt-rtx`."
    )


def describe() -> str:
    return f"{tensorrt().__name__} {tensorrt().__version__}"


@cache
def logger() -> Any:
    """TensorRT keeps the first logger that it is given, so there is one for the process."""
    trt = tensorrt()

    class Recorder(trt.ILogger):  # type: ignore[misc, name-defined]
        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                _messages.append(message.strip())

    recorder = Recorder()
    if hasattr(trt, "init_libnvinfer_plugins"):
        trt.init_libnvinfer_plugins(recorder, "")
    return recorder


def take_log() -> str:
    """The errors that TensorRT has logged since the last call."""
    messages = list(dict.fromkeys(_messages))
    _messages.clear()
    return " ".join(messages)[:1500]


def failure(what: str, gpu: Gpu | None) -> BackendError:
    log = take_log()
    if gpu and _is_out_of_memory(log):
        return out_of_memory(gpu)
    if gpu and memory_is_exhausted():
        what = f"{what} {out_of_memory(gpu)}"
    return BackendError(f"{what} TensorRT said: {log or 'nothing'}")


def check_header(plan: bytes, name: str) -> None:
    """Refuse what is plainly not a whole plan. This needs no GPU."""
    if len(plan) < 32 or b"trt" not in plan[:8]:
        raise ModelError(f"{name} is not a TensorRT engine. {_REBUILD}")
    (size,) = struct.unpack_from("<Q", plan, 16)
    if plan.startswith(_RTX_MAGIC) and len(plan) < size < 1 << 40:
        raise ModelError(f"{name} is truncated: it has {len(plan):,} of {size:,} bytes. Copy it again. {_REBUILD}")


def deserialize(plan: bytes, name: str, gpu: Gpu) -> tuple[Any, Any]:
    """The runtime, which must outlive the engine, and the engine."""
    take_log()
    try:
        runtime = tensorrt().Runtime(logger())
    except TypeError as error:  # How the bindings report a null result.
        raise failure(f"{describe()} cannot start on {gpu.name}.", gpu) from error
    engine = runtime.deserialize_cuda_engine(plan)
    if engine is None:
        raise failure(f"{name} does not load.", gpu) if memory_is_exhausted() else load_error(name, take_log(), gpu)
    return runtime, engine


def load_error(name: str, log: str, gpu: Gpu) -> BertQAError:
    if _is_out_of_memory(log):
        return out_of_memory(gpu)
    if re.search(r"plugin|creator", log, re.IGNORECASE):
        found = re.search(r"(?:find plugin|plugin name):? *([\w.]+)", log, re.IGNORECASE)
        why = (
            f"needs the plugin {found[1] if found else 'named below'}, which is not registered. Pass the library that "
            "has it, as plugins=['lib.so'] or --plugin. TensorRT-RTX cannot run plugins."
        )
    elif re.search(r"version", log, re.IGNORECASE):
        why = f"was built by another version than {describe()}. Those from before TensorRT 10 never load. {_REBUILD}"
    else:
        why = f"is truncated or damaged, or is for another GPU than {gpu.name} or another version. {_REBUILD}"
    return ModelError(f"{name} {why} TensorRT said: {log or 'nothing'}")


def _is_out_of_memory(log: str) -> bool:
    return bool(re.search(r"out ?of ?memory|(not|failed to) (be )?allocate|allocation failed", log, re.IGNORECASE))
