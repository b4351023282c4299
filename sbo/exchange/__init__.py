"""Model files, C and ONNX."""
