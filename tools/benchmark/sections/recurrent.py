"""Recurrent networks: instructions under QEMU on Cortex-M, simulated cycles on GAP8, sizes, and the
processor time of `pantile compile`. The baseline is arm_lstm_unidirectional_s8 of CMSIS-NN 99f736a
on the network's LSTM alone, the better of its builds by GCC 12.2 and clang 19 at -O3. gru49
and lstm49 are quantized with the default flags, and run with int8 inputs and outputs; their SQNR is
the one that `quantize` reports, on the calibration samples. gru49's recurrent weights are
small enough for a hidden state of bytes, so it is also measured with them tripled."""

from collections.abc import Iterator
from pathlib import Path

import onnx
from bench import Bench, Figure, object_bytes
from onnx import numpy_helper

# For each target: what it counts, the baseline and the goal.
MNIST_LSTM = {
    "cortex-m4": ("instructions", 501_885, 275_000),
    "cortex-m55": ("instructions", 193_866, 95_000),
    "gap8": ("cycles", None, 80_000),
}
CODE_GOALS = [
    ("lstm_100_steps", "cortex-m55", 6_000),
    ("lstm_100_steps", "gap8", 10_000),
    ("gru_100_steps", "cortex-m4", 12_000),
]
# For each network: the goals for its flash on the Cortex-M55, and for its time there and on GAP8.
QUANTIZED = {"gru49": (40_000, 250_000, 200_000), "lstm49": (48_000, None, None)}
SLOW_CASES = "../cases/slow"


def with_strong_recurrence(source: Path, target: Path) -> Path:
    model = onnx.load(source)
    names = {node.input[2] for node in model.graph.node if node.op_type == "GRU"}
    for tensor in model.graph.initializer:
        if tensor.name in names:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor) * 3, tensor.name))
    onnx.save(model, target)
    return target


def quantized(bench: Bench, name: str, source: Path, samples: Path) -> Iterator[Figure]:
    flash_goal, arm_goal, pulp_goal = QUANTIZED.get(name, (None, None, None))
    model = bench.scratch / "quantized.onnx"
    report = bench.pantile("quantize", source, "--calibration", samples, "-o", model)
    yield Figure(f"{name}: SQNR", report.json["sqnr_db"], "dB", goal=35, higher_is_better=True)
    flags = "--input-type", "int8", "--output-type", "int8", "--integer-only"
    arm = bench.pantile("run", model, "--target", "cortex-m55", *flags).json
    flash = object_bytes(arm)
    yield Figure(f"{name}: flash on cortex-m55", flash, "bytes", goal=flash_goal)
    yield Figure(f"{name} on cortex-m55", arm["instructions"], "instructions", goal=arm_goal)
    pulp = bench.pantile("run", model, "--target", "gap8", *flags).json
    yield Figure(f"{name} on gap8", pulp["cycles"], "cycles", goal=pulp_goal)


def measure(bench: Bench) -> Iterator[Figure]:
    for target, (unit, baseline, goal) in MNIST_LSTM.items():
        result = bench.test("tflite/mnist_lstm_int8", "--target", target)
        yield Figure(f"mnist_lstm_int8 on {target}", result[unit], unit, baseline, goal)

    for case, target, goal in CODE_GOALS:
        result = bench.compile(bench.model(f"{SLOW_CASES}/{case}"), "--target", target).json
        yield Figure(f"{case}: code for {target}", result["code_bytes"], "bytes", goal=goal)

    unrolled = f"{SLOW_CASES}/keras_gru_int8"
    file_bytes = bench.model(unrolled).stat().st_size
    for target in MNIST_LSTM:
        result = bench.test(unrolled, "--target", target)
        flash = object_bytes(result) + result["l3_flash_bytes"]
        yield Figure(f"keras_gru_int8: flash on {target}", flash, "bytes", goal=file_bytes)

    long = bench.model("../cases/refused/lstm_1874_steps")
    for target in MNIST_LSTM:
        seconds = bench.compile(long, "--target", target).processor_seconds
        yield Figure(f"lstm_1874_steps: compiling for {target}", seconds, "s", goal=2)

    for name in QUANTIZED:
        folder = bench.case(f"{SLOW_CASES}/{name}")
        yield from quantized(bench, name, folder / "model.onnx", folder / "calibration_0.npy")
    folder = bench.case(f"{SLOW_CASES}/gru49")
    strong = with_strong_recurrence(folder / "model.onnx", bench.scratch / "strong.onnx")
    yield from quantized(bench, "gru49, R tripled", strong, folder / "calibration_0.npy")
