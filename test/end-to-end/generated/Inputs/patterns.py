"""patterns.py FOLDER: quantized cases of the patterns that broke other tools."""

import sys
from pathlib import Path

import numpy as np
from drawing import Value
from onnx_graphs import OnnxDrawing
from tflite_graphs import SAME, VALID, TfliteDrawing, real
from tflite_model import constant


class Plain:
    """Without the extremes and omissions that graphs are otherwise drawn with."""

    def chance(self, share):
        return share > 0.5


class Tflite(Plain, TfliteDrawing):
    def __init__(self):
        super().__init__(seed=1, is_quantized=True)
        self.type = "int8"

    def convolve(self, x, count, taps, padding=SAME):
        operands = [x, *self.parameters(x, (count, taps, taps, x.shape[3]), 0)]
        return self.op("CONV_2D", operands, "Conv2D", padding=padding, stride_h=1, stride_w=1)


class Onnx(Plain, OnnxDrawing):
    def __init__(self, is_quantized):
        super().__init__(1, is_quantized)
        self.type, self.float_share = self.type and "uint8", 0

    def convolve(self, x, count, pad):
        shape = (count, x.shape[1], 3, 3)
        return self.op("Conv", x, *self.parameters(x, shape, 0, count), pads=[pad] * 4)


def dilation_as_batches(g):
    x = g.input((1, 7, 9, 5))
    x.handle.zero = 37
    spread = g.moved("SPACE_TO_BATCH_ND", x, [[2, 2], [[2, 3], [2, 3]]])
    return [g.moved("BATCH_TO_SPACE_ND", g.convolve(spread, 6, 3, VALID), [[2, 2], [[0, 1]] * 2])]


def spread_scales(g):
    x = g.input((1, 37))
    scales = np.float32(np.geomspace(1e-4, 1e-2, 11))
    weights = constant(g.random.integers(-127, 128, (11, 37)), "int8", scale=scales)
    bias = constant(g.random.integers(-9000, 9000, 11), scale=scales * x.handle.scale)
    operands = [x, *[Value(tensor, real(tensor, tensor.data)) for tensor in (weights, bias)]]
    return [g.op("FULLY_CONNECTED", operands, "FullyConnected")]


def pointwise(g):
    return [g.convolve(g.input((1, 5, 3, 13)), 7, 1), g.convolve(g.input((1, 1, 2, 8)), 1001, 1)]


def depthwise(g):
    inputs = [g.input((1, 20, 5, 8)), g.input((1, 5, 20, 8))]
    fields = {"stride_h": 1, "stride_w": 1, "depth_multiplier": 1}
    return [
        g.op(
            "DEPTHWISE_CONV_2D", [x, *g.parameters(x, (1, 3, 3, 8), 3)], "DepthwiseConv2D", **fields
        )
        for x in inputs
    ]


def uneven_tiles(g):
    x = g.input((1, 2, 3, 64))
    return [g.convolve(x, 32, 3), g.convolve(x, 29, 3)]


def large_sum(g):
    return [g.op("ADD", [g.input((1, 19, 23, 13)), g.input((1, 19, 23, 13))], "Add")]


def transposed_convolution(g):
    x = g.input((1, 8, 4, 4))
    parameters = g.parameters(x, (8, 5, 4, 4), 1, 5)
    return [g.op("ConvTranspose", x, *parameters, strides=[2, 2], pads=[1] * 4)]


def shared_product(g):
    a, b, c = (g.input((3, 5, 7)) for _ in range(3))
    first = g.op("Mul", a, c)
    return [g.op("Add", first, g.op("Mul", b, c)), g.op("Relu", first)]


def reshaped_skip(g):
    source = g.convolve(g.input((1, 3, 5, 7)), 4, 1)
    branch = g.op("Sigmoid", g.reshaped(source, (1, 7, 4, 5)))
    return [g.op("Add", g.reshaped(g.convolve(branch, 7, 1), source.shape), source)]


def concatenations(g):
    a, b = g.input((1, 3, 5, 7)), g.input((1, 2, 5, 7))
    inner = g.convolve(a, 5, 1)
    return [g.joined([a, b], 1), g.joined([inner, inner], 1), g.joined([b, b], 3)]


def flattened(g):
    x = g.op("Flatten", g.convolve(g.input((1, 2, 5, 7)), 8, 0), moves=True)
    return [g.op("Gemm", x, *g.parameters(x, (7, 8 * 3 * 5), 0, 7), transB=1)]


def write(name, drawing, pattern):
    drawing.write(Path(sys.argv[1], name), pattern(drawing))


for pattern in (dilation_as_batches, spread_scales, pointwise, depthwise, uneven_tiles, large_sum):
    write(pattern.__name__, Tflite(), pattern)
for pattern in (transposed_convolution, shared_product, reshaped_skip, concatenations, flattened):
    write(pattern.__name__, Onnx(is_quantized=True), pattern)
    write(pattern.__name__ + "_float", Onnx(is_quantized=False), pattern)
