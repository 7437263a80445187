"""The network as one ONNX graph: `input_ids`, `segment_ids` and `input_mask` in, float32 `logits` out."""

import math
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from bertqa.arrays import Array, Inputs
from bertqa.model.weights import Dense, Norm, Weights

GRAPH_VERSION = 2  # Part of the key of every cached engine.

_MASKED = -30000.0  # Vanishes in a softmax, and is finite in FP16.
_PAGE = 1 << 16  # ONNX Runtime maps weights that are aligned, instead of copying them.
_ONNX_RUNTIME = "com.microsoft"


def write_graph(weights: Weights, folder: Path, precision: str, *, fused: bool = False) -> Path:
    """Write `model.onnx` and its weights. `fused` uses ONNX Runtime's own operators, as INT8 must."""
    with (folder / "weights.bin").open("wb") as store:
        writer = _Writer(weights, precision, fused, store)
        writer.network()
    graph = helper.make_graph(
        writer.nodes,
        "bertqa",
        [helper.make_tensor_value_info(name, TensorProto.INT32, ["batch", "length"]) for name in Inputs._fields],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", "length", 2])],
        writer.constants,
    )
    opsets = [helper.make_opsetid("", 17)] + [helper.make_opsetid(_ONNX_RUNTIME, 1)] * fused
    path = folder / "model.onnx"
    path.write_bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())
    return path


class _Writer:
    def __init__(self, weights: Weights, precision: str, fused: bool, store: BinaryIO) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._weights, self._fused, self._store = weights, fused, store
        self._int8, self._half = precision == "int8", precision == "fp16"
        self._type = np.float16 if self._half else np.float32

    def network(self) -> None:
        weights = self._weights
        x = self._embeddings()
        mask = "input_mask" if self._fused else self._additive_mask()
        for layer in weights.layers:
            attended = self._dense(self._attention(self._dense(x, layer.qkv), mask), layer.attention_out)
            x = self._norm([attended, x], layer.attention_norm)
            x = self._norm([self._dense(self._activation(self._dense(x, layer.up)), layer.down), x], layer.output_norm)
        logits = self._op("MatMul", self._widened(x), self._constant(weights.head.weight.T, np.float32))
        self.nodes.append(helper.make_node("Add", [logits, self._constant(weights.head.bias, np.float32)], ["logits"]))

    def _embeddings(self) -> str:
        weights, zero = self._weights, self._constant([0], np.int64)
        length = self._op("Gather", self._op("Shape", "input_ids"), self._constant([1], np.int64))
        segments = self._op("Min", "segment_ids", self._constant([[len(weights.segments) - 1]], np.int32))
        parts = [
            self._op("Gather", self._constant(weights.words), "input_ids"),
            self._op("Gather", self._constant(weights.segments), segments),
            self._op("Slice", self._constant(weights.positions), zero, length, zero),
        ]
        x = self._norm(parts, weights.embedding_norm)
        return self._dense(x, weights.projection) if weights.projection else x

    def _additive_mask(self) -> str:
        mask = self._op("Cast", "input_mask", to=TensorProto.FLOAT16 if self._half else TensorProto.FLOAT)
        penalty = self._op("Mul", self._op("Sub", self._constant(1), mask), self._constant(_MASKED))
        return self._op("Unsqueeze", penalty, self._constant([1, 2], np.int64))

    def _attention(self, qkv: str, mask: str) -> str:
        heads, hidden = self._weights.heads, self._weights.hidden
        parts = [f"{qkv}.{part}" for part in "qkv"]
        self.nodes.append(helper.make_node("Split", [qkv], parts, axis=2))
        if self._fused:
            return self._op(
                "MultiHeadAttention", *parts, "", mask, num_heads=heads, mask_filter_value=_MASKED, domain=_ONNX_RUNTIME
            )
        by_head = self._constant([0, 0, heads, hidden // heads], np.int64)
        q, k, v = (
            self._op("Transpose", self._op("Reshape", part, by_head), perm=order)
            for part, order in zip(parts, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), strict=True)
        )
        scores = self._op("MatMul", self._op("Mul", q, self._constant((hidden // heads) ** -0.5)), k)
        context = self._op("MatMul", self._op("Softmax", self._op("Add", scores, mask), axis=-1), v)
        by_token = self._op("Transpose", context, perm=[0, 2, 1, 3])
        return self._op("Reshape", by_token, self._constant([0, 0, hidden], np.int64))

    def _activation(self, x: str) -> str:
        if self._weights.activation == "relu":
            return self._op("Relu", x)
        exact = self._weights.activation == "gelu"
        if self._fused:
            return self._op("Gelu" if exact else "FastGelu", x, domain=_ONNX_RUNTIME)
        if exact:
            curve = self._op("Erf", self._op("Div", x, self._constant(math.sqrt(2))))
        else:
            cubic = self._op("Mul", self._op("Mul", self._op("Mul", x, self._constant(0.044715)), x), x)
            curve = self._op("Tanh", self._op("Mul", self._op("Add", x, cubic), self._constant(math.sqrt(2 / math.pi))))
        return self._op("Mul", self._op("Mul", x, self._constant(0.5)), self._op("Add", curve, self._constant(1)))

    def _dense(self, x: str, dense: Dense) -> str:
        bias = self._constant(dense.bias)
        if not self._int8:
            return self._op("Add", self._op("MatMul", x, self._constant(_transposed(dense.weight))), bias)
        # Seven bits, because x86 without VNNI adds pairs of products in 16 bits and would saturate on eight.
        scale = np.maximum(np.abs(dense.weight).max(axis=1), 1e-12) / 64
        weight = self._constant(_transposed(np.rint(dense.weight / scale[:, None]).astype(np.int8)), np.int8)
        return self._op("DynamicQuantizeMatMul", x, weight, self._constant(scale), "", bias, domain=_ONNX_RUNTIME)

    def _norm(self, addends: list[str], norm: Norm) -> str:
        """Always in FP32: squares of BERT's larger activations overflow FP16."""
        gain, shift = (self._constant(part, np.float32) for part in norm)
        total, *others = map(self._widened, addends)
        for addend in others:
            total = self._op("Add", total, addend)
        x = self._op("LayerNormalization", total, gain, shift, axis=-1, epsilon=self._weights.epsilon)
        return self._op("Cast", x, to=TensorProto.FLOAT16) if self._half else x

    def _widened(self, x: str) -> str:
        return self._op("Cast", x, to=TensorProto.FLOAT) if self._half else x

    def _op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def _constant(self, value: Any, dtype: type | None = None) -> str:
        array: Array = np.asarray(value, dtype or self._type, order="C")
        name = f"constant_{len(self.constants)}"
        if array.nbytes < _PAGE:
            self.constants.append(numpy_helper.from_array(array, name))
            return name
        # Beside the graph, since a protobuf holds at most 2 GB.
        offset = self._store.seek(-self._store.tell() % _PAGE, 1)
        self._store.write(array.data)
        tensor = TensorProto(name=name, dims=array.shape, data_location=TensorProto.EXTERNAL)
        tensor.data_type = helper.np_dtype_to_tensor_dtype(array.dtype)
        for key, text in (("location", "weights.bin"), ("offset", offset), ("length", array.nbytes)):
            tensor.external_data.add(key=key, value=str(text))
        self.constants.append(tensor)
        return name


def _transposed(matrix: Array) -> Array:
    """In bands that fit the processor's cache, which is several times as fast as NumPy's own way."""
    result = np.empty(matrix.shape[::-1], matrix.dtype)
    for row in range(0, len(matrix), 64):
        result[:, row : row + 64] = matrix[row : row + 64].T
    return result
