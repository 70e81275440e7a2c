"""TFLite graphs that mix the usual steps with rarer operators."""

import numpy as np
from drawing import Value, require
from tflite_graphs import VALID, TfliteDrawing
from tflite_model import Tensor, constant


class RareTfliteDrawing(TfliteDrawing):
    STEPS = TfliteDrawing.STEPS | {
        **{"curve": 8, "rare_binary": 9, "product": 5, "grouped": 4, "through_batch": 4},
        **{"normalize": 4, "least": 2, "choose": 2, "split": 4, "stack": 3, "box": 3},
        **{"repeat": 2, "reverse": 2, "broadcast": 2, "filled": 2, "rows": 2},
    }

    def alike(self, x, other):
        """`other`, quantized as x is."""
        grids = [(v.handle.scale, v.handle.zero) for v in (x, other)]
        return other if grids[0] == grids[1] else self.op("QUANTIZE", [other], grid=x.handle)

    def positive(self, x):
        y = self.op("ADD", [self.op("ABS", [x]), self.literal(np.float32([0.5]))], "Add")
        require(y.data.min() > 0.1)
        return y

    def curve(self, x):
        kind = self.pick("ABS", "EXP", "ELU", "GELU", "RSQRT", "RELU_N1_TO_1", "NEG", "SQUARE")
        require(np.abs(x.data).max() < 10)
        return self.op(kind, [self.positive(x) if kind == "RSQRT" else x])

    def rare_binary(self, x):
        kind = self.pick("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "PRELU", "DIV")
        other = self.broadcast_partner(x)
        if kind in ("MAXIMUM", "MINIMUM"):
            return self.moved(kind, x, [self.alike(x, other)])
        if kind == "DIV":
            return self.op(kind, [x, self.positive(other)], "Div", **self.activation())
        require(x.rank <= 4)
        return self.op(kind, [x, other])

    def product(self, x):
        require(x.rank >= 2)
        flipped = self.chance(0.3)
        if self.chance(0.5):
            other, turned = self.partner(x, lambda shape: shape == x.shape), not flipped
        else:
            turned, shape = self.chance(0.5), (x.shape[-1 - flipped], self.pick(1, 3, 8, 13))
            other = self.literal(self.weights(shape[:: 1 - 2 * turned], 1 - turned))
        return self.op("BATCH_MATMUL", [x, other], "BatchMatMul", adj_x=flipped, adj_y=turned)

    def grouped(self, x):
        x = self.as_image(x)
        groups = self.pick(*[n for n in (1, 2, 3, 4) if x.shape[3] % n == 0])
        taps, fields = self.window()
        shape = (groups * self.pick(1, 2, 3, 4), *taps, x.shape[3] // groups)
        operands = [x, *self.parameters(x, shape, 0)]
        return self.op("CONV_2D", operands, "Conv2D", **fields, **self.activation())

    def through_batch(self, x):
        """A dilated convolution, as TensorFlow writes it."""
        x, block = self.as_image(x), np.array([self.pick(1, 2, 2, 3) for _ in range(2)])
        spare = -np.array(x.shape[1:3]) % block
        y = self.moved("SPACE_TO_BATCH_ND", x, [block, np.stack([block, block + spare], 1)])
        fields = {"padding": VALID, "stride_h": 1, "stride_w": 1, **self.activation()}
        shape = (self.pick(1, 3, 8), 3, 3, x.shape[3])
        y = self.op("CONV_2D", [y, *self.parameters(y, shape, 0)], "Conv2D", **fields)
        return self.moved("BATCH_TO_SPACE_ND", y, [block, np.stack([0 * spare, spare], 1)])

    def normalize(self, x):
        if self.chance(0.5):
            require(x.rank <= 4 and np.abs(x.data).max(-1).min() > 0.01)
            return self.op("L2_NORMALIZATION", [x], "L2Norm", self.fixed_grid(1 / 128, 0))
        return self.op("LOG_SOFTMAX", [x], grid=self.fixed_grid(1 / 16, 127))

    def least(self, x):
        return self.moved("REDUCE_MIN", x, [self.axes(x)], "Reducer", keep_dims=self.chance(0.6))

    def choose(self, x):
        mask = self.random.random(x.shape[self.between(0, x.rank - 1) :]) < 0.5
        operands = [mask, x, self.alike(x, self.broadcast_partner(x))]
        return self.op("SELECT_V2", operands, grid=x.handle)

    def split(self, x):
        axis = self.between(0, x.rank - 1)
        require(x.shape[axis] % 2 == 0)
        halves = np.split(x.handle.values, 2, axis)
        grid = x.handle.type, x.handle.scale, x.handle.zero
        parts = [Tensor(half.shape, *grid, values=half) for half in halves]
        self.model.op("SPLIT", [np.array(axis), x.handle], parts, "Split", num_splits=2)
        x.facts["is_read"] = True
        a, b = map(Value, parts, np.split(x.data, 2, axis))
        return self.binary(self.unary(a), b)

    def stack(self, x):
        require(x.rank <= 4)
        other = self.alike(x, self.partner(x, lambda shape: shape == x.shape))
        return self.moved("PACK", x, [other], "Pack", values_count=2, axis=self.between(0, x.rank))

    def box(self, x):
        starts = [self.between(0, size // 2) for size in x.shape]
        rests = np.subtract(x.shape, starts)
        return self.moved("SLICE", x, [starts, [self.pick(-1, self.between(1, n)) for n in rests]])

    def repeat(self, x):
        return self.moved("TILE", x, [[self.pick(1, 1, 2, 3) for _ in x.shape]])

    def reverse(self, x):
        return self.moved("REVERSE_V2", x, [[self.between(0, x.rank - 1)]])

    def broadcast(self, x):
        shape = [self.pick(1, 2, 3, 5) if size == 1 else size for size in x.shape]
        return self.moved("BROADCAST_TO", x, [shape])

    def filled(self, x):
        amounts = np.zeros((x.rank, 2), int)
        amounts[self.axes(x)] = self.between(0, 2), self.between(0, 3)
        data = x.handle.values.ravel()[:1]
        fill = constant(data, x.handle.type, scale=x.handle.scale, zero=x.handle.zero)
        filler = Value(fill, x.data.ravel()[:1])
        return self.moved("PADV2", x, [amounts, filler])

    def rows(self, x):
        leading = x.shape[: self.between(1, x.rank)]
        return self.moved("GATHER_ND", x, [self.random.integers(0, leading, (3, len(leading)))])
