"""Opens a model on the backend that was asked for, or on the best one that works."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bertqa.backends.base import Backend
from bertqa.cache import user_path
from bertqa.errors import BackendError, FitError, InputError, ModelError, warn
from bertqa.gpu import driver
from bertqa.model.checkpoint import Checkpoint, load_checkpoint
from bertqa.model.hub import DEFAULT_MODEL
from bertqa.text.tokenizer import Tokenizer

_Path = str | os.PathLike[str]

DEFAULT_LENGTH = 384
PRECISIONS = {"cuda": ("fp16", "fp8"), "tensorrt": ("fp16", "fp32"), "cpu": ("fp32", "int8")}  # Default first.
_ENGINE_SUFFIXES = (".trt", ".engine", ".plan")

_warned: set[str] = set()


@dataclass(frozen=True)
class Request:
    model: _Path | None = None
    revision: str | None = None
    backend: str = "auto"
    precision: str = "auto"
    device: int = 0
    batch_size: int | None = None
    max_seq_length: int | None = None
    vocab: _Path | None = None
    plugins: _Path | Sequence[_Path] = ()
    lowercase: bool = True
    names: Mapping[str, str] | None = None


class Opened(NamedTuple):
    backend: Backend
    tokenizer: Tokenizer
    name: str
    identity: str
    max_seq_length: int


def resolve_model(model: _Path | None) -> _Path:
    if model is None:
        return os.environ.get("BERTQA_MODEL") or DEFAULT_MODEL
    if not isinstance(model, str | os.PathLike) or model == "":
        raise InputError(f"model must be a hub name, a folder or an engine file, not {model!r:.80}.")
    return model


def open_model(request: Request) -> Opened:
    model = resolve_model(request.model)
    path = user_path(model)
    if os.path.isfile(path) or (path.suffix.lower() in _ENGINE_SUFFIXES and not os.path.isdir(path)):
        return _open_engine(path, request)
    if request.vocab is not None or request.plugins:
        raise InputError(f"vocab and plugins are for an engine file, and {os.fspath(model)} is not one.")

    wanted = (os.environ.get("BERTQA_BACKEND") or "auto") if request.backend == "auto" else request.backend
    names = _backends_offering(wanted, request.precision)
    checkpoint = load_checkpoint(model, request.revision)
    length = window_length(request.max_seq_length, checkpoint)
    backend = _first_working(names, checkpoint, request, length)
    length = _within(
        request.max_seq_length, length, backend.limits.length, checkpoint.name, "export it with a dynamic length"
    )
    return Opened(backend, checkpoint.tokenizer, checkpoint.name, checkpoint.identity, length)


def window_length(asked: int | None, checkpoint: Checkpoint) -> int:
    return _within(asked, DEFAULT_LENGTH, checkpoint.max_length, checkpoint.name, "a model with more positions")


def _within(asked: int | None, default: int, most: int, model: str, otherwise: str) -> int:
    if asked and asked > most:
        raise FitError(
            f"max_seq_length is {asked}, but {model} accepts at most {most} tokens. "
            f"Use max_seq_length={most}, or {otherwise}."
        )
    return asked or min(default, most)


def _backends_offering(wanted: str, precision: str) -> list[str]:
    if wanted not in ("auto", *PRECISIONS):
        raise InputError(f"backend must be auto, {', '.join(PRECISIONS)}, not {wanted!r}.")
    if precision not in ("auto", "fp32", "fp16", "fp8", "int8"):
        raise InputError(f"precision must be auto, fp32, fp16, fp8 or int8, not {precision!r}.")
    offering = [name for name, offered in PRECISIONS.items() if precision in ("auto", *offered)]
    if wanted not in ("auto", *offering):
        raise BackendError(
            f"The {wanted} backend offers precision {' and '.join(PRECISIONS[wanted])}, not {precision}. "
            f"For that, use backend={offering[0]!r}."
        )
    return offering if wanted == "auto" else [wanted]


def _first_working(names: list[str], checkpoint: Checkpoint, request: Request, length: int) -> Backend:
    reasons = []
    for name in names:
        try:
            backend = open_backend(name, checkpoint, request, length)
        except BackendError as error:
            if len(names) == 1:
                raise
            reasons.append(f"{name}: {error}")
            continue
        why = "\n".join(reasons)
        if name == "cpu" and reasons and request.precision == "auto" and why not in _warned and driver.gpu_is_present():
            _warned.add(why)
            warn(f"This machine has a GPU that cannot be used, so the CPU answers. Run `bertqa doctor`.\n{why}")
        return backend
    raise BackendError("\n".join([f"No backend can run precision={request.precision!r} here.", *reasons]))


def open_backend(name: str, checkpoint: Checkpoint, request: Request, length: int) -> Backend:
    precision = PRECISIONS[name][0] if request.precision == "auto" else request.precision
    if name == "cpu":
        from bertqa.backends.cpu import CpuBackend

        return CpuBackend(checkpoint, precision, request.batch_size, request.names)
    gpu = driver.gpu(request.device)
    if name == "cuda":
        from bertqa.backends.cuda import CudaBackend

        return CudaBackend(checkpoint, precision, gpu, request.batch_size)
    from bertqa.backends.tensorrt import open_cached_engine

    return open_cached_engine(checkpoint, precision, gpu, request.batch_size, length, request.names)


def _open_engine(path: Path, request: Request) -> Opened:
    if path.suffix.lower() in (".onnx", ".safetensors", ".bin", ".json"):
        raise ModelError(f"{path} is one file of a checkpoint. Pass its folder, with the tokenizer's files in it.")
    if request.backend not in ("auto", "tensorrt"):
        raise BackendError(f"{path} is an engine file, which only backend='tensorrt' runs. Use a checkpoint instead.")
    from bertqa.backends.engine_file import open_engine_file

    backend, tokenizer, identity = open_engine_file(
        path, request.vocab, request.plugins, request.lowercase, request.names, request.device, request.batch_size
    )
    try:
        if request.precision not in ("auto", backend.precision):
            raise BackendError(f"The precision of {path} was fixed when it was built. Leave precision as 'auto'.")
        most, rebuild = backend.limits.length, f"`bertqa build --max-seq-length {request.max_seq_length}`"
        length = _within(request.max_seq_length, most, most, str(path), f"build a larger engine with {rebuild}")
    except BaseException:
        backend.close()
        raise
    return Opened(backend, tokenizer, str(path), identity, length)
