"""Processor time of `pantile compile`, for the MLPerf Tiny networks as int8 QDQ ONNX."""

from collections.abc import Iterator

from bench import MLPERF_TINY, Bench, Figure


def measure(bench: Bench) -> Iterator[Figure]:
    for target in ("gap8", "cortex-m55"):
        for name, folder in MLPERF_TINY.items():
            model = bench.model(f"mlperf-tiny/{folder}_qdq_onnx")
            seconds = bench.compile(model, "--target", target).processor_seconds
            yield Figure(f"{name} for {target}", seconds, "s", goal=5)
