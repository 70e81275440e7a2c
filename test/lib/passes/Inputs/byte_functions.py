"""TFLite functions of one and two bytes, on every value and every pair of values."""

import sys

import numpy as np
from tflite_model import Model, Tensor, constant, write_case

BYTES = np.arange(-128, 128)


def int8(scale, zero):
    return Tensor(type="int8", scale=scale, zero=zero)


def pair(name, operator, scales, zeros):
    model = Model()
    grids = np.meshgrid(BYTES, BYTES)
    inputs = [
        model.input((256, 256), "int8", scale=scales[i], zero=zeros[i], values=grids[i])
        for i in range(2)
    ]
    model.output(model.op(operator, inputs, int8(scales[2], zeros[2])))
    write_case(f"{sys.argv[1]}/{name}", model, data_sets=1)


pair("sum", "ADD", (0.0393, 0.1041, 0.0509), (-128, 4, -128))
# Here negative results round in a way that no single offset matches.
pair("difference", "SUB", (0.021, 0.0171, 0.033), (9, -40, 5))
pair("ties", "ADD", (0.25, 0.5, 1.0), (0, 0, 0))

model = Model()
x = model.input((4, 256), "int8", scale=0.04, zero=3, values=np.tile(BYTES, (4, 1)))
y = model.op("MUL", [x, model.op("LOGISTIC", [x], int8(1 / 256, -128))], int8(0.02, -100))
y = model.op("DEQUANTIZE", [y], Tensor())
model.output(model.op("QUANTIZE", [model.op("ABS", [y], Tensor())], int8(0.03, -128)))
write_case(f"{sys.argv[1]}/chain", model, data_sets=1)

for name, filters in ("mask", 1), ("features", 8):
    model = Model()
    x = model.input((1, 5, 7, 6), "int8", scale=0.04, zero=3)
    weights = model.random.integers(-127, 128, (filters, 3, 3, 6))
    inputs = [x, constant(weights, "int8", scale=0.001), constant([0] * filters, scale=4e-5)]
    y = model.op("CONV_2D", inputs, int8(0.05, 0), "Conv2D", stride_w=1, stride_h=1)
    model.output(model.op("LOGISTIC", [y], int8(1 / 256, -128)))
    write_case(f"{sys.argv[1]}/{name}", model, data_sets=1)
