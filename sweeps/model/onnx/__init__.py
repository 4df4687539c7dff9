"""Exports a kept model as one ONNX file, which needs neither torch nor regsweep."""
