"""Quantizes generated float graphs: `sweep.py FIRST_SEED COUNT`, in a scratch folder.

Whatever is written must run in ONNX Runtime, with and without its optimisations, and be there about
as accurate as the command said. A graph may be refused only as lost, for a value that is no
number, or for a bitwise operator, as the manual says.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnx_case import reference_session

TESTS = Path(__file__).resolve().parents[3] / "end-to-end"
sys.path[:0] = [str(TESTS / "generated" / "Inputs"), str(TESTS / "Inputs")]

from writing import FORMATS, format_of, write_graph  # noqa: E402

LAWFUL = re.compile(r"is lost|only finite|only float32|'(shr|shl|and)'\) cannot be written")
# Past this, a step's difference between the two runtimes is much of the noise.
GOOD_DB, MARGIN_DB = 30, 6


def arrays(case, kind):
    paths = sorted(case.glob(f"test_data_set_0/{kind}_*"), key=lambda p: (len(p.name), p.name))
    return [
        np.load(path) if path.suffix == ".npy" else numpy_helper.to_array(onnx.load_tensor(path))
        for path in paths
    ]


def fault_of(case):
    """The case's own inputs are the calibration data."""
    result = case / "quantized.onnx"
    command = ["pantile", "quantize", next(case.glob("model.*")), "-o", result, "--json"]
    inputs = arrays(case, "input")
    for k, array in enumerate(inputs):
        np.save(case / f"{k}.npy", array[None])
        command += ["--calibration", case / f"{k}.npy"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        return None if done.returncode == 1 and LAWFUL.search(done.stderr) else done.stderr
    session = reference_session(onnx.load(result))
    ports = session.get_inputs()
    feeds = {p.name: x.reshape(p.shape) for p, x in zip(ports, inputs, strict=True)}
    onnxruntime.InferenceSession(result).run(None, feeds)
    report = json.loads(done.stdout)
    judged = {part["name"] for part in report["outputs"]}
    promised = min([GOOD_DB] + [part["sqnr_db"] or GOOD_DB for part in report["outputs"]])
    results = zip(session.get_outputs(), session.run(None, feeds), strict=True)
    for (port, got), wanted in zip(results, arrays(case, "output"), strict=True):
        if port.name not in judged or not np.isfinite(wanted).all():
            continue
        signal, noise = (np.sum(x.astype(float) ** 2) for x in (wanted, got - wanted))
        if not noise <= signal * 10 ** ((MARGIN_DB - promised) / 10):
            return f"{port.name} has {10 * np.log10(signal / noise):.1f} dB, not {promised:.1f}"
    return None


def cases(first, count):
    seed = first
    while count > 0:
        name, case = format_of(seed), Path(str(seed))
        is_plain = not FORMATS[name][1] and not name.startswith(("states", "streams"))
        if is_plain and write_graph(case, seed, 2 + seed % 9, ()):
            needs = json.loads((case / "needs.json").read_text())
            if not needs["flags"] and not needs["may_be_refused"]:
                count -= 1
                yield case
        seed += 1


def main():
    onnxruntime.set_default_logger_severity(4)
    faults = 0
    for case in cases(int(sys.argv[1]), int(sys.argv[2])):
        try:
            fault = fault_of(case)
        except Exception as error:
            fault = repr(error)
        if fault is not None:
            faults += 1
            print(f"{case}: {fault}", flush=True)
    sys.exit(faults)


main()
