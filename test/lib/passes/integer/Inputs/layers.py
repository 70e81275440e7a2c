"""Rewrites test cases so that every integer layer is checked: layers.py OUT_DIR CASE...

A QDQ model is cut at each QuantizeLinear, and each piece is given ONNX Runtime's input for it. A
model with golden layers gets them as further outputs.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from net import run_onnxruntime, write_case
from onnx import helper, numpy_helper


def read_tensors(folder, pattern):
    tensors = [onnx.load_tensor(path) for path in sorted(folder.glob(pattern))]
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}


def describe(name, array):
    code = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, code, array.shape)


def set_outputs(model, arrays):
    del model.graph.output[:]
    model.graph.output.extend(describe(*pair) for pair in arrays.items())


def cut_at_quantizers(model, feeds):
    names = [node.output[0] for node in model.graph.node if node.op_type == "QuantizeLinear"]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    layers = dict(zip(names, run_onnxruntime(model, feeds), strict=True))
    for name, array in layers.items():
        feeds[f"given {name}"] = array
        model.graph.input.append(describe(f"given {name}", array))
    for node in model.graph.node:
        node.input[:] = [f"given {name}" if name in layers else name for name in node.input]
    return layers


for case in map(Path, sys.argv[2:]):
    model = onnx.load(case / "model.onnx")
    feeds = read_tensors(case / "test_data_set_0", "input_*.pb")
    golden = read_tensors(case / "golden_layers", "layer_*.pb")
    layers = {name: array.astype(np.float32) for name, array in golden.items()}
    layers = layers or cut_at_quantizers(model, feeds)
    set_outputs(model, layers)
    write_case(
        Path(sys.argv[1]) / case.name, model, feeds, list(layers.values()), 0 if golden else 1
    )
