"""A QDQ chain, 1x1 -> padded depthwise -> 1x1, in which some of 16 channels need no computing.

Channels 0 to 3 are constant at the padding's own value, and 4 and 5 at another, so that those two
differ at the borders. Nothing reads 6 to 9. Channels 10 to 15 are alive.
"""

import sys
from pathlib import Path

import numpy as np
from onnx import numpy_helper
from onnx_case import write_case
from onnx_text import parse

model = parse("""
g (int8[1,3,7,5] x) => (int8[1,5,7,5] y)
    <float s = {0.03125}, float t = {0.0078125}, int8 z = {-128}, int8 o = {0}> {
  f0 = DequantizeLinear(x, s, o)
  v1 = DequantizeLinear(w1, t, o)
  c1 = Conv(f0, v1, b1)
  q1 = QuantizeLinear(c1, s, z)
  f1 = DequantizeLinear(q1, s, z)
  v2 = DequantizeLinear(w2, t, o)
  c2 = Conv<group = 16, pads = [1,1,1,1]>(f1, v2, b2)
  q2 = QuantizeLinear(c2, s, z)
  f2 = DequantizeLinear(q2, s, z)
  v3 = DequantizeLinear(w3, t, o)
  c3 = Conv(f2, v3)
  y = QuantizeLinear(c3, s, o)
}
""")
random = np.random.default_rng(0)
w1 = random.integers(-60, 60, (16, 3, 1, 1), np.int8)
w2 = random.integers(1, 20, (16, 1, 3, 3), np.int8)
w3 = random.integers(-30, 30, (5, 16, 1, 1), np.int8)
w1[:6] = 0
w3[:, 6:10] = 0
b1 = np.array([-1] * 4 + [2] * 12, np.float32)
b2 = np.full(16, 0.5, np.float32)
for name, values in {"w1": w1, "w2": w2, "w3": w3, "b1": b1, "b2": b2}.items():
    model.graph.initializer.append(numpy_helper.from_array(values, name))
write_case(Path(sys.argv[1]), model, sets=3)
