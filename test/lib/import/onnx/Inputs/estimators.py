"""Writes cases of models that scikit-learn has fitted, or of random ones, into the current
folder. The outputs are ONNX Runtime's."""

import sys
from pathlib import Path

import numpy as np
import onnx
from forests import random_forest, random_machine
from onnx import helper
from onnx_case import reference_session, write_tensors

SAMPLES, FEATURES = 40, 6
random = np.random.default_rng(0)


def write(name, model, x):
    session = reference_session(model)
    outputs = {
        port.name: np.float32([list(row.values()) for row in data]) if type(data) is list else data
        for port, data in zip(model.graph.output, session.run(None, {"X": x}), strict=True)
    }
    write_tensors(Path(name, "test_data_set_0"), "input", {"X": x})
    write_tensors(Path(name, "test_data_set_0"), "output", outputs)
    onnx.save(model, f"{name}/model.onnx")


def fitted_models():
    from skl2onnx import to_onnx
    from sklearn import compose, ensemble, impute, linear_model, pipeline, preprocessing, svm, tree

    x = random.normal(size=(200, FEATURES)).astype(np.float32)
    signal = x[:, 0] + x[:, 1] * x[:, 2] + random.normal(size=len(x))
    two, three = np.where(signal > 0, 7, -2), np.digitize(signal, [-1, 1]) * 10
    holed = np.where(random.random(x.shape) < 0.1, np.nan, x)
    whole = np.round(x).astype(np.int64)
    filled = [impute.SimpleImputer(), preprocessing.StandardScaler()]
    coded = [preprocessing.OneHotEncoder(handle_unknown="ignore")]
    columns = [("a", preprocessing.StandardScaler(), [0, 1]), ("b", "passthrough", [5, 2])]
    models = {
        "logistic": (
            pipeline.make_pipeline(*filled, linear_model.LogisticRegression()),
            holed,
            three,
        ),
        "margin": (svm.LinearSVC(), x, two),
        "ridge": (pipeline.make_pipeline(*coded, linear_model.Ridge()), whole, signal),
        "tree": (tree.DecisionTreeClassifier(), x, two),
        # With so few trees the votes often tie.
        "forest": (ensemble.RandomForestClassifier(12, random_state=0), x, three),
        "forest_of_two": (ensemble.RandomForestClassifier(10, random_state=0), x, two),
        "regression": (ensemble.ExtraTreesRegressor(3, max_depth=5), x, x[:, :2]),
        "boosted": (ensemble.GradientBoostingClassifier(n_estimators=4), x, three),
        "histogram": (ensemble.HistGradientBoostingClassifier(max_iter=4), holed, two),
        "kernel": (
            pipeline.make_pipeline(compose.ColumnTransformer(columns), svm.SVC()),
            x,
            three,
        ),
        "kernel_of_two": (svm.NuSVC(kernel="poly"), x, two),
        "novelty": (svm.OneClassSVM(), x, signal),
    }
    for name, (model, data, labels) in models.items():
        model.fit(data[SAMPLES:], labels[SAMPLES:])
        write(
            name, to_onnx(model, data[:1], target_opset={"": 17, "ai.onnx.ml": 3}), data[:SAMPLES]
        )

    named = tree.DecisionTreeClassifier().fit(x, np.where(two > 0, "walking", "sitting"))
    onnx.save(to_onnx(named, x[:1], options={"zipmap": False}), "named.onnx")


def model_of(operator, outputs, kind=onnx.TensorProto.FLOAT, **attributes):
    node = helper.make_node(operator, ["X"], outputs, domain="ai.onnx.ml", **attributes)
    port = helper.make_tensor_value_info("X", kind, [SAMPLES, FEATURES])
    graph = helper.make_graph(
        [node], "trees", [port], [onnx.ValueInfoProto(name=x) for x in outputs]
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def random_models():
    """Features often equal thresholds."""
    values = np.float32([-np.inf, -1, 0, 0.1, 1, np.inf])
    x = random.choice([*values, np.nan], (SAMPLES, FEATURES)).astype(np.float32)
    for counting in "SUM", "AVERAGE", "MIN", "MAX":
        trees = random_forest(random, FEATURES, 3, values)
        trees |= {
            "n_targets": 4,
            "aggregate_function": counting,
        }
        write(counting, model_of("TreeEnsembleRegressor", ["y"], **trees), x)
    votes = random_forest(random, FEATURES, 3, values, "class")
    votes |= {"classlabels_int64s": [5, 3, 4], "base_values": [0.1, 0.2, 0.3]}
    whole = model_of("TreeEnsembleClassifier", ["label", "y"], onnx.TensorProto.INT64, **votes)
    write("integers", whole, random.integers(-2, 2, x.shape))
    votes = random_forest(random, FEATURES, 1, values, "class") | {"classlabels_int64s": [5, 3]}
    write("raw_margin", model_of("TreeEnsembleClassifier", ["label", "y"], **votes), x)

    votes = random_forest(random, FEATURES, 2, values, "class")
    votes |= {"classlabels_int64s": [0, 1], "base_values": [0.1, 0.2]}
    onnx.save(model_of("TreeEnsembleClassifier", ["label", "y"], **votes), "based.onnx")
    votes = random_forest(random, FEATURES, 3, values, trees=3000)
    large = model_of("TreeEnsembleRegressor", ["y"], n_targets=3, **votes)
    large.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 2
    write("large", large, x[:2])

    count = len(trees["nodes_modes"])
    first_split = [mode != "LEAF" for mode in trees["nodes_modes"]].index(True)
    cycle = list(trees["nodes_truenodeids"])
    cycle[first_split] = trees["nodes_nodeids"][first_split]
    for name, damage in {
        "cycle": {"nodes_truenodeids": cycle},
        "child": {"nodes_falsenodeids": [99] * count},
        "feature": {"nodes_featureids": [FEATURES] * count},
        "fraction": {"nodes_featureids": [0.5] * count},
        "target": {"n_targets": 1},
        "short": {"nodes_values": [0.0]},
        "twice": {"nodes_nodeids": [0] * count},
    }.items():
        onnx.save(model_of("TreeEnsembleRegressor", ["y"], **trees | damage), f"{name}.onnx")


def machines():
    x = random.normal(size=(SAMPLES, FEATURES)).astype(np.float32)

    def classifier(kernel, sizes, has_probabilities):
        pairs = len(sizes) * (len(sizes) - 1) // 2
        machine = random_machine(random, FEATURES, kernel, sum(sizes), len(sizes))
        machine |= {"vectors_per_class": sizes, "classlabels_ints": [9, 4, 6, -1, 0][: len(sizes)]}
        if has_probabilities:
            machine |= {"prob_a": -3 * random.random(pairs), "prob_b": random.normal(size=pairs)}
        return machine

    for name, machine in {
        "two": classifier("LINEAR", [3, 4], False),
        "two_chances": classifier("SIGMOID", [5, 2], True),
        "four": classifier("POLY", [2, 7, 1, 3], False),
        "five_chances": classifier("RBF", [4, 1, 3, 6, 2], True),
    }.items():
        write(name, model_of("SVMClassifier", ["label", "y"], **machine), x)
    novelty = random_machine(random, FEATURES, "LINEAR", 7) | {"n_supports": 7, "one_class": 1}
    write("one_class", model_of("SVMRegressor", ["y"], **novelty), x)

    for name, damage in {
        "negative": {"vectors_per_class": [-1, 8]},
        "none": {"vectors_per_class": [0, 0]},
        "more": {"vectors_per_class": [4, 4]},
        "half": {"prob_a": [1.0]},
    }.items():
        machine = classifier("RBF", [3, 4], False) | damage
        onnx.save(model_of("SVMClassifier", ["label", "y"], **machine), f"{name}.onnx")

    blind = model_of("LinearRegressor", ["y"])
    blind.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 0
    onnx.save(blind, "blind.onnx")

    joined = model_of("FeatureVectorizer", ["y"], inputdimensions=[FEATURES + 2, 3, FEATURES])
    joined.graph.node[0].input.extend(["X", "X"])
    write("joined", joined, x)


{"fitted": fitted_models, "random": random_models, "machines": machines}[sys.argv[1]]()
