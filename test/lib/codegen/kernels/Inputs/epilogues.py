"""Writes a QDQ model whose convolutions end in many kinds of requantization."""

import sys

import numpy as np
import onnx
from onnx import helper, numpy_helper

random = np.random.default_rng(5)
nodes, constants, inputs, outputs = [], [], [], []


def constant(value, dtype):
    constants.append(numpy_helper.from_array(np.asarray(value, dtype), f"c{len(constants)}"))
    return constants[-1].name


def op(kind, *operands, **attributes):
    nodes.append(helper.make_node(kind, operands, [f"t{len(nodes)}"], **attributes))
    return nodes[-1].output[0]


def layer(dtype, reach, groups=1, after=lambda y: y, scales=None):
    """The sums spread over about `reach` steps of the output."""
    limits, channels = np.iinfo(dtype), 10
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    name, zero = f"x{len(inputs)}", (limits.min + limits.max) // 2 + 9
    inputs.append(helper.make_tensor_value_info(name, element, [1, channels, 5, 7]))
    x = op("DequantizeLinear", name, constant(1, np.float32), constant(zero, dtype))
    shape = (channels, channels // groups, 3, 2)
    scales = random.uniform(0.3, 1, channels) if scales is None else scales
    weights = constant(random.integers(-127, 128, shape), np.int8)
    weights = op("DequantizeLinear", weights, constant(scales, np.float32), axis=0)
    y = after(op("Conv", x, weights, group=groups, pads=[1, 0, 1, 1]))
    spread = (limits.max - limits.min) * 64 * np.sqrt(np.prod(shape[1:]))
    step = 2 ** np.round(np.log2(spread / reach))
    y = op("QuantizeLinear", y, constant(step, np.float32), constant(zero, dtype))
    outputs.append(helper.make_tensor_value_info(y, element, [1, channels, 5, 7]))


def with_signs(y):
    """Falling and flat channels, as a batch norm can leave them."""
    factors = np.reshape([1, -1, 0.3, -0.7, 0, 1e-6, 2, -2, 1, 1], (10, 1, 1))
    y = op("Mul", y, constant(factors, np.float32))
    return op("Add", y, constant(random.normal(0, 9000, (10, 1, 1)), np.float32))


for groups in (1, 10):
    layer(np.int8, 300, groups, with_signs)
    layer(np.uint8, 300, groups, lambda y: op("Relu", y))
    layer(np.uint16, 70000, groups, with_signs)
layer(np.int16, 70000, after=lambda y: op("Relu", y))
layer(np.int8, 300, scales=np.ones(10))  # ties, which round to even
layer(np.int8, 3e6)  # many steps for each unit of the sum
layer(np.int8, 300, after=lambda y: op("LeakyRelu", y, alpha=0.1))
layer(np.int8, 300, after=lambda y: op("Abs", y))

graph = helper.make_graph(nodes, "epilogues", inputs, outputs, constants)
onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), sys.argv[1])
