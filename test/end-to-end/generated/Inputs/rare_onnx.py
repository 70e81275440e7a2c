"""ONNX graphs that mix the usual steps with rarer operators, recurrences and control flow."""

import numpy as np
from drawing import require
from forests import numbered_forest, random_forest, random_machine
from onnx import TensorProto, helper, numpy_helper
from onnx_graphs import ML, OnnxDrawing, integers


def body(nodes, inputs, outputs, **constants):
    """A node is (result, operator, operands...), and a port (name, type, shape)."""
    ports = [
        [helper.make_tensor_value_info(name, kind, shape) for name, kind, shape in side]
        for side in (inputs, outputs)
    ]
    constants = [numpy_helper.from_array(data, name) for name, data in constants.items()]
    nodes = [helper.make_node(kind, names, [result]) for result, kind, *names in nodes]
    return helper.make_graph(nodes, "body", *ports, constants)


def real(name, shape=None):
    return name, TensorProto.FLOAT, shape


def flag(name):
    return name, TensorProto.BOOL, ()


class RareOnnxDrawing(OnnxDrawing):
    STEPS = OnnxDrawing.STEPS | {
        **{"curve": 9, "quotient": 4, "variadic": 3, "split": 5, "expand": 3, "running_total": 3},
        **{"rare_reduce": 4, "rare_normalize": 4, "rare_pool": 4, "rare_resize": 4, "einsum": 3},
        **{"scaled_gemm": 3, "attention": 2, "top": 2, "scatter": 4, "triangle": 1, "crop": 2},
        **{"recurrence": 5, "branch": 2, "loop": 2, "scan": 2, "estimator": 3, "imputed": 1},
        **{"ngrams": 1, "support_vectors": 2, "vectorized": 1, "classifier": 2, "encoded": 2},
    }

    def normal(self, *shape):
        return np.asarray(self.random.normal(size=shape), np.float32)

    def positive(self, x):
        size = self.op("Abs", x, is_inner=True)
        return self.op("Add", size, self.literal(np.float32([0.5])), is_inner=True)

    def curve(self, x):
        kind = self.pick(
            *["Gelu", "Erf", "Exp", "Softplus", "Softsign", "Selu", "Celu", "Mish", "Sin", "Atan"],
            *["Sqrt", "Log", "Reciprocal", "Pow"],
        )
        require(np.abs(x.data).max() < 10)
        if kind == "Pow":
            return self.op(kind, x, np.array(self.pick(2, 2, 3), np.float32))
        return self.op(kind, self.positive(x) if kind in ("Sqrt", "Log", "Reciprocal") else x)

    def quotient(self, x):
        return self.layer("Div", x, self.positive(self.broadcast_partner(x)))

    def variadic(self, x):
        others = [self.partner(x, lambda shape: shape == x.shape) for _ in range(2)]
        return self.layer(self.pick("Sum", "Mean", "Max", "Min"), x, *others)

    def split(self, x):
        axis = self.between(0, x.rank - 1)
        require(x.shape[axis] > 1)
        first = self.between(1, x.shape[axis] - 1)
        sizes = integers(self.pick([first, x.shape[axis] - first], [x.shape[axis] // 2] * 2))
        a, b = [self.op("Split", x, sizes, axis=axis, moves=True, result=(i, 2)) for i in (0, 1)]
        if a.shape == b.shape and self.chance(0.5):
            return self.op("Mul", a, self.op("Sigmoid", b))
        return self.joined([self.unary(b), a], axis)

    def expand(self, x):
        shape = [self.pick(1, 2, 3, 5) if size == 1 else 1 for size in x.shape]
        return self.op("Expand", x, integers(shape), moves=True)

    def running_total(self, x):
        flags = {"exclusive": self.between(0, 1), "reverse": self.between(0, 1)}
        return self.op("CumSum", x, integers(self.between(0, x.rank - 1)), **flags)

    def rare_reduce(self, x):
        kind = "Reduce" + self.pick("L1", "SumSquare", "LogSumExp")
        require(np.abs(x.data).max() < 30)
        return self.op(kind, x, integers(self.axes(x)), keepdims=self.pick(0, 1, 1))

    def rare_normalize(self, x):
        kind, axis = self.pick("LogSoftmax", "LRN", "Rms"), self.between(0, x.rank - 1)
        if kind == "LRN":
            return self.op(kind, self.as_image(x), size=self.pick(1, 3, 5), alpha=0.1)
        if kind == "LogSoftmax":
            return self.op(kind, x, axis=axis)
        square = self.op("Mul", x, x, is_inner=True)
        mean = self.op("ReduceMean", square, integers([axis]), is_inner=True)
        return self.op("Div", x, self.op("Sqrt", self.positive(mean), is_inner=True))

    def rare_pool(self, x):
        x = self.spatial(x)
        window = self.window(x, 3)
        window["pads"] = [0] * len(window["pads"])
        require(((np.array(window["kernel_shape"]) - 1) * window["dilations"] < x.shape[2:]).all())
        return self.op(self.pick("MaxPool", "AveragePool", "LpPool"), x, **window)

    def rare_resize(self, x):
        x = self.as_image(x)
        sizes = integers([*x.shape[:2], self.between(2, 12), self.between(2, 12)])
        style = {"mode": self.pick("linear", "linear", "cubic")}
        style["coordinate_transformation_mode"] = self.pick(
            "half_pixel", "align_corners", "asymmetric", "pytorch_half_pixel"
        )
        return self.op("Resize", x, None, None, sizes, moves=True, **style)

    def einsum(self, x):
        axis, count = self.between(0, x.rank - 1), self.pick(1, 3, 4, 8)
        letters = "abcde"[: x.rank]
        result = "".join(self.random.permutation(list(letters.replace(letters[axis], "z"))))
        weights = self.literal(self.weights((count, x.shape[axis])))
        return self.layer("Einsum", x, weights, equation=f"{letters},z{letters[axis]}->{result}")

    def scaled_gemm(self, x):
        x, flipped, count = self.reshaped(x, (-1, x.shape[-1])), self.between(0, 1), self.channels()
        rows, depth = x.shape[:: 1 - 2 * flipped]
        weights = self.literal(self.weights((depth, count), 1))
        addend = self.literal(self.normal(*self.pick((count,), (rows, 1), (rows, count))))
        factors = {"alpha": self.pick(1.0, 0.5, -2.0), "beta": self.pick(1.0, 0.25, 0.0)}
        return self.layer("Gemm", x, weights, addend, transA=flipped, **factors)

    def attention(self, x):
        require(x.rank >= 2)
        return self.op("MatMul", self.op("Softmax", self.product(x)), x)

    def top(self, x):
        axis = self.between(0, x.rank - 1)
        count = integers([self.between(1, min(x.shape[axis], 5))])
        order = {"axis": axis, "largest": self.between(0, 1)}
        return self.op("TopK", x, count, moves=True, result=(0, 2), **order)

    @property
    def has_numbered_trees(self):
        """No opset has both TreeEnsemble and the older trees."""
        return self.seed % 3 == 0

    def estimator(self, x):
        count, features = self.pick(1, 2, 5), x.shape[-1]
        rows = self.op("Reshape", x, integers([-1, features]), is_inner=True)
        if self.chance(0.3):
            weights = {
                "coefficients": self.normal(count * features),
                "intercepts": self.normal(count),
            }
            return self.op("LinearRegressor", rows, domain=ML, targets=count, **weights)
        thresholds = self.normal(20) * x.data.std()
        if self.has_numbered_trees:
            trees = numbered_forest(self.random, features, count, thresholds)
            trees["aggregate_function"] = self.between(0, 3)
            return self.op("TreeEnsemble", rows, domain=ML, n_targets=count, **trees)
        trees = random_forest(self.random, features, count, thresholds)
        trees["aggregate_function"] = self.pick("SUM", "AVERAGE", "MIN", "MAX")
        return self.op("TreeEnsembleRegressor", rows, domain=ML, n_targets=count, **trees)

    def classifier(self, x):
        """Gives the scores. A label would jump at a rounding error."""
        classes, features = self.between(2, 5), x.shape[-1]
        rows = self.op("Reshape", x, integers([-1, features]), is_inner=True)
        labels = list(range(classes))
        style = {"post_transform": self.pick("NONE", "SOFTMAX", "LOGISTIC"), "result": (1, 2)}
        # The references disagree on some trees with two classes.
        if self.has_numbered_trees or classes == 2 or self.chance(0.3):
            style["coefficients"] = self.weights((classes, features)).ravel()
            style |= {"intercepts": self.normal(classes), "classlabels_ints": labels}
            return self.op("LinearClassifier", rows, domain=ML, **style)
        thresholds = self.normal(20) * x.data.std()
        style |= random_forest(self.random, features, classes, thresholds, "class")
        style["classlabels_int64s"] = labels
        return self.op("TreeEnsembleClassifier", rows, domain=ML, **style)

    def encoded(self, x):
        """Adds the codes of a new input of integers, some of which have none."""
        require(x.shape[-1] <= 32)
        known = self.random.permutation(x.shape[-1] + 2)[: x.shape[-1]].tolist()
        if self.chance(0.5):
            category = self.fed(self.random.integers(0, x.shape[-1] + 2, 1))
            return self.op(
                "Add", x, self.op("OneHotEncoder", category, domain=ML, cats_int64s=known)
            )
        keys = self.fed(self.random.integers(0, x.shape[-1] + 2, x.shape[-1]))
        table = {"keys_int64s": known, "values_floats": self.normal(len(known))}
        codes = self.op("LabelEncoder", keys, domain=ML, default_float=0.5, **table)
        return self.op("Add", x, codes)

    def support_vectors(self, x):
        require(np.abs(x.data).max() < 10)
        rows = self.op("Reshape", x, integers([-1, x.shape[-1]]), is_inner=True)
        kernel, classes = self.pick("LINEAR", "POLY", "RBF", "SIGMOID"), self.between(2, 4)
        sizes = [self.between(1, 6) for _ in range(classes)]
        if self.chance(0.5):
            machine = random_machine(self.random, x.shape[-1], kernel, sum(sizes))
            return self.op("SVMRegressor", rows, domain=ML, n_supports=sum(sizes), **machine)
        machine = random_machine(self.random, x.shape[-1], kernel, sum(sizes), classes)
        machine |= {"vectors_per_class": sizes, "classlabels_ints": list(range(classes))}
        return self.op("SVMClassifier", rows, domain=ML, result=(1, 2), **machine)

    def vectorized(self, x):
        rows = self.op("Reshape", x, integers([-1, x.shape[-1]]), is_inner=True)
        widths = [x.shape[-1], self.between(1, x.shape[-1] + 2)]
        return self.op("FeatureVectorizer", rows, rows, domain=ML, inputdimensions=widths)

    def imputed(self, x):
        rows = self.op("Reshape", x, integers([-1, x.shape[-1]]), is_inner=True)
        holes = {"imputed_value_floats": self.normal(x.shape[-1]), "replaced_value_float": np.nan}
        return self.op("Imputer", rows, domain=ML, **holes)

    def ngrams(self, x):
        """Counts in a new input of integers, one for each entry of x's last axis."""
        pairs = np.unique(self.random.integers(0, 4, (9, 2)), axis=0)
        outputs = self.random.integers(0, x.shape[-1], 3 + len(pairs))
        outputs[0] = x.shape[-1] - 1
        pool = {"pool_int64s": [3, 0, 1, *pairs.ravel().tolist()], "ngram_counts": [0, 3]}
        pool |= {"ngram_indexes": outputs.tolist(), "mode": self.pick("TF", "IDF")}
        lengths = {"min_gram_length": self.between(1, 2), "max_gram_length": 2}
        tokens = self.fed(self.random.integers(0, 4, self.between(2, 9)))
        counts = self.op(
            "TfIdfVectorizer", tokens, max_skip_count=self.between(0, 2), **pool, **lengths
        )
        return self.op("Add", x, counts)

    def scatter(self, x):
        axis = self.between(0, x.rank - 1)
        order = self.random.random(x.shape).argsort(axis)
        if self.chance(0.4):
            return self.op("GatherElements", x, order, axis=axis, moves=True)
        patch = self.slice(x)
        places = order[tuple(map(slice, patch.shape))]
        reduction = self.pick("none", "none", "add", "max")
        return self.op("ScatterElements", x, places, patch, axis=axis, reduction=reduction)

    def triangle(self, x):
        diagonal = integers(self.between(-2, 2))
        return self.op("Trilu", x, diagonal, upper=self.between(0, 1), moves=True)

    def crop(self, x):
        amounts = np.zeros((2, x.rank), int)
        for axis in self.axes(x):
            amounts[:, axis] = self.between(-(x.shape[axis] // 2), 2), self.between(0, 2)
        mode = "wrap" if amounts.min() >= 0 and (amounts < x.shape).all() else "constant"
        return self.op("Pad", x, integers(amounts.ravel()), mode=mode, moves=True)

    def recurrence(self, x):
        x = self.reshaped(x, (x.shape[-2] if x.rank > 1 else 1, -1, x.shape[-1]))
        require(x.shape[0] <= 6 and x.shape[2] <= 32 and np.abs(x.data).max() < 10)
        kind, gates = self.pick(("LSTM", 4), ("GRU", 3), ("RNN", 1))
        direction, ways = self.pick(("forward", 1), ("reverse", 1), ("bidirectional", 2))
        width = self.pick(1, 3, 4, 8)
        weights = [
            self.normal(ways, gates * width, depth) / np.float32(2 * depth**0.5)
            for depth in (x.shape[2], width)
        ]
        bias = self.pick(None, self.normal(ways, 2 * gates * width))
        start = self.pick(None, self.normal(ways, x.shape[1], width))
        style = {"direction": direction, "hidden_size": width}
        if kind == "GRU":
            style["linear_before_reset"] = self.between(0, 1)
        return self.op(kind, x, *weights, bias, None, start, result=(self.pick(0, 1), 2), **style)

    def branch(self, x):
        peak = self.op("ReduceMax", x, keepdims=1, is_inner=True)
        threshold = np.float32([peak.data.item() + self.pick(-1, 1) * (1 + abs(peak.data.item()))])
        name = self.name("branch")
        branches = {
            f"{side}_branch": body([(name + side, kind, x.handle)], [], [real(name + side)])
            for side, kind in (("then", "Relu"), ("else", "Neg"))
        }
        return self.op("If", self.op("Greater", peak, threshold), reads=[x], **branches)

    def loop(self, x):
        nodes = [("again", "Identity", "go"), ("less", "Mul", "old", "factor")]
        nodes += [("new", "Add", "less", x.handle), ("kept", "Abs", "old")]
        inputs = [("turn", TensorProto.INT64, ()), flag("go"), real("old")]
        outputs = [flag("again"), real("new"), real("kept")]
        rule = body(nodes, inputs, outputs, factor=np.tanh(self.normal(x.shape[-1])))
        which = self.between(0, 1) if x.rank < 5 else 0
        operands = integers(self.between(1, 3)), np.array(True), x
        return self.op("Loop", *operands, body=rule, result=(which, 2))

    def scan(self, x):
        axis = self.between(0, x.rank - 1)
        require(x.rank > 1 and x.shape[axis] <= 8)
        nodes = [("new", self.pick("Max", "Sub"), "entry", "old"), ("kept", "Identity", "new")]
        start = self.normal(*x.shape[:axis], *x.shape[axis + 1 :])
        ports = [real(name, start.shape) for name in ("old", "entry", "new", "kept")]
        rule = body(nodes, ports[:2], ports[2:])
        style = {"num_scan_inputs": 1, "scan_input_axes": [axis], "scan_output_axes": [axis]}
        style["scan_input_directions"] = [self.between(0, 1)]
        return self.op("Scan", start, x, body=rule, result=(self.between(0, 1), 2), **style)
