"""Estimated cycles for one inference, without wait states. The baselines are the records of MLPerf
Tiny's closed division, versions 1.0 to 1.4. Those are from chips, and include wait states. On the
M4, the misses of a 1 KiB code cache are counted too."""

from collections.abc import Iterator

from bench import MLPERF_TINY, Bench, Figure, object_bytes

# The record and the goal, in millions.
CYCLES: dict[str, dict[str, tuple[float, float]]] = {
    "cortex-m4": {
        "kws": (5.18, 3.7),
        "resnet": (19.8, 14.5),
        "vww": (10.7, 6.6),
        "ad": (0.486, 0.37),
    },
    "cortex-m0plus": {"kws": (30.4, 21), "resnet": (97.4, 85), "vww": (90.5, 36), "ad": (2.62, 2)},
}
MISSES_IN_100_INSTRUCTIONS = 1


def measure(bench: Bench) -> Iterator[Figure]:
    for target, networks in CYCLES.items():
        for name, (record, goal) in networks.items():
            result = bench.test(f"mlperf-tiny/{MLPERF_TINY[name]}_int8_tflite", "--target", target)
            cycles = result["estimated_cycles"]
            yield Figure(f"{name}, {target}", cycles, "estimated cycles", record * 1e6, goal * 1e6)
            if target == "cortex-m4":
                misses = 100 * result["code_cache_misses"] / result["instructions"]
                title, unit = f"{name}, code cache, {target}", "misses/100 instr."
                yield Figure(title, misses, unit, goal=MISSES_IN_100_INSTRUCTIONS)
    result = bench.test("mlperf-tiny/ic_int8_tflite", "--target=cortex-m4", "-O3", "--flash=256K")
    name, flash_bytes = "resnet, cortex-m4, -O3", object_bytes(result)
    yield Figure(name, result["estimated_cycles"], "estimated cycles", 19.8e6, 11.5e6)
    yield Figure(name + ", flash", flash_bytes, "bytes", goal=256 * 1024)
    misses = 100 * result["code_cache_misses"] / result["instructions"]
    yield Figure(
        name + ", code cache", misses, "misses/100 instr.", goal=MISSES_IN_100_INSTRUCTIONS
    )
