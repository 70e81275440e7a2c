"""Turns text models into test cases: `%onnx_case a.txt b.txt` writes the folders a/ and b/.

Each has model.onnx, seeded inputs, and ONNX Runtime's outputs with its optimisations off.
Comments in the text say more about the graph's inputs:

    # weights: w b        these become seeded initializers
    # range: x 0 255      where values lie (floats: -1 to 1; 8 bits: all; else -100 to 100)

A symbolic dimension is 3 in the data. Generators in Python can call `write_case` themselves.
"""

import argparse
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx_text import parse


def draw(random, port, bounds=None):
    tensor = port.type.tensor_type
    shape = [dim.dim_value if dim.HasField("dim_value") else 3 for dim in tensor.shape.dim]
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    if "float" in dtype.name:
        return np.asarray(random.uniform(*(bounds or (-1, 1)), shape)).astype(dtype)
    usual = {
        "bool": (0, 1),
        "int4": (-8, 7),
        "uint4": (0, 15),
        "int8": (-128, 127),
        "uint8": (0, 255),
    }
    low, high = bounds or usual.get(dtype.name, (0 if dtype.kind == "u" else -100, 100))
    return np.asarray(random.integers(int(low), int(high), shape, endpoint=True)).astype(dtype)


def reference_session(model, entries=()):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    for key, value in entries:
        options.add_session_config_entry(key, value)
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def write_tensors(folder, kind, tensors):
    folder.mkdir(parents=True, exist_ok=True)
    for position, (name, array) in enumerate(tensors.items()):
        onnx.save_tensor(numpy_helper.from_array(array, name), folder / f"{kind}_{position}.pb")


def write_case(folder, model, weights=(), ranges=None, seed=0, sets=1):
    """`weights` names the inputs to make initializers of; `ranges` maps names to (low, high)."""
    random = np.random.default_rng(seed)
    ranges = ranges or {}
    graph = model.graph
    ports = {port.name: port for port in graph.input}
    for name in weights:
        array = draw(random, ports[name], ranges.get(name))
        graph.initializer.append(numpy_helper.from_array(array, name))
        graph.input.remove(ports[name])
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")

    session = reference_session(model)
    constants = {tensor.name for tensor in graph.initializer}
    fed = [port for port in graph.input if port.name not in constants]
    for number in range(sets):
        inputs = {port.name: draw(random, port, ranges.get(port.name)) for port in fed}
        outputs = zip((port.name for port in graph.output), session.run(None, inputs), strict=True)
        write_tensors(folder / f"test_data_set_{number}", "input", inputs)
        write_tensors(folder / f"test_data_set_{number}", "output", dict(outputs))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", nargs="+", type=Path)
    parser.add_argument("--opset", type=int, default=21)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sets", type=int, default=1)
    arguments = parser.parse_args()
    for path in arguments.texts:
        text = path.read_text()
        weights = " ".join(re.findall(r"# weights:(.*)", text)).split()
        ranges = {
            name: (float(low), float(high))
            for name, low, high in re.findall(r"# range: *(\S+) +(\S+) +(\S+)", text)
        }
        model = parse(text, arguments.opset)
        write_case(path.with_suffix(""), model, weights, ranges, arguments.seed, arguments.sets)


if __name__ == "__main__":
    main()
