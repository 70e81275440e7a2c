"""A case that averages 112x112 values near 1000. The expected values come from float64."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx_case import write_tensors
from onnx_text import parse

folder = Path(sys.argv[1])
x = np.random.default_rng(0).normal(1000, 1, (1, 8, 112, 112)).astype(np.float32)
# With equal values, the rounding errors all lean one way.
x[0, :3] = np.float32([1000.1, 999.7, 1023.3])[:, None, None]
mean = x.astype(np.float64).mean(axis=(2, 3), keepdims=True)
write_tensors(folder / "test_data_set_0", "input", {"x": x})
write_tensors(folder / "test_data_set_0", "output", {"reduced": mean, "pooled": mean})
text = """g (float[1,8,112,112] x) => (float[1,8,1,1] reduced, float[1,8,1,1] pooled) {
  reduced = ReduceMean<axes = [2,3]>(x)
  pooled = GlobalAveragePool(x)
}"""
onnx.save(parse(text, opset=14), folder / "model.onnx")
