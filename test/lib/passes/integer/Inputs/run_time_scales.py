"""Scales that are inputs, are measured at run time, or change from block to block."""

import numpy as np
from net import INT4, cases

MICROSOFT = {"domain": "com.microsoft"}


def case_dynamic(n):
    x = n.input(n.reals((5, 11), -1, 3))
    weights = n.integers((11, 7), np.uint8), n.reals(7, 0.001, 0.003), np.full(7, 120, np.uint8)
    q, scale, zero = n.op("DynamicQuantizeLinear", x, outputs=3)
    whole = n.op("DynamicQuantizeMatMul", x, *weights, n.reals(7), **MICROSOFT)
    half = n.op(
        "MatMulIntegerToFloat", q, weights[0], scale, weights[1], zero, weights[2], **MICROSOFT
    )
    n.write(q, scale, zero, whole, half, atol=1e-5, rtol=1e-5)


def case_inputs(n):
    x = n.input(n.reals((3, 4, 5), -9, 9))
    scaling = n.input(n.reals(4, 0.05, 0.1)), n.input(n.integers(4) // 8)
    q = n.op("QuantizeLinear", x, *scaling)
    n.write(q, n.op("DequantizeLinear", q, *scaling))


def case_blocks(n):
    scaling = n.reals((3, 3), 0.1, 0.2), n.integers((3, 3), INT4)
    q = n.op("QuantizeLinear", n.input(n.reals((3, 10))), *scaling, block_size=4)
    n.write(n.op("DequantizeLinear", q, *scaling, block_size=4))


cases(globals())
