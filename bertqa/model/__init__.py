"""A checkpoint as one neutral set of weights, and the network as one ONNX graph."""
