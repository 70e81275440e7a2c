"""Seeded runs of fully connected layers on GAP8, under seeded flags, against LiteRT's reference
kernels or ONNX Runtime.

usage: dense.py FOLDER FIRST_SEED END_SEED
Prints the kernel of each weight stream, and fails on the first difference.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx_case
import tflite_model
from onnx import TensorProto, helper, numpy_helper
from tflite_model import Tensor, constant


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def draw_weights(random, count, depth):
    """Of all sizes, or mostly small as trained ones are. Now and then a channel has only zeros."""
    if pick(random, True, False):
        weights = random.integers(-127, 128, (count, depth))
    else:
        weights = random.normal(0, 1, (count, depth)) * random.uniform(0.5, 30, (count, 1))
    weights = np.clip(np.round(weights), -127, 127)
    weights[random.integers(count)] *= pick(random, 1, 1, 1, 0)
    return weights.astype(np.int8)


def draw_layers(random):
    """Weights, each with a gain that fills the range of the output."""
    sizes = [pick(random, 96, 203, 641, 1030), pick(random, 45, 99, 130)]
    sizes += [pick(random, 1, 3, 7, 50, 129, 255) for _ in range(random.integers(4))]
    if random.integers(4) == 0:
        sizes[-1] = 2100 if sizes[-2] < 60 else sizes[-1]
    for depth, count in zip(sizes, sizes[1:], strict=False):
        weights = draw_weights(random, count, depth)
        yield weights, 1 / max(np.sqrt(np.square(weights, dtype=float).sum(1).mean()), 2)


def tflite_case(folder, seed, random, by_channel):
    model = tflite_model.Model(seed)
    layers = list(draw_layers(random))
    depth = layers[0][0].shape[1]
    is_image = depth == 96
    x = model.input((1, 3, 4, 8) if is_image else (1, depth), "int8", scale=0.05, zero=-7)
    for index, (weights, gain) in enumerate(layers):
        count = len(weights)
        scales = gain * (random.uniform(0.6, 1.4, count) if by_channel else 1)
        bias = constant(random.normal(0, 20 / gain, count).astype(np.int32), scale=scales * x.scale)
        activation = pick(random, 0, 1, 1, 3)
        y = Tensor((1, count), "int8", 0.05, pick(random, -128, -20) if activation else 11)
        fields = {"fused_activation_function": activation}
        if is_image and index == 0:
            filters = constant(weights.reshape(count, 3, 4, 8), "int8", scale=scales)
            fields |= {"padding": 1, "stride_w": 1, "stride_h": 1}
            x = model.op("CONV_2D", [x, filters, bias], y, "Conv2D", **fields)
        else:
            operands = [x, constant(weights, "int8", scale=scales), bias]
            x = model.op("FULLY_CONNECTED", operands, y, "FullyConnected", **fields)
        if index + 1 == len(layers) or random.integers(6) == 0:
            model.output(x)
        if random.integers(6) == 0:
            x = model.op("ADD", [x, x], Tensor((1, count), "int8", 0.11, 5), "Add")
    tflite_model.write_case(folder, model)


class OnnxGraph:
    def __init__(self):
        self.nodes, self.constants = [], []

    def constant(self, value, dtype):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def op(self, kind, *inputs, **attributes):
        self.nodes.append(helper.make_node(kind, inputs, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def write_case(self, folder, seed, element, depth, output):
        x = helper.make_tensor_value_info("x", element, [1, depth])
        y = helper.make_empty_tensor_value_info(output)
        graph = helper.make_graph(self.nodes, "dense", [x], [y], self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        onnx_case.write_case(folder, model, seed=seed, sets=2)


def integer_case(folder, seed, random):
    """Unsigned activations, and a multiplication and a shift in plain integer operators."""
    g, x, layers = OnnxGraph(), "x", list(draw_layers(random))
    for weights, gain in layers:
        # Unsigned weights, since ONNX Runtime's mixed products saturate on some processors.
        operands = (g.constant(n, np.uint8) for n in (weights.T.astype(int) + 128, 120, 128))
        x = g.op("MatMulInteger", x, *operands)
        x = g.op("Cast", x, to=TensorProto.INT64)
        gains = np.round(random.uniform(0.5, 1, len(weights)) * gain * 2**20)
        x = g.op("Mul", x, g.constant(gains, np.int64))
        x = g.op("Add", x, g.constant(random.integers(90 << 20, 150 << 20, len(weights)), np.int64))
        x = g.op("Clip", x, g.constant(0, np.int64), g.constant(255 << 20, np.int64))
        x = g.op("Cast", g.op("Div", x, g.constant(1 << 20, np.int64)), to=TensorProto.UINT8)
    g.write_case(folder, seed, TensorProto.UINT8, layers[0][0].shape[1], x)


def qdq_case(folder, seed, random):
    """One layer, since ONNX Runtime's floats may be a step off, which more layers would amplify."""
    g = OnnxGraph()
    weights, gain = next(draw_layers(random))
    dtype, element = pick(random, (np.int8, TensorProto.INT8), (np.uint8, TensorProto.UINT8))
    grid = g.constant(0.05, np.float32), g.constant(100, dtype)
    w = g.op("DequantizeLinear", g.constant(weights.T, np.int8), g.constant(gain, np.float32))
    y = g.op("QuantizeLinear", g.op("MatMul", g.op("DequantizeLinear", "x", *grid), w), *grid)
    g.write_case(folder, seed, element, weights.shape[1], y)
    (folder / "case.json").write_text(json.dumps({"atol": 1, "rtol": 0}))


def pantile(*arguments):
    command = ["pantile", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, f"{' '.join(command)}\n{result.stdout}{result.stderr}"
    return result.stdout


def main(folder, first, end):
    for seed in range(int(first), int(end)):
        random, case = np.random.default_rng(seed), Path(folder, str(seed))
        dialect = ("per tensor", "per channel", "integer", "per tensor", "QDQ")[seed % 5]
        if dialect.startswith("per"):
            tflite_case(case, seed, random, dialect == "per channel")
        else:
            (integer_case if dialect == "integer" else qdq_case)(case, seed, random)
        flags = ["--target", "gap8", "--no-prune", "--cores", pick(random, 8, 8, 8, 7, 5, 3, 2, 1)]
        flags += pick(random, [], [], ["--l1", "30K"], ["--l1", "9K"])
        flags += pick(random, [], [], ["--dma", "blocking"], ["--io", "external"])
        flags += pick(random, [], [], [], ["--l2", "70K"])
        model = next(case.glob("model.*"))
        plan = pantile("compile", model, *flags, "--emit", "plan", "-o", "-")
        pantile("test", case, "--repeat", 2, *flags)
        kernels = re.findall(r"packets, through a ring.*\n.*\n.*, ([a-z ]+), about", plan)
        print(f"{seed}, {dialect}, {' '.join(map(str, flags[3:]))}: {', '.join(kernels) or 'none'}")


main(*sys.argv[1:])
