from cases import EVERY, FLOAT, INT8, INT16, INT32, UINT8, case
from tflite_model import Tensor, like, run_default_kernels, run_micro


@case(*EVERY)
def pools(m):
    x = m.feed((2, 11, 8, 5))
    for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D") + ("L2_POOL_2D",) * (m.type == FLOAT):
        for padding in (0, 1):
            m.check(
                name,
                [x],
                like(x),
                "Pool2D",
                padding=padding,
                filter_height=m.between(2, 5),
                filter_width=m.between(1, 4),
                stride_h=m.between(1, 3),
                stride_w=m.between(1, 3),
                fused_activation_function=m.between(0, 3) * padding,
            )


@case(*EVERY, INT32)
def reductions(m):
    x = m.feed((2, 7, 5, 6))
    for axes in ([1, 2], [-1], [0, 2, 2]):
        keep = m.pick(False, True)
        m.check("MEAN", [x, axes], m.pick(like(x), m.tensor(reach=2)), "Reducer", keep_dims=keep)
        if m.type not in (INT8, INT16):
            m.check("SUM", [x, axes], m.tensor(reach=20), "Reducer", keep_dims=keep)
        m.check(m.pick("REDUCE_MAX", "REDUCE_MIN"), [x, axes], like(x), "Reducer", keep_dims=keep)
    if m.type != INT16:
        m.check("ARG_MAX", [x, 1], Tensor(type=INT32), "ArgMax", output_type=2)
        m.check("ARG_MIN", [x, -1], Tensor(type="int64"), "ArgMin", output_type=4)
    if m.type in (FLOAT, INT32):
        m.check("REDUCE_PROD", [x, [0]], like(x), "Reducer")
        flags = m.feed((9, 2), type="bool")
        m.check("REDUCE_ANY", [flags, [1]], like(flags), "Reducer")
        m.check("REDUCE_ALL", [flags, [1]], like(flags), "Reducer")


@case(*EVERY)
def softmaxes(m):
    scale = {FLOAT: None, INT16: 2**-15}.get(m.type, 2**-8)
    lowest = -128 * (m.type == INT8)
    for depth, reach in ((2, 0.5), (13, 6), (301, 60)):
        x = m.feed((3, 17, depth), reach)
        m.check(
            "SOFTMAX", [x], like(x, scale=scale, zero=lowest), "Softmax", beta=m.pick(1, 1, 0.7)
        )
        if m.type == INT8:
            m.check(
                "SOFTMAX", [x], like(x, type=INT16, scale=2**-16, zero=-32768), "Softmax", beta=1
            )
        if m.type != INT16:
            m.check("LOG_SOFTMAX", [x], like(x, scale=scale and 1 / 16, zero=lowest + 255))
            m.check(
                "L2_NORMALIZATION",
                [x],
                like(x, scale=scale and 1 / 128, zero=128 * (m.type == UINT8)),
                "L2Norm",
            )


@case(FLOAT, INT32, reference=run_default_kernels)
def running_sums(m):
    x = m.feed((2, 7, 5))
    for exclusive in (False, True):
        for reverse in (False, True):
            m.check(
                "CUMSUM",
                [x, m.between(-1, 2)],
                like(x),
                "Cumsum",
                exclusive=exclusive,
                reverse=reverse,
            )


@case(INT8, INT16, reference=run_micro)
def signed_sums(m):
    """LiteRT's reference kernel for SUM takes int8 for uint8."""
    m.check("SUM", [m.feed((2, 7, 5)), [1]], m.tensor((2, 5), 20), "Reducer")
