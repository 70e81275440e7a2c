"""Draws TFLite graphs, float or quantized. Quantized ones must match to the bit."""

import itertools
import json

import numpy as np
from drawing import LARGEST_VALUE, Drawing, Unfit, Value, check_result, require
from tflite_model import Model, Tensor, constant, like, run_litert, write_data

SAME, VALID = 0, 1


def evaluate(kind, operands, result, options, fields):
    """Runs one operator, and gives its first result. An operand is a Tensor, whose `values` hold an
    input's data, or data."""
    model = Model()
    fed = [x for x in operands if isinstance(x, Tensor) and x.data is None and not x.is_variable]
    model.inputs = list(dict.fromkeys(fed))
    model.op(kind, operands, result, options, **fields)
    model.output(result[0] if isinstance(result, list) else result)
    try:
        return next(run_litert(model.pack(), [[x.values for x in model.inputs]]))[0]
    except (RuntimeError, ValueError) as error:
        raise Unfit from error


def real(tensor, stored):
    if tensor.scale is None:
        return stored
    shape = [-1 if axis == tensor.axis else 1 for axis in range(stored.ndim)]
    return np.float32((stored.astype(np.int64) - tensor.zero) * np.reshape(tensor.scale, shape))


def next_float(data):
    return np.nextafter(data, np.float32(np.inf)) if data.dtype == np.float32 else data


def as_float(x):
    if not isinstance(x, Value):
        return x
    return Tensor(x.shape, values=x.data) if x.handle.data is None else constant(x.data)


class TfliteDrawing(Drawing):
    channel_axis = -1
    reference = staticmethod(run_litert)
    STEPS = {
        **{"convolution": 14, "residual": 4, "transposed_convolution": 2, "dense": 4, "pool": 6},
        **{"binary": 9, "unary": 7, "reduce": 4, "softmax": 1, "requantize": 2},
        **{"reshape": 5, "transpose": 5, "shuffle": 1, "slice": 5, "pad": 5, "concat": 6},
        **{"resize": 2, "gather": 2, "blocks": 2},
    }

    def __init__(self, seed, is_quantized):
        super().__init__(seed)
        self.model = Model(seed)
        self.type = self.pick(*["int8"] * 4, "uint8", "int16") if is_quantized else "float32"
        self.is_quantized = is_quantized

    def mark(self):
        return len(self.model.operators), len(self.model.inputs), len(self.states)

    def undo(self, mark):
        del self.model.operators[mark[0] :], self.model.inputs[mark[1] :], self.states[mark[2] :]

    def tensor_for(self, data):
        if not self.is_quantized:
            return Tensor(data.shape)
        if self.type == "int16":
            return Tensor(data.shape, self.type, self.grid(np.abs(data), 0, 32767)[0])
        limits = np.iinfo(self.type)
        return Tensor(data.shape, self.type, *self.grid(data, limits.min, limits.max))

    def holding(self, data, tensor):
        if self.is_quantized:
            limits = np.iinfo(self.type)
            data = np.clip(np.rint(data / tensor.scale) + tensor.zero, limits.min, limits.max)
        tensor.values = data.astype(self.type)
        return Value(tensor, real(tensor, tensor.values))

    def input(self, shape):
        data = self.random.uniform(*self.pick((-1, 1), (0, 1), (-3, 5)), shape)
        x = self.holding(data, self.tensor_for(data))
        self.model.inputs.append(x.handle)
        return x

    def steering(self, type, *choices):
        """An input that decides what runs, or where something goes."""
        tensor = self.model.input(np.shape(choices[0]), type, values=np.array(choices[0], type))
        self.choices[tensor] = choices
        return tensor

    def literal(self, data):
        x = self.holding(data, self.tensor_for(data))
        x.handle.data = x.handle.values
        return x

    def parameters(self, x, shape, axis):
        weights = self.weights(shape, axis)
        bias = np.float32(self.random.normal(size=shape[axis]) * self.pick(0, 0.3, 0.3, 1))
        if not self.is_quantized:
            return weights, bias
        kind, zero = ("uint8", 128) if self.type == "uint8" else ("int8", 0)
        others = tuple(a for a in range(len(shape)) if a != axis)
        is_per_channel = kind == "int8" and self.chance(0.7)
        reach = np.abs(weights).max(others if is_per_channel else None, keepdims=True)
        scale = np.float32(np.where(reach > 0, reach / 127, 0.001))
        stored = np.rint(weights / scale) + zero
        weights = constant(stored, kind, scale=scale.ravel(), zero=zero, axis=axis)
        scale = scale.ravel() * x.handle.scale
        stored = np.clip(np.rint(bias / scale), -(2**24), 2**24)
        bias = constant(stored, "int64" if self.type == "int16" else "int32", scale=scale)
        return [Value(tensor, real(tensor, tensor.data)) for tensor in (weights, bias)]

    def op(self, kind, operands, options=None, grid=None, **fields):
        """Without a `grid`, a Tensor, the result is calibrated on the operator in floats."""
        is_calibrated = self.is_quantized and not grid
        if is_calibrated:
            data = evaluate(kind, [as_float(x) for x in operands], Tensor(), options, fields)
            check_result(data)
            grid = self.tensor_for(data)
        # From this multiplier on, the reference's 64-bit rescaling shifts by a negative count.
        biases = [x.handle for x in operands if isinstance(x, Value) and x.handle.type == "int64"]
        require(all(np.max(bias.scale) < grid.scale * 2**14 for bias in biases))
        result = like(grid or Tensor(), shape=())
        tensors = [x.handle if isinstance(x, Value) else x for x in operands]
        result.values = evaluate(kind, tensors, result, options, fields)
        result.shape = result.values.shape
        check_result(result.values)
        if is_calibrated:
            # Some reference kernels overflow, and are then no reference.
            ideal = self.holding(data, like(grid)).data
            error = np.abs(real(result, result.values) - ideal).max()
            require(error < grid.scale * np.iinfo(self.type).max / 8)
        for x in operands:
            if isinstance(x, Value):
                x.facts["is_read"] = True
        self.model.op(kind, tensors, result, options, **fields)
        return Value(result, real(result, result.values))

    def moved(self, kind, x, operands=(), options=None, **fields):
        return self.op(kind, [x, *operands], options, x.handle, **fields)

    def activation(self):
        return {"fused_activation_function": self.pick(0, 0, 0, 1, 1, 2, 3)}

    def window(self):
        taps = [self.pick(1, 1, 2, 3, 3, 3, 4, 5) for _ in range(2)]
        strides = {f"stride_{axis}": self.pick(1, 1, 1, 1, 2, 2, 3) for axis in "hw"}
        return taps, {"padding": self.pick(SAME, SAME, VALID), **strides}

    def convolution(self, x, keeps_shape=False):
        x = self.as_image(x)
        depth, (taps, fields) = x.shape[3], self.window()
        fields |= {f"dilation_{axis}_factor": self.pick(1, 1, 1, 1, 2, 3) for axis in "hw"}
        fields |= self.activation()
        if keeps_shape:
            fields |= {"padding": SAME, "stride_h": 1, "stride_w": 1}
        if self.chance(0.35):
            multiplier = 1 if keeps_shape else self.pick(1, 1, 1, 2, 3)
            operands = [x, *self.parameters(x, (1, *taps, depth * multiplier), 3)]
            fields["depth_multiplier"] = multiplier
            return self.op("DEPTHWISE_CONV_2D", operands, "DepthwiseConv2D", **fields)
        shape = (depth if keeps_shape else self.channels(), *taps, depth)
        require(np.prod(shape) < 40000)
        return self.op("CONV_2D", [x, *self.parameters(x, shape, 0)], "Conv2D", **fields)

    def transposed_convolution(self, x):
        x = self.as_image(x)
        (taps, fields), count = self.window(), self.pick(1, 2, 3, 8)
        sizes = np.array(x.shape[1:3]) * [fields["stride_h"], fields["stride_w"]]
        weights, bias = self.parameters(x, (count, *taps, x.shape[3]), 0)
        operands = [[x.shape[0], *sizes, count], weights, x, bias]
        return self.op("TRANSPOSE_CONV", operands, "TransposeConv", **fields | {"padding": SAME})

    def dense(self, x):
        count, keeps = self.channels(), self.chance(0.4)
        depth = x.shape[-1] if keeps else x.data.size // x.shape[0]
        require(count * depth < 40000)
        operands = [x, *self.parameters(x, (count, depth), 0)]
        fields = {"keep_num_dims": keeps, **self.activation()}
        return self.op("FULLY_CONNECTED", operands, "FullyConnected", **fields)

    def pool(self, x):
        taps, fields = self.window()
        fields |= {"filter_height": taps[0], "filter_width": taps[1], **self.activation()}
        kind = self.pick("MAX_POOL_2D", "AVERAGE_POOL_2D")
        return self.moved(kind, self.as_image(x), (), "Pool2D", **fields)

    def binary(self, x, other=None):
        operands = [x, other or self.broadcast_partner(x)][:: self.pick(1, -1)]
        kind = self.pick("Add", "Add", "Mul", "Sub")
        fields = self.activation() | ({} if kind == "Mul" else {"pot_scale_int16": False})
        return self.op(kind.upper(), operands, kind, **fields)

    def fixed_grid(self, scale, zero):
        """For a result whose quantization is prescribed, given as for int8."""
        if self.type == "int16":
            return Tensor((), self.type, 2.0**-15)
        if self.is_quantized:
            return Tensor((), self.type, scale, zero + 128 * (self.type == "uint8"))
        return None

    def unary(self, x):
        kind = self.pick("RELU", "RELU", "RELU6", "LEAKY_RELU", "LOGISTIC", "TANH", "HARD_SWISH")
        if kind == "LEAKY_RELU":
            return self.op(kind, [x], "LeakyRelu", alpha=0.2)
        grids = {"LOGISTIC": self.fixed_grid(1 / 256, -128), "TANH": self.fixed_grid(1 / 128, 0)}
        y = self.op(kind, [x], grid=grids.get(kind))
        if kind == "HARD_SWISH" and self.is_quantized:
            # Beyond this the reference shifts a 16-bit word by more than its width.
            require(x.handle.scale > max(y.handle.scale / 512, 2e-7))
        return y

    def softmax(self, x):
        return self.op("SOFTMAX", [x], "Softmax", self.fixed_grid(1 / 256, -128), beta=1.0)

    def requantize(self, x):
        require(self.is_quantized)
        return self.op("QUANTIZE", [x], grid=self.tensor_for(x.data))

    def reduce(self, x):
        kind, keeps = self.pick("MEAN", "MEAN", "SUM", "REDUCE_MAX"), self.chance(0.6)
        require(kind != "SUM" or self.type in ("float32", "uint8"))  # LiteRT takes all for uint8
        grid = x.handle if kind == "REDUCE_MAX" else None
        return self.op(kind, [x, self.axes(x)], "Reducer", grid, keep_dims=keeps)

    def reshaped(self, x, shape):
        return self.moved("RESHAPE", x, [shape])

    def transposed(self, x, order):
        return self.moved("TRANSPOSE", x, [order])

    def sliced(self, x, starts, ends, steps):
        return self.moved("STRIDED_SLICE", x, [starts, ends, steps], "StridedSlice")

    def padded(self, x, amounts):
        if self.chance(0.25) and (amounts.max(1) < x.shape).all():
            return self.moved("MIRROR_PAD", x, [amounts], "MirrorPad", mode=self.between(0, 1))
        return self.moved("PAD", x, [amounts])

    def joined(self, parts, axis):
        grid = parts[0].handle
        for index, x in enumerate(parts):
            if (x.handle.scale, x.handle.zero) != (grid.scale, grid.zero) and grid.type != "uint8":
                parts[index] = self.op("QUANTIZE", [x], grid=grid)
        return self.op("CONCATENATION", parts, "Concatenation", grid, axis=axis)

    def resize(self, x):
        x = self.as_image(x)
        size = [self.pick(2 * n, 2 * n, self.between(1, 12)) for n in x.shape[1:3]]
        kind, options = self.pick(
            ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
            ("RESIZE_BILINEAR", "ResizeBilinear"),
        )
        style = self.pick({}, {"align_corners": True}, {"half_pixel_centers": True})
        return self.moved(kind, x, [size], options, **style)

    def gather(self, x):
        axis = self.between(0, x.rank - 1)
        indices = self.random.integers(0, x.shape[axis], self.pick(1, 5))
        return self.moved("GATHER", x, [indices], "Gather", axis=axis)

    def blocks(self, x):
        x = self.as_image(x)
        if x.shape[3] % 4:
            return self.moved("SPACE_TO_DEPTH", x, (), "SpaceToDepth", block_size=2)
        return self.moved("DEPTH_TO_SPACE", x, (), "DepthToSpace", block_size=2)

    def outputs_of_runs(self, content, data_sets, output_count):
        """The reference's, for each data set in turn, with the states carried over."""
        state, outputs = {x: np.full(x.shape, x.zero, x.type) for x, _ in self.states}, []
        feeds = ([(inputs | state)[x] for x in self.model.inputs] for inputs in data_sets)
        for got in self.reference(content, feeds):
            outputs.append(got[:output_count])
            state.update(zip(state, got[output_count:], strict=True))
        return outputs

    def write(self, folder, outputs):
        model = self.model
        model.output(*[y.handle for y in outputs], *[y for _, y in self.states])
        for number, (x, y) in enumerate(self.states):
            x.name, y.name = f"state{number}", f"next{number}"
            self.flags.append(f"--state={x.name}={y.name}")
        fed = [x for x in model.inputs if x not in dict(self.states)]
        data_sets = [
            {x: self.input_data(x, x.values, number) for x in fed}
            for number in range(self.DATA_SETS)
        ]
        content = model.pack()
        expected = self.outputs_of_runs(content, data_sets, len(outputs))
        write_data(folder, [inputs.values() for inputs in data_sets], expected)
        (folder / "model.tflite").write_bytes(content)
        if not self.is_quantized:
            everything = [*(x.data for x in self.values), *(y for got in expected for y in got)]
            largest = max(float(np.abs(data).max()) for data in everything)
            require(largest < LARGEST_VALUE)
            tolerance = {"rtol": 1e-4, "atol": 2e-5 * largest}
            (folder / "case.json").write_text(json.dumps(tolerance))
            if "--keep-state" in self.flags:
                self.require_steady(content, data_sets, expected, tolerance)

    def require_steady(self, content, data_sets, expected, tolerance):
        """Feedback can magnify the inputs' last bits until the reference itself is no measure."""
        nudged = [{x: next_float(data) for x, data in inputs.items()} for inputs in data_sets]
        again = self.outputs_of_runs(content, nudged, len(expected[0]))
        tenth = {key: value / 10 for key, value in tolerance.items()}
        for a, b in zip(itertools.chain(*again), itertools.chain(*expected), strict=True):
            require(np.allclose(a, b, **tenth))
