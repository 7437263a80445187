"""Finds nvcc, and a cuBLASLt of the same CUDA version."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from bertqa.errors import BackendError

_INSTALL = "Install the CUDA toolkit (12 or 13) and set CUDA_HOME, or run `pip install '.[cuda]'` in bertqa's checkout."


class Toolkit(NamedTuple):
    nvcc: Path
    version: str
    cublas_headers: Path
    cublas_library: Path


def find_toolkit() -> Toolkit:
    if sys.platform != "linux":
        raise BackendError("The cuda backend runs on Linux only. Use backend='tensorrt'.")
    homes = [Path(os.environ[name]) for name in ("CUDA_HOME", "CUDA_PATH") if os.environ.get(name)]
    wheels = [path for folder in sys.path for path in sorted(Path(folder).glob("nvidia/cu*"))]
    on_path = [Path(found)] if (found := shutil.which("nvcc")) else []
    others = [home / "bin/nvcc" for home in (*wheels, Path(sys.prefix), Path("/usr/local/cuda"))]
    compilers = [path for path in (*(home / "bin/nvcc" for home in homes), *on_path, *others) if path.is_file()]
    if not compilers:
        raise BackendError(f"The cuda backend compiles its kernels with nvcc, which was not found. {_INSTALL}")
    nvcc = next((path for path in compilers if _major(path) >= 12), None)
    if nvcc is None:
        raise BackendError(f"{compilers[0]} does not run, or is older than CUDA 12. {_INSTALL}")

    major = _major(nvcc)
    for home in (nvcc.resolve().parent.parent, *homes, *wheels, Path("/usr/local/cuda"), Path("/usr")):
        for root in (home, *home.glob("targets/*")):
            library = next((p for f in ("lib*", "lib/*-gnu") for p in root.glob(f"{f}/libcublasLt.so.{major}")), None)
            if library and (root / "include/cublasLt.h").is_file():
                return Toolkit(nvcc, _version(nvcc), root / "include", library)
    package = "nvidia-cublas-cu12" if major == 12 else "nvidia-cublas"
    raise BackendError(f"The cuda backend needs cuBLASLt {major} with its headers. Run `pip install {package}`.")


@cache
def _version(nvcc: Path) -> str:
    try:
        output = subprocess.run([nvcc, "--version"], capture_output=True, text=True, timeout=60).stdout
    except (OSError, subprocess.TimeoutExpired):
        return "0"
    return match[1] if (match := re.search(r"V(\d+\.[\d.]+)", output)) else "0"


def _major(nvcc: Path) -> int:
    return int(_version(nvcc).partition(".")[0])
