"""A small model for each operator of ai.onnx.ml. Their attributes are most of the file, so most
mutations change, drop or repeat an entry: that makes cycles, and lists that disagree."""

import numpy as np
from forests import random_forest, random_machine
from onnx import TensorProto, ValueInfoProto, helper, numpy_helper

FEATURES = 3
FLOAT, DOUBLE, INT64 = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64


def tensor(data, type):
    return numpy_helper.from_array(np.array(data, type))


def trees(random):
    def forest(targets, voter):
        return random_forest(random, FEATURES, targets, [-1, 0, 0.5], voter, trees=2, depth=2)

    regressor = forest(2, "target") | {"n_targets": 2, "base_values": [0.5, 1.0]}
    yield "TreeEnsembleRegressor", FLOAT, regressor
    doubles = {"nodes_values_as_tensor": tensor(regressor["nodes_values"], "float64")}
    yield "TreeEnsembleRegressor", DOUBLE, regressor | doubles | {"aggregate_function": "MAX"}
    yield "TreeEnsembleClassifier", FLOAT, forest(1, "class") | {"classlabels_int64s": [4, 2]}
    yield "TreeEnsembleClassifier", INT64, forest(3, "class") | {"classlabels_int64s": [4, 2, 7]}
    numbered = {
        "n_targets": 2,
        "tree_roots": [0, 2],
        "nodes_modes": tensor([0, 6, 3], "uint8"),
        "nodes_featureids": [0, 1, 2],
        "nodes_splits": tensor([0.5, 0, 1], "float32"),
        "nodes_truenodeids": [1, 0, 3],
        "nodes_trueleafs": [0, 1, 1],
        "nodes_falsenodeids": [2, 1, 4],
        "nodes_falseleafs": [1, 1, 1],
        "membership_values": tensor([1, 2, np.nan], "float32"),
        "leaf_targetids": [0, 1, 0, 1, 1],
        "leaf_weights": tensor([1, 2, 3, 4, 5], "float32"),
    }
    yield "TreeEnsemble", FLOAT, numbered | {"aggregate_function": 0, "post_transform": 1}


def machines(random):
    regressor = random_machine(random, FEATURES, "POLY", 2)
    yield "SVMRegressor", FLOAT, regressor | {"n_supports": 2, "one_class": 1}
    two = {"vectors_per_class": [1, 2], "classlabels_ints": [4, 2]}
    yield "SVMClassifier", FLOAT, random_machine(random, FEATURES, "LINEAR", 3) | two
    three = {"vectors_per_class": [1, 2, 1], "classlabels_ints": [4, 2, 7]}
    three |= {"prob_a": [-1.0] * 3, "prob_b": [0.5] * 3}
    yield "SVMClassifier", FLOAT, random_machine(random, FEATURES, "RBF", 4, 3) | three
    linear = {"coefficients": random.normal(size=2 * FEATURES).tolist(), "intercepts": [1.0, 2.0]}
    yield "LinearRegressor", FLOAT, linear | {"targets": 2}
    labels = {"classlabels_ints": [4, 2], "post_transform": "SOFTMAX"}
    yield "LinearClassifier", FLOAT, linear | labels


def preprocessors():
    row = [0.5] * FEATURES
    yield "Scaler", FLOAT, {"offset": row, "scale": row}
    yield "Binarizer", INT64, {"threshold": 0.5}
    yield "Normalizer", FLOAT, {"norm": "L2"}
    yield "Imputer", FLOAT, {"imputed_value_floats": row, "replaced_value_float": np.nan}
    yield "Imputer", INT64, {"imputed_value_int64s": [1], "replaced_value_int64": -1}
    table = {"keys_int64s": [3, 1], "values_floats": [0.5, 2.0]}
    yield "LabelEncoder", INT64, table | {"default_float": 1.0}
    table = {"keys_tensor": tensor([3, 1], "float32"), "values_tensor": tensor([5, 2], "int16")}
    yield "LabelEncoder", FLOAT, table | {"default_tensor": tensor([7], "int16")}
    yield "OneHotEncoder", FLOAT, {"cats_int64s": [3, 1], "zeros": 1}
    yield "FeatureVectorizer", FLOAT, {"inputdimensions": [FEATURES + 1]}
    yield "ZipMap", FLOAT, {"classlabels_int64s": [4, 2, 7]}


def model_of(operator, type, attributes, shape=(2, FEATURES)):
    outputs = ["label", "y"] if operator.endswith("Classifier") else ["y"]
    node = helper.make_node(operator, ["x"], outputs, domain="ai.onnx.ml", **attributes)
    x = helper.make_tensor_value_info("x", type, shape)
    graph = helper.make_graph([node], "seed", [x], [ValueInfoProto(name=y) for y in outputs])
    version = 5 if operator == "TreeEnsemble" else 4
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", version)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def other_forms(value):
    """The same numbers in other types and shapes, which no change of one entry leads to."""
    data = np.ravel(numpy_helper.to_array(value) if isinstance(value, TensorProto) else value)
    if data.dtype.kind == "U":
        return [1]
    data = np.nan_to_num(data)
    forms = [data.astype(int).tolist(), data.astype(float).tolist(), data[0].item(), "text"]
    forms += [tensor(data, "float64"), tensor(data, "bool"), tensor(data[:, None], "int8")]
    return [*forms, tensor([], "float32")]


def variants_of(operator, type, attributes):
    """With another form of one attribute, or of the input."""
    for name, value in attributes.items():
        for form in other_forms(value):
            yield model_of(operator, type, attributes | {name: form})
    for shape in (), (0,), (FEATURES,), (0, FEATURES), (2, 0), (1, 2, FEATURES):
        yield model_of(operator, type, attributes, shape)
    for other in DOUBLE, TensorProto.FLOAT16, TensorProto.UINT8, TensorProto.BOOL:
        yield model_of(operator, other, attributes)


def write_estimators(folder, with_variants=False):
    random = np.random.default_rng(0)
    for number, seed in enumerate([*trees(random), *machines(random), *preprocessors()]):
        models = [model_of(*seed), *(variants_of(*seed) if with_variants else [])]
        for index, model in enumerate(models):
            (folder / f"{seed[0]}-{number}-{index}.onnx").write_bytes(model.SerializeToString())
