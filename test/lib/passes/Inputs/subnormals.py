"""Float models in which something magnifies a subnormal number, and one in which nothing does."""

import numpy as np
from net import cases
from onnx import TensorProto


def tiny(n, shape=(4, 16)):
    return n.input(n.reals(shape) * np.float32(1e-38))


def logits(n):
    return n.input(n.reals((4, 16), -95, -80))


def finish(n, *outputs):
    n.write(*outputs, rtol=1e-3, atol=1e-29)


def case_functions(n):
    """The reference's own Exp is rough where its result is subnormal, so Pow stands in."""
    x = logits(n)
    small = n.op("Pow", 2.718, x)
    finish(n, n.op("Log", small), n.op("Sqrt", small), n.op("Pow", small, 0.01))


def case_factors(n):
    large = n.input(n.reals((4, 16)) * np.float32(1e38))
    scaled = n.op("Mul", n.op("Add", tiny(n), tiny(n)), 1e30)
    reals = n.op("Mul", tiny(n), large), n.op("Mul", large, 1e-40), n.op("Div", tiny(n), 2.0**-100)
    ratio = n.op("Div", n.op("Mul", tiny(n), 0.5), n.op("Sub", tiny(n), tiny(n)))
    finish(n, scaled, *reals, ratio, n.op("Mul", n.op("Tanh", n.op("Mul", large, 1e-40)), 9.0))


def case_signs(n):
    x = tiny(n)
    n.feeds[x][0, :3] = 0
    tests = n.op("Greater", x, 0.0), n.op("Less", x, tiny(n)), n.op("Cast", x, to=TensorProto.BOOL)
    floor = n.op("Floor", n.op("Mul", x, 0.5))
    finish(n, *tests, floor, n.op("Sign", x), n.op("ArgMax", x, axis=1))


def case_rows(n):
    x = n.input(n.reals((4, 16)) * np.float32(1e-19))
    total = n.op("ReduceSum", n.op("Abs", tiny(n)), np.array([1]))
    finish(n, n.op("LpNormalization", x), n.op("Log", total), n.op("LpNormalization", tiny(n), p=1))


def case_layers(n):
    image = (1, 8, 5, 6)
    first = n.op("Conv", n.op("Abs", tiny(n, image)), n.reals((8, 8, 3, 3), 0.01, 0.1))
    pooled = n.op("MaxPool", n.op("Relu", first), kernel_shape=[2, 2])
    louder = n.op("Conv", n.op("Abs", tiny(n, image)), n.reals((8, 1, 3, 3), 1e30, 2e30), group=8)
    sums = n.op("Conv", n.input(n.reals(image, 0.5, 1)), n.reals((8, 8, 1, 1), 0.5, 1))
    epilogue = n.op("Log", n.op("Mul", n.op("Add", sums, 1.0), 1e-40))
    faint = n.op("MatMul", n.input(n.reals((3, 8), 1e37, 2e37)), n.reals((8, 8), 1e-39, 2e-39))
    finish(n, n.op("Log", pooled), louder, epilogue, faint)


def case_ordinary(n):
    x = n.input(n.reals((1, 8, 6, 6)))
    for kind in "Relu", "LeakyRelu", "Elu", "HardSwish":
        x = n.op(kind, n.op("Conv", x, n.reals((8, 8, 1, 1))))
    x = n.op("Conv", x, n.reals((8, 8, 1, 1)), n.reals(8))
    x = n.op("Reshape", n.op("Mul", x, n.op("Sigmoid", x)), np.array([8, 36]))
    x = n.op("LayerNormalization", x, n.reals(36), n.reals(36))
    shares = n.op("Softmax", n.op("MatMul", x, n.op("Transpose", x)))
    n.write(n.op("MatMul", shares, x), rtol=1e-3, atol=1e-5)


cases(globals())
