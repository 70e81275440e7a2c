import numpy as np
from cases import EVERY, FLOAT, INT8, INT16, INT32, QUANTIZED, UINT8, case
from tflite_model import Tensor, like, run_default_kernels, run_micro


def every_value(m, reach=6.0, **fields):
    if m.type == FLOAT:
        return m.feed((257,), values=np.linspace(-8, 8, 257))
    limits = np.iinfo(m.type)
    values = np.arange(limits.min, limits.max + 1)
    return m.feed(values.shape, reach, values=values, **fields)


@case(*EVERY, INT32)
def arithmetic(m):
    a, b, row = m.feed((2, 7, 5, 13)), m.feed((2, 7, 5, 13), 2), m.fixed((7, 1, 13), 6)
    for name in ("Add", "Sub", "Mul"):
        for other in (b, row):
            fused = m.between(0, 3)
            m.check(
                name.upper(), [a, other], m.tensor(reach=7), name, fused_activation_function=fused
            )
    for name in ("MAXIMUM", "MINIMUM"):
        m.check(name, [a, m.fixed((13,), scale=a.scale, zero=a.zero)], like(a))
    if m.type in (FLOAT, INT8):
        m.check("SQUARED_DIFFERENCE", [a, row], m.tensor(reach=50))
    if m.type in (FLOAT, INT8, UINT8):
        m.check("PRELU", [a, m.fixed((1, 5, 13), 1)], m.tensor())
    if m.type in (FLOAT, UINT8, INT32):
        # For a tiny quotient the reference shifts by more than 31 bits, which C leaves undefined.
        dividend = m.feed(a.shape, zero=255, values=(0, 220))
        divisor = m.feed((5, 13), zero=0, values=(1, 255))
        m.check("DIV", [dividend, divisor], m.tensor(), "Div")


@case(INT16)
def powers_of_two(m):
    a, b = m.feed((999,), scale=2**-10), m.feed((999,), scale=2**-13)
    for name in ("Add", "Sub"):
        for shifts in (True, False):
            m.check(name.upper(), [a, b], like(a), name, pot_scale_int16=shifts)
            m.check(name.upper(), [b, a], like(a), name, pot_scale_int16=shifts)


@case(FLOAT, INT8, UINT8, INT32)
def comparisons(m):
    a, b = m.feed((31, 17), 0.5, values=(0, 127)), m.feed((17,), 0.5, values=(0, 127))
    for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        m.check(name, [a, b], Tensor(type="bool"))
        m.check(name, [a, a], Tensor(type="bool"))
    p, q = m.feed((31, 1), type="bool"), m.feed((17,), type="bool")
    other = m.fixed(a.shape, scale=a.scale, zero=a.zero)
    m.check("SELECT_V2", [q, a, other], like(a))
    m.check("SELECT", [m.feed((31,), type="bool"), a, other], like(a))
    m.check("LOGICAL_AND", [p, q], like(p))
    m.check("LOGICAL_OR", [p, q], like(p))
    m.check("LOGICAL_NOT", [p], like(p))


@case(FLOAT, INT32)
def plain_numbers(m):
    a = m.feed((9, 11), values=(-50, 50))
    for divisor in (m.feed((11,), values=(1, 9)), m.feed((9, 1), values=(-9, -1))):
        m.check("FLOOR_DIV", [a, divisor], like(a))
        m.check("FLOOR_MOD", [a, divisor], like(a))
    m.check("ADD_N", [a, m.fixed(a.shape), a], like(a))
    for name in ("NEG", "ABS", "SIGN", "ZEROS_LIKE"):
        m.check(name, [a], like(a))
    for type in (FLOAT, INT16, "int64", "bool"):
        m.check("CAST", [a], Tensor(type=type))
    if m.type == FLOAT:
        m.check("POW", [m.feed((11,), values=(0.5, 2)), a], like(a))
    else:
        m.check("BITWISE_XOR", [a, m.fixed((11,))], like(a))


@case(*EVERY)
def activations(m):
    x = every_value(m)
    lowest = {INT8: -128}.get(m.type, 0)
    scale = {FLOAT: None, INT16: 2**-15}.get(m.type, 2**-8)
    m.check("LOGISTIC", [x], like(x, scale=scale, zero=lowest))
    m.check(
        "TANH",
        [x],
        like(x, scale=scale and scale * (1 + (m.type != INT16)), zero=128 * (m.type == UINT8)),
    )
    for name in ("RELU", "RELU6") + ("RELU_N1_TO_1", "RELU_0_TO_1") * (m.type != INT16):
        m.check(name, [x], m.tensor())
    for alpha in (0.2, 1.7):
        m.check("LEAKY_RELU", [x], m.tensor(), "LeakyRelu", alpha=alpha)
    if m.type != INT16:
        for reach in (1, 4, 300):
            m.check("HARD_SWISH", [every_value(m, reach)], m.tensor(reach=reach))
        for approximate in (False, True):
            m.check("GELU", [x], m.tensor(), "Gelu", approximate=approximate)
    if m.type != UINT8:
        m.check("ABS", [x], m.tensor())
        m.check("EXP", [x], m.tensor(reach=50))
        positive = m.feed((999,), 9, zero=0, values=(1, 32767 if m.type == INT16 else 127))
        m.check("LOG", [positive], m.tensor())
        m.check("RSQRT", [positive], m.tensor())
    if m.type == FLOAT:
        for name in ("FLOOR", "SQUARE", "SIN", "COS"):
            m.check(name, [x], like(x))
        m.check("SQRT", [positive], like(x))
    if m.type == INT16:
        for name in ("LOGISTIC", "TANH"):
            for power in (-12, -11):
                m.check(name, [every_value(m, scale=2.0**power)], like(x, scale=2**-15))


@case(FLOAT, INT8, reference=run_default_kernels)
def unlisted(m):
    for name in ("ELU",) + ("CEIL", "ROUND") * (m.type == FLOAT):
        m.check(name, [every_value(m)], m.tensor())


@case(*QUANTIZED)
def conversions(m):
    x = every_value(m)
    m.check("DEQUANTIZE", [x], Tensor())
    ties = m.feed((1201,), type=FLOAT, values=np.arange(-600, 601) / 16)
    m.check("QUANTIZE", [ties], m.tensor(scale=0.125))
    m.check("QUANTIZE", [m.feed((999,), type=FLOAT)], m.tensor())
    for type in {INT8: (INT8, UINT8), UINT8: (INT8, UINT8), INT16: (INT8, INT16)}[m.type]:
        m.check("QUANTIZE", [x], m.tensor(type=type))
    if m.type == INT16:
        m.check("QUANTIZE", [x], Tensor(type=INT32, scale=x.scale / 3))
        half = m.fixed((5, 3), type="float16")
        m.check(
            "ADD",
            [m.feed((5, 3), type=FLOAT), m.op("DEQUANTIZE", [half], Tensor())],
            Tensor(),
            "Add",
        )
    else:
        m.check("DEQUANTIZE", [m.weights((3, 5, 2), m.type, axis=1)], Tensor())


@case(INT8, reference=run_micro)
def micro_only(m):
    x = m.feed((3, 5, 7), zero=0)  # TFLite Micro's sums are right only so
    m.check("ADD_N", [x, m.fixed(x.shape, scale=x.scale, zero=x.zero), x], m.tensor(x.shape, 12))
    for exclusive in (False, True):
        m.check(
            "CUMSUM",
            [x, 1],
            m.tensor(x.shape, 12),
            "Cumsum",
            exclusive=exclusive,
            reverse=m.pick(False, True),
        )
    dividend = m.feed(x.shape, zero=-128, values=(-90, 127))
    m.check("DIV", [dividend, m.feed((7,), zero=0, values=(-128, -1))], m.tensor(x.shape), "Div")
    wide = m.feed(x.shape, type=INT16)
    other = m.feed(x.shape, type=INT16, values=(-9000, 9000))
    m.check("SQUARED_DIFFERENCE", [wide, other], m.tensor(x.shape, 40, INT16))
