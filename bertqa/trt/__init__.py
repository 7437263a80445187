"""All that imports TensorRT. `Runner` runs any engine."""

from bertqa.trt.runner import Runner

__all__ = ["Runner"]
