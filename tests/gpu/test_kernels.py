"""Each kernel against float64. Run this file under compute-sanitizer too."""

import ctypes

import ml_dtypes
import numpy as np
import pytest

from bertqa.arrays import BEST_SPAN
from bertqa.gpu.kernels import FP8, FP16, FP32, GELU, IDENTITY, RELU, Product
from tests.checkpoints import ragged_inputs, relative_error

pytestmark = pytest.mark.gpu

TYPES = {FP16: np.float16, FP8: ml_dtypes.float8_e4m3fn, FP32: np.float32}
TOLERANCE = {FP16: 1e-3, FP8: 4e-2, FP32: 1e-3}
RANDOM = np.random.default_rng(0)


def draw(*shape, scale=1.0, kind=FP16):
    return (scale * RANDOM.standard_normal(shape).clip(-5, 5)).astype(TYPES[kind])


def wide(array):
    return array.astype(np.float64)


def layer_norm(x, gain, shift):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * wide(gain) + wide(shift)


def packed(kernels, device, lengths):
    inputs = ragged_inputs(lengths)
    mask = inputs["input_mask"]
    packing = device.poisoned((4 + 4 * mask.size,), np.int32)
    kernels.call("pack", device.put(mask), *mask.shape, packing, None)
    return inputs, packing, mask.size


@pytest.mark.parametrize("width", [8, 72, 768, 1024, 1032])
def test_embedding_removes_padding(kernels, device, width):
    inputs, packing, capacity = packed(kernels, device, [1, 512, 0, 37] + [3] * 33)
    ids, real = inputs["input_ids"] % 99, inputs["input_mask"] > 0
    words, positions, segments, gain, shift = (
        draw(99, width),
        draw(512, width),
        draw(2, width),
        draw(width),
        draw(width),
    )
    out, out_fp8 = (device.poisoned((capacity, width), TYPES[kind]) for kind in (FP16, FP8))
    tables = device.put(words), 99, device.put(positions), device.put(segments), 2, device.put(gain), device.put(shift)
    on_device = device.put(ids), device.put(inputs["segment_ids"]), packing, capacity
    kernels.call("embed", *on_device, *tables, 1e-5, width, out, out_fp8, None)
    expected = layer_norm(wide(words[ids]) + positions + segments[inputs["segment_ids"]], gain, shift)[real]
    assert relative_error(device.get(out)[: real.sum()], expected) < TOLERANCE[FP16]
    assert relative_error(device.get(out_fp8)[: real.sum()], expected) < TOLERANCE[FP8]
    assert np.isfinite(device.get(out)).all()


@pytest.mark.parametrize(("rows", "width"), [(1, 8), (7, 264), (513, 768), (33, 1024), (5, 2048)])
@pytest.mark.parametrize(("parts", "scale"), [(0, 1), (0, 12_000), (3, 1)])
def test_skip_layer_norm_survives_sums_that_overflow_fp16(kernels, device, rows, width, parts, scale):
    x = draw(max(parts, 1), rows, width, scale=scale, kind=FP32 if parts else FP16)
    bias, skip, gain, shift = draw(width), draw(rows, width, scale=scale), draw(width), draw(width)
    out = device.poisoned((rows, width), np.float16)
    others = map(device.put, (bias, skip, gain, shift))
    kernels.call("skip_layer_norm", device.put(x), parts, *others, 1e-5, rows, width, out, None, None)
    assert relative_error(device.get(out), layer_norm(wide(x).sum(0) + bias + skip, gain, shift)) < TOLERANCE[FP16]


@pytest.mark.parametrize(
    "lengths", [[1], [512], [1, 63, 64, 65, 129], [512, 1, 0, 200, 127, 385], [5] * 300, [3, 300, 70, 192, 193] * 21]
)
@pytest.mark.parametrize("head", [32, 64])
@pytest.mark.parametrize(("scale", "kind"), [(1.5, FP16), (100, FP16), (1.5, FP8)])
def test_attention_stays_within_each_sequence(kernels, device, lengths, head, scale, kind):
    _, packing, capacity = packed(kernels, device, lengths)
    qkv = draw(capacity, 3, 3, head, scale=scale)
    qkv[sum(lengths) :] = np.nan
    out = device.poisoned((capacity, 3, head), TYPES[kind])
    kernels.call("attention", device.put(qkv), packing, capacity, 3, head, out, kind, None)
    actual, first = device.get(out), 0
    for length in filter(None, lengths):
        q, k, v = wide(qkv[first : first + length]).transpose(1, 2, 0, 3)
        scores = q @ k.transpose(0, 2, 1) / head**0.5
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        expected = (weights / weights.sum(-1, keepdims=True) @ v).transpose(1, 0, 2)
        assert relative_error(actual[first : first + length], expected) < TOLERANCE[kind]
        first += length
    assert np.isnan(wide(actual[first:])).all()


def product_case(device, rows, outputs, inputs, kind, activation, parts=0, skip=False):
    x, weight, bias = draw(rows, inputs, kind=kind), draw(outputs, inputs, kind=kind), draw(outputs)
    skipped, scale = draw(rows, outputs), inputs**-0.5
    out_kind = FP32 if parts else kind if activation else FP16
    y = scale * wide(x) @ wide(weight).T + (0 if parts else bias) + (skipped if skip else 0)
    curves = {IDENTITY: y, RELU: np.maximum(y, 0), GELU: y / 2 * (1 + np.tanh(0.7978845608 * (y + 0.044715 * y**3)))}
    out = device.poisoned((max(parts, 1), rows, outputs), TYPES[out_kind])
    pointers = (
        device.put(x),
        device.put(weight),
        None if parts else device.put(bias),
        device.put(skipped) if skip else None,
    )
    product = Product(*pointers, out, rows, outputs, inputs, kind, out_kind, activation, scale)
    tolerance = max(TOLERANCE[out_kind], 5e-3 if kind == FP8 else 0)  # Hopper sums FP8 products in fewer bits.
    return product, lambda: relative_error(wide(device.get(out)).sum(0), curves[activation]) / tolerance


@pytest.mark.parametrize("kind", [FP16, FP8])
@pytest.mark.parametrize(("activation", "skip"), [(IDENTITY, False), (IDENTITY, True), (GELU, False), (RELU, False)])
@pytest.mark.parametrize("shape", [(1, 48, 16), (77, 208, 144), (512, 768, 768)])
def test_cublas_product_fuses_its_epilogue(kernels, device, kind, activation, skip, shape):
    if kind == FP8 and kernels.gpu.capability < (8, 9):
        pytest.skip("this GPU has no FP8")
    product, error = product_case(device, *shape, kind, activation, skip=skip)
    kernels.call("cublas_product", ctypes.byref(product), 0, device.poisoned((1 << 22,), np.uint8), 1 << 22, None)
    assert error() < 1


@pytest.mark.parametrize("kind", [FP16, FP8])
@pytest.mark.parametrize("tile", [(64, 32), (64, 64), (64, 96), (64, 128), (64, 192), (128, 64), (128, 96), (128, 128)])
@pytest.mark.parametrize(
    ("rows", "inputs", "activation", "parts", "stages"),
    [(1, 48, IDENTITY, 0, 0), (131, 784, GELU, 0, 3), (512, 768, RELU, 0, 0), (77, 3072, IDENTITY, 3, 0)],
)
def test_tiled_product_in_every_tile(kernels, device, kind, tile, rows, inputs, activation, parts, stages):
    if kernels.gpu.capability != (9, 0):
        pytest.skip("the tiled product is for Hopper")
    product, error = product_case(device, rows, 384, inputs, kind, activation, parts)
    kernels.call(
        "tiled_product", ctypes.byref(product), *tile, max(parts, 1), stages, product.weight, 384 * inputs, None
    )
    assert error() < 1


@pytest.mark.parametrize("width", [128, 192])
@pytest.mark.parametrize(
    ("rows", "outputs", "inputs", "activation"),
    [(1, 384, 48, IDENTITY), (131, 384, 784, RELU), (1501, 3072, 768, GELU), (2900, 2304, 768, IDENTITY)],
)
def test_resident_product_streams_any_number_of_rows(kernels, device, width, rows, outputs, inputs, activation):
    if kernels.gpu.capability != (9, 0):
        pytest.skip("the resident product is for Hopper")
    product, error = product_case(device, rows, outputs, inputs, FP8, activation)
    kernels.call("resident_product", ctypes.byref(product), width, None)
    assert error() < 1


@pytest.mark.parametrize(
    ("rows", "outputs", "inputs", "activation"),
    [(1, 192, 48, IDENTITY), (257, 384, 784, RELU), (3201, 3072, 200, GELU), (1501, 2304, 768, IDENTITY)],
)
def test_paired_product_streams_any_number_of_rows(kernels, device, rows, outputs, inputs, activation):
    if kernels.gpu.capability != (9, 0):
        pytest.skip("the paired product is for Hopper")
    product, error = product_case(device, rows, outputs, inputs, FP16, activation)
    kernels.call("paired_product", ctypes.byref(product), None)
    assert error() < 1


@pytest.mark.parametrize("width", [8, 264, 768])
def test_logits_return_to_their_padded_places(kernels, device, width):
    inputs, packing, capacity = packed(kernels, device, [3, 512, 1])
    real = inputs["input_mask"] > 0
    x, weight, bias = draw(capacity, width, scale=5000), draw(2, width), draw(2, scale=5000)
    out = device.poisoned((*real.shape, 2), np.float32)
    kernels.call("logits", device.put(x), packing, capacity, width, device.put(weight), device.put(bias), out, 1, None)
    assert relative_error(device.get(out)[real], wide(x[: real.sum()]) @ wide(weight).T + bias) < 1e-5
    assert not device.get(out)[~real].any()


@pytest.mark.parametrize("longest", [1, 30, 2**31 - 1])
@pytest.mark.parametrize("ties", [False, True])
def test_best_spans_agree_with_trying_every_span(kernels, device, longest, ties):
    lengths = [1, 1, 2, 0, 33, 255, 256, 257, 512, 700, *[3] * 200]
    firsts = np.cumsum([0, *lengths], dtype=np.int32)
    logits = draw(firsts[-1], 2, scale=3, kind=FP32)
    logits, edges = logits.round() if ties else logits, RANDOM.integers(4, size=firsts[-1], dtype=np.uint8)
    out = device.poisoned((len(lengths),), BEST_SPAN)
    kernels.call("best_spans", *map(device.put, (logits, edges, firsts)), len(lengths), 700, longest, out, None)
    scores = np.where(edges[:, None] & [1, 2], logits, -np.inf)
    for (opening, closing, share), first, length in zip(device.get(out).tolist(), firsts[:-1], lengths, strict=True):
        starts, ends = scores[first : first + length].T
        extra = np.arange(length) - np.arange(length)[:, None]
        table = np.where((extra >= 0) & (extra < longest), starts[:, None] + ends, -np.inf)
        if table.max(initial=-np.inf) == -np.inf:
            assert (opening, closing) == (-1, -1)
        else:
            assert (opening, closing) == divmod(table.argmax(), length)
            total = np.exp(wide(starts)).sum() * np.exp(wide(ends)).sum()
            assert share == pytest.approx(np.exp(table.max()) / total, rel=1e-4)
