"""The section `quantized_models`, for the models that take longer: a detector, a noise suppressor
with state, a language model and, if PANTILE_MINILM names it, a sentence encoder. The baseline of
the perplexity is the float model's, and the section `attention` has that model's costs."""

import os
from collections.abc import Iterator

import real_models
import real_scores
from bench import Bench, Figure
from real_models import Recipe
from real_scores import Trial

SLOW = True


def quantized(bench: Bench, recipe: Recipe) -> Trial:
    return Trial(bench, recipe, real_models.quantize(bench, recipe)[0])


def measure(bench: Bench) -> Iterator[Figure]:
    trial = quantized(bench, real_models.fastestdet(bench))
    yield Figure(
        "FastestDet: F1", real_scores.fastestdet(trial), "%", 92.4, 93, higher_is_better=True
    )
    yield from trial.costs("FastestDet", "cortex-m55", most_flash=330_000)

    trial = quantized(bench, real_models.gtcrn(bench))
    yield Figure("GTCRN: SNR", real_scores.gtcrn(trial), "dB", 27.0, 27, higher_is_better=True)
    yield from trial.costs("GTCRN", "cortex-m55")
    yield from trial.costs("GTCRN", "gap8", most_time=3_000_000)

    trial = quantized(bench, real_models.stories260k(bench))
    yield Figure("stories260k: perplexity", real_scores.stories260k(trial), "", 3.162, 3.26)

    if "PANTILE_MINILM" in os.environ:
        trial = quantized(bench, real_models.minilm(bench))
        yield Figure(
            "MiniLM: cosine", real_scores.minilm(trial), "", 0.990, 0.99, higher_is_better=True
        )
        yield from trial.costs("MiniLM", "cortex-m55", 23_000_000, 50_000_000)
