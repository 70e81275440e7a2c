"""Operators on quantized tensors, against ONNX Runtime."""

import numpy as np
from net import cases

IMAGE = (1, 6, 7, 5)
MICROSOFT = {"domain": "com.microsoft"}


def operand(n, shape, scale=0.043, zero=131, dtype=np.uint8):
    return n.input(n.integers(shape, dtype)), scale, dtype(zero)


def filters(n, shape, count):
    """Unsigned, since ONNX Runtime's sums of uint8 by int8 saturate on some processors."""
    return n.integers(shape, np.uint8), n.reals(count, 0.001, 0.003), np.full(count, 121, np.uint8)


RESULT = 0.05, np.uint8(100)


def case_products(n):
    bias = n.rng.integers(-9000, 9000, 8).astype(np.int32)
    x, rows = operand(n, IMAGE), operand(n, (5, 11))
    conv = n.op(
        "QLinearConv", *x, *filters(n, (8, 3, 3, 2), 8), *RESULT, bias, group=2, pads=[1, 0, 1, 1]
    )
    dense = n.op("QLinearMatMul", *rows, *filters(n, (11, 8), 8), *RESULT)
    both = n.op(
        "QLinearMatMul", *operand(n, (2, 5, 11)), *operand(n, (2, 11, 3), 0.002, 90), *RESULT
    )
    gemm = n.op(
        "QGemm", *rows, *filters(n, (8, 11), 8), bias, *RESULT, transB=1, alpha=0.5, **MICROSOFT
    )
    n.write(conv, dense, both, gemm, atol=1)


def case_sums(n):
    x, _, zero = operand(n, IMAGE)
    weights = n.integers((4, 6, 2, 3), np.uint8)
    sums = [
        n.op("ConvInteger", x, weights, z, np.uint8(7), pads=[1] * 4) for z in (zero, n.input(zero))
    ]
    matrix, _, zeros = filters(n, (5, 3), 3)
    n.write(
        *sums, n.op("MatMulInteger", x, matrix, n.input(np.uint8(9)), zeros + np.uint8([0, 1, 2]))
    )


def case_elements(n):
    a, b = operand(n, IMAGE), operand(n, (1, 6, 1, 5), 0.01, 17)
    outputs = [n.op(kind, *a, *b, *RESULT, **MICROSOFT) for kind in ("QLinearAdd", "QLinearMul")]
    fraction = 1 / 256, np.uint8(0)
    outputs.append(n.op("QLinearSigmoid", *a, *fraction, **MICROSOFT))
    outputs.append(n.op("QLinearLeakyRelu", *a, *RESULT, alpha=0.2, **MICROSOFT))
    for opset in 11, 13:
        outputs.append(n.op("QLinearSoftmax", *a, *fraction, axis=2, opset=opset, **MICROSOFT))
    outputs.append(n.op("QLinearConcat", *RESULT, *a, *b, axis=2, **MICROSOFT))
    outputs.append(n.op("QLinearWhere", n.input(n.reals(IMAGE) > 0), *a, *b, *RESULT, **MICROSOFT))
    n.write(*outputs, atol=1)


def case_pools(n):
    x, outputs = operand(n, IMAGE, zero=-9, dtype=np.int8), []
    for last in 0, 1:
        common = {"channels_last": last, **MICROSOFT}
        outputs.append(n.op("QLinearGlobalAveragePool", *x, 0.01, np.int8(4), **common))
        window = {"kernel_shape": [2, 3], "pads": [1, 1, 0, 1]}
        outputs.append(n.op("QLinearAveragePool", *x, 0.03, np.int8(4), **window, **common))
    n.write(*outputs, atol=1)


cases(globals())
