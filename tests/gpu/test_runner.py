"""bertqa.trt.Runner on engines that have nothing to do with BERT."""

from types import SimpleNamespace

import numpy as np
import pytest

import bertqa
from bertqa.gpu.context import context_of
from bertqa.trt import Runner, runtime

pytestmark = pytest.mark.gpu


def plan_of(trt, define, profiles):
    with context_of(0):
        builder = trt.Builder(runtime.logger())
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        output = define(network).get_output(0)
        output.name = "out"
        network.mark_output(output)
        config = builder.create_builder_config()
        if hasattr(config, "set_compute_capability"):
            config.num_compute_capabilities = 1
            config.set_compute_capability(trt.ComputeCapability.CURRENT, 0)
        for bounds in profiles:
            profile = builder.create_optimization_profile()
            for name, (low, high) in bounds.items():
                (profile.set_shape_input if name == "shape" else profile.set_shape)(name, low, high, high)
            config.add_optimization_profile(profile)
        plan = builder.build_serialized_network(network, config)
    assert plan is not None, runtime.take_log()
    return bytes(plan)


@pytest.fixture(scope="module")
def subtract(trt):
    def define(network):
        a, b = (network.add_input(name, trt.float32, (-1, 3)) for name in "ab")
        return network.add_elementwise(a, b, trt.ElementWiseOperation.SUB)

    return plan_of(trt, define, [dict.fromkeys("ab", ((low, 3), (high, 3))) for low, high in ((1, 4), (3, 5000))])


def feed(rows):
    a, b = np.random.default_rng(rows).standard_normal((2, rows, 3), np.float32)
    return {"b": b, "a": a}


def test_profiles_are_chosen_buffers_grow_and_outputs_are_kept(subtract):
    with Runner(subtract) as runner:
        assert runner.inputs["a"].ranges == (((1, 3), (4, 3)), ((3, 3), (5000, 3)))
        assert (runner.outputs["out"].shape, runner.outputs["out"].dtype) == ((-1, 3), np.float32)
        sizes = [2, 2, 2, 5000, 2, 2, 2, *range(1, 40), 38, 39, 2]
        outputs = [runner.infer(feed(rows))["out"] for rows in sizes]
        outputs.append(runner.infer(feed(4), profile=1)["out"])
        assert 0 < runner.inference_time < 10
    for rows, output in zip([*sizes, 4], outputs, strict=True):
        np.testing.assert_array_equal(output, feed(rows)["a"] - feed(rows)["b"])
    with pytest.raises(bertqa.BackendError, match="closed"):
        runner.infer(feed(2))


def test_bad_feeds_name_the_tensor_and_what_is_expected(subtract):
    good = feed(2)
    faults = [
        ({"a": good["a"]}, r"'b' is missing.*b float32 \(1\.\.4, 3\)"),
        (good | {"c": good["a"]}, "'c' is not an input"),
        (good | {"a": good["a"].astype(np.float64)}, "a is float64.*expects float32"),
        (feed(5001), r"a has shape \(5001, 3\).*\(1\.\.4, 3\) or \(3\.\.5000, 3\)"),
        (good | {"b": good["b"][0]}, r"b has shape \(3,\)"),
        (good | {"b": feed(3)["b"]}, r"a \(2, 3\), b \(3, 3\)"),
    ]
    with Runner(subtract) as runner:
        for bad, message in faults:
            with pytest.raises(bertqa.BertQAError, match=message):
                runner.infer(bad)
        with pytest.raises(bertqa.InputError, match=r"accepts \(3\.\.5000, 3\)"):
            runner.infer(good, profile=1)
        np.testing.assert_array_equal(runner.infer(good)["out"], good["a"] - good["b"])


def test_a_torch_tensor_goes_in_without_a_copy(subtract):
    torch = pytest.importorskip("torch")
    host = feed(4)
    tensor = torch.from_numpy(host["a"]).cuda()
    with Runner(subtract) as runner:
        for _ in range(3):
            tensor += 1
            np.testing.assert_array_equal(runner.infer(host | {"a": tensor})["out"], tensor.cpu().numpy() - host["b"])
        (execution,) = runner._executions.values()
        assert execution._context.get_tensor_address("a") == tensor.data_ptr()
        with pytest.raises(bertqa.InputError, match="contiguous"):
            runner.infer(host | {"a": torch.ones(3, 4).cuda().T})


def test_a_shape_tensor_is_read_on_the_host(trt):
    def define(network):
        layer = network.add_slice(network.add_input("x", trt.float32, (4, 5)), (0, 0), (1, 1), (1, 1))
        layer.set_input(2, network.add_input("shape", trt.int32, (2,)))
        return layer

    x = np.arange(20, dtype=np.float32).reshape(4, 5)
    on_gpu = SimpleNamespace(__cuda_array_interface__={"shape": (2,), "typestr": "<i4", "data": (256, False)})
    with Runner(plan_of(trt, define, [{"shape": ((1, 1), (4, 5))}])) as runner:
        assert runner.inputs["shape"].is_shape_tensor
        for rows, columns in [(2, 3), (4, 1), (2, 3), (2, 3), (4, 5)]:
            out = runner.infer({"x": x, "shape": np.array([rows, columns], np.int32)})["out"]
            np.testing.assert_array_equal(out, x[:rows, :columns])
        with pytest.raises(bertqa.InputError, match=r"shape has the values \(5, 5\)"):
            runner.infer({"x": x, "shape": [5, 5]})
        with pytest.raises(bertqa.InputError, match="must be on the host"):
            runner.infer({"x": x, "shape": on_gpu})


def test_an_output_may_be_sized_by_the_data(trt):
    if trt.__name__ == "tensorrt_rtx":
        pytest.skip("TensorRT-RTX cannot build NonZero")
    plan = plan_of(trt, lambda network: network.add_non_zero(network.add_input("x", trt.float32, (5,))), [])
    with Runner(plan) as runner:
        for x in ([0, 1, 0, 2, 0], [1, 1, 1, 1, 1], [0, 0, 0, 0, 0]):
            assert runner.infer({"x": np.array(x, np.float32)})["out"].tolist() == [np.flatnonzero(x).tolist()]
