"""Writes models that nest up to the limits, and one just past them."""

from pathlib import Path

import onnx
from onnx import helper
from tflite_model import Model, like

OPSETS = [helper.make_opsetid("", 13), helper.make_opsetid("local", 1)]


def save(name, nodes, functions=()):
    x, y = ([helper.make_tensor_value_info(n, 1, [3])] for n in "xy")
    graph = helper.make_graph(nodes, "g", x, y)
    model = helper.make_model(graph, ir_version=8, opset_imports=OPSETS, functions=functions)
    onnx.save(model, f"{name}.onnx")


def calls(depth):
    nodes = [helper.make_node("Sum", ["x"] * 200, ["y"])]
    nodes += [helper.make_node(f"F{k}", ["x"], ["y"], domain="local") for k in range(depth)]
    functions = [
        helper.make_function("local", f"F{k}", ["x"], ["y"], [nodes[k]], OPSETS)
        for k in range(depth)
    ]
    return [nodes[-1]], functions


save("deep", *calls(31))
save("too_deep", *calls(40))

# Constants fold lazily, each through the one before it.
nodes = [helper.make_node("Constant", [], ["t0"], value_floats=[1.0, 2.0, 3.0])]
nodes += [helper.make_node("Sin", [f"t{k}"], [f"t{k + 1}"]) for k in range(5000)]
save("chain", [*nodes, helper.make_node("Add", ["x", "t5000"], ["y"])])

model = Model()
x = model.input((3,))
model.output(model.op("ADD_N", [x] * 2000, like(x)))
Path("rule.tflite").write_bytes(model.pack())
