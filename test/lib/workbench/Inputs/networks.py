"""Writes the models and saved tensors that the tests of verify and the report use."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

MARKUP = "</title><script>alert('x')</script> & \"é\" "


def save(path, nodes, shapes, weights):
    values = [[helper.make_tensor_value_info(n, 1, s)] for n, s in shapes.items()]
    tensors = [numpy_helper.from_array(w.astype(np.float32), n) for n, w in weights.items()]
    graph = helper.make_graph(nodes, "network", *values, tensors)
    opsets = [helper.make_opsetid("", 13)]
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), path)


def chain(path, count, prefix="", changed=None):
    """Convolutions, each with its activation. One weight of layer `changed` is wrong."""
    random = np.random.default_rng(1)
    nodes, weights = [], {}
    for i in range(1, count + 1):
        weights[f"w{i}"] = random.normal(0, 0.25, (3, 3, 3, 3))
        weights[f"w{i}"][1, 2, 1, 1] += 0.5 * (i == changed)
        inputs, name = [f"t{i - 1}", f"w{i}"], f"{prefix}conv{i}"
        nodes.append(helper.make_node("Conv", inputs, [f"s{i}"], name, pads=[1] * 4))
        nodes.append(helper.make_node("Tanh", [f"s{i}"], [f"t{i}"], f"{prefix}tanh{i}"))
    save(path, nodes, {"t0": [1, 3, 5, 7], f"t{count}": [1, 3, 5, 7]}, weights)


def planted():
    chain("five.onnx", 5)
    chain("changed.onnx", 5, changed=3)


def deep():
    chain("deep.onnx", 240, MARKUP)
    chain("changed.onnx", 240, MARKUP, changed=200)


def marked():
    chain("marked.onnx", 10, MARKUP)


def mean():
    nodes = [
        helper.make_node("Softplus", ["x"], ["block/soft:0"], "soft"),
        helper.make_node("ReduceMean", ["block/soft:0"], ["average"], "mean", axes=[2, 3]),
        helper.make_node("Mul", ["block/soft:0", "average"], ["y"], "scale"),
    ]
    save("mean.onnx", nodes, {"x": [1, 3, 112, 112], "y": [1, 3, 112, 112]}, {})
    x = np.random.default_rng(2).normal(1000, 1, (1, 3, 112, 112)).astype(np.float32)
    for folder, precision in (("exact", np.float64), ("naive", np.float32)):
        sums = np.cumsum(x.reshape(1, 3, -1), axis=2, dtype=precision)[:, :, -1, None, None]
        average = (sums / 112**2).astype(np.float32)
        Path(folder).mkdir()
        for name, array in {
            "x": x,
            "block_soft_0": x,
            "average": average,
            "y": x * average,
        }.items():
            np.save(f"{folder}/{name}.npy", array)


for name in sys.argv[1:]:
    globals()[name]()
