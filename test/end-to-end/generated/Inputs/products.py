"""Graphs with products of two run-time tensors, and attention with odd head counts and sizes."""

import numpy as np
from drawing import MOST_ELEMENTS, require
from onnx import numpy_helper
from onnx_graphs import OnnxDrawing, integers
from tflite_graphs import TfliteDrawing

PRODUCT_STEPS = {"batched_product": 22, "attention": 22, "computed_weights": 8}


class Multiplying:
    """A subclass gives `multiplied(a, b, turns_a, turns_b)`, `projected` and `weighed`."""

    DATA_SETS = 2

    def size(self):
        return self.pick(1, 2, 3, 4, 5, 7, 8, 9, 12, 16, 17, 31, 33, 64)

    def computed(self, shape):
        x = self.input(shape)
        return self.unary(x) if self.chance(0.3) else x

    def batched_product(self, x):
        require(x.rank >= 2)
        turns_x, turns_other, is_left = self.chance(0.3), self.chance(0.5), self.chance(0.7)
        batch = [self.pick(size, size, 1) for size in x.shape[:-2]]
        sides = [x.shape[-1 if turns_x != is_left else -2], self.size()]
        shape = (
            *batch[self.pick(0, 0, len(batch)) :],
            *sides[:: 1 if turns_other != is_left else -1],
        )
        require(np.prod(shape) <= MOST_ELEMENTS)
        if is_left:
            return self.multiplied(x, self.computed(shape), turns_x, turns_other)
        return self.multiplied(self.computed(shape), x, turns_other, turns_x)

    def heads(self, x, count, size):
        y = self.reshaped(self.projected(x, count * size), (*x.shape[:2], count, size))
        return self.transposed(y, [0, 2, 1, 3])

    def attention(self, x):
        x = self.reshaped(x, (x.shape[0] if x.rank > 2 else 1, -1, x.shape[-1]))
        require(x.shape[1] <= 70 and x.shape[2] <= 70 and np.abs(x.data).max() < 10)
        memory = x if self.chance(0.6) else self.computed((x.shape[0], self.size(), self.size()))
        if self.chance(0.25):  # one token, against all that came before
            memory = self.computed((x.shape[0], self.pick(8, 20, 33, 64), self.size()))
            x = self.computed((x.shape[0], 1, self.size()))
        count, size = self.pick(1, 2, 3, 5, 8), self.pick(1, 3, 4, 5, 8, 12, 17)
        shared = self.pick(count, count, 1)
        keys = self.heads(memory, shared, size)
        values = self.heads(memory, shared, self.pick(size, size, 6))
        scores = self.multiplied(self.heads(x, count, size), keys, False, True)
        is_visible = np.tri(*scores.shape[2:], self.pick(0, 0, 3), bool)
        shares = self.weighed(scores, np.float32([size**-0.5]), is_visible)
        y = self.transposed(self.multiplied(shares, values, False, False), [0, 2, 1, 3])
        return self.reshaped(y, (*x.shape[:2], -1))


class OnnxProducts(Multiplying, OnnxDrawing):
    STEPS = OnnxDrawing.STEPS | PRODUCT_STEPS

    def multiplied(self, a, b, turns_a, turns_b):
        if a.rank == b.rank == 2 and self.chance(0.5):
            return self.layer("Gemm", a, b, transA=int(turns_a), transB=int(turns_b))
        if a.rank == b.rank and a.shape[:-2] == b.shape[:-2] and self.chance(0.15):
            left, right = "ki" if turns_a else "ik", "jk" if turns_b else "kj"
            return self.op("Einsum", a, b, equation=f"...{left},...{right}->...ij")
        a, b = (
            self.transposed(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2]) if turns else x
            for x, turns in ((a, turns_a), (b, turns_b))
        )
        return self.op("MatMul", a, b)

    def projected(self, x, count):
        return self.op("MatMul", x, self.parameters(x, (x.shape[-1], count), 1, count)[0])

    def weighed(self, scores, scale, is_visible):
        if self.chance(0.7):
            scores = self.op("Mul", scores, self.literal(scale), is_inner=self.chance(0.5))
        mask = self.pick(None, None, "Add", "Where", "position")
        if mask == "position":
            limit = self.steering(*range(scores.shape[3], 0, -1))
            is_visible = self.op("Less", integers(range(scores.shape[3])), limit)
        first = len(self.constants)
        if mask == "Add":
            scores = self.op(
                "Add", scores, np.float32(np.where(is_visible, 0, -1e4)), is_inner=True
            )
        elif mask:
            scores = self.op("Where", is_visible, scores, np.float32([-1e4]), is_inner=True)
        shares = self.op("Softmax", scores, axis=-1)
        if mask and self.chance(0.7):
            self.deepen_masks(self.constants[first:], self.pick(-np.inf, np.finfo(np.float32).min))
        return shares

    def deepen_masks(self, constants, lowest):
        """So that keys are skipped. No share changes, but a graph could not be drawn with these."""
        for constant in constants:
            data = numpy_helper.to_array(constant)
            if data.dtype == np.float32:
                deep = np.where(data == -1e4, np.float32(lowest), data)
                constant.CopyFrom(numpy_helper.from_array(deep, constant.name))

    def own_error(self, node, feed, data):
        """That of a masked score does not matter, and must not be taken for the others'."""
        error = super().own_error(node, feed, data)
        return error / 1e3 if node.op_type in ("Add", "Where") and data.min() < -9e3 else error

    def computed_weights(self, x):
        x = self.spatial(x)
        depth, window = x.shape[1], self.window(x, 2)
        groups = self.pick(1, 1, depth)
        shape = (self.size() if groups == 1 else depth, depth // groups, *window["kernel_shape"])
        require(np.prod(shape) <= MOST_ELEMENTS)
        return self.layer("Conv", x, self.computed(shape), group=groups, **window)


class TfliteProducts(Multiplying, TfliteDrawing):
    STEPS = TfliteDrawing.STEPS | PRODUCT_STEPS

    def __init__(self, seed, is_quantized):
        super().__init__(seed, is_quantized)
        self.type = self.type.replace("uint8", "int8")  # the reference has no such product

    def multiplied(self, a, b, turns_a, turns_b):
        # The reference merges a's batch with the wrong axis where b has one matrix for it.
        require(not (turns_a and min(a.rank, b.rank) > 2 and a.shape[-3] > b.shape[-3] == 1))
        return self.op("BATCH_MATMUL", [a, b], "BatchMatMul", adj_x=turns_a, adj_y=turns_b)

    def projected(self, x, count):
        operands = [x, *self.parameters(x, (count, x.shape[-1]), 0)]
        return self.op("FULLY_CONNECTED", operands, "FullyConnected", keep_num_dims=True)

    def weighed(self, scores, scale, is_visible):
        if self.chance(0.7):
            scores = self.op("MUL", [scores, self.literal(scale)], "Mul")
        if self.chance(0.4):
            mask = self.literal(np.float32(np.where(is_visible, 0, -30)))
            scores = self.op("ADD", [scores, mask], "Add", pot_scale_int16=False)
        return self.softmax(scores)

    def computed_weights(self, x):
        require(self.type != "int16")
        data = self.weights((self.size(), x.shape[-1]))
        require(data.size <= MOST_ELEMENTS)
        grid = self.tensor_for(data)
        if self.is_quantized:
            grid.scale, grid.zero = np.float32(max(np.abs(data).max(), 0.01) / 127), 0
        weights = self.holding(data, grid)
        self.model.inputs.append(weights.handle)
        return self.op("FULLY_CONNECTED", [x, weights, None], "FullyConnected", **self.activation())
