"""Float networks: instructions under QEMU for each MAC of resnet, and the host's wall time for
EfficientNet-B0. The baseline there is ONNX Runtime on one thread with its optimisations on, timed
in the same run; each side counts with the best of its runs."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
from bench import Bench, Figure

RUNS = 20


def onnxruntime_milliseconds(model: Path) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    random = np.random.default_rng(0)
    feeds = {port.name: random.random(port.shape, np.float32) for port in session.get_inputs()}
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        session.run(None, feeds)
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)


def measure(bench: Bench) -> Iterator[Figure]:
    for target, goal in ("cortex-m4", 1.8), ("cortex-m55", 0.55), ("aarch64", 0.45):
        result = bench.test("mlperf-tiny/ic_float_onnx", "--target", target)
        per_mac = result["instructions"] / result["macs"]
        yield Figure(f"float resnet on {target}", per_mac, "instructions/MAC", goal=goal)

    case = "seeds/efficientnet_b0"
    own = bench.test(case, "--repeat", str(RUNS))["nanoseconds"] / 1e6
    peer = onnxruntime_milliseconds(bench.model(case))
    yield Figure("EfficientNet-B0 on host", own, "ms", baseline=peer, goal=3 * peer)
