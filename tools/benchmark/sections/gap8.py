"""GAP8 in simulated cycles for one inference: 8 cores, a cold cache, every copy included.

With GAP_SDK_HOME set, each network also runs on GVSoC. The single layers are timed between two
others, so that their tensors lie in L1. Their baselines are published figures from silicon:
PULP-NN's for the convolution, DORY's best for the depthwise layer.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from bench import MLPERF_TINY, Bench, Figure
from onnx import TensorProto, helper, numpy_helper

GAP8 = ("--target", "gap8", "--no-prune")
# ad has none: its time is that of copying its weights, which GVSoC books at half the bus's rate.
CYCLE_GOALS = {"kws": 215_000, "resnet": 770_000, "vww": 690_000}


def write_layers(path: Path, channels: int, outputs: int, groups: int, bits: int = 8) -> Path:
    """A 3x3 layer named `timed` on 16x16 pixels, between two pointwise ones."""
    random = np.random.default_rng(0)
    nodes: list[onnx.NodeProto] = []
    constants: list[TensorProto] = []

    def constant(value: np.ndarray | float) -> str:
        constants.append(
            numpy_helper.from_array(np.asarray(value, np.float32), f"c{len(constants)}")
        )
        return constants[-1].name

    def add(kind: str, inputs: list[str], name: str = "", **attributes: Any) -> str:
        output = f"t{len(nodes)}"
        domain = "qonnx.custom_op.general" if "Quant" in kind else ""
        nodes.append(helper.make_node(kind, inputs, [output], name, None, domain, **attributes))
        return output

    def quantized(x: str, width: int, scale: float) -> str:
        if width == 1:
            return add("BipolarQuant", [x, constant(scale)])
        return add("Quant", [x, constant(scale), constant(0), constant(width)], signed=1, narrow=0)

    x = quantized("x", 8, 1 / 32)
    for name, shape, width in (
        ("first", (channels, 4, 1, 1), 8),
        ("timed", (outputs, channels // groups, 3, 3), bits),
        ("last", (4, outputs, 1, 1), 8),
    ):
        weights = quantized(constant(random.normal(0, 1, shape)), width, 3.1 / 2 ** (width - 1))
        # A binary activation has no zero to pad with.
        pads = [shape[2] // 2 * (bits > 1)] * 4
        x = add("Conv", [x, weights], name, pads=pads, group=groups if name == "timed" else 1)
        gains = random.uniform(0.5, 1, (shape[0], 1, 1)) / np.sqrt(np.prod(shape[1:]))
        x = quantized(add("Mul", [x, constant(gains)]), 1 if bits == 1 else 8, 0.031)
    graph = helper.make_graph(
        nodes,
        "layers",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 4, 16, 16])],
        [helper.make_empty_tensor_value_info(x)],
        constants,
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def layer_rate(bench: Bench, simulator: str, *layer: int) -> float:
    model = write_layers(bench.scratch / "layers.onnx", *layer)
    layers = bench.pantile("profile", model, *GAP8, "--simulator", simulator).json["layers"]
    return float(next(row["mac_rate"] for row in layers if row["name"] == "timed"))


def measure_on(bench: Bench, simulator: str, suffix: str) -> Iterator[Figure]:
    def cycles(case: str, *flags: str) -> int:
        return int(bench.test(case, *GAP8, "--simulator", simulator, *flags)["cycles"])

    rate = layer_rate(bench, simulator, 32, 64, 1)
    yield Figure(f"3x3, 16x16x32 to 64{suffix}", rate, "MAC/cycle", 15.5, 19, higher_is_better=True)
    ratio = rate / layer_rate(bench, simulator, 32, 64, 1, 4)
    yield Figure(f"the same with 4-bit weights{suffix}", ratio, "x the cycles", goal=1.4)
    ratio = rate / layer_rate(bench, simulator, 32, 64, 1, 1)
    yield Figure(f"the same in binary{suffix}", ratio, "x the cycles per MAC", goal=1)
    rate = layer_rate(bench, simulator, 64, 64, 64)
    yield Figure(
        f"3x3 depthwise, 16x16x64{suffix}", rate, "MAC/cycle", 1.4, 5.5, higher_is_better=True
    )

    plain = {}
    for name, folder in MLPERF_TINY.items():
        plain[name] = cycles(f"mlperf-tiny/{folder}_int8_tflite")
        yield Figure(f"{name}{suffix}", plain[name], "cycles", goal=CYCLE_GOALS.get(name))
        qdq = cycles(f"mlperf-tiny/{folder}_qdq_onnx")
        yield Figure(f"{name} as QDQ{suffix}", qdq, "cycles", goal=round(1.1 * plain[name]))
        blocking = cycles(f"mlperf-tiny/{folder}_int8_tflite", "--dma", "blocking")
        yield Figure(f"{name}, blocking DMA{suffix}", blocking, "cycles")
    ratio = cycles("mlperf-tiny/ic_int8_tflite", "--cores", "1") / plain["resnet"]
    yield Figure(f"resnet, 8 cores against 1{suffix}", ratio, "x", goal=7.3, higher_is_better=True)


def simulators() -> dict[str, str]:
    """Each with what it adds to a figure's name."""
    return {"builtin": ""} | ({"gvsoc": " on GVSoC"} if "GAP_SDK_HOME" in os.environ else {})


def measure(bench: Bench) -> Iterator[Figure]:
    for simulator, suffix in simulators().items():
        yield from measure_on(bench, simulator, suffix)
