"""`bertqa.trt.Runner` beside a plain copy, execute, copy, synchronize loop, on one engine at 8x32."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import medians, row
from bertqa.backends.tensorrt import build_plan
from bertqa.gpu.context import context_of
from bertqa.model.checkpoint import load_checkpoint
from bertqa.trt import Runner, runtime
from bertqa.trt.build import Shapes
from tests.checkpoints import ragged_inputs, write_checkpoint


def plain_loop(engine, cuda, feed):
    context, stream = engine.create_execution_context(), cuda.Stream()
    host = {name: cuda.pagelocked_empty(array.shape, np.int32) for name, array in feed.items()}
    host["logits"] = cuda.pagelocked_empty((8, 32, 2), np.float32)
    device = {name: cuda.mem_alloc(array.nbytes) for name, array in host.items()}
    for name, memory in device.items():
        context.set_tensor_address(name, int(memory))

    def infer():
        for name, array in feed.items():
            host[name][...] = array
            cuda.memcpy_htod_async(device[name], host[name], stream)
        context.execute_async_v3(stream.handle)
        cuda.memcpy_dtoh_async(host["logits"], device["logits"], stream)
        stream.synchronize()
        return host["logits"]

    return infer


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    gpu, feed = context_of(0), {name: a.astype(np.int32) for name, a in ragged_inputs([32] * 8).items()}
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = load_checkpoint(write_checkpoint(Path(folder), "bert", 768, 12, layers=12, gain=0.8))
        plan = build_plan(checkpoint, "fp16", Shapes((8, 8), (32, 32)), gpu.gpu)
    with Runner(plan) as runner, gpu:
        _runtime, engine = runtime.deserialize(plan, "The engine", gpu.gpu)
        plain = plain_loop(engine, gpu.cuda, feed)
        np.testing.assert_allclose(runner.infer(feed)["logits"], plain(), atol=0.05)
        print(gpu.gpu.name, runtime.describe())
        for name, taken in medians({"Runner": partial(runner.infer, feed), "plain loop": plain}).items():
            row(name, taken, "ms")
        del plain, engine


if __name__ == "__main__":
    main()
