"""Our kernels' launchers as TensorRT plugin layers (IPluginV3, in Python).

Weights arrive as constant inputs, so the engine stores them. A layer's own fields are a few numbers.
Activations keep the padded shape (batch, length, width), but their rows are packed, and the last ones are spare.
"""

import ctypes
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bertqa.gpu import driver, kernels

VERSION = "1"
WORKSPACE_BYTES = 32 << 20

Fields = dict[str, float]


class Call(NamedTuple):
    """One enqueue."""

    shapes: list[tuple[int, ...]]
    inputs: Sequence[int]
    outputs: Sequence[int]
    fields: Fields
    workspace: int
    stream: int

    @property
    def rows(self) -> int:
        return math.prod(self.shapes[0][:2])


class Operation(NamedTuple):
    fields: tuple[str, ...]
    input_types: str  # i for int32, h for FP16.
    output_types: str  # And f for FP32.
    widths: Callable[[Fields], list[int]]  # The last dimension of each output.
    launch: Callable[[kernels.Kernels, Call], None]


def _embed(library: kernels.Kernels, call: Call) -> None:
    ids, segment_ids, mask, words, positions, segments, gamma, beta = call.inputs
    (out, packing), (word_count, width), segment_count = call.outputs, call.shapes[3], call.shapes[5][0]
    library.call("pack", mask, *call.shapes[0], packing, call.stream)
    tables = words, word_count, positions, segments, segment_count, gamma, beta, call.fields["epsilon"], width
    library.call("embed", ids, segment_ids, packing, call.rows, *tables, out, None, None, call.stream)


def _gemm(library: kernels.Kernels, call: Call) -> None:
    kinds = kernels.FP16, kernels.FP16, int(call.fields["activation"])
    gemm = kernels.Gemm(*call.inputs, None, call.outputs[0], call.rows, *call.shapes[1], *kinds, 1.0)
    library.call("cublas_gemm", ctypes.byref(gemm), 0, call.workspace, WORKSPACE_BYTES, call.stream)


def _attention(library: kernels.Kernels, call: Call) -> None:
    heads = int(call.fields["heads"])
    head_size = int(call.fields["width"]) // heads
    library.call("attention", *call.inputs, call.rows, heads, head_size, call.outputs[0], kernels.FP16, call.stream)


def _residual_layer_norm(library: kernels.Kernels, call: Call) -> None:
    (x, residual, *norm), sizes = call.inputs, (call.fields["epsilon"], call.rows, call.shapes[0][2])
    outputs = call.outputs[0], None, None
    library.call("residual_layer_norm", x, 0, None, residual, None, 0, *norm, *sizes, *outputs, call.stream)


def _logits(library: kernels.Kernels, call: Call) -> None:
    x, packing, weight, bias = call.inputs
    sizes = call.rows, call.shapes[0][2]
    library.call("logits", x, None, 0, packing, *sizes, weight, bias, call.outputs[0], 1, call.stream)


def _width(fields: Fields) -> list[int]:
    return [int(fields["width"])]


# Engines store these names, so they never change.
OPERATIONS = {
    # Eight integers a token is room enough for the packing, which takes four and a header of four.
    "BertQAEmbed": Operation(("width", "epsilon"), "iiihhhhh", "hi", lambda fields: [*_width(fields), 8], _embed),
    "BertQAProduct": Operation(("width", "activation"), "hhh", "h", _width, _gemm),
    "BertQAAttention": Operation(("width", "heads"), "hi", "h", _width, _attention),
    "BertQASkipLayerNorm": Operation(("width", "epsilon"), "hhhh", "h", _width, _residual_layer_norm),
    "BertQALogits": Operation((), "hihh", "f", lambda _: [2], _logits),
}


@cache
def register(trt: Any) -> list[Any]:
    """Put the layers' creators in TensorRT's registry, which does not own them: this function's cache does."""
    if trt.__name__.startswith("tensorrt_rtx"):
        return []
    layer_class = _layer_class(trt)

    class Creator(trt.IPluginCreatorV3One):  # type: ignore[misc]
        def __init__(self, name: str) -> None:
            trt.IPluginCreatorV3One.__init__(self)
            self.name, self.plugin_version, self.plugin_namespace = name, VERSION, ""
            self.field_names, self._values = field_collection(trt, dict.fromkeys(OPERATIONS[name].fields, 0.0))

        def create_plugin(self, layer_name: str, collection: Any, phase: Any) -> Any:
            fields = {field.name: float(np.frombuffer(field.data, np.float32)[0]) for field in collection}
            return layer_class(self.name, fields)

    creators = [Creator(name) for name in OPERATIONS]
    for creator in creators:
        trt.get_plugin_registry().register_creator(creator, "")
    return creators


def field_collection(trt: Any, fields: Fields) -> tuple[Any, object]:
    """The collection, and the memory that it points to."""
    values = {name: np.array([value], np.float32) for name, value in fields.items()}
    members = [trt.PluginField(name, value, trt.PluginFieldType.FLOAT32) for name, value in values.items()]
    return trt.PluginFieldCollection(members), (values, members)


def _layer_class(trt: Any) -> type:
    interfaces = trt.IPluginV3, trt.IPluginV3OneCore, trt.IPluginV3OneBuild, trt.IPluginV3OneRuntime
    types = {"i": trt.int32, "h": trt.float16, "f": trt.float32}

    class Layer(*interfaces):  # type: ignore[misc]
        def __init__(self, name: str, fields: Fields) -> None:
            for interface in interfaces:
                interface.__init__(self)
            self.fields, self._operation = fields, OPERATIONS[name]
            self._serialized = field_collection(trt, fields)
            self.plugin_name, self.plugin_version, self.plugin_namespace = name, VERSION, ""
            self.num_outputs = len(self._operation.output_types)

        def get_capability_interface(self, kind: Any) -> Any:
            return self

        def clone(self) -> Any:
            return Layer(self.plugin_name, self.fields)

        def attach_to_context(self, context: Any) -> Any:
            return self.clone()

        def get_fields_to_serialize(self) -> Any:
            return self._serialized[0]

        def get_output_data_types(self, input_types: Any) -> list[Any]:
            return [types[letter] for letter in self._operation.output_types]

        def get_output_shapes(self, inputs: Any, shape_inputs: Any, builder: Any) -> list[Any]:
            shapes = [trt.DimsExprs(3) for _ in range(self.num_outputs)]
            for shape, width in zip(shapes, self._operation.widths(self.fields), strict=True):
                shape[0], shape[1], shape[2] = inputs[0][0], inputs[0][1], builder.constant(width)
            return shapes

        def supports_format_combination(self, position: int, tensors: Any, input_count: int) -> bool:
            wanted = types[(self._operation.input_types + self._operation.output_types)[position]]
            described = tensors[position].desc
            return bool(described.type == wanted and described.format == trt.TensorFormat.LINEAR)

        def get_workspace_size(self, inputs: Any, outputs: Any) -> int:
            return WORKSPACE_BYTES if self._operation.launch is _gemm else 0

        def configure_plugin(self, inputs: Any, outputs: Any) -> None:
            """Shapes are read at each enqueue, so there is nothing to keep."""

        on_shape_change = configure_plugin

        def set_tactic(self, tactic: int) -> None:
            """There is only the default."""

        def enqueue(
            self, input_desc: Any, output_desc: Any, inputs: Any, outputs: Any, workspace: int, stream: int
        ) -> None:
            call = Call([tuple(each.dims) for each in input_desc], inputs, outputs, self.fields, workspace, stream)
            self._operation.launch(kernels.kernels_for(driver.gpu(driver.device_of(outputs[0]))), call)

    return Layer
