"""Inputs on which an approximation or an identity would go wrong, against ONNX Runtime."""

import numpy as np
from net import cases
from onnx import TensorProto


def every_int16(n, scale):
    return n.dequantize(n.input(np.arange(-32768, 32768, dtype=np.int16)), scale, 0, np.int16)


def cast(n, x, to):
    return n.op("Cast", x, to=getattr(TensorProto, to))


def case_between_samples(n):
    """A peak at one odd step, and a wave that every second step misses."""
    x = every_int16(n, 1.0)
    off = n.op("Sub", x, 12345.0)
    peak = n.op("Exp", n.op("Mul", n.op("Mul", off, off), -30.0))
    wide = n.dequantize(n.input(np.arange(12000, 13000, dtype=np.int32)), 1.0, 0, np.int32)
    off = n.op("Sub", wide, 12345.0)
    far = n.op("Exp", n.op("Mul", n.op("Mul", off, off), -0.01))
    slope = n.op("Mul", x, 2e-5)
    reals = peak, far, n.op("Add", peak, slope), n.op("Where", n.op("Equal", x, 77.0), 1.0, slope)
    n.write(*[n.quantize(y, 0.01) for y in reals], atol=1)


def case_steep_functions_of_fixed_point(n):
    a, b = every_int16(n, 1e-3), every_int16(n, 1.001e-3)
    difference = n.op("Sub", n.op("Tanh", a), n.op("Tanh", b))
    steep = n.op("Tanh", n.op("Mul", difference, 3000.0))
    n.write(n.quantize(steep, 1 / 1024, dtype=np.int16), atol=1)


def case_quotients(n):
    a, b = n.activation((40, 50), 0.05, 0), n.activation((40, 50), 0.06, -128)
    small = n.op("Div", n.op("Sin", a), n.op("Exp", n.op("Mul", b, -0.7)))
    exact = n.op("Div", a, n.op("Add", b, 0.06))
    outputs = [n.quantize(small, 1.5, dtype=np.int16), n.quantize(exact, 1e-6, dtype=np.int16)]
    n.write(*outputs, atol=1)


def case_infinities(n):
    """What follows a division by zero sees an infinity, with the sign of that zero."""
    a = n.dequantize(n.input(n.rng.integers(1, 128, 500).astype(np.int8)), 0.3)
    b, c = (n.dequantize(n.input(n.rng.integers(-2, 3, 500).astype(np.int8)), 0.5) for _ in "bc")
    quotient = n.op("Div", a, b)
    reals = [n.op("Div", a, y) for y in (n.op("Mul", b, c), n.op("Sub", 1.0, b), n.op("Neg", b))]
    reals += [n.op("Mul", quotient, n.op("Div", a, 3000.0)), n.op("Sub", a, quotient)]
    n.write(*[n.quantize(y, 0.37) for y in reals], atol=1)


def case_zeros(n):
    x = n.input(np.float32([-0.0, 0, -0.25, 2] * 4))
    a, b = (cast(n, n.input(n.rng.integers(-2, 3, 64).astype(np.int8)), "FLOAT") for _ in "ab")
    up = n.op("Neg", n.op("Min", a, 0.0))
    divisors = [n.op("Add", x, 0.0), n.op("Sub", x, -0.0), n.op("Sub", x, 0.0)]
    divisors += [n.op("Mul", a, b), n.op("Neg", n.op("Add", a, b)), n.op("Abs", up)]
    divisors += [cast(n, cast(n, n.op("Mul", a, b), "INT32"), "FLOAT")]
    n.write(*[n.op("Reciprocal", y) for y in divisors])


def case_edges_of_wide_tensors(n):
    """10 * 0.1 is 1 in floats, and 10 * 0.7 is 7."""
    tenths = every_int16(n, 0.1)
    edges = [n.op(kind, tenths, 1.0) for kind in ("Greater", "Equal", "LessOrEqual")]
    x = every_int16(n, 0.7)
    edges.append(n.op("Floor", n.op("Mul", tenths, 7.0)))
    n.write(*edges, n.op("Floor", x), cast(n, x, "INT32"), n.op("Round", every_int16(n, 0.05)))


def case_tiny_probabilities(n):
    shares = n.op("Softmax", n.activation((20, 30), 0.2))
    n.write(n.op("Greater", shares, 1e-12), n.op("ArgMin", shares, axis=1))


def case_past_the_mantissa(n):
    around = np.arange(-8, 8)
    values = np.concatenate([2**24 + around, -(2**24) + around, 2**30 + 37 * around])
    x = cast(n, n.input(values.astype(np.int32)), "FLOAT")
    y = cast(n, n.input(values[::-1].astype(np.int32) + 1), "FLOAT")
    wide = cast(n, n.input(2**53 + around), "DOUBLE")
    reals = [x, wide, n.op("Sub", n.op("Add", x, 1.0), x), cast(n, x, "DOUBLE"), n.op("Max", x, y)]
    reals += [n.op("Floor", n.op("Div", x, 3.0)), n.op("Mod", x, 7.0, fmod=1)]
    outputs = [cast(n, real, "INT64") for real in reals]
    outputs += [n.op("Equal", x, 2.0**24), n.op("Greater", x, 2.0**24)]
    outputs.append(n.op("ArgMax", n.op("Reshape", x, np.array([24, 2])), axis=1))
    n.write(*outputs, n.op("Add", x, y), n.quantize(n.op("Sub", x, 2.0**30), 4.0))


def case_products_past_the_mantissa(n):
    a, b = (cast(n, n.input(n.integers(200, np.int16)), "FLOAT") for _ in "ab")
    product = n.op("Mul", a, b)
    odd = n.op("Sub", n.op("Add", product, 1.0), product)
    absorbed = n.op("Sub", n.op("Add", a, 2.0**27), 2.0**27)
    rows = cast(n, n.input(n.integers((9, 4), np.uint8)), "FLOAT")
    sums = n.op("MatMul", rows, n.rng.integers(-99, 99, (4, 5)).astype(np.float32))
    reals = product, odd, absorbed, n.op("Mul", sums, 4099.0)
    n.write(odd, absorbed, *[cast(n, real, "INT64") for real in reals])


def case_half_floats(n):
    words, a, b = n.input(n.integers(200, np.int16)), *(n.input(n.integers(200)) for _ in "ab")
    product = n.op("Mul", cast(n, a, "FLOAT"), cast(n, b, "FLOAT"))
    reals = [cast(n, y, half) for y in (words, product) for half in ("FLOAT16", "BFLOAT16")]
    n.write(*[cast(n, cast(n, real, "FLOAT"), "INT32") for real in reals])


def case_long_means(n):
    x = n.activation((1, 2, 300, 300), 2.0**-7, 0, np.int16)
    means = n.op("GlobalAveragePool", x), n.op("ReduceMean", n.op("Tanh", x), np.array([2, 3]))
    total = n.op("ReduceSum", n.op("Softmax", n.activation((3, 5000), 0.02)), np.array([1]))
    outputs = [n.quantize(y, 1e-4, dtype=np.int16) for y in means]
    n.write(*outputs, n.quantize(n.op("Mul", total, n.reals((3, 1))), 1e-4, dtype=np.int16), atol=1)


cases(globals())
