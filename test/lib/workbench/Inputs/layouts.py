"""Runs small networks under --io-layout nhwc on channels-last bytes, against their references."""

import json
import subprocess
from pathlib import Path

import numpy as np
import tflite_model
from onnx_case import reference_session
from onnx_text import parse

CONSTANTS = """
    float[2,3,1,1] w = {1, 10, 100, -2, 3, 5}, float[3,3,1,1] turn = {1, 2, 3, 4, 5, 6, 7, 8, 10},
    float[2,1,1,1] grey = {2, 3}, float[3] k = {1, 2, 3}, float[3,1,1] gain = {1, 2, 3},
    int64[1] one = {1}, int64[1] two = {2}, int64[1] three = {3}, int64[2] space = {2, 3},
    int64[8] pads = {0, 0, 1, 0, 0, 0, 0, 2}, float[4] twice = {1, 1, 2, 2},
    float[4] twice_last = {1, 2, 2, 1}, float[2,3,1] taps = {1, 10, 100, -2, 3, 5}"""
SPLIT = "Split<axis = 1, num_outputs = 3>"
TO_FIRST, TO_LAST = "Transpose<perm = [0, 3, 1, 2]>", "Transpose<perm = [0, 2, 3, 1]>"

# The layouts that x and y have in the file ("-": y is no image), and the nodes. All extents but
# the batch are 3, so that no shape gives a layout away.
NETWORKS = [
    ("ff", f"a, b, c = {SPLIT}(x) t = Concat<axis = 1>(c, b, a) y = Conv(t, w)"),
    ("ff", "t = Slice(x, one, two, one) y = Conv(t, grey)"),
    ("ff", "t = Pad(x, pads) u = Mul(t, gain) y = Conv(u, turn)"),
    ("ff", "t = ReduceMean(x, one) y = Conv(t, grey)"),
    ("ff", "t = ReduceMax(x, space) u = Conv(t, turn) y = Mul(u, x)"),
    ("ff", "t = Conv(x, turn) u = Slice(t, one, three, one) y = Concat<axis = 1>(u, t)"),
    ("ff", "y = Resize(x, , twice)"),
    ("ff", "y = MaxPool<kernel_shape = [2, 1]>(x)"),
    ("ff", "y = MaxPool<kernel_shape = [1, 1], strides = [2, 2]>(x)"),
    ("ff", "y = GroupNormalization<num_groups = 1>(x, k, k)"),
    ("ff", "y = SpaceToDepth<blocksize = 3>(x)"),
    ("lf", f"t = {TO_FIRST}(x) y = SpaceToDepth<blocksize = 3>(t)"),
    ("ff", "y = BatchNormalization(x, k, k, k, k)"),
    ("ff", "y = ConvTranspose<strides = [2, 2]>(x, turn)"),
    ("f-", "t = GlobalAveragePool(x) y = Flatten(t)"),
    ("ll", "y = Resize(x, , twice_last)"),
    ("lf", f"t = {TO_FIRST}(x) y = Conv(t, turn)"),
    ("fl", f"t = Conv(x, turn) y = {TO_LAST}(t)"),
    ("ll", f"t = Neg(x) u = {TO_FIRST}(t) v = MaxPool<kernel_shape = [2, 2]>(u) y = {TO_LAST}(v)"),
]
# No operator shows these layouts.
CUSTOMARY = [("ff", "y = Mul(x, gain)"), ("ff", "y = Identity(x)"), ("f-", "y = Flatten(x)")]


def pantile(*words):
    done = subprocess.run(["pantile", *words, "-O0", "--json"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def stated_layouts(model, *flags):
    report = pantile("inspect", model, *flags)
    ports = report["inputs"] + report["outputs"]
    return "".join(port.get("layout", "channels -").split()[1][0] for port in ports)


def channels_last(array, layout):
    return np.moveaxis(array, 1, -1) if layout == "f" else array


def check(model, x, y, layouts, is_shown):
    assert stated_layouts(model) == (layouts if is_shown else "--")
    assert stated_layouts(model, "--io-layout=nhwc") == layouts.replace("f", "l")
    channels_last(x, layouts[0]).tofile("x.bin")
    pantile(
        "run", model, "--io-layout=nhwc", "--data-layout=nhwc", "--input=x.bin", "--output-dir=o"
    )
    wanted = channels_last(y, layouts[1])
    np.testing.assert_allclose(np.load("o/output_0.npy"), wanted, 1e-4, 1e-4, strict=True)


def check_onnx(layouts, nodes, is_shown=True, shape=(1, 3, 3, 3)):
    print(nodes)
    model = parse(f"g (float{list(shape)} x) => (y) <{CONSTANTS}> {{ {nodes} }}")
    Path("m.onnx").write_bytes(model.SerializeToString())
    x = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)
    check("m.onnx", x, reference_session(model).run(None, {"x": x})[0], layouts, is_shown)


for network in NETWORKS:
    check_onnx(*network)
for network in CUSTOMARY:
    check_onnx(*network, is_shown=False)
check_onnx("ff", "t = Abs(x) y = Conv(t, taps)", shape=(1, 3, 3))
check_onnx("ff", "y = DepthToSpace<blocksize = 2>(x)", shape=(1, 8, 8, 3))
check_onnx("l-", "y = Flatten(x)", is_shown=False, shape=(1, 5, 5, 3))

model = tflite_model.Model(seed=1)
image = model.input((1, 3, 3, 3), "float32")
model.output(model.op("NEG", [image], tflite_model.like(image)))
Path("m.tflite").write_bytes(model.pack())
x = np.arange(27, dtype=np.float32).reshape(1, 3, 3, 3)
check("m.tflite", x, -x, "ll", is_shown=False)
