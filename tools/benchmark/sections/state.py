"""Models with state: instructions under QEMU, or simulated cycles on GAP8, in the mean of a run.
A ring slides only now and then, so that mean is over 16 runs. The language model's tokens are
compared with those that ONNX Runtime picks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from bench import Bench, Figure, unit_of
from onnx import numpy_helper

LONGEST_PERIOD = 16
FRAME_GOALS = {
    "okay_nabu": {"cortex-m4": 48_000, "cortex-m55": 9_500, "gap8": 22_000},
    "gtcrn": {"cortex-m55": 700_000},
}
STORIES = "../cases/sequence/stories260k_float"
FIRST_TOKEN = 1
STORIES_RAM_GOAL = 190_000
QUICK_TARGETS = ("host", "cortex-m4", "cortex-m55")


def run_sequence(bench: Bench, case: str, target: str, inputs: list[np.ndarray]) -> dict[str, Any]:
    files: list[Path] = []
    for number, array in enumerate(inputs):
        files.append(bench.scratch / f"input_{number}.npy")
        np.save(files[-1], array)
    flags = [*state_flags(bench, case), "--target", target, "--output-dir", str(bench.scratch)]
    return bench.pantile("run", bench.model(case), "--sequence", "--input", *files, *flags).json


def state_flags(bench: Bench, case: str) -> list[str]:
    return list(bench.pantile("inspect", bench.model(case)).json["state_flags"])


def measure_story(bench: Bench, target: str) -> Iterator[Figure]:
    """If each token is right after the right ones, greedy decoding gives them all."""
    tokens = np.load(bench.case(STORIES) / "tokens.npy")
    given = np.concatenate([[FIRST_TOKEN], tokens[:-1]]).reshape(-1, 1, 1)
    result = run_sequence(bench, STORIES, target, [given, np.arange(len(tokens)).reshape(-1, 1)])
    picked = np.load(bench.scratch / "output_0.npy").argmax(-1).ravel()
    name, right = f"stories260k_float on {target}", int((picked == tokens).sum())
    yield Figure(f"{name}, right tokens", right, "tokens", None, len(tokens), higher_is_better=True)
    ram_bytes = result["arena_bytes"] + result["state_bytes"]
    yield Figure(f"{name}, arena and state", ram_bytes, "bytes", goal=STORIES_RAM_GOAL)


def measure(bench: Bench) -> Iterator[Figure]:
    for name, goals in FRAME_GOALS.items():
        case = f"../cases/slow/{name}"
        first_input = bench.case(case) / "test_data_set_0" / "input_0.pb"
        frames = np.stack([numpy_helper.to_array(onnx.load_tensor(first_input))] * LONGEST_PERIOD)
        for target, goal in goals.items():
            bench.test(case, *state_flags(bench, case), "--target", target)
            unit = unit_of(target)
            time = run_sequence(bench, case, target, [frames])[unit]
            yield Figure(f"{name} on {target}, a frame", time, unit, goal=goal)
    for target in QUICK_TARGETS:
        yield from measure_story(bench, target)
