"""ONNX graphs in the layouts that other people's engines have."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from bertqa.model.checkpoint import load_checkpoint
from bertqa.model.graph import write_graph

INPUTS = ("input_ids", "segment_ids", "input_mask")
HUGGING_FACE = {"input_ids": "input_ids", "input_mask": "attention_mask", "segment_ids": "token_type_ids"}


def relaid_graph(checkpoint, folder, *, inputs=None, integer=TensorProto.INT32, outputs=("logits",), precision="fp32"):
    """Our graph with its inputs renamed and reordered. One output is NVIDIA's (B, S, 2, 1, 1); two are (B, S) each."""
    folder.mkdir(exist_ok=True)
    path = write_graph(load_checkpoint(checkpoint).network, folder, precision)
    model, inputs = onnx.load(path), inputs or {name: name for name in INPUTS}
    graph = model.graph
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [f"our_{name}" if name in (*INPUTS, "logits") else name for name in names]
    nodes = [helper.make_node("Cast", [name], [f"our_{role}"], to=TensorProto.INT32) for role, name in inputs.items()]
    nodes += graph.node
    constants = {"axes": np.array([3, 4]), "side_0": np.array(0), "side_1": np.array(1)}
    if len(outputs) == 1:
        nodes.append(helper.make_node("Unsqueeze", ["our_logits", "axes"], outputs))
    else:
        nodes += [helper.make_node("Gather", ["our_logits", f"side_{i}"], [o], axis=2) for i, o in enumerate(outputs)]
    tail = [2, 1, 1] if len(outputs) == 1 else []
    relaid = helper.make_graph(
        nodes,
        "relaid",
        [helper.make_tensor_value_info(name, integer, ["batch", "length"]) for name in inputs.values()],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", "length", *tail]) for name in outputs[::-1]],
        [*graph.initializer, *(numpy_helper.from_array(value, name) for name, value in constants.items())],
    )
    onnx.save(helper.make_model(relaid, opset_imports=model.opset_import, ir_version=8), path)
    (folder / "weights.bin").unlink()
    return path


def exported_checkpoint(checkpoint, folder):
    """A folder as Hugging Face's exporter leaves it, for an architecture that we do not write."""
    relaid_graph(
        checkpoint, folder, inputs=HUGGING_FACE, integer=TensorProto.INT64, outputs=("start_logits", "end_logits")
    )
    (folder / "config.json").write_text('{"model_type": "albert"}')
    (folder / "vocab.txt").write_bytes((checkpoint / "vocab.txt").read_bytes())
    return folder
