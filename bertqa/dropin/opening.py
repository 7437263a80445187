"""The arguments of transformers' `pipeline`, as the options of a Reader."""

import os
import re
import tempfile
from typing import Any

from safetensors import SafetensorError

from bertqa.errors import BackendError, InputError, first_line

_DEFAULT_MODEL = "distilbert/distilbert-base-cased-distilled-squad"  # The one that transformers chose.
# transformers ran half precision on a CPU too. "auto" is FP16 on a GPU, and FP32 on a CPU, where that is faster.
_PRECISIONS = {"float32": "fp32", "float": "fp32"} | dict.fromkeys(
    ("float16", "half", "bfloat16", "auto", "None"), "auto"
)
# Values that ask for nothing but what happens anyway.
_HARMLESS = {
    "framework": ("pt",),
    "use_fast": (True,),
    "trust_remote_code": (False,),
    "device_map": ("auto",),
    "model_kwargs": ({},),
    "binary_output": (False,),
}
_ADVICE = {"token": "Log in with `hf auth login`, or set HF_TOKEN."}


def reader_options(model: Any, keywords: dict[str, Any]) -> tuple[dict[str, Any], object]:
    """The options, and what must be kept alive with the reader. The keywords that it uses are taken out."""
    tokenizer, folder = keywords.pop("tokenizer", None), None
    if hasattr(model, "save_pretrained"):
        if not hasattr(tokenizer, "save_pretrained"):
            raise InputError("With a loaded model, pass its loaded tokenizer too, as tokenizer=.")
        folder = tempfile.TemporaryDirectory(prefix="bertqa-", ignore_cleanup_errors=True)
        try:
            for part in (model, tokenizer):
                part.save_pretrained(folder.name)
        except (OSError, SafetensorError) as error:
            folder.cleanup()
            raise BackendError(
                f"Cannot copy the loaded model to {tempfile.gettempdir()}: {first_line(error)}. "
                "Pass its name or folder instead, or set TMPDIR to a folder with free space."
            ) from error
        model = folder.name
    else:
        model = model or os.environ.get("BERTQA_MODEL") or _DEFAULT_MODEL
        if tokenizer is not None and str(getattr(tokenizer, "name_or_path", tokenizer)) != str(model):
            raise InputError("bertqa cannot honour tokenizer= here: it uses the model's own. Save both to one folder.")

    dtype = str(keywords.pop("dtype", None) or keywords.pop("torch_dtype", None)).removeprefix("torch.")
    if dtype not in _PRECISIONS:
        raise InputError(f"bertqa cannot honour dtype={dtype}. Use float16 or float32.")
    options = {"model": model, "precision": _PRECISIONS[dtype], **_device(keywords.pop("device", None))}
    options |= {name: keywords.pop(name) for name in ("revision", "backend", "precision") if name in keywords}
    for name, values in _HARMLESS.items():
        if name in keywords and keywords[name] in values:
            del keywords[name]
    return options, folder


def refuse(keywords: dict[str, Any]) -> None:
    if names := [name for name, value in keywords.items() if value is not None]:
        advice = "".join(f" {_ADVICE[name]}" for name in names if name in _ADVICE)
        raise InputError(f"bertqa's pipeline cannot honour {', '.join(names)}. Leave that out.{advice}")


def _device(device: object) -> dict[str, Any]:
    if device is None:
        return {}
    if str(device) in ("cpu", "-1"):
        return {"backend": "cpu"}
    if gpu := re.fullmatch(r"cuda|(?:cuda:)?(\d+)", str(device)):
        return {"device": int(gpu[1] or 0)}
    raise InputError(f"bertqa cannot honour device={device!r}. Use the CPU or an NVIDIA GPU.")
