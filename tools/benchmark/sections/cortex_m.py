"""Instructions for one inference under QEMU, and bytes of code and constants. The baseline is the
best build of CMSIS-NN 7.0 (clang -O3), counted in the same way."""

from collections.abc import Iterator

from bench import MLPERF_TINY, Bench, Figure, object_bytes

# Instructions; bytes of code and constants.
CMSIS_NN = {
    "cortex-m4": {
        "kws": (6_724_902, 40_200 + 28_976),
        "resnet": (23_152_388, 32_630 + 81_432),
        "vww": (21_250_778, 42_224 + 240_952),
        "ad": (533_564, 9_088 + 270_880),
    },
    "cortex-m55": {
        "kws": (1_692_880, 23_464 + 28_976),
        "resnet": (4_417_469, 18_602 + 81_432),
        "vww": (6_025_040, 25_488 + 240_952),
        "ad": (60_606, 4_544 + 270_880),
    },
}
SHARES = {"kws": 0.55, "resnet": 0.55, "vww": 0.35, "ad": 0.80}
UNPRUNED_SHARE = 0.55
# Instructions, where the goal is stricter than the share.
GOALS = {"cortex-m55": {"kws": 640_000, "resnet": 1_900_000, "vww": 1_400_000}}


def measure_network(bench: Bench, target: str, name: str) -> Iterator[Figure]:
    instructions, flash = CMSIS_NN[target][name]

    def variant(label: str, share: float, flash_share: float, *flags: str) -> list[Figure]:
        case = f"mlperf-tiny/{MLPERF_TINY[name]}_int8_tflite"
        result = bench.test(case, "--target", target, *flags)
        title, size = f"{name}{label}, {target}", object_bytes(result)
        return [
            Figure(
                title, result["instructions"], "instructions", instructions, share * instructions
            ),
            Figure(title, size, "flash bytes", flash, flash_share * flash),
        ]

    goal = GOALS.get(target, {}).get(name)
    fast = variant("", goal / instructions if goal else SHARES[name], 1.1)
    yield from fast
    if name == "vww":
        yield from variant(" --no-prune", UNPRUNED_SHARE, 1.1, "--no-prune")
    yield from variant(" -Os", 1, 1, "-Os")
    qdq = bench.test(f"mlperf-tiny/{MLPERF_TINY[name]}_qdq_onnx", "--target", target)
    title = f"{name} as ONNX QDQ, {target}"
    yield Figure(title, qdq["instructions"], "instructions", instructions, 1.1 * fast[0].value)


def measure(bench: Bench) -> Iterator[Figure]:
    for target, networks in CMSIS_NN.items():
        for name in networks:
            yield from measure_network(bench, target, name)
