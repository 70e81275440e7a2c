import numpy as np
from cases import FLOAT, INT8, INT16, INT32, UINT8, case
from tflite_model import Tensor, constant, like

# activations, "x", weights
FORMATS = ("float32xfloat32", "int8xint8", "uint8xuint8", "int16xint8", "int8xint4", "float32xint8")


def number_format(m):
    m.type, weights = m.type.split("x")
    return weights


def filters(m, shape, type, axis):
    return m.weights(shape, type, None if type == UINT8 else m.pick(axis, axis, None))


def window(m):
    return {
        "padding": m.between(0, 1),
        "stride_h": m.between(1, 3),
        "stride_w": m.between(1, 2),
        "fused_activation_function": m.between(0, 3),
    }


@case(*FORMATS)
def convolutions(m):
    type = number_format(m)
    hybrid = m.type == FLOAT and type != FLOAT
    for groups in (1, 1, 1 if hybrid else 2):
        depth, count = m.pick(1, 3, 13), groups * m.pick(2, 5, 9)
        x = m.feed((m.between(1, 2), m.between(7, 11), m.between(7, 11), depth * groups))
        w = filters(m, (count, m.between(1, 3), m.between(1, 4), depth), type, 0)
        dilation = (
            {}
            if hybrid
            else {"dilation_h_factor": m.between(1, 3), "dilation_w_factor": m.between(1, 2)}
        )
        m.check(
            "CONV_2D",
            [x, w, m.bias(x, w, count)],
            m.tensor(reach=8),
            "Conv2D",
            **window(m),
            **dilation,
        )
    for multiplier in (1, 3):
        x = m.feed((1, 9, 7, m.pick(1, 5, 8)))
        count = x.shape[3] * multiplier
        w = m.weights(
            (1, m.between(1, 3), 3, count),
            type,
            None if type == UINT8 else 3 if count > 1 else None,
        )
        if hybrid and count == 1:
            continue
        m.check(
            "DEPTHWISE_CONV_2D",
            [x, w, m.bias(x, w, count)],
            m.tensor(reach=8),
            "DepthwiseConv2D",
            depth_multiplier=multiplier,
            dilation_h_factor=m.between(1, 2),
            **window(m),
        )


@case(*FORMATS[:4])
def transposed(m):
    type = number_format(m)
    for taps, strides, padding in (((4, 4), (2, 2), 0), ((3, 2), (2, 3), 1), ((1, 5), (1, 2), 0)):
        x, w = m.feed((1, 4, 3, 8)), filters(m, (5, *taps, 8), type, 0)
        size = [
            n * s + padding * max(k - s, 0) for n, s, k in zip((4, 3), strides, taps, strict=True)
        ]
        m.check(
            "TRANSPOSE_CONV",
            [[1, *size, 5], w, x, m.bias(x, w, 5)],
            m.tensor(reach=8),
            "TransposeConv",
            padding=padding,
            stride_h=strides[0],
            stride_w=strides[1],
            fused_activation_function=m.between(0, 1),
        )


@case(*FORMATS)
def dense(m):
    type = number_format(m)
    for keep in (False, True):
        x, w = m.feed((2, 3, 38)), filters(m, (m.pick(2, 7, 33), 38), type, 0)
        bias = m.bias(x, w, w.shape[0]) if keep else None
        m.check(
            "FULLY_CONNECTED",
            [x, w, bias],
            m.tensor(reach=12),
            "FullyConnected",
            keep_num_dims=keep,
            asymmetric_quantize_inputs=keep,
            fused_activation_function=m.between(0, 3),
        )
    if m.type == INT16:
        m.check(
            "FULLY_CONNECTED",
            [x, w, m.bias(x, w, w.shape[0], INT32)],
            m.tensor(reach=12),
            "FullyConnected",
            quantized_bias_type=2,
        )


@case(INT8, UINT8, INT16)
def ties(m):
    """Every sum from -2048 to 2047, under multipliers that put both roundings on ties."""
    centre = 128 * (m.type == UINT8)
    grid = np.stack(np.meshgrid(np.arange(-32, 32), np.arange(64)), -1)[None] + centre
    x = m.feed(grid.shape, scale=1.0, zero=centre, values=grid)
    type = UINT8 if m.type == UINT8 else INT8
    scales = [2**-4, 3 * 2**-5, 5 * 2**-7, 0.5, 0.75, 1.5, 2**-33]
    for scale in scales[:3] if m.type == UINT8 else (scales, 3 * 2**-5):
        data = np.tile([64, 1], (len(scales), 1)) + centre
        out = m.tensor(scale=1.0)
        w = constant(data, type, scale=scale, zero=centre)
        m.check("FULLY_CONNECTED", [x, w, None], like(out), "FullyConnected")
        w = constant(data[:, None, None], type, scale=scale, zero=centre)
        m.check("CONV_2D", [x, w, m.bias(x, w, len(scales))], out, "Conv2D", stride_h=1, stride_w=1)


@case(FLOAT, INT8, INT16)
def matrices(m):
    for left, right in ((False, False), (True, False), (False, True)):
        a = m.feed((2, 1, 7, 5) if left else (2, 1, 5, 7))
        shape = (4, 7) if right else (7, 4)
        for b in (m.feed((3, *shape), 1), m.fixed(shape, 1)):
            m.check(
                "BATCH_MATMUL", [a, b], m.tensor(reach=8), "BatchMatMul", adj_x=left, adj_y=right
            )


# LiteRT merges the batch with the wrong axis here, and leaves a part of the result unwritten.
@case(FLOAT, reference=lambda _, data_sets: ([a.swapaxes(1, 2) @ b] for a, b in data_sets))
def turned_batch_by_one_matrix(m):
    operands = [m.feed((2, 7, 5)), m.feed((1, 7, 4))]
    m.check("BATCH_MATMUL", operands, m.tensor(), "BatchMatMul", adj_x=True)


@case(FLOAT, INT8, UINT8)
def dilation_by_batches(m):
    for name, options, shape, padding in (
        ("CONV_2D", "Conv2D", (4, 3, 2, 5), 1),
        ("DEPTHWISE_CONV_2D", "DepthwiseConv2D", (1, 3, 3, 5), 0),
    ):
        x, w = m.feed((2, 9, 10, 5)), m.weights(shape, m.type)
        spread = m.op("SPACE_TO_BATCH_ND", [x, [2, 3], [[2, 3], [1, 4]]], like(x))
        bias = m.bias(x, w, shape[3 if shape[0] == 1 else 0])
        y = m.op(
            name,
            [spread, w, bias],
            m.tensor(reach=8),
            options,
            padding=padding,
            stride_h=1,
            stride_w=1,
        )
        m.check("BATCH_TO_SPACE_ND", [y, [2, 3], [[0, 1], [1, 2]]], like(y))
    x, w = m.feed((1, 13, 3)), m.weights((4, 1, 3, 3), m.type)
    spread = m.op(
        "EXPAND_DIMS", [m.op("SPACE_TO_BATCH_ND", [x, [4], [[8, 3]]], like(x)), 1], like(x)
    )
    y = m.op(
        "CONV_2D",
        [spread, w, m.bias(x, w, 4)],
        m.tensor(reach=8),
        "Conv2D",
        padding=1,
        stride_h=1,
        stride_w=1,
    )
    y = m.op("SQUEEZE", [y], like(y), "Squeeze", squeeze_dims=[1])
    m.check("BATCH_TO_SPACE_ND", [y, [4], [[0, 3]]], like(y))


@case(FLOAT, INT8, "int4")
def embeddings(m):
    rows = m.feed((7,), type=INT32, values=(0, 10))
    m.check("EMBEDDING_LOOKUP", [rows, m.weights((11, 6), m.type, m.pick(0, None))], Tensor())
