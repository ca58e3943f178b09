"""A pipeline as an ONNX graph."""
