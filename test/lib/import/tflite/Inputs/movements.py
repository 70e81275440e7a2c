import numpy as np
from cases import EVERY, FLOAT, INT8, INT16, INT32, UINT8, case
from tflite_model import Tensor, like


def beside(m, x, shape):
    return m.feed(shape, scale=x.scale, zero=x.zero)


@case(*EVERY)
def cuts_and_joins(m):
    x = m.feed((2, 6, 5, 3))
    m.check("TRANSPOSE", [x, m.random.permutation(4)], like(x))
    part = m.feed((2, 6, 2, 3)) if m.type == UINT8 else beside(m, x, (2, 6, 2, 3))
    m.check("CONCATENATION", [x, part, x], like(x), "Concatenation", axis=-2)
    m.check(
        "PACK", [x, beside(m, x, x.shape)], like(x), "Pack", values_count=2, axis=m.between(-5, 4)
    )
    m.check("UNPACK", [x], [like(x) for _ in range(3)], "Unpack", num=3, axis=-1)
    m.check("SPLIT", [1, x], [like(x) for _ in range(3)], "Split", num_splits=3)
    m.check("SPLIT_V", [x, [1, -1, 2], 2], [like(x) for _ in range(3)], "SplitV", num_splits=3)
    m.check("SLICE", [x, [0, 2, 1, 0], [-1, 3, -1, 2]], like(x, shape=(2, 3, 4, 2)))
    m.check(
        "SLICE",
        [x, m.feed((4,), type=INT32, values=(0, 1)), [1, 3, 2, 2]],
        like(x, shape=(1, 3, 2, 2)),
    )
    for masks in (
        {},
        {"begin_mask": 2, "end_mask": 4},
        {"shrink_axis_mask": 1},
        {"ellipsis_mask": 1},
        {"new_axis_mask": 2},
    ):
        m.check(
            "STRIDED_SLICE",
            [x, [1, -2, 0], [2, -9, 99], [1, -2, 2]],
            like(x),
            "StridedSlice",
            **masks,
        )
    slices = [[0, -3, 1, 0], [1, 2, 1, 2], [1, 1, 1, 1]]
    m.check("STRIDED_SLICE", [x, *slices], like(x), "StridedSlice", offset=True)
    amounts = [[0, 0], [1, 2], [3, 0], [0, 1]]
    m.check("PAD", [x, amounts], like(x))
    m.check("PADV2", [x, amounts, m.fixed((), scale=x.scale, zero=x.zero)], like(x))
    for mode in (0, 1):
        m.check("MIRROR_PAD", [x, amounts], like(x), "MirrorPad", mode=mode)
    m.check("REVERSE_V2", [x, [1, 2]], like(x))
    if m.type != INT16:
        m.check("TILE", [x, [1, 2, 1, 3]], like(x))
    indices = m.feed((2, 4, 2), type=INT32, values=(0, 1))
    m.check("GATHER", [x, indices], like(x), "Gather", axis=2, batch_dims=m.between(0, 1))
    m.check("GATHER_ND", [x, indices], like(x))
    if m.type in (FLOAT, INT8):
        corner = m.feed((4,), type=INT32, values=(-2, 7))
        m.check("DYNAMIC_UPDATE_SLICE", [x, beside(m, x, (1, 2, 3, 2)), corner], like(x))


@case(FLOAT, INT8, data_sets=4)
def partly_known(m):
    """Vectors that pack constants with a value that comes at run time."""
    x, vector = m.feed((3, 5, 4)), Tensor((3,), INT32)

    def packed(*entries):
        return m.op("PACK", entries, like(vector), "Pack", values_count=3)

    row = m.feed((), type=INT32, values=(0, 3))
    m.check("SLICE", [x, packed(1, row, 0), [-1, 2, -1]], like(x, shape=(2, 2, 4)))
    either = m.feed((), type=INT32, values=(-5, 4))
    after = m.op("ADD", [either, 1], like(either), "Add")
    m.check(
        "STRIDED_SLICE",
        [x, packed(row, either, 1), packed(row, after, 3), [1, 1, 1]],
        like(x, shape=(3, 2)),
        "StridedSlice",
        begin_mask=1,
        end_mask=1,
        shrink_axis_mask=2,
    )
    rest = m.feed((), type=INT32, values=(10, 10))
    m.check("RESHAPE", [x, packed(2, rest, 3)], like(x, shape=()))


@case(FLOAT, INT8)
def shapes(m):
    x, whole = m.feed((3, 1, 4, 5)), Tensor(type=INT32)
    m.check("RESHAPE", [x, [5, -1]], like(x))
    m.check("RESHAPE", [x], like(x), "Reshape", new_shape=[-1, 6])
    m.check("SQUEEZE", [x], like(x), "Squeeze")
    m.check("EXPAND_DIMS", [x, -1], like(x))
    m.check("RANK", [x], like(whole))
    shape = m.op("SHAPE", [x], like(whole), "Shape", out_type=2)
    shape = m.op("BROADCAST_ARGS", [shape, [2, 1, 1]], like(whole))
    m.check("BROADCAST_TO", [x, shape], like(x))
    m.check("FILL", [shape, beside(m, x, ())], like(x))
    m.check("RANGE", [7, -9, -3], like(whole))
    m.check("RANGE", [0.5, 2.1, 0.25], Tensor())
    m.check(
        "ONE_HOT",
        [m.feed((3, 2), type=INT32, values=(-1, 5)), 5, 2.0, -1.0],
        Tensor(),
        "OneHot",
        axis=1,
    )


@case(*EVERY)
def resizes(m):
    x = m.feed((1, 5, 7, 3))
    for size in ((10, 28), (m.between(1, 19), m.between(2, 19))):
        for aligned, centred in ((False, False), (True, False), (False, True)):
            for name, options in (
                ("RESIZE_BILINEAR", "ResizeBilinear"),
                ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
            ):
                m.check(
                    name,
                    [x, np.array(size)],
                    like(x),
                    options,
                    align_corners=aligned,
                    half_pixel_centers=centred,
                )
    y = m.feed((6, 6, 9, 18))
    m.check("SPACE_TO_BATCH_ND", [y, [2, 5], [[1, 1], [0, 1]]], like(y))
    m.check("BATCH_TO_SPACE_ND", [y, [3, 1], [[1, 2], [0, 1]]], like(y))
    if m.type != INT16:
        m.check("SPACE_TO_DEPTH", [y], like(y), "SpaceToDepth", block_size=3)
        m.check("DEPTH_TO_SPACE", [y], like(y), "DepthToSpace", block_size=3)
