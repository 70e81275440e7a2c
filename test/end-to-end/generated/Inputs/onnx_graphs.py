"""Draws ONNX graphs: float, or QDQ in the form that ONNX Runtime's quantizer writes.

ONNX does not prescribe roundings, so each value carries shadows: what it becomes when every result
so far is nudged by a rounding error. How far they stray gives an output its tolerance.

A value's data and its shadows are its versions. The tape says how to compute each value's versions
from those of earlier ones, so it can be played again: on other data, or as the body of a loop.
"""

import itertools
import json

import numpy as np
import onnx
from drawing import Drawing, Unfit, Value, check_result, require
from onnx import helper, numpy_helper
from onnx_case import reference_session, write_tensors
from onnxruntime.capi import onnxruntime_pybind11_state as errors

REFUSALS = (errors.Fail, errors.InvalidArgument, errors.RuntimeException, errors.NotImplemented)
SHADOWS = 4
ML = "ai.onnx.ml"
FLOAT_NUDGE = 2e-6  # of a tensor's largest magnitude
STEP_NUDGE = 0.02  # of a quantization step
APPROXIMATED = {"Softmax", "LayerNormalization", "InstanceNormalization"}  # to within a step
CURVES = {"Sigmoid", "Tanh", "HardSwish", "Elu"}  # of a wide value: a quarter of a step


def make_model(nodes, inputs, outputs, constants):
    graph = helper.make_graph(nodes, "generated", inputs, outputs, constants)
    # Version 5 has TreeEnsemble in place of the older trees.
    domain_versions = {ML: 5 if any(node.op_type == "TreeEnsemble" for node in nodes) else 2}
    opsets = [helper.make_opsetid("", 21)]
    for domain in {node.domain for node in nodes} - {""}:
        opsets.append(helper.make_opsetid(domain, domain_versions.get(domain, 1)))
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def port(name, data):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(data.dtype), data.shape
    )


def integers(values):
    return np.array(values, np.int64)


def versions(x, known):
    """`known` has them by name, where they differ from those with which x was drawn."""
    return known.get(x.handle) or [x.data, *x.facts["shadows"]]


def exact(data):
    return [data] * (1 + SHADOWS)


def play(tape, known):
    for name, compute in tape:
        known[name] = compute(known)
    return known


class OnnxDrawing(Drawing):
    channel_axis = 1
    SPARE_STEPS = 1.01
    STEPS = {
        **{"convolution": 14, "residual": 4, "transposed_convolution": 2, "dense": 4, "pool": 6},
        **{"binary": 9, "unary": 7, "reduce": 4, "normalize": 4, "product": 1, "choose": 1},
        **{"reshape": 5, "transpose": 5, "shuffle": 1, "slice": 5, "pad": 5, "concat": 6},
        **{"resize": 2, "gather": 2, "blocks": 2, "repeat": 1},
    }

    def __init__(self, seed, is_quantized):
        super().__init__(seed)
        self.nodes, self.constants, self.inputs, self.tape = [], [], [], []
        self.numbers = itertools.count()
        self.type = self.pick("int8", "int8", "uint8", "uint8", "int16") if is_quantized else None
        self.float_share = self.pick(0, 0, 0.2)  # of results that a QDQ graph leaves unquantized

    def lists(self):
        return self.nodes, self.constants, self.tape, self.inputs, self.states

    def mark(self):
        return [len(items) for items in self.lists()]

    def undo(self, mark):
        for items, length in zip(self.lists(), mark, strict=True):
            del items[length:]

    def name(self, stem):
        return f"{stem}_{next(self.numbers)}"

    def recorded(self, name, compute, **facts):
        data, *shadows = compute({})
        self.tape.append((name, compute))
        return Value(name, data, {"shadows": shadows, **facts})

    def constant(self, data):
        self.constants.append(numpy_helper.from_array(np.asarray(data), self.name("c")))
        return self.constants[-1].name

    def node(self, kind, inputs, result=(0, 1), **attributes):
        """`result` says which of how many outputs is wanted."""
        name, (which, count) = self.name(kind), result
        outputs = [name if i == which else f"{name}_unused_{i}" for i in range(count)]
        self.nodes.append(helper.make_node(kind, inputs, outputs, **attributes))
        return name

    def nudged(self, shadows, amount):
        signs = [1, -1] + [self.random.choice([-1, 1], shadows[0].shape) for _ in shadows[2:]]
        return [np.float32(s + amount * sign) for s, sign in zip(shadows, signs, strict=True)]

    def limits(self):
        return np.iinfo(self.type).min, np.iinfo(self.type).max

    def clipped(self, stored):
        return stored

    def quantized(self, x, grid=None, nudge=STEP_NUDGE):
        low, high = self.limits()
        scale, zero = grid = grid or self.grid(x.data, low, high)
        parameters = [self.constant(scale), self.constant(np.array(zero, self.type))]
        stored = self.clipped(self.node("QuantizeLinear", [x.handle, *parameters]))

        def rounded(data):
            return np.clip(np.rint(data / scale), low - zero, high - zero) * scale

        nudge = max(nudge, 0.6) if self.type == "int16" else nudge  # its tables interpolate

        def compute(known):
            data, *shadows = versions(x, known)
            return [rounded(data) for data in (data, *self.nudged(shadows, nudge * scale))]

        x.facts["is_read"] = True
        name = self.node("DequantizeLinear", [stored, *parameters])
        return self.recorded(name, compute, grid=grid)

    def fed(self, data):
        self.inputs.append(Value(f"x{len(self.inputs)}", data, {"shadows": [data] * SHADOWS}))
        return self.inputs[-1]

    def steering(self, *choices):
        """An input that decides what runs, or where something goes."""
        x = self.fed(np.array(choices[0]))
        self.choices[x.handle] = choices
        return x

    def input(self, shape):
        low, high = self.pick((-1, 1), (-1, 1), (0, 1), (-3, 5))
        x = self.fed(self.random.uniform(low, high, shape).astype(np.float32))
        return self.quantized(x) if self.type else x

    def literal(self, data):
        x = Value(self.constant(data), data, {"shadows": [data] * SHADOWS})
        return self.quantized(x, nudge=0) if self.type else x

    def stored(self, data, scale, kind, axis):
        """A constant that is dequantized, by one scale or by one for each index of `axis`."""
        spread = scale.reshape([-1 if scale.ndim and a == axis else 1 for a in range(data.ndim)])
        zero = np.full(scale.shape, 128 if kind == "uint8" else 0, kind)
        steps = np.clip(np.rint(data / spread), -(2**30), 2**30)
        operands = [(steps + zero.flat[0]).astype(kind), scale, zero]
        name = self.node("DequantizeLinear", [self.constant(x) for x in operands], axis=axis)
        real = np.float32(steps * spread)
        return Value(name, real, {"shadows": [real] * SHADOWS})

    def parameters(self, x, shape, axis, count):
        """Weights and perhaps a bias."""
        weights = self.weights(shape, axis)
        bias = np.float32(self.random.normal(size=count) * self.pick(0, 0.3, 0.3, 1))
        has_bias = self.chance(0.75)
        if "grid" not in x.facts:
            return [weights, bias][: 1 + has_bias]
        others = tuple(a for a in range(len(shape)) if a != axis)
        reach = np.abs(weights).max(others if self.chance(0.6) and count == shape[axis] else None)
        scale = np.asarray(np.where(reach > 0, reach / 127, 1), np.float32)
        result = [self.stored(weights, scale, self.pick("int8", "int8", "uint8"), axis)]
        if has_bias:
            result.append(self.stored(bias, np.asarray(scale * x.facts["grid"][0]), "int32", 0))
        return result

    def names(self, operands):
        """An operand is a Value, plain data or None."""
        return [
            x.handle if isinstance(x, Value) else "" if x is None else self.constant(x)
            for x in operands
        ]

    def own_error(self, node, feed, data):
        """Of an operator's float result, as a share of its largest magnitude."""
        return FLOAT_NUDGE

    def evaluated(self, node, name, operands):
        """That result of the node, before it is quantized."""
        values = {x.handle: x for x in operands if isinstance(x, Value)}
        ports = [port(key, x.data) for key, x in values.items()]
        constants = [x for x in self.constants if x.name in node.input and x.name not in values]
        result = [helper.make_empty_tensor_value_info(name)]

        def compute(known):
            columns = zip(
                *[map(np.asarray, versions(x, known)) for x in values.values()], strict=True
            )
            feeds = [dict(zip(values, column, strict=True)) for column in columns]
            data, *shadows = [session.run(None, feed)[0] for feed in feeds]
            if data.dtype != np.float32:
                return [data, *shadows]
            check_result(data)
            error = self.own_error(node, feeds[0], data) * np.abs(data).max()
            return [data, *self.nudged(shadows, error)]

        try:
            session = reference_session(make_model([node], ports, result, constants))
            y = self.recorded(name, compute)
        except REFUSALS as error:
            raise Unfit from error
        for x in values.values():
            x.facts["is_read"] = True
        # What docs/reference/numerics.md allows for the next quantization, in steps.
        kind, wide = node.op_type, [x for x in values.values() if "grid" not in x.facts]
        own = 0.6 if kind in APPROXIMATED else 0.27 if kind in CURVES and wide else STEP_NUDGE
        y.facts["nudge"] = max([own, *(x.facts.get("nudge", 0) for x in wide)])
        return y

    def op(self, kind, *operands, moves=False, is_inner=False, reads=(), **attributes):
        """One that `moves` tends to keep its grid, and `reads` are the values that a subgraph
        uses."""
        name = self.node(kind, self.names(operands), **attributes)
        y = self.evaluated(self.nodes[-1], name, (*operands, *reads))
        if not self.type or y.data.dtype != np.float32 or is_inner or self.chance(self.float_share):
            return y
        grid = operands[0].facts.get("grid") if moves and self.chance(0.85) else None
        return self.quantized(y, grid, y.facts["nudge"])

    def layer(self, kind, *operands, **attributes):
        """An operator, then perhaps an activation before its result is quantized."""
        if self.chance(0.5):
            return self.op(kind, *operands, **attributes)
        return self.unary(self.op(kind, *operands, is_inner=True, **attributes))

    def window(self, x, most_dilation):
        taps = [self.pick(1, 1, 2, 3, 3, 3, 4, 5) for _ in x.shape[2:]]
        dilations = [self.pick(1, 1, 1, self.between(1, most_dilation)) for _ in taps]
        pads = [self.pick(0, k // 2, k // 2, self.between(0, k - 1)) for k in taps * 2]
        for axis, size in enumerate(x.shape[2:]):
            if (taps[axis] - 1) * dilations[axis] >= size + sum(pads[axis :: len(taps)]):
                taps[axis], pads[axis], pads[axis + len(taps)] = 1, 0, 0
        strides = [self.pick(1, 1, 1, 1, 2, 2, 3) for _ in taps]
        return {"kernel_shape": taps, "dilations": dilations, "pads": pads, "strides": strides}

    def spatial(self, x):
        return x if x.rank >= 3 else self.as_image(x)

    def convolution(self, x, keeps_shape=False):
        x = self.spatial(x)
        depth, window = x.shape[1], self.window(x, 3)
        groups = self.pick(1, 1, 1, depth, self.pick(*[n for n in (1, 2, 3, 4) if depth % n == 0]))
        count = self.channels() if groups == 1 else groups * self.pick(1, 1, 1, 2, 3)
        if keeps_shape:
            count, window = depth, {"kernel_shape": window["kernel_shape"]}
            window["auto_pad"] = self.pick("SAME_UPPER", "SAME_LOWER")
        elif self.chance(0.1):
            window["pads"] = [self.between(0, 4) + pad for pad in window["pads"]]
        shape = (count, depth // groups, *window["kernel_shape"])
        require(np.prod(shape) < 40000)
        return self.layer("Conv", x, *self.parameters(x, shape, 0, count), group=groups, **window)

    def transposed_convolution(self, x):
        x = self.spatial(x)
        groups, window = self.pick(1, 1, x.shape[1]), self.window(x, 2)
        window["output_padding"] = [self.between(0, stride - 1) for stride in window["strides"]]
        shape = (x.shape[1], self.pick(1, 2, 3, 8) if groups == 1 else 1, *window["kernel_shape"])
        parameters = self.parameters(x, shape, 1, shape[1] * groups)
        return self.layer("ConvTranspose", x, *parameters, group=groups, **window)

    def dense(self, x):
        count = self.channels()
        if self.chance(0.4) or x.data.size * count > 40000:
            weights, *bias = self.parameters(x, (x.shape[-1], count), 1, count)
            y = self.op("MatMul", x, weights, is_inner=bool(bias) and self.chance(0.5))
            return self.layer("Add", y, *bias) if bias else y
        x = self.op("Flatten", x, moves=True)
        flipped = self.between(0, 1)
        shape = (count, x.shape[1]) if flipped else (x.shape[1], count)
        return self.layer("Gemm", x, *self.parameters(x, shape, 1 - flipped, count), transB=flipped)

    def product(self, x):
        require(x.rank >= 2)
        other = self.partner(x, lambda shape: shape == x.shape)
        order = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
        return self.op("MatMul", x, self.transposed(other, order))

    def pool(self, x):
        x = self.spatial(x)
        window = self.window(x, 1) | {"ceil_mode": self.pick(0, 0, 1)}
        # ONNX Runtime's last window differs from the specification's where it passes the padding.
        if window["ceil_mode"]:
            window["pads"] = [0] * len(window["pads"])
            window["strides"] = np.minimum(window["strides"], window["kernel_shape"]).tolist()
        if self.chance(0.25):
            return self.op(self.pick("GlobalAveragePool", "GlobalMaxPool"), x)
        if self.chance(0.5):
            return self.pooled("MaxPool", x, window)
        # And when it counts padding, it confuses one side's with another's.
        counts_padding = self.between(0, 1) * (not window["ceil_mode"])
        if counts_padding:
            window["pads"] = [min(window["kernel_shape"]) // 2] * len(window["pads"])
        return self.pooled("AveragePool", x, window | {"count_include_pad": counts_padding})

    def pooled(self, kind, x, window):
        """ONNX Runtime makes up a window where none fits."""
        padded = np.reshape(window["pads"], (2, -1)).sum(0) + x.shape[2:]
        require((padded >= window["kernel_shape"]).all())
        return self.op(kind, x, moves=True, **window)

    def binary(self, x, other=None):
        operands = [x, other or self.broadcast_partner(x)][:: self.pick(1, -1)]
        return self.layer(
            self.pick("Add", "Add", "Add", "Mul", "Mul", "Sub", "Max", "Min"), *operands
        )

    def unary(self, x):
        kind = self.pick(
            *["Relu", "Relu", "Relu", "Clip", "Clip", "LeakyRelu", "PRelu", "Sigmoid", "Tanh"],
            *["HardSwish", "HardSigmoid", "Abs", "Neg", "Elu", "Identity"],
        )
        if kind == "Clip":
            return self.op(
                kind, x, *map(np.array, np.float32(self.pick((0, 6), (-1, 1), (0.2, 0.7))))
            )
        if kind == "PRelu":
            shape = x.shape[1:2] + (1,) * (x.rank - 2)
            return self.op(kind, x, self.literal(np.asarray(self.random.normal(size=shape), "f")))
        return self.op(kind, x)

    def choose(self, x):
        condition = self.op("Greater", x, self.literal(np.float32([self.random.normal()])))
        return self.op("Where", condition, self.broadcast_partner(x), self.broadcast_partner(x))

    def reduce(self, x):
        kind = "Reduce" + self.pick("Mean", "Mean", "Sum", "Max", "Min", "L2")
        return self.op(kind, x, integers(self.axes(x)), keepdims=self.pick(0, 1, 1))

    def normalize(self, x):
        kind = self.pick("Softmax", "Batch", "Batch", "Layer", "Instance")
        if kind == "Softmax" or x.rank < 3:
            return self.op("Softmax", x, axis=self.between(-x.rank, x.rank - 1))
        # ONNX Runtime cancels the mean against the data, and is no reference where it dominates.
        rows = x.data.reshape(-1, x.shape[-1] if kind == "Layer" else x.data[0, 0].size)
        require(kind == "Batch" or (rows.mean(1) ** 2 < 25 * (rows.var(1) + 0.01)).all())
        count = x.shape[-1 if kind == "Layer" else 1]
        operands = list(np.float32(self.random.normal(size=(3, count))))
        operands[0][self.random.random(count) < 0.1] = 0
        operands.append(np.float32(self.random.uniform(0.3, 2, count)))
        operands = operands if kind == "Batch" else operands[:2]
        return self.op(kind + "Normalization", x, *operands, epsilon=0.01)

    def reshaped(self, x, shape):
        return self.op("Reshape", x, integers(shape), moves=True)

    def transposed(self, x, order):
        return self.op("Transpose", x, perm=order, moves=True)

    def sliced(self, x, starts, ends, steps):
        return self.op("Slice", x, *map(integers, (starts, ends, range(x.rank), steps)), moves=True)

    def padded(self, x, amounts):
        mode = self.pick("constant", "constant", "constant", "reflect", "edge")
        require(mode != "reflect" or (amounts.max(1) < x.shape).all())
        fill = np.array(self.pick(0, 0, 0, 0.5, -2), np.float32)
        return self.op("Pad", x, integers(amounts.T.ravel()), fill, mode=mode, moves=True)

    def joined(self, parts, axis):
        return self.op("Concat", *parts, axis=axis, moves=self.chance(0.3))

    def resize(self, x):
        scales = np.float32([1, 1, self.pick(1, 2, 2, 3), self.pick(1, 2, 2, 4)])
        if self.chance(0.5):
            style = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            return self.op("Resize", self.as_image(x), None, scales, moves=True, **style)
        return self.op("Resize", self.as_image(x), None, scales, moves=True, mode="linear")

    def gather(self, x):
        axis = self.between(0, x.rank - 1)
        indices = self.random.integers(-x.shape[axis], x.shape[axis], self.pick((), (1,), (5,)))
        return self.op("Gather", x, integers(indices), axis=axis, moves=True)

    def blocks(self, x):
        x = self.as_image(x)
        if x.shape[1] % 4:
            require(x.shape[2] % 2 == x.shape[3] % 2 == 0)
            return self.op("SpaceToDepth", x, blocksize=2, moves=True)
        return self.op("DepthToSpace", x, blocksize=2, mode=self.pick("DCR", "CRD"), moves=True)

    def repeat(self, x):
        return self.op("Tile", x, integers([self.pick(1, 1, 2, 3) for _ in x.shape]), moves=True)

    def write(self, folder, outputs):
        results = [*outputs, *(y for _, y in self.states)]
        ports = [[port(x.handle, x.data) for x in side] for side in (self.inputs, results)]
        model = make_model(self.nodes, *ports, self.constants)
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(model, folder / "model.onnx")
        session, tolerances = reference_session(model), np.zeros(len(outputs))
        state = {x.handle: np.zeros_like(x.data) for x, _ in self.states}
        known = {name: exact(data) for name, data in state.items()}
        for number in range(self.DATA_SETS):
            fed = [x for x in self.inputs if x.handle not in state]
            inputs = {x.handle: self.input_data(x.handle, x.data, number) for x in fed}
            got = dict(
                zip([y.handle for y in results], session.run(None, inputs | state), strict=True)
            )
            data_set = folder / f"test_data_set_{number}"
            write_tensors(data_set, "input", inputs)
            write_tensors(data_set, "output", {y.handle: got[y.handle] for y in outputs})
            play(self.tape, known := known | {name: exact(data) for name, data in inputs.items()})
            tolerances = np.maximum(tolerances, [self.tolerance(y, known) for y in outputs])
            state = {x.handle: got[y.handle] for x, y in self.states}
            known = {x.handle: known[y.handle] for x, y in self.states}
        (folder / "case.json").write_text(json.dumps({"rtol": 1e-4, "atol": list(tolerances)}))
        self.flags += [f"--state={x.handle}={y.handle}" for x, y in self.states]

    def tolerance(self, y, known):
        data, *shadows = versions(y, known)
        strayed = max(np.abs(shadow - data).max() for shadow in shadows)
        return 2 * strayed + self.SPARE_STEPS * y.facts.get("grid", [0])[0] + 1e-6


class NarrowDrawing(OnnxDrawing):
    """QCDQ: a Clip leaves activations 4, 2 or 1 bits, so that they are stored packed."""

    SPARE_STEPS = 0.01

    def __init__(self, seed, is_quantized):
        super().__init__(seed, is_quantized)
        self.type, self.levels = self.pick("int8", "uint8"), self.pick(16, 16, 16, 4, 4, 2)

    def channels(self):
        return self.pick(8, 8, 16, 24, super().channels())

    def limits(self):
        low = -self.levels // 2 if self.type == "int8" else 0
        return low, low + self.levels - 1

    def clipped(self, stored):
        bounds = [self.constant(np.array(limit, self.type)) for limit in self.limits()]
        return self.node("Clip", [stored, *bounds])
