"""Changes the precision of an ONNX graph that was exported elsewhere."""

from pathlib import Path

import onnx

from bertqa.errors import ModelError, first_line


def convert_export(source: Path, folder: Path, precision: str) -> Path:
    """The graph in `precision`, written into `folder` if it had to change."""
    if precision == "fp32":
        return source
    target = folder / "model.onnx"
    try:
        if precision == "int8":
            from onnxruntime.quantization import quantize_dynamic

            options = {"per_channel": True, "reduce_range": True, "use_external_data_format": True}
            quantize_dynamic(onnx.load(source.resolve()), target, op_types_to_quantize=["MatMul"], **options)
        else:
            onnx.save(_halved(onnx.load(source.resolve())), target, save_as_external_data=True)
    except Exception as error:
        raise ModelError(
            f"Cannot convert {source} to {precision}: {first_line(error)}. Use precision='fp32'."
        ) from error
    return target


def _halved(model: onnx.ModelProto) -> onnx.ModelProto:
    """Products with weights run in FP16. Masks, norms and all else that we know nothing of stay in FP32."""
    graph = model.graph
    matrices = {t.name: t for t in graph.initializer if t.data_type == onnx.TensorProto.FLOAT and len(t.dims) == 2}
    aliases = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "Identity"}
    nodes, halves = [], {}
    for node in graph.node:
        weight = aliases.get(node.input[1], node.input[1]) if node.op_type == "MatMul" else None
        if weight not in matrices:
            nodes.append(node)
            continue
        if weight not in halves:
            values = onnx.numpy_helper.to_array(matrices[weight]).astype("float16")
            halves[weight] = onnx.numpy_helper.from_array(values, f"{weight}.fp16")
        output = node.output[0]
        nodes += [
            onnx.helper.make_node("Cast", node.input[:1], [f"{output}.in"], to=onnx.TensorProto.FLOAT16),
            onnx.helper.make_node("MatMul", [f"{output}.in", halves[weight].name], [f"{output}.out"]),
            onnx.helper.make_node("Cast", [f"{output}.out"], [output], to=onnx.TensorProto.FLOAT),
        ]
    read = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in read or tensor.name not in halves]
    changed = onnx.helper.make_graph(nodes, graph.name, graph.input, graph.output, [*kept, *halves.values()])
    return onnx.helper.make_model(changed, opset_imports=model.opset_import, ir_version=model.ir_version)
