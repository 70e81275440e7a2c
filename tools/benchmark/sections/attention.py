"""Products of run-time tensors, softmax and two small transformers: instructions under QEMU, and
cycles on the simulated GAP8. The baselines are arm_batch_matmul_s8 of CMSIS-NN 99f736a, and run.c
and runq.c of llama2.c 350e04f at position 63. Quantized models come from `pantile quantize`. A
token of stories260k is the mean over its 128 positions, with the caches as state. The last figures
are the arena of one float head of 64 over 512 positions, as a multiple of its inputs and output."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import real_models
from bench import Bench, Figure, MeasurementError, object_bytes, unit_of

# For each target: the baseline and the goal.
Goals = dict[str, tuple[int | None, int]]
PRODUCT: Goals = {
    "cortex-m4": (435_689, 200_000),
    "cortex-m55": (81_261, 40_000),
    "gap8": (None, 18_000),
}
CASES: dict[str, Goals] = {
    "batch_matmul_int8": PRODUCT,
    "batch_matmul_transposed_int8": PRODUCT,
    "softmax_int8": {"cortex-m55": (None, 35_000)},
}
VIT = {"cortex-m4": 10_000_000, "cortex-m55": 2_200_000, "gap8": 800_000}
FLOAT_TOKEN: Goals = {"cortex-m4": (1_945_239, 1_150_000), "cortex-m55": (620_912, 320_000)}
QUANTIZED_TOKEN: Goals = {
    "cortex-m4": (2_271_641, 700_000),
    "cortex-m55": (579_770, 150_000),
    "gap8": (None, 200_000),
}
POSITIONS, STORIES_FLASH = 128, 330_000

ONE_HEAD = """
<ir_version: 9, opset_import: ["" : 19]>
head (float[512,64] q, float[512,64] k, float[512,64] v) => (float[512,64] y) {
  columns = Transpose(k)
  scores = MatMul(q, columns)
  weights = Softmax(scores)
  y = MatMul(weights, v)
}
"""


def vit(bench: Bench) -> Iterator[Figure]:
    model, _ = real_models.quantize(bench, real_models.seeded(bench, "slow/vit"))
    for target, goal in VIT.items():
        flags = "--target", target, "--input-type", "int8", "--output-type", "int8"
        unit = unit_of(target)
        yield Figure(
            f"vit, quantized, on {target}",
            bench.pantile("run", model, *flags).json[unit],
            unit,
            goal=goal,
        )


def tell_story(bench: Bench, model: Path, least_right: int, *flags: str) -> dict[str, Any]:
    """Feeds the first token, the float model's story, and its start again. The figures count only
    if the model foretells so many of the story's 100 tokens."""
    story, outputs = np.load(bench.case(real_models.STORIES) / "tokens.npy"), bench.scratch / "told"
    tokens = np.resize(np.concatenate([[1], story]), (POSITIONS, 1, 1)).astype(np.int64)
    steps = real_models.saved(bench, [tokens, np.arange(POSITIONS, dtype=np.int64)[:, None]])
    inputs = [f"--input={path}" for path in steps]
    result = bench.pantile("run", model, "--sequence", *inputs, *flags, "--output-dir", outputs)
    told = np.load(outputs / "output_0.npy").argmax(axis=-1).flatten()[: len(story)]
    if (told == story).sum() < least_right:
        raise MeasurementError(f"{model} tells another story with {' '.join(flags)}")
    return result.json


def float_stories(bench: Bench) -> Iterator[Figure]:
    recipe = real_models.stories260k(bench)
    states = [f"--state={name}={output}" for name, output in recipe.states.items()]
    for target, (baseline, goal) in FLOAT_TOKEN.items():
        result = tell_story(bench, recipe.model, 100, "--target", target, *states)
        name = f"stories260k_float, a token, on {target}"
        yield Figure(name, result["instructions"], "instructions", baseline, goal)


def quantized_stories(bench: Bench) -> Iterator[Figure]:
    model, _ = real_models.quantize(bench, real_models.stories260k(bench))
    for target, (baseline, goal) in QUANTIZED_TOKEN.items():
        result, unit = tell_story(bench, model, 85, "--target", target), unit_of(target)
        name = f"stories260k, quantized, on {target}"
        yield Figure(f"{name}, a token", result[unit], unit, baseline, goal)
        flash = object_bytes(result)
        yield Figure(f"{name}, flash", flash, "bytes", goal=STORIES_FLASH)
        if target == "gap8":
            outside = result["l3_flash_bytes"] + result["l3_ram_bytes"]
            yield Figure(f"{name}, outside L2", outside, "bytes", goal=0)


def one_head(bench: Bench) -> Iterator[Figure]:
    model = bench.scratch / "head.onnx"
    onnx.save(onnx.parser.parse_model(ONE_HEAD), model)
    for target in "cortex-m4", "cortex-m55", "gap8":
        arena = bench.compile(model, "--target", target).json["arena_bytes"]
        yield Figure(f"one head on {target}", arena / (4 * 512 * 64 * 4), "times", goal=1.25)


def measure(bench: Bench) -> Iterator[Figure]:
    for case, targets in CASES.items():
        for target, (baseline, goal) in targets.items():
            result, unit = bench.test(f"../cases/slow/{case}", "--target", target), unit_of(target)
            yield Figure(f"{case} on {target}", result[unit], unit, baseline, goal)
    yield from vit(bench)
    yield from float_stories(bench)
    yield from quantized_stories(bench)
    yield from one_head(bench)
