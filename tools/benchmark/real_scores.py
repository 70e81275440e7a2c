"""Scores a quantized file on data that calibration has not seen, by the metrics of the corpus's
data/README.md. The file is compiled for the host. The right answers are the float model's, from
ONNX Runtime with its optimisations off."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from bench import Bench, Figure, object_bytes, unit_of
from onnx import numpy_helper
from PIL import Image
from real_models import Recipe, data, saved, sound, spectra, story_inputs

TIMED_RUNS = {"cortex-m55": 16, "gap8": 4}


def session_of(model: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


@dataclass
class Trial:
    """A quantized file and its original. Each is fed its own state, which starts at 0."""

    bench: Bench
    recipe: Recipe
    file: Path
    last_inputs: tuple[np.ndarray, ...] = ()

    def wanted(self, *stacks: np.ndarray) -> np.ndarray:
        """The float model's first output for each sample."""
        session, states = session_of(self.recipe.model), self.recipe.states
        ports = session.get_inputs()
        names = [port.name for port in ports if port.name not in states]
        outputs = [session.get_outputs()[0].name, *states.values()]
        feeds = {p.name: np.zeros(p.shape, np.float32) for p in ports if p.name in states}
        results = []
        for sample in zip(*stacks, strict=True):
            result, *carried = session.run(outputs, feeds | dict(zip(names, sample, strict=True)))
            feeds = dict(zip(states, carried, strict=True))
            results.append(result)
        return np.stack(results)

    def got(self, *stacks: np.ndarray) -> np.ndarray:
        self.last_inputs = stacks
        inputs, folder = saved(self.bench, stacks), self.bench.scratch
        flags = "--sequence", "--float-data=real", f"--output-dir={folder}"
        self.bench.pantile("run", self.file, *flags, "--input", *inputs)
        return np.array(np.load(folder / "output_0.npy"))

    def both(self, *stacks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.wanted(*stacks), self.got(*stacks)

    def costs(
        self, name: str, target: str, most_flash: int | None = None, most_time: int | None = None
    ) -> Iterator[Figure]:
        """The time is the mean of the first runs that were scored; of one, without a state."""
        count = TIMED_RUNS[target] if self.recipe.states else 1
        inputs = saved(self.bench, [stack[:count] for stack in self.last_inputs])
        flags = "--sequence", "--float-data=real", f"--target={target}"
        result = self.bench.pantile("run", self.file, *flags, "--input", *inputs).json
        flash = object_bytes(result) + result["l3_flash_bytes"]
        unit = unit_of(target)
        yield Figure(f"{name} on {target}", flash, "flash bytes", goal=most_flash)
        yield Figure(f"{name} on {target}", result[unit], unit, goal=most_time)


def decibels(wanted: np.ndarray, got: np.ndarray) -> float:
    return float(10 * np.log10(np.sum(wanted**2) / np.sum((wanted - got) ** 2)))


def agreement(trial: Trial, samples: np.ndarray) -> float:
    wanted, got = trial.both(samples.astype(np.float32)[:, None])
    return 100 * float(np.mean(wanted.argmax(-1) == got.argmax(-1)))


def pictures(folder: Path) -> np.ndarray:
    files = sorted((folder / "pictures").glob("*.jpg"))
    return np.stack([np.asarray(Image.open(file).convert("RGB")) for file in files]) / 255


def kws(trial: Trial) -> float:
    stored = np.load(data(trial.bench, "kws") / "inputs.npy")
    return agreement(trial, (stored - 83.0) * 0.5847029089927673)


def resnet(trial: Trial) -> float:
    return agreement(trial, np.load(data(trial.bench, "resnet") / "inputs.npy"))


def vww(trial: Trial) -> float:
    return agreement(trial, pictures(data(trial.bench, "vww")))


def overlap(a: np.ndarray, b: np.ndarray) -> float:
    """The IoU of two boxes, each of x1, y1, x2, y2 and a class."""
    shared = np.prod(np.maximum(np.minimum(a[2:4], b[2:4]) - np.maximum(a[:2], b[:2]), 0))
    return float(shared / (np.prod(a[2:4] - a[:2]) + np.prod(b[2:4] - b[:2]) - shared))


def boxes(y: np.ndarray) -> list[np.ndarray]:
    scores = np.maximum(y[0], 0) ** 0.6 * np.maximum(y[5:].max(0), 0) ** 0.4
    kept: list[np.ndarray] = []
    for row, column in sorted(np.argwhere(scores > 0.65), key=lambda cell: -scores[tuple(cell)]):
        cell = y[:, row, column]
        centre = ([column, row] + np.tanh(cell[1:3])) / y.shape[-1]
        half = 0.5 / (1 + np.exp(-cell[3:5]))
        box = np.array([*(centre - half), *(centre + half), cell[5:].argmax()])
        if all(overlap(box, other) <= 0.45 for other in kept):
            kept.append(box)
    return kept


def fastestdet(trial: Trial) -> float:
    bgr = pictures(data(trial.bench, "fastestdet"))[..., ::-1].transpose(0, 3, 1, 2)
    paired = total = 0
    for wanted, got in zip(*trial.both(bgr.astype(np.float32)[:, None]), strict=True):
        theirs, ours = boxes(wanted[0]), boxes(got[0])
        total += len(theirs) + len(ours)
        for box in theirs:
            alike = [k for k, b in enumerate(ours) if b[4] == box[4] and overlap(b, box) > 0.5]
            if alike:
                del ours[alike[0]]
                paired += 2
    return 100 * paired / total


def silero(trial: Trial) -> float:
    padded = np.pad(sound(data(trial.bench, "silero_vad") / "inputs.wav"), (64, 0)).astype(
        np.float32
    )
    frames = np.lib.stride_tricks.sliding_window_view(padded, 576)[::512, None]
    wanted, got = trial.both(frames)
    return 100 * float(np.mean((wanted > 0.5) == (got > 0.5)))


def gtcrn(trial: Trial) -> float:
    return decibels(*trial.both(spectra(data(trial.bench, "gtcrn") / "inputs.wav")))


def minilm(trial: Trial) -> float:
    stacks = [
        np.load(data(trial.bench, "minilm") / f"inputs_{k}.npy").reshape(-1, 1, 24)
        for k in range(3)
    ]
    wanted, got = ((x * stacks[1][..., None]).sum(2) for x in trial.both(*stacks))
    lengths = np.linalg.norm(wanted, axis=-1) * np.linalg.norm(got, axis=-1)
    return float(np.mean((wanted * got).sum(-1) / lengths))


def stories260k(trial: Trial) -> float:
    losses = []
    for tokens, positions in zip(*story_inputs(trial.bench, "eval_tokens.npy"), strict=True):
        logits = trial.got(tokens, positions)[:-1, 0, 0].astype(float)
        picked = np.take_along_axis(logits, tokens[1:, 0], -1)[:, 0]
        losses.append(np.log(np.exp(logits).sum(-1)) - picked)
    return float(np.exp(np.mean(losses)))


def on_test_inputs(trial: Trial) -> tuple[np.ndarray, np.ndarray]:
    """For a case with seeded weights."""
    files = sorted(trial.recipe.model.parent.glob("test_data_set_0/input_*.pb"))
    return trial.both(*(numpy_helper.to_array(onnx.load_tensor(file))[None] for file in files))
