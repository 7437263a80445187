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
    """Matrix products run in FP16. Masks, norms and all else that we know nothing of stay in FP32.

    That includes the products inside attention: TensorRT-RTX 1.4 cannot compile FP32 ones between FP16 ones.
    """
    graph, half, single = model.graph, onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT
    stored = {tensor.name: tensor for tensor in graph.initializer}
    aliases = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "Identity"}
    nodes, halves = [], {}

    def cast(source: str, target: str, kind: int) -> str:
        nodes.append(onnx.helper.make_node("Cast", [source], [target], to=kind))
        return target

    for node in graph.node:
        weight = stored.get(aliases.get(node.input[1], node.input[1])) if node.op_type == "MatMul" else None
        # Sizes that are no multiple of 8, such as the head's, gain nothing from tensor cores.
        unsuited = weight is not None and (weight.data_type != single or any(size % 8 for size in weight.dims))
        if node.op_type != "MatMul" or unsuited:
            nodes.append(node)
            continue
        output = node.output[0]
        if weight is not None and weight.name not in halves:
            values = onnx.numpy_helper.to_array(weight).astype("float16")
            halves[weight.name] = onnx.numpy_helper.from_array(values, f"{weight.name}.fp16")
        left = cast(node.input[0], f"{output}.left", half)
        right = cast(node.input[1], f"{output}.right", half) if weight is None else halves[weight.name].name
        nodes.append(onnx.helper.make_node("MatMul", [left, right], [f"{output}.half"]))
        cast(f"{output}.half", output, single)
    if not halves:  # It is in FP16 or quantized already.
        return model
    read = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in read or tensor.name not in halves]
    changed = onnx.helper.make_graph(nodes, graph.name, graph.input, graph.output, [*kept, *halves.values()])
    return onnx.helper.make_model(changed, opset_imports=model.opset_import, ir_version=model.ir_version)
