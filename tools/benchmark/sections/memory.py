"""Arena bytes on Cortex-M, with inputs, outputs and scratch, and what the smallest arena costs in
instructions under QEMU. The baselines are TFLite Micro's arenas for the same int8 files."""

from collections.abc import Iterator

from bench import MLPERF_TINY, Bench, Figure

# TFLite Micro; the goal by default; the goal with --optimize ram.
ARENAS = {
    "kws": (23_092, 12_000, 8_000),
    "resnet": (54_996, 36_000, 18_000),
    "vww": (100_756, 48_000, 33_000),
}


def measure(bench: Bench) -> Iterator[Figure]:
    for name, (baseline, fast_goal, small_goal) in ARENAS.items():
        case = f"mlperf-tiny/{MLPERF_TINY[name]}_int8_tflite"
        fast = bench.test(case, "--target", "cortex-m4")
        small = bench.test(case, "--target", "cortex-m4", "--optimize", "ram")
        yield Figure(name, fast["arena_bytes"], "bytes", baseline, fast_goal)
        yield Figure(f"{name}, --optimize ram", small["arena_bytes"], "bytes", baseline, small_goal)
        cost = small["instructions"] / fast["instructions"]
        yield Figure(f"{name}, instructions with --optimize ram", cost, "times", goal=1.25)
    large = bench.test("tflite/mobilenet_v2_from_pytorch", "--target", "cortex-m7", "--ram", "256K")
    yield Figure("MobileNetV2-224, --ram 256K", large["arena_bytes"], "bytes", goal=256 << 10)
