"""What `pantile quantize` makes of small models, with default flags. Each file is compiled, and
scored on data that calibration has not seen, by the metrics of the corpus's data/README.md. The
baseline is the best peer there. The models from masked_attention on have seeded weights, and are
scored on their case's test input. The section `recurrent` has the costs of gru49 and lstm49."""

from collections.abc import Iterator

import real_models
import real_scores
from bench import Bench, Figure
from real_scores import Trial

# The baseline and the goal of agreement with float, and the goal of the time to quantize. A
# classifier may be half a point below the better of that peer and the first release.
AGREEMENTS = {
    "kws": (99.3, 98.8, 30),
    "resnet": (97.0, 97.7, 30),
    "vww": (99.1, 98.6, None),
    "silero": (85.3, 99, None),
}
GOALS_DB = {
    "quantize/masked_attention": 30,
    "quantize/yolo_head": 30,
    "slow/gru49": 35,
    "slow/lstm49": 35,
}
BOX_ROWS = 4  # of yolo_head, before its scores


def on_real_data(bench: Bench, name: str) -> Iterator[Figure]:
    baseline, goal, most_seconds = AGREEMENTS[name]
    recipe = getattr(real_models, name)(bench)
    file, result = real_models.quantize(bench, recipe)
    trial = Trial(bench, recipe, file)
    yield Figure(
        f"{name}: agreement",
        getattr(real_scores, name)(trial),
        "%",
        baseline,
        goal,
        higher_is_better=True,
    )
    yield Figure(f"{name}: quantizing", result.processor_seconds, "s", goal=most_seconds)
    yield from trial.costs(name, "cortex-m55")


def within_flash(bench: Bench) -> Iterator[Figure]:
    recipe, name = real_models.resnet(bench), "resnet, --flash 60K"
    file, _ = real_models.quantize(bench, recipe, "--flash=60K", "--target=cortex-m55")
    trial = Trial(bench, recipe, file)
    yield Figure(
        f"{name}: agreement", real_scores.resnet(trial), "%", None, 94, higher_is_better=True
    )
    yield from trial.costs(name, "cortex-m55", most_flash=60 * 1024)


def on_test_inputs(bench: Bench, case: str) -> Figure:
    recipe, name = real_models.seeded(bench, case), case.split("/")[1]
    file, _ = real_models.quantize(bench, recipe)
    wanted, got = real_scores.on_test_inputs(Trial(bench, recipe, file))
    if name == "yolo_head":
        name, wanted, got = "yolo_head's scores", wanted[:, :, BOX_ROWS:], got[:, :, BOX_ROWS:]
    decibels = real_scores.decibels(wanted, got)
    return Figure(f"{name}: SQNR", decibels, "dB", goal=GOALS_DB[case], higher_is_better=True)


def measure(bench: Bench) -> Iterator[Figure]:
    for name in AGREEMENTS:
        yield from on_real_data(bench, name)
    yield from within_flash(bench)
    for case in GOALS_DB:
        yield on_test_inputs(bench, case)
