"""One network, with the data that a caller has under each choice of input and output type."""

import sys
from pathlib import Path

import numpy as np
from net import Net, run_onnxruntime, write_case

n = Net("camera")
pixels = n.integers((1, 3, 9, 7), np.uint8)
pixels[0, 0, 0, :4] = 0, 127, 128, 255
real = pixels.astype(np.float32) * np.float32(1 / 256)
x = n.requantize(n.input(real), 1 / 256, -128)
y = n.op("Conv", x, n.weights((5, 3, 3, 3)), n.reals(5), pads=[1] * 4)
steps = n.quantize(y, 0.02, 9)
result = n.dequantize(steps, 0.02, 9)
model = n.model([result], run_onnxruntime(n.model([result]), n.feeds))


def case(name, given, meant=real, convert=lambda steps: steps):
    (expected,) = run_onnxruntime(n.model([steps]), {"x0": meant})
    write_case(Path(sys.argv[1]) / name, model, {"x0": given}, [convert(expected)], 0)


signed = (pixels.astype(np.int16) - 128).astype(np.int8)
case("own", signed)
case("unsigned", pixels, convert=lambda steps: (steps.astype(np.int16) + 128).astype(np.uint8))
case("scaled", pixels, (pixels.astype(np.float32) - 20) * np.float32(0.005))

n.feeds["x0"] = signed
del n.nodes[0]
n.nodes[0].input[0] = "x0"
integer_model = n.model([steps], run_onnxruntime(n.model([steps]), n.feeds))
(expected,) = run_onnxruntime(integer_model, n.feeds)
reals = (expected.astype(np.float32) - 9) * np.float32(0.02)
write_case(Path(sys.argv[1]) / "real", integer_model, {"x0": real}, [reals], 0)
write_case(Path(sys.argv[1]) / "other_sign", integer_model, {"x0": pixels}, [expected], 0)
write_case(Path(sys.argv[1]) / "integers", integer_model, {"x0": signed}, [expected], 0)
