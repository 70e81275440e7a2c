"""Cluster cycles for one inference on pantile-sim, with GVSoC's for the same program as the
baseline. Both runs must give a case's outputs, or for a model that is quantized here, the same
bytes. It needs GAP_SDK_HOME, and is empty without it."""

import os
from collections.abc import Iterator

import real_models
from bench import MLPERF_TINY, Bench, Figure, MeasurementError

SLOW = True
# Each is a case, and any flags that it needs.
CASES = {name: f"mlperf-tiny/{folder}_int8_tflite" for name, folder in MLPERF_TINY.items()} | {
    "PULP-DroNet": "dory/dronet",
    "MobileNetV2-224": "tflite/mobilenet_v2_from_pytorch",
    "an output in HyperRAM": "qonnx/conv_block",
    "mnist_lstm_int8": "tflite/mnist_lstm_int8",
    "sww_int8, a frame": "../cases/sequence/sww_int8 --stream 1",
    "batch_matmul_int8": "../cases/slow/batch_matmul_int8",
    "batch_matmul_transposed_int8": "../cases/slow/batch_matmul_transposed_int8",
    "microllama": "../cases/sequence/microllama",
    "okay_nabu, a frame": "../cases/slow/okay_nabu",
}
QUANTIZED = ("gru49", "vit")
SIMULATORS = ("builtin", "gvsoc")


def compare(name: str, ours: int, theirs: int) -> Iterator[Figure]:
    yield Figure(name, ours, "cycles", theirs)
    yield Figure(f"{name}, distance from GVSoC", 100 * abs(ours / theirs - 1), "%", goal=5)


def quantized(bench: Bench, name: str) -> Iterator[Figure]:
    model, _ = real_models.quantize(bench, real_models.seeded(bench, f"slow/{name}"))
    cycles, outputs = [], set()
    for simulator in SIMULATORS:
        folder = bench.scratch / f"{name}-{simulator}"
        flags = "--target=gap8", f"--simulator={simulator}", f"--output-dir={folder}"
        report = bench.pantile("run", model, "--input-type=int8", "--output-type=int8", *flags)
        cycles.append(report.json["cycles"])
        outputs.add((folder / "output_0.npy").read_bytes())
    if len(outputs) > 1:
        raise MeasurementError(f"the simulators give different outputs for {name}")
    yield from compare(f"{name}, quantized", *cycles)


def measure(bench: Bench) -> Iterator[Figure]:
    if "GAP_SDK_HOME" not in os.environ:
        return
    for name, case in CASES.items():
        reports = [
            bench.test(*case.split(), "--target", "gap8", "--simulator", simulator)
            for simulator in SIMULATORS
        ]
        yield from compare(name, *(report["cycles"] for report in reports))
    for name in QUANTIZED:
        yield from quantized(bench, name)
