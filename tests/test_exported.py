"""Halving other people's graphs."""

import numpy as np
import onnx
import onnxruntime
import pytest

from bertqa.model.exported import convert_export

BODIES = {
    "plain": "y = MatMul(x, w)",
    "shared weight": "v = Identity(w) a = MatMul(x, w) y = MatMul(a, v)",
    "attention": "a = MatMul(x, w) y = MatMul(a, x)",
    "integer": "a = MatMul(x, w) i = Cast<to=7>(x) p = MatMul(i, i) q = Add(p, i) f = Cast<to=1>(q) y = Add(a, f)",
    "half": "a = MatMul(x, w) h = Cast<to=10>(x) p = MatMul(h, h) q = Add(p, h) f = Cast<to=1>(q) y = Add(a, f)",
    "function": "a = MatMul(x, w) y = local.Twice(a)",
    "subgraph": """a = MatMul(x, w) c = Constant<value=bool {1}>()
        y = If(c) <then_branch=t() => (float[12,12] b) {b = Add(a, w)},
                   else_branch=e() => (float[12,12] d) {d = Neg(a)}>""",
}


@pytest.mark.parametrize("name", BODIES)
def test_a_halved_graph_is_valid_and_gives_nearly_the_same(tmp_path, name):
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 17, "local": 1]>
        export (float[12,12] x) => (float[12,12] y) {{ {BODIES[name]} }}
        <domain: "local", opset_import: ["": 17]> Twice (a) => (b) {{ b = Add(a, a) }}"""
    )
    x, weight = np.random.default_rng(0).standard_normal((2, 12, 12), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    onnx.save(model, source := tmp_path / "source.onnx")
    halved = convert_export(source, tmp_path, "fp16")

    onnx.checker.check_model(halved, full_check=True)
    assert onnx.TensorProto.FLOAT16 in {tensor.data_type for tensor in onnx.load(halved).graph.initializer}
    expected, actual = (onnxruntime.InferenceSession(path).run(None, {"x": x})[0] for path in (source, halved))
    np.testing.assert_allclose(actual, expected, atol=0.05)
