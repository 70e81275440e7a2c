"""Seeded integer networks with branches and odd shapes, as test cases.

Scales are powers of two and weights are small, so ONNX Runtime's answers are exact.
"""

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from onnx_case import write_case


class Builder:
    """A tensor is a pair of its name and its NCHW shape."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants = [], []

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def constant(self, value, dtype):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def node(self, op, *inputs, **attributes):
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def conv(self, x, channels, taps=(1, 1), stride=1, groups=1, dilation=1):
        name, (_, depth, height, width) = x
        weights = self.random.integers(-7, 8, (channels, depth // groups, *taps))
        reach = [dilation * (t - 1) for t in taps]
        pads = [r // 2 for r in reach] + [r - r // 2 for r in reach]
        scale = 2.0 ** np.round(np.log2(4 * np.sqrt(weights[0].size)))
        one, middle = self.constant(1, np.float32), self.constant(128, np.uint8)
        name = self.node(
            "QLinearConv",
            *(name, one, middle, self.constant(weights, np.int8), one, self.constant(0, np.int8)),
            *(self.constant(scale, np.float32), middle),
            self.constant(self.random.integers(-99, 99, channels), np.int32),
            group=groups,
            pads=pads,
            strides=[stride] * 2,
            dilations=[dilation] * 2,
        )
        return name, (1, channels, -(-height // stride), -(-width // stride))

    def any_conv(self, x, channels=None, stride=1):
        taps = self.pick((1, 1), (3, 3), (3, 3), (2, 3), (5, 1))
        dilation = self.pick(1, 1, 1, 2) if stride == 1 else 1
        channels = channels or self.pick(4, 7, 8, 12, 16, 21, 32)
        return self.conv(x, channels, taps, stride, dilation=dilation)

    def depthwise(self, x, stride=1):
        return self.conv(x, x[1][1], self.pick((3, 3), (3, 3), (5, 5)), stride, groups=x[1][1])

    def pool(self, x):
        name, (_, depth, height, width) = x
        name = self.node("MaxPool", name, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        return name, (1, depth, -(-height // 2), -(-width // 2))

    def wide(self, name):
        return self.node("Cast", name, to=TensorProto.INT32)

    def to_bytes(self, name, divisor):
        name = self.node("Div", name, self.constant(divisor, np.int32))
        return self.node("Cast", name, to=TensorProto.UINT8)

    def mean(self, a, b):
        return self.to_bytes(self.node("Add", self.wide(a[0]), self.wide(b[0])), 2), a[1]

    def global_mean(self, x):
        name, (_, depth, height, width) = x
        total = self.node("ReduceSum", self.wide(name), self.constant([2, 3], np.int64))
        return self.to_bytes(total, height * width), (1, depth, 1, 1)

    def concat(self, a, b, axis):
        shape = list(a[1])
        shape[axis] += b[1][axis]
        return self.node("Concat", a[0], b[0], axis=axis), tuple(shape)

    def drop_rows(self, x):
        name, (_, depth, height, width) = x
        first = min(2, height - 1)
        bounds = (self.constant([value], np.int64) for value in (first, height, 2))
        return self.node("Slice", name, *bounds), (1, depth, height - first, width)

    def swap_axes(self, x):
        name, (_, depth, height, width) = x
        return self.node("Transpose", name, perm=[0, 1, 3, 2]), (1, depth, width, height)

    def block(self, x):
        depth = x[1][1]
        return self.pick(
            lambda: self.any_conv(x, stride=self.pick(1, 2)),
            lambda: self.conv(self.depthwise(x, self.pick(1, 2)), self.pick(8, 13, 24)),
            lambda: self.mean(x, self.any_conv(self.any_conv(x), depth)),
            lambda: self.mean(x, self.conv(self.depthwise(self.conv(x, 40)), depth)),
            lambda: self.mean(self.any_conv(x, 16, 2), self.conv(x, 16, stride=2)),
            lambda: self.concat(self.any_conv(x), self.any_conv(self.any_conv(x)), 1),
            lambda: self.concat(self.any_conv(x, 8), self.drop_rows(self.any_conv(x, 8)), 2),
            lambda: self.mean(x, self.conv(self.global_mean(x), depth)),
            lambda: self.pool(self.any_conv(x)),
            lambda: self.swap_axes(self.any_conv(x)),
        )()


def write_random_case(folder, seed, large=False):
    """A large one has rows and tensors beyond 65,535 bytes."""
    builder = Builder(seed)
    height, width = (71, 67) if large else (int(n) for n in builder.random.integers(9, 38, 2))
    shape = (1, builder.pick(1, 3, 8), height, width)
    x = builder.any_conv(("x", shape), 16 if large else None)
    outputs = []
    for step in range(3):
        x = builder.block(x)
        if step == 1 and seed % 3 == 0:
            outputs.append(x)
    outputs.append(builder.conv(builder.global_mean(x), 10) if seed % 2 else x)

    def info(tensor):
        return helper.make_tensor_value_info(tensor[0], TensorProto.UINT8, tensor[1])

    graph = helper.make_graph(
        builder.nodes, "random", [info(("x", shape))], list(map(info, outputs)), builder.constants
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    write_case(folder, model, seed=seed)
