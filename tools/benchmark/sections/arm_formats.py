"""Instructions under QEMU on the other cores and in other number formats. A network with 4-bit
weights is its int8 self with the low four bits of each weight dropped, and that is its baseline."""

from collections.abc import Iterator
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from bench import MLPERF_TINY, Bench, Figure

CORES = {
    "cortex-m0plus": ["--target", "cortex-m0plus"],
    "cortex-m7": ["--target", "cortex-m7"],
    "cortex-m33": ["--target", "cortex-m33"],
    "cortex-m85": ["--target", "cortex-m85"],
    "rv32imc": ["--target", "rv32imc"],
    "aarch64": ["--target", "aarch64"],
    "aarch64 with dot products": ["--target", "aarch64", "-mcpu=cortex-a76"],
}
GOALS = {("resnet", "aarch64 with dot products"): 0.17}
FOUR_BIT_SHARE = 1.4


def write_four_bit_twin(model: Path, twin: Path) -> None:
    root = schema.ModelT.InitFromPackedBuf(model.read_bytes(), 0)
    for tensor in root.subgraphs[0].tensors:
        buffer = root.buffers[tensor.buffer]
        if tensor.type == schema.TensorType.INT8 and buffer.data is not None:
            buffer.data = (buffer.data.view(np.int8) >> 4).view(np.uint8)
    builder = flatbuffers.Builder()
    builder.Finish(root.Pack(builder), b"TFL3")
    twin.write_bytes(builder.Output())


def measure(bench: Bench) -> Iterator[Figure]:
    for name in ("kws", "resnet"):
        for core, flags in CORES.items():
            result = bench.test(f"mlperf-tiny/{MLPERF_TINY[name]}_int8_tflite", *flags)
            rate = result["instructions"] / result["macs"]
            yield Figure(f"{name}, {core}", rate, "instr./MAC", goal=GOALS.get((name, core)))

    for name, folder in MLPERF_TINY.items():
        model, twin = bench.model(f"mlperf-tiny/{folder}_int8_tflite"), bench.scratch / "4.tflite"
        write_four_bit_twin(model, twin)
        for target in ("cortex-m4", "cortex-m55"):
            wide, narrow = (
                bench.pantile("run", path, "--target", target, "--no-prune").json["instructions"]
                for path in (model, twin)
            )
            title = f"{name} with 4-bit weights, {target}"
            yield Figure(title, narrow, "instructions", wide, FOUR_BIT_SHARE * wide)
