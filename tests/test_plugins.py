"""The kernel library, the TensorRT layers around it, and users' plugin libraries."""

import ctypes
import importlib.util
import itertools
import math
import os
import random
import re
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest

import bertqa
from bertqa.backends.cuda import compiled_spans_apart
from bertqa.backends.span_search import AllowedSpans, TokenSpan, best_spans, spans_apart
from bertqa.gpu import compiler, driver, kernels, libraries, toolkit
from bertqa.gpu.tactics import CUBLAS, PAIRED, RESIDENT, TILED, Tactic, hopper_defaults, layer_gemms
from bertqa.gpu.tuning import BackgroundTuner, fastest_tactics
from bertqa.support import cache
from bertqa.support.arrays import BEST_SPAN
from bertqa.trt import runtime

ROOT = Path(__file__).parent.parent


def run_with_lean_runtime(*arguments):
    if not importlib.util.find_spec("tensorrt_lean_bindings"):
        pytest.skip("needs TensorRT's lean bindings")
    command = [sys.executable, "-m", "tests.plugin_layers", *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, done.stderr


def test_layers_register_and_their_fields_survive_serialization(checkpoint):
    run_with_lean_runtime("registry", checkpoint("electra"))


@pytest.mark.gpu
@pytest.mark.parametrize("family", ["bert", "electra", "roberta"])
def test_layers_chained_in_network_order_give_the_logits_of_the_cuda_backend(checkpoint, family):
    run_with_lean_runtime("enqueue", checkpoint(family))


@pytest.fixture(scope="module")
def library():
    try:
        toolkit.find_toolkit()
    except bertqa.BackendError as error:
        pytest.skip(str(error))
    return compiler.build_library([(7, 5), (9, 0)])


def test_a_wheel_with_the_kernels_loads_them_with_no_compiler(library, tmp_path):
    environment = os.environ | {"BERTQA_KERNELS": str(library)}
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, env=environment, check=True)
    (wheel,) = tmp_path.glob("*-py3-none-linux_*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path)
    assert re.search(r"Requires-Dist: nvidia-cublas[^;\n]*\n", next(tmp_path.glob("*/METADATA")).read_text())
    script = """
from bertqa.gpu import driver, kernels, toolkit
toolkit._version = None
print(kernels.kernels_for(driver.Gpu(0, "T4", (7, 5), 16 << 30)).path)"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert Path(done.stdout.strip()) == tmp_path / "bertqa/_data/kernels" / library.name, done.stderr


def test_the_library_compiles_for_turing_and_hopper_and_matches_its_bindings(library):
    assert kernels.Kernels(library).library.bertqa_cublas_version() >= 120000
    symbols = subprocess.run(["nm", "-D", "--defined-only", library], capture_output=True, text=True, check=True).stdout
    assert set(re.findall(r" T (bertqa_\w+)", symbols)) == set(kernels.SIGNATURES)


def test_the_bindings_have_the_argument_types_of_the_header():
    def letter(parameter):
        if "*" in parameter:
            return "P" if "bertqa_gemm" in parameter else "p"
        return {"int": "i", "int64_t": "l", "float": "f", "double": "d", "void": ""}[parameter.split()[0]]

    header = (cache.shipped("plugins") / "bertqa_plugins.h").read_text()
    declared = re.findall(r"^[\w *]+ (bertqa_\w+)\(([^)]*)\);", header, re.MULTILINE)
    assert {name: "".join(map(letter, listed.split(","))) for name, listed in declared} == kernels.SIGNATURES


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_the_hosts_span_search_agrees_with_numpys(tmp_path):
    source = (
        '#include "spans.cuh"\nextern "C" void search(float* x, uint8_t* b, int n, int most, bertqa_span* out) {'
        "*out = bertqa::best_span_on_host(x, b, b + n, n, most); }"
    )
    flags = "-std=c++17", "-shared", "-fPIC", f"-I{ROOT / 'plugins'}", "-xc++", "-", "-o", tmp_path / "spans.so"
    subprocess.run(["g++", *flags], input=source.encode(), check=True)
    search, draw = ctypes.CDLL(tmp_path / "spans.so").search, np.random.default_rng(0)
    for length, longest in draw.integers(1, [60, 12], (2000, 2)).tolist():
        logits = draw.normal(0, 2, (1, length, 2)).astype(np.float32)
        logits = np.round(logits * 8 ** (length % 3)) / 8 ** (length % 3)  # Sums are exact, and some often tie.
        boundaries, found = draw.random((1, 2, length)) < draw.random(), np.empty(1, BEST_SPAN)
        search(logits.ctypes, boundaries.ctypes, length, longest, found.ctypes)
        assert found.tolist()[0] == pytest.approx(best_spans(logits, boundaries, longest).tolist()[0], abs=1e-5)


def test_the_compiled_runners_up_are_numpys(library):
    function, draw = kernels.Kernels(library).library.bertqa_spans_apart, np.random.default_rng(0)
    for length, longest, count, scope_count in draw.integers([1, 1, 0, 0], [60, 70, 25, 4], (3000, 4)).tolist():
        logits = np.round(draw.normal(0, 2, (length, 2)) * 8 ** (length % 3)).astype(np.float32)  # Some often tie.
        boundaries = (draw.random((2, length + 1)) < draw.random())[:, 1:]
        scopes = draw.integers(0, scope_count, (2, length), np.uint8) if scope_count else None
        firsts = draw.integers(0, length, count % 4).tolist()
        taken = [TokenSpan(first, min(first + int(draw.integers(-1, 9)), length - 1)) for first in firsts]
        asked = AllowedSpans(logits, boundaries, longest // (1 + count % 5) + 1, scopes), taken, count
        assert list(compiled_spans_apart(function, *asked)) == list(spans_apart(*asked))


def test_a_missing_compiler_and_an_old_gpu_give_the_fix(monkeypatch):
    with pytest.raises(bertqa.BackendError, match=r"7\.5.*7\.0.*backend='cpu'"):
        kernels.kernels_for(driver.Gpu(0, "Tesla V100", (7, 0), 16 << 30))
    monkeypatch.setattr(Path, "is_file", lambda _: False)
    with pytest.raises(bertqa.BackendError, match=r"nvcc.*CUDA toolkit"):
        toolkit.find_toolkit()


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_plugin_libraries_load_in_order_and_once(tmp_path):
    log = tmp_path / "log"
    sources = {
        "common": "int shared_by_plugins(void) { return 7; }",
        "bert": "#include <stdio.h>\nint shared_by_plugins(void); __attribute__((constructor)) void start(void) {"
        f'FILE* f = fopen("{log}", "a"); fprintf(f, "%d", shared_by_plugins()); fclose(f); }}',
    }
    for name, source in sources.items():
        subprocess.run(
            ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / f"lib{name}.so"], input=source.encode(), check=True
        )
    common, bert = tmp_path / "libcommon.so", tmp_path / "libbert.so"
    with pytest.raises(bertqa.BackendError, match=r"libbert\.so.*symbol shared_by_plugins.*earlier in plugins"):
        libraries.load_plugins([bert, common])
    with pytest.raises(bertqa.BackendError, match=r"absent\.so.*no such file"):
        libraries.load_plugins([tmp_path / "absent.so"])
    libraries.load_plugins([common, str(bert)])
    libraries.load_plugins(bert)
    assert log.read_text() == "7"


def test_tuning_finds_each_gemms_best_tactic_and_is_not_fooled_by_one_lucky_time():
    fastest = [
        Tactic(TILED, tile_rows=128, tile_outputs=96, stages=4),
        Tactic(CUBLAS, rank=3, adds_residual=1),
        Tactic(PAIRED, tile_outputs=192),
        Tactic(TILED, tile_rows=64, tile_outputs=128, splits=3),
    ]
    lucky = [Tactic(CUBLAS, rank=6)]

    def time(tactics):
        if any(tactic.kernel == RESIDENT for tactic in tactics):
            return math.inf
        total = sum(
            1 if m == f else 2 if m == f._replace(stages=0) else 3 for m, f in zip(tactics, fastest, strict=True)
        )
        if tactics[1] in lucky:
            lucky.clear()
            return total - 2.5
        return total

    assert fastest_tactics(layer_gemms(384, 768, 3072), [Tactic()] * 4, time) == fastest
    assert not lucky


@pytest.mark.parametrize("fp8", [False, True])
@pytest.mark.parametrize("hidden", [256, 384, 768])
@pytest.mark.parametrize("rows", [64, 256, 384])
def test_a_small_batch_starts_on_tiles_that_the_kernel_has_and_that_fit_an_h100_at_once(hidden, rows, fp8):
    """A default that the kernel refuses falls back to cuBLASLt in silence, so the rules here are the kernel's own."""
    shapes = re.findall(r"shape<(\d), (\d), (\d+)>\(\)", (ROOT / "plugins/tiled_gemm.cu").read_text())
    warpgroups_across = {(64 * int(down), int(across) * int(width)): int(across) for down, across, width in shapes}
    sizes = (3 * hidden, hidden), (hidden, hidden), (4 * hidden, hidden), (hidden, 4 * hidden)
    tactics = hopper_defaults(layer_gemms(rows, hidden, 4 * hidden), fp8)
    for (outputs, inputs), feeds_norm, tactic in zip(sizes, (False, True) * 2, tactics, strict=True):
        splits, across = tactic.splits or 1, warpgroups_across[tactic.tile_rows, tactic.tile_outputs]
        assert (tactic.kernel, tactic.adds_residual) == (TILED, feeds_norm)
        assert across == 1 if feeds_norm else splits == 1
        assert outputs % tactic.tile_outputs == math.ceil(inputs / (128 if fp8 else 64)) % splits == 0
        assert math.ceil(rows / tactic.tile_rows) * outputs // tactic.tile_outputs * splits <= 132


@pytest.mark.parametrize("fp8", [False, True])
def test_no_default_or_trial_has_cublas_read_a_deferred_norm(fp8):
    def is_sound(tactics):
        return not any(
            before.adds_residual and before.kernel != CUBLAS and tactic.kernel == CUBLAS
            for before, tactic in zip([tactics[-1], *tactics[:-1]], tactics, strict=True)
        )

    for hidden, rows in itertools.product((128, 384, 768, 1024), (64, 384, 1536, 2048, 49152)):
        assert is_sound(hopper_defaults(layer_gemms(rows, hidden, 4 * hidden), fp8))
    gemms, trials = layer_gemms(49152, 768, 3072), []
    start = hopper_defaults(gemms, fp8)
    assert [tactic.adds_residual for tactic in start] == [0, 1, 0, 1]

    def time(tactics):
        trials.append(list(tactics))
        return 1 if tactics[0].kernel == CUBLAS else 2

    assert fastest_tactics(gemms, start, time)[0].kernel == CUBLAS
    assert [trial for trial in trials if not is_sound(trial)] == []


def test_tuning_sees_a_gain_of_four_percent_through_three_percent_of_noise():
    noise = random.Random(0)

    def time(tactics):
        if any(tactic.kernel == RESIDENT for tactic in tactics):
            return math.inf
        return (0.96 if tactics[2].kernel == PAIRED else 1) * noise.uniform(0.97, 1.03)

    gemms, paired = layer_gemms(49152, 768, 3072), Tactic(PAIRED, tile_outputs=192)
    assert all(fastest_tactics(gemms, [Tactic()] * 4, time)[2] == paired for _ in range(50))


def test_tuning_seldom_loses_a_lead_of_three_percent_in_six_percent_of_noise():
    noise, gemms = random.Random(0), layer_gemms(49152, 768, 3072)
    start = hopper_defaults(gemms, fp8=True)

    def time(tactics):
        return (1 if tactics == start else 1.03) * noise.uniform(0.94, 1.06)

    assert sum(fastest_tactics(gemms, start, time) == start for _ in range(100)) >= 95


def test_the_tuner_waits_for_a_pause_between_calls():
    class Busy:
        last_call, tuned = time.monotonic() + 1000, ()

        def tune(self, bucket, before_each_trial):
            before_each_trial()
            self.tuned += (bucket,)

    encoder = Busy()
    tuner = BackgroundTuner(encoder)
    tuner.request(64), tuner.request(128), tuner.request(64)
    thread = tuner._thread
    thread.join(0.4)
    assert encoder.tuned == ()
    encoder.last_call = time.monotonic()
    thread.join(9)
    assert sorted(encoder.tuned) == [64, 128]


def test_a_library_that_exports_its_creators_is_registered():
    if not (spec := importlib.util.find_spec("tensorrt_lean_libs")):
        pytest.skip("needs TensorRT's lean runtime")
    program = """
import sys, tensorrt_lean_libs, tensorrt_lean_bindings as trt
from bertqa.gpu.libraries import load_plugins
from bertqa.trt import runtime
runtime.tensorrt = lambda: trt
libraries = load_plugins(sys.argv[1])
before = len(trt.get_plugin_registry().all_creators)
for _ in range(2):
    runtime.register_plugins(libraries)
print(len(trt.get_plugin_registry().all_creators) - before)"""
    library = next(Path(spec.origin).parent.glob("libnvinfer_vc_plugin.so*"))
    done = subprocess.run([sys.executable, "-c", program, library], capture_output=True, text=True)
    assert int(done.stdout or 0) > 0, done.stderr


def test_a_plugin_can_open_pip_s_cublas_by_name():
    if not (found := [path for folder in sys.path for path in Path(folder).glob("nvidia/cu*/lib/libcublas.so.*")]):
        pytest.skip("needs cuBLAS from pip")
    program = f"""
import ctypes, os
from bertqa.gpu.libraries import load_cublas
load_cublas()
ctypes.CDLL({found[0].name!r}, os.RTLD_NOLOAD)"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_nvcc_and_the_extras_are_chosen_by_the_gpu_and_the_driver(tmp_path, monkeypatch):
    for variable, version in (("CUDA_HOME", "13.0.88"), ("CUDA_PATH", "12.4.131")):
        for name in ("bin/nvcc", "include/cublasLt.h", f"lib/libcublasLt.so.{version[:2]}"):
            (path := tmp_path / version / name).parent.mkdir(parents=True)
            path.write_text(f"#!/bin/sh\necho V{version}\n")
            path.chmod(0o755)
        monkeypatch.setenv(variable, str(tmp_path / version))
    monkeypatch.setattr(Path, "is_file", lambda path: path.is_relative_to(tmp_path))
    monkeypatch.setattr(driver, "cuda_version", lambda: (13, 0))
    assert toolkit.find_toolkit([(12, 0)]).version == "13.0.88"
    monkeypatch.setattr(driver, "cuda_version", lambda: (12, 8))
    assert toolkit.find_toolkit([(7, 5)]).version == "12.4.131"
    with pytest.raises(bertqa.BackendError, match=r"nvcc 12\.8 or later.*only CUDA 12.*nvidia-cublas-cu12"):
        toolkit.find_toolkit([(12, 0)])
    if importlib.util.find_spec("tensorrt_rtx"):
        assert "tensorrt-rtx-cu12" in str(runtime.failure("It cannot start.", None))
