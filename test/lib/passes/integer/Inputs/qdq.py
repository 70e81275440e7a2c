"""QDQ groups from integers to integers. Each must be within one step of ONNX Runtime."""

import numpy as np
from net import INT4, UINT4, cases

IMAGE = (1, 6, 7, 5)


def finish(n, *reals, scale=0.05, zero=3, dtype=np.int8, atol=1):
    n.write(*[n.quantize(real, scale, zero, dtype) for real in reals], atol=atol)


def conv(n, x, filters=7, **attributes):
    return n.op("Conv", x, n.weights((filters, 6, 3, 2)), n.reals(filters), **attributes)


def case_convolutions(n):
    x = n.activation(IMAGE)
    depthwise = n.op("Conv", x, n.weights((12, 1, 3, 3)), group=6, pads=[1, 0, 2, 1])
    padded = n.op("Pad", x, np.array([0, 0, 1, 2, 0, 0, 0, 1]))
    normalized = n.op("Relu", n.batch_norm(conv(n, x), 7))
    clipped = n.op("Clip", conv(n, x, dilations=[2, 1]), 0.0, 6.0)
    finish(
        n,
        conv(n, x, pads=[1, 1, 1, 0], strides=[2, 1]),
        depthwise,
        conv(n, padded),
        normalized,
        clipped,
    )


def case_other_convolutions(n):
    x = n.activation(IMAGE)
    spread = n.op("ConvTranspose", x, n.weights((6, 4, 3, 4), 1), strides=[2, 3], pads=[1, 0, 0, 2])
    line = n.op("Conv", n.activation((1, 3, 19)), n.weights((5, 3, 4)), pads=[2, 1])
    volume = n.op("Conv", n.activation((1, 2, 3, 4, 5)), n.weights((3, 2, 2, 3, 2)), pads=[1] * 6)
    finish(n, spread, line, volume)


def case_unsigned(n):
    x = n.activation(IMAGE, zero=131, dtype=np.uint8)
    weights = n.weights((7, 6, 3, 3), dtype=np.uint8, zero=119)
    finish(n, n.op("Conv", x, weights, pads=[1] * 4), zero=120, dtype=np.uint8)


def case_four_bits(n):
    x = n.requantize(n.activation((1, 8, 7, 5)), 0.7, 5, UINT4)
    y = n.op("Conv", x, n.weights((6, 8, 3, 3), dtype=INT4), pads=[1] * 4)
    finish(n, n.requantize(y, 1.0, -1, INT4), scale=1.0, zero=0)


def case_sixteen_bits(n):
    x = n.activation(IMAGE, 1.7e-4, 300, np.int16)
    wide = n.op("Conv", x, n.weights((4, 6, 3, 3), dtype=np.int16))
    others = [n.op("Add", x, n.activation(IMAGE, 1.1e-4, 9, np.int16)), n.op("Mul", x, x)]
    finish(n, conv(n, x, pads=[1] * 4), wide, *others, scale=4e-4, dtype=np.int16)


def case_sixteen_bit_functions(n):
    x = n.activation((9, 111), 2.3e-4, -40, np.int16)
    reals = n.op("Sigmoid", x), n.op("Tanh", x), n.op("Softmax", x)
    finish(n, *reals, scale=1 / 32768, zero=0, dtype=np.int16)


def case_dead_channels(n):
    scales = np.float32([1e-33, 1, 3e-3, 1e-9, 1e4])
    weights = n.dequantize(n.integers((5, 6, 1, 1)), scales, np.zeros(5), axis=0)
    finish(n, n.op("Conv", n.activation(IMAGE), weights, np.float32([1, -1, 0, 1e20, 0.5])))


def case_matrices(n):
    x = n.activation((3, 5, 11))
    dense = n.op("Relu", n.op("Add", n.op("MatMul", x, n.weights((11, 7), 1)), n.reals(7)))
    flat = n.op("Flatten", x)
    gemm = n.op("Gemm", flat, n.weights((9, 55)), n.reals(9), transB=1, alpha=0.5, beta=2.0)
    both = n.op("MatMul", x, n.activation((3, 11, 4), 0.002, 20))
    finish(n, dense, gemm, both, n.op("MatMul", n.weights((4, 5)), x))


def case_two_operands(n):
    a, b = n.activation(IMAGE), n.activation(IMAGE, 0.021, 40)
    gate = n.activation((1, 6, 1, 1), 1 / 256, -128)
    reals = [n.op(kind, a, b) for kind in ("Add", "Sub", "Mul", "Max", "Min")]
    chosen = n.op("Where", n.input(n.reals(IMAGE) > 0), a, b)
    quotient = n.op("Div", a, n.activation(IMAGE, 0.01, -128))
    finish(n, *reals, n.op("Mul", a, gate), n.op("Add", a, n.weights(IMAGE, 1)), chosen, quotient)


def case_residual(n):
    x = n.activation(IMAGE)
    y = n.op("Conv", x, n.weights((6, 6, 3, 3)), pads=[1] * 4)
    finish(n, n.op("Relu", n.op("Add", y, x)), scale=0.1, zero=-128)


def case_pools(n):
    x = n.activation(IMAGE)
    window = {"kernel_shape": [3, 2], "pads": [1, 1, 2, 0], "strides": [2, 1]}
    reals = [n.op("AveragePool", x, count_include_pad=flag, **window) for flag in (0, 1)]
    reals += [n.op("MaxPool", y, **window) for y in (x, n.batch_norm(x, 6))]
    reals.append(n.op("MaxPool", x, kernel_shape=[2, 2], dilations=[2, 2], pads=[1] * 4))
    reals += [n.op("GlobalAveragePool", x), n.op("ReduceMean", x, np.array([1]))]
    finish(n, *reals, n.op("ReduceSum", x, np.array([3])), n.op("ReduceMin", x, np.array([2])))


def case_movement(n):
    a, b = n.activation(IMAGE), n.activation((1, 3, 7, 5), 0.021, 200, np.uint8)
    reals = [n.op("Concat", a, b, a, axis=1), n.op("Pad", a, np.array([0, 0, 1, 0] * 2), 0.3)]
    reals.append(n.op("DepthToSpace", conv(n, a, 8), blocksize=2))
    for mode in "nearest", "linear":
        reals.append(n.op("Resize", a, "", np.float32([1, 1, 2, 1.6]), mode=mode))
    rows = n.dequantize(n.integers((10, 9)), 0.02)
    finish(n, *reals, n.op("Gather", rows, n.input(np.array([3, 0, 9, -2]))))


def case_constant_parts(n):
    """Padding off the grid, and a channel multiplied by zero, have no steps of their own."""
    once = n.op("Pad", n.activation(IMAGE), np.array([0, 1, 1, 0, 0, 0, 0, 0]), 0.4)
    muted = n.op("Mul", n.activation(IMAGE), np.float32([1, 0, -2, 1, 0, 3]).reshape(6, 1, 1))
    reals = [n.op("Pad", y, np.array([0, 0, 1, 2] * 2)) for y in (once, n.op("Add", muted, 0.3))]
    mixed = n.op("Concat", n.op("HardSwish", once), once, axis=1)
    finish(n, *reals, mixed, n.op("AveragePool", n.op("HardSwish", once), kernel_shape=[3, 3]))


FUNCTIONS = "Sigmoid", "Tanh", "HardSwish", "HardSigmoid", "LeakyRelu", "Gelu", "Elu", "Abs"


def case_tables(n):
    x = n.activation((4, 300))
    swish = n.op("Mul", x, n.op("Sigmoid", x))
    finish(n, *[n.op(kind, x) for kind in FUNCTIONS], swish, x, scale=0.019, zero=-60)


def case_functions_of_sums(n):
    y = conv(n, n.activation(IMAGE))
    swish = n.op("Mul", y, n.op("Sigmoid", y))
    slopes = n.op("PRelu", y, n.reals((7, 1, 1)))
    finish(n, *[n.op(kind, y) for kind in FUNCTIONS], swish, slopes, scale=0.019, zero=-60)


def case_softmax(n):
    reals = [n.op("Softmax", n.activation((5, 13), scale)) for scale in (0.004, 0.06, 0.9)]
    reals.append(n.op("Softmax", n.activation((2, 3000), 0.5)))
    reals.append(n.op("Softmax", conv(n, n.activation(IMAGE)), axis=1))
    finish(n, *reals, scale=1 / 256, zero=-128)


def case_layer_norm(n):
    rows = n.integers((6, 37))
    rows[0], rows[1] = 5, np.arange(37) % 2
    x = n.dequantize(n.input(rows), 0.003, 11)
    reals = [
        n.op("LayerNormalization", y, n.reals(37), n.reals(37))
        for y in (x, n.op("Add", x, n.activation((6, 37))))
    ]
    instance = n.op("InstanceNormalization", n.activation(IMAGE), n.reals(6), n.reals(6))
    finish(n, *reals, instance, scale=0.02)


def case_attention(n):
    x = n.activation((2, 9, 16))
    q, k, v = (n.requantize(n.op("MatMul", x, n.weights((16, 16), 1)), 0.06) for _ in range(3))
    scores = n.op("Div", n.op("MatMul", q, n.op("Transpose", k, perm=[0, 2, 1])), 16.0)
    shares = n.requantize(n.op("Softmax", n.requantize(scores, 0.08)), 1 / 256, -128)
    finish(n, n.op("MatMul", shares, v))


def case_ties(n):
    """With scales that are powers of two the floats are exact, and so are their ties to even."""
    x = n.activation(IMAGE, 2.0**-4, 3)
    weights = n.dequantize(n.integers((7, 6, 1, 1), INT4).astype(np.int8), 2.0**-3)
    bias = np.float32([0, 0.25, 0.1, -1, 0.5, 3, 0])
    reals = n.op("Conv", x, weights, bias), n.op("Add", x, n.activation(IMAGE, 2.0**-5))
    finish(n, *reals, scale=2.0**-3, atol=0)


def case_arg_max(n):
    x = n.activation((5, 300))
    n.write(n.op("ArgMax", x, axis=1), n.op("Greater", x, 1.0))


cases(globals())
