"""Writes a case with f32 functions of arguments of every size, and NumPy's float64 results."""

import sys
from pathlib import Path

import numpy as np
from tflite_model import Model, like, write_data

FUNCTIONS = {
    "EXP": np.exp,
    "LOG": np.log,
    "SIN": np.sin,
    "COS": np.cos,
    "TANH": np.tanh,
    "SQRT": np.sqrt,
    "FLOOR": np.floor,
    "ROUND": np.rint,
}

model = Model()
anything = model.random.integers(0, 2**32, 600, np.uint32).view(np.float32)
specials = [0, -0.0, 1, -1, 2.5, np.inf, -np.inf, np.nan, 1e-45, 88.72, -103]
values = np.concatenate(
    [specials, anything[~np.isnan(anything)], model.random.uniform(-20, 20, 600)]
).astype(np.float32)
x = model.input(values.shape)
for name in FUNCTIONS:
    model.output(model.op(name, [x], like(x, name=name)))
model.output(model.op("POW", [x, 1.75], like(x, name="POW")))

with np.errstate(all="ignore"):
    wide = values.astype(np.float64)
    expected = [*(function(wide) for function in FUNCTIONS.values()), wide**1.75]
    write_data(sys.argv[1], [[values]], [[y.astype(np.float32) for y in expected]])
Path(sys.argv[1], "model.tflite").write_bytes(model.pack())
