"""TFLite graphs with volumes, selections, scatters and StableHLO's operators. The file may also
spell a step in another way than the reference sees it: with sparse or compressed weights, or as a
subgraph."""

import numpy as np
from drawing import Value, check_result, require
from rare_tflite import RareTfliteDrawing
from tflite_encodings import by_huffman, by_palette, by_pruning, sparse
from tflite_graphs import SAME, VALID, evaluate, real
from tflite_model import Tensor, constant, like

INT32 = Tensor((), "int32")
STABLEHLO_NAMES = {"ADD": "ADD", "MUL": "MULTIPLY", "MAXIMUM": "MAXIMUM", "MINIMUM": "MINIMUM"}
WINDOW_FUNCTIONS = {1: "ADD", 3: "MINIMUM", 4: "MAXIMUM"}


def is_sorted_vector(data):
    return data.ndim == 1 and (np.diff(data) >= 0).all()


class IndexingTfliteDrawing(RareTfliteDrawing):
    STEPS = RareTfliteDrawing.STEPS | {
        **{"top": 4, "volume": 5, "scatter": 4, "segments": 4, "diagonal": 3, "spread": 4},
        **{"windows": 4, "slices": 4, "sequences": 2, "angle": 2, "levels": 4, "suppress": 3},
        **{"both_ways": 3, "local_response": 2, "bits": 2},
    }

    def __init__(self, seed, is_quantized):
        super().__init__(seed, is_quantized)
        self.bitwise = {}  # by its result: the name and inputs that an operator has in the file

    def filler(self, x):
        data = x.handle.values.ravel()[0]
        tensor = constant(data, x.handle.type, scale=x.handle.scale, zero=x.handle.zero)
        return Value(tensor, real(tensor, tensor.data))

    def top(self, x):
        count = self.between(1, x.shape[-1])
        values = np.flip(np.sort(x.handle.values), -1)[..., :count]
        result = like(x.handle, shape=values.shape, values=values)
        self.model.op("TOPK_V2", [x.handle, count], [result, like(INT32)])
        x.facts["is_read"] = True
        return Value(result, real(result, values))

    def volume(self, x):
        require(not self.is_quantized)
        x = self.as_image(x)
        depth = self.pick(*[n for n in (1, 2, 3, 4, 5) if x.shape[1] % n == 0])
        x = self.reshaped(x, (x.shape[0], -1, depth, *x.shape[2:]))
        taps, strides = ([self.pick(1, 2, top) for _ in "dhw"] for top in (3, 1))
        fields = {f"stride_{axis}": n for axis, n in zip("dhw", strides, strict=True)}
        count = self.pick(1, 3, 4, 8)
        bias = np.float32(self.random.normal(size=count))
        if self.chance(0.3):
            shape = [x.shape[0], *np.multiply(x.shape[1:4], strides), count]
            operands = [shape, self.weights((*taps, count, x.shape[4]), 3), x, bias]
            return self.op("CONV_3D_TRANSPOSE", operands, "Conv3D", padding=SAME, **fields)
        fields |= {f"dilation_{axis}_factor": self.pick(1, 1, 2) for axis in "dhw"}
        fields |= {"padding": self.pick(SAME, SAME, VALID), **self.activation()}
        operands = [x, self.weights((*taps, x.shape[4], count), 4), bias]
        return self.op("CONV_3D", operands, "Conv3D", **fields)

    def scatter(self, x):
        require(not self.is_quantized)  # the reference takes a stored 0 for a real one
        if x.data.size <= 64 and self.chance(0.5):
            places = np.sort(self.random.choice(100, x.data.size, replace=False))
            operands = [places, [100], self.reshaped(x, (-1,)), self.filler(x)]
            return self.op("SPARSE_TO_DENSE", operands, "SparseToDense")
        axis, sizes = self.between(1, x.rank), [self.pick(1, 3, 4) for _ in range(self.pick(1, 2))]
        places = self.random.integers(0, sizes, (*x.shape[:axis], len(sizes)))
        return self.op("SCATTER_ND", [places, x, [*sizes, *x.shape[axis:]]])

    def segments(self, x):
        require(not self.is_quantized)
        kind = self.pick("SUM", "MAX", "MIN", "PROD")
        shape = x.shape[: 1 if kind == "PROD" else self.between(1, x.rank)]
        count = self.between(1, min(np.prod(shape), 4))
        segments = np.arange(np.prod(shape)) % count
        segments = self.pick(np.sort, self.random.permutation)(segments).reshape(shape)
        return self.op(f"UNSORTED_SEGMENT_{kind}", [x, segments, count])

    def diagonal(self, x):
        if not x.handle.zero and x.rank <= 4 and self.chance(0.5):
            return self.moved("MATRIX_DIAG", x)
        require(x.rank >= 2)
        shape = (*x.shape[:-2], min(x.shape[-2:]))
        return self.moved("MATRIX_SET_DIAG", x, [self.alike(x, self.input(shape))])

    def spread(self, x):
        between = [self.pick(0, 0, 0, 1, 2) for _ in x.shape]
        if self.chance(0.4):
            return self.moved("DILATE", x, [np.add(between, 1), self.filler(x)])
        low, high = ([self.pick(0, 0, 2, -(n > 2)) for n in x.shape] for _ in range(2))
        fields = {"edge_padding_low": low, "edge_padding_high": high, "interior_padding": between}
        return self.moved("STABLEHLO_PAD", x, [self.filler(x)], "StablehloPad", **fields)

    def windows(self, x):
        function = self.pick(3, 4) if self.is_quantized else self.pick(*WINDOW_FUNCTIONS)
        taps = [self.between(1, min((n + 1) // 2, 3)) for n in x.shape]
        steps = [[self.pick(1, 1, 2) for _ in x.shape] for _ in range(2)]
        operands = [self.filler(x), *(constant(sizes, "int64") for sizes in (taps, *steps))]
        return self.moved("REDUCE_WINDOW", x, operands, "ReduceWindow", reduce_function=function)

    def slices(self, x):
        require(not self.is_quantized and x.rank <= 4)
        axis, sizes = self.between(0, x.rank - 1), [self.between(1, n) for n in x.shape]
        starts = self.random.integers(0, x.shape[axis], (3, 1))
        fields = {"offset_dims": [*range(1, x.rank + 1)], "collapsed_slice_dims": []}
        fields |= {"start_index_map": [axis], "index_vector_dim": 1, "slice_sizes": sizes}
        y = Tensor((3, *sizes))  # LiteRT takes the rank from the file
        y.values = evaluate("STABLEHLO_GATHER", [x.handle, starts], y, "StablehloGather", fields)
        check_result(y.values)
        self.model.op("STABLEHLO_GATHER", [x.handle, starts], y, "StablehloGather", **fields)
        x.facts["is_read"] = True
        return Value(y, y.values)

    def sequences(self, x):
        require(x.rank >= 2)
        time, batch = self.random.permutation(x.rank)[:2]
        lengths = self.random.integers(1, x.shape[time] + 1, x.shape[batch])
        fields = {"seq_dim": time, "batch_dim": batch}
        return self.moved("REVERSE_SEQUENCE", x, [lengths], "ReverseSequence", **fields)

    def angle(self, x):
        require(not self.is_quantized)
        return self.op("ATAN2", [x, self.positive(self.partner(x, lambda shape: shape == x.shape))])

    def local_response(self, x):
        """With a smaller radius the reference leaves out a channel."""
        require(not self.is_quantized)
        x = self.as_image(x)
        fields = {"radius": x.shape[3], "bias": 2.0, "alpha": 0.1, "beta": self.pick(0.5, 0.75)}
        return self.op("LOCAL_RESPONSE_NORMALIZATION", [x], "LocalResponseNormalization", **fields)

    def both_ways(self, x):
        require(not self.is_quantized and x.rank >= 2 and x.data.size <= 30 * x.shape[-1])
        require(np.abs(x.data).max() < 10)
        x, cells = self.reshaped(x, (1, -1, x.shape[-1])), self.pick(1, 3, 8)

        def parameters(gates):
            matrices = [self.weights((cells, n)) / 2 for n in (x.shape[2], cells) for _ in gates]
            return matrices, [np.float32(self.random.normal(size=cells)) for _ in gates]

        states = [Tensor((1, cells), is_variable=True) for _ in range(4)]
        kind, operands = self.pick("LSTM", "RNN"), [x]
        for state in states[:2]:
            matrices, biases = parameters("ifco" if kind == "LSTM" else "h")
            if kind == "LSTM":
                operands += [*matrices, None, None, None, *biases, None, None]
            else:
                operands += [*matrices, *biases, state]
        operands += [*states, *[None] * 9] if kind == "LSTM" else [None] * 3
        fields = {"time_major": False, "merge_outputs": True, "fused_activation_function": 4}
        options = f"BidirectionalSequence{kind}"
        return self.op(f"BIDIRECTIONAL_SEQUENCE_{kind}", operands, options, **fields)

    def suppress(self, x):
        """Chooses among x's last axis, by boxes and scores that are new inputs."""
        require(not self.is_quantized and x.shape[-1] <= 70)
        boxes, scores = self.input((x.shape[-1], 4)), self.input(x.shape[-1:])
        operands = [boxes.handle, scores.handle, self.pick(1, 3, 8), self.pick(0.1, 0.4), 0.2]
        kind, results = "NON_MAX_SUPPRESSION_V4", [like(INT32), like(INT32)]
        if self.chance(0.5):
            kind, results = "NON_MAX_SUPPRESSION_V5", [like(INT32), Tensor(), like(INT32)]
            operands.append(self.pick(0.0, 0.3))
        chosen = results[0]
        chosen.values = evaluate(kind, operands, results, None, {})
        chosen.shape = chosen.values.shape
        self.model.op(kind, operands, results)
        return self.moved("GATHER", x, [chosen], "Gather", axis=x.rank - 1)

    def levels(self, x):
        """These jump, so they take a new input, which has no rounding errors."""
        require(not self.is_quantized)
        y, kind = self.input(x.shape), self.pick("FAKE_QUANT", "BUCKETIZE", "BITCAST")
        if kind == "FAKE_QUANT":
            y = self.op(kind, [y], "FakeQuant", min=-0.7, max=2.1, num_bits=self.pick(2, 4, 8))
        elif kind == "BUCKETIZE":
            y = self.op("CAST", [self.op(kind, [y], "Bucketize", INT32, boundaries=[-0.5, 0, 0.3])])
        else:
            parts = self.op(kind, [y], grid=Tensor((), "uint8"))
            amounts = constant(self.random.integers(0, 8, parts.shape), "uint8")
            parts = self.moved("RIGHT_SHIFT", parts, [amounts])
            y = self.op("REDUCE_MAX", [self.op("CAST", [parts]), [-1]], "Reducer")
        return self.binary(x, y)

    def bits(self, x):
        """The reference lacks StableHLO's bitwise operators, so it sees them as arithmetic."""
        require(not self.is_quantized)
        y = self.op("CAST", [self.op("MUL", [self.input(x.shape), 6.0], "Mul")], grid=INT32)
        shifts = self.random.integers(0, 4, y.shape)
        low = self.op("FLOOR_MOD", [y, 2**shifts], grid=INT32)
        high = self.op("MUL", [y, 2**shifts], "Mul", INT32)
        both = self.op("ADD", [low, high], "Add", INT32)
        self.bitwise[low.handle] = "STABLEHLO_AND", [y.handle, 2**shifts - 1]
        self.bitwise[high.handle] = "STABLEHLO_SHIFT_LEFT", [y.handle, shifts]
        self.bitwise[both.handle] = "STABLEHLO_OR", [low.handle, high.handle]
        return self.binary(x, self.op("MUL", [self.op("CAST", [both]), 1 / 64], "Mul"))

    def stored_otherwise(self, weights):
        """A tensor to stand for `weights`, after the operator that restores it."""
        encoders = [by_pruning] if weights.type in ("float32", "int8") else []
        if weights.type == "int8" and 1 < len(np.unique(weights.data)) <= 128:
            encoders += [by_palette, lambda tensor: by_huffman(tensor, 32)]
        if encoders and self.chance(0.5):
            return self.model.op("TFLM_DECODE", self.pick(*encoders)(weights), like(weights))
        levels = [level for level in range(weights.data.ndim) if self.chance(0.5)]
        stored = sparse(weights, levels, self.random.permutation(weights.data.ndim).tolist())
        return self.model.op("DENSIFY", [stored], like(weights)) if self.chance(0.5) else stored

    def subgraph_of(self, name, inputs, outputs, options=None, **fields):
        """Its index. It takes the inputs that are not constant."""
        subgraph, index = self.model.subgraph()
        copies = {x: like(x) for x in inputs if x and x.data is None}
        subgraph.inputs += copies.values()
        results = [like(y) for y in outputs]
        subgraph.op(name, [copies.get(x, x) for x in inputs], results, options, **fields)
        subgraph.output(*results)
        return index

    def combiner(self, name, x):
        scalars = [like(x, shape=()) for _ in range(3)]
        return self.subgraph_of(name, scalars[:2], scalars[2:])

    def respell(self, name, inputs, outputs, options, fields):
        """Adds the operator to the model, or others that do the same."""
        x, add = inputs[0], self.model.op
        if name in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED") and inputs[1].data.any():
            inputs = [x, self.stored_otherwise(inputs[1]), *inputs[2:]]
            add(name, inputs, outputs, options, **fields)
        elif name == "REDUCE_WINDOW":
            body = self.combiner(WINDOW_FUNCTIONS[fields["reduce_function"]], x)
            keys = "window_dimensions", "window_strides", "window_dilations"
            fields = {key: sizes.data for key, sizes in zip(keys, inputs[2:], strict=True)}
            fields["body_subgraph_index"] = body
            add("STABLEHLO_REDUCE_WINDOW", inputs[:2], outputs, "StablehloReduceWindow", **fields)
        elif name == "SCATTER_ND":
            rank, axes = len(x.shape) - 1, [*range(x.shape[-1])]
            fields = {"update_window_dims": [*range(rank, len(inputs[1].shape))]}
            fields |= {"inserted_window_dims": axes, "scatter_dims_to_operand_dims": axes}
            fields["update_computation_subgraph_index"] = self.combiner("ADD", inputs[1])
            inputs = [np.zeros(outputs[0].shape), x, inputs[1]]
            add(
                "STABLEHLO_SCATTER",
                inputs,
                outputs,
                "StablehloScatter",
                index_vector_dim=rank,
                **fields,
            )
        elif name == "UNSORTED_SEGMENT_SUM" and is_sorted_vector(inputs[1].data):
            add("SEGMENT_SUM", inputs[:2], outputs)
        elif name in STABLEHLO_NAMES and not self.is_quantized and not any(fields.values()):
            add(f"STABLEHLO_{STABLEHLO_NAMES[name]}", inputs, outputs)
        elif name.startswith("BIDIRECTIONAL"):
            add(name, inputs, outputs, options, **fields)
        else:
            index = self.subgraph_of(name, inputs, outputs, options, **fields)
            arguments = [*dict.fromkeys(x for x in inputs if x and x.data is None)]
            if self.chance(0.2):
                fields = {"branch_subgraph_indices": [index, index]}
                add("STABLEHLO_CASE", [1, *arguments], outputs, "StablehloCase", **fields)
            else:
                fields = {"decomposition_subgraph_index": index}
                add("STABLEHLO_COMPOSITE", arguments, outputs, "StableHLOComposite", **fields)

    def write(self, folder, outputs):
        super().write(folder, outputs)
        operators, self.model.operators = self.model.operators, []
        for name, inputs, results, _, options, fields in operators:
            if results and results[0] in self.bitwise:
                self.model.op(*self.bitwise[results[0]], results)
            elif self.chance(0.4):
                self.respell(name, inputs, results, options, fields)
            else:
                self.model.op(name, inputs, results, options, **fields)
        (folder / "model.tflite").write_bytes(self.model.pack())
