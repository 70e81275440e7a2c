"""Trains the example's network on scikit-learn's digits, and writes every other file here.

The data is the test part of "Optical Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak,
UCI Machine Learning Repository, CC BY 4.0): 1,797 pictures of 8x8 pixels.
"""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view
from onnx import numpy_helper
from onnxruntime import quantization
from sklearn.datasets import load_digits

HERE = Path(__file__).parent
HELD_OUT, EPOCHS, BATCH, LEARNING_RATE = 360, 30, 32, 3e-3
SHAPES = {"w1": (16, 1, 3, 3), "w2": (32, 16, 3, 3), "w3": (10, 512)}
NETWORK = """
<ir_version: 8, opset_import: ["" : 13]>
digits (float[1,1,8,8] picture) => (float[1,10] scores, int64[1] digit) {
  [conv1] sums1 = Conv<pads = [1,1,1,1]>(picture, w1, b1)
  [relu1] features1 = Relu(sums1)
  [conv2] sums2 = Conv<pads = [1,1,1,1], strides = [2,2]>(features1, w2, b2)
  [relu2] features2 = Relu(sums2)
  [flatten] flat = Flatten(features2)
  [classify] scores = Gemm<transB = 1>(flat, w3, b3)
  [choose] digit = ArgMax<axis = 1, keepdims = 0>(scores)
}
"""

Parameters = dict[str, np.ndarray]


def windows(x: np.ndarray, stride: int) -> np.ndarray:
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    return sliding_window_view(padded, (3, 3), axis=(2, 3))[:, :, ::stride, ::stride]


def convolve(x: np.ndarray, weights: np.ndarray, bias: np.ndarray, stride: int) -> np.ndarray:
    sums = np.einsum("ncyxij,ocij->noyx", windows(x, stride), weights, optimize=True)
    return np.maximum(sums + bias[:, None, None], 0)


def gradients(p: Parameters, pictures: np.ndarray, labels: np.ndarray) -> Parameters:
    """Of the mean cross-entropy."""
    first = convolve(pictures, p["w1"], p["b1"], 1)
    second = convolve(first, p["w2"], p["b2"], 2)
    flat = second.reshape(len(pictures), -1)
    scores = flat @ p["w3"].T + p["b3"]
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    d_scores = (odds / odds.sum(axis=1, keepdims=True) - np.eye(10)[labels]) / len(pictures)

    d_second = (d_scores @ p["w3"]).reshape(second.shape) * (second > 0)
    d_padded = np.zeros((*first.shape[:2], 10, 10))
    for i, j in np.ndindex(3, 3):
        tap = np.einsum("noyx,oc->ncyx", d_second, p["w2"][:, :, i, j])
        d_padded[:, :, i : i + 8 : 2, j : j + 8 : 2] += tap
    d_first = d_padded[:, :, 1:-1, 1:-1] * (first > 0)
    return {
        "w1": np.einsum("noyx,ncyxij->ocij", d_first, windows(pictures, 1), optimize=True),
        "b1": d_first.sum(axis=(0, 2, 3)),
        "w2": np.einsum("noyx,ncyxij->ocij", d_second, windows(first, 2), optimize=True),
        "b2": d_second.sum(axis=(0, 2, 3)),
        "w3": d_scores.T @ flat,
        "b3": d_scores.sum(axis=0),
    }


def train(pictures: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> Parameters:
    """With Adam."""
    p: Parameters = {}
    for name, shape in SHAPES.items():
        p[name] = random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
        p[name.replace("w", "b")] = np.zeros(shape[0])
    means = {name: np.zeros_like(value) for name, value in p.items()}
    squares = {name: np.zeros_like(value) for name, value in p.items()}
    order = np.concatenate([random.permutation(len(labels)) for _ in range(EPOCHS)])
    for step, batch in enumerate(np.array_split(order, len(order) // BATCH), start=1):
        rate = LEARNING_RATE * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        for name, gradient in gradients(p, pictures[batch], labels[batch]).items():
            means[name] += 0.1 * (gradient - means[name])
            squares[name] += 0.001 * (gradient**2 - squares[name])
            p[name] -= rate * means[name] / (np.sqrt(squares[name]) + 1e-8)
    return p


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, pictures: np.ndarray) -> None:
        self.feeds = ({"picture": picture[None]} for picture in pictures)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


def export(parameters: Parameters, calibration_pictures: np.ndarray) -> None:
    model = onnx.parser.parse_model(NETWORK)
    for name, value in parameters.items():
        model.graph.initializer.append(numpy_helper.from_array(value.astype(np.float32), name))
    onnx.save(model, HERE / "float.onnx")
    quantization.quantize_static(
        HERE / "float.onnx",
        HERE / "model.onnx",
        Calibration(calibration_pictures),
        per_channel=True,
    )


def infer(model: Path, pictures: np.ndarray) -> list[list[np.ndarray]]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options)
    return [session.run(None, {"picture": picture[None]}) for picture in pictures]


def write_picture(picture: np.ndarray) -> None:
    np.save(HERE / "picture.npy", picture[None])
    rows = ("".join(2 * " .:+#"[round(pixel * 4)] for pixel in row) for row in picture[0])
    (HERE / "picture.txt").write_text("".join(f"    {row}".rstrip() + "\n" for row in rows))


def split(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The pictures and labels, shuffled. The first HELD_OUT are not for training."""
    digits = load_digits()
    order = random.permutation(len(digits.target))
    return (digits.images[order, None] / 16).astype(np.float32), digits.target[order]


def main() -> None:
    random = np.random.default_rng(0)
    pictures, labels = split(random)
    export(train(pictures[HELD_OUT:], labels[HELD_OUT:], random), pictures[HELD_OUT:][:200])
    for name in ("float.onnx", "model.onnx"):
        answers = np.concatenate([digit for _, digit in infer(HERE / name, pictures[:HELD_OUT])])
        print(f"{name}: {np.sum(answers == labels[:HELD_OUT])} of {HELD_OUT} unseen pictures right")
    write_picture(pictures[np.argmax(labels == 3)])
    np.save(HERE / "samples.npy", pictures[HELD_OUT:][:32])


if __name__ == "__main__":
    main()
