"""Uses each function of the package on the digits example, against ONNX Runtime."""

import io
import os
import signal
import sys
import threading
import time
from contextlib import redirect_stderr
from pathlib import Path
from unittest import TestCase

import numpy as np
import onnx
import onnxruntime
import pantile
from pantile import backend

raises = TestCase().assertRaisesRegex
digits = Path(sys.argv[1])
float_model, int8_model = digits / "float.onnx", digits / "model.onnx"
picture = np.load(digits / "picture.npy")


def reference(model):
    return onnxruntime.InferenceSession(model).run(None, {"picture": picture})


scores, digit = reference(float_model)
assert Path(pantile.__file__).parent in pantile.prefix().parents
assert (pantile.prefix() / "share/pantile/ports/pmsis.c").is_file()

report = pantile.compile(onnx.load(int8_model), "-my net.o", target="cortex-m4", options=["-O0"])
assert report["target"] == "cortex-m4"
assert Path("-my net.o").read_bytes().startswith(b"\x7fELF")
assert "my_net_run" in Path("-my net.h").read_text()

run = pantile.run(float_model.read_bytes(), picture)
np.testing.assert_allclose(run.outputs[0], scores, rtol=1e-3, atol=1e-4, strict=True)
run = pantile.run(int8_model, {"picture": picture}, target="gap8")
np.testing.assert_array_equal(run.output("digit"), digit, strict=True)
assert run.report["cycles"] > 0
assert backend.prepare(onnx.load(float_model), options=["-O0"]).run([picture])[1] == digit

# Whole floats for a quantized input: the backend knows that they are real numbers.
ink, as_bytes = (picture > 0.5).astype(np.float32), ["-O0", "--input-type", "uint8:1/16"]
with raises(pantile.Refused, "--float-data real"):
    pantile.run(float_model, ink, options=as_bytes)
np.testing.assert_allclose(
    backend.prepare(onnx.load(float_model), options=as_bytes).run([ink])[0],
    onnxruntime.InferenceSession(float_model).run(None, {"picture": ink})[0],
    rtol=1e-3,
    atol=1e-4,
)

report = pantile.quantize(float_model, [picture, picture[..., ::-1], 1 - picture], "q.onnx")
assert report["samples"] == 3
assert "QuantizeLinear" in {node.op_type for node in onnx.load("q.onnx").graph.node}
assert reference("q.onnx")[1] == digit

assert pantile.verify(float_model, [picture], reference="onnxruntime", options=["-O0"])
strict = pantile.verify(int8_model, picture, reference=float_model, options=["--min-sqnr", "200"])
assert not strict and strict.first_failure in [layer["name"] for layer in strict.report["layers"]]

with raises(pantile.Refused, "^model.model: error"):
    pantile.verify(b"not a model")
with raises(pantile.Refused, "picture"):
    pantile.run(float_model, picture[..., :5])
with raises(pantile.UsageError, "z80"):
    pantile.run(float_model, target="z80")
with raises(TypeError, "list of words"):
    pantile.run(float_model, options="--ram 4K")

with redirect_stderr(io.StringIO()) as printed:
    pantile.compile(int8_model, "printed.o", options=["-O0", "--print-after", "fuse"])
assert "after fuse:\ngraph " in printed.getvalue()


def interrupt_simulation(folder):
    while not list(folder.glob("*/results.bin")):
        time.sleep(0.02)
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


# Only Python gets the signal, and the driver must still clean up.
scratch = Path("scratch").absolute()
scratch.mkdir()
os.environ["TMPDIR"] = str(scratch)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=interrupt_simulation, args=[scratch], daemon=True).start()
with raises(KeyboardInterrupt, ""):
    pantile.run(int8_model, target="gap8", options=["-O0", "--repeat", "10000"])
assert not list(scratch.iterdir())
