"""A table model as an ONNX graph. Each file restates one stage of prediction, in float64 throughout."""
