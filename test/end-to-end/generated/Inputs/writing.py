"""Writes the graph of a seed as a test case."""

import os
import shutil
import sys
import traceback

from onnx_graphs import NarrowDrawing, OnnxDrawing
from qoperator import QOperatorDrawing
from rare_onnx import RareOnnxDrawing
from rare_tflite import RareTfliteDrawing
from tflite_graphs import TfliteDrawing

FORMATS = {
    "onnx": (OnnxDrawing, False),
    "qdq": (OnnxDrawing, True),
    "qcdq": (NarrowDrawing, True),
    "tflite": (TfliteDrawing, False),
    "tflite-quantized": (TfliteDrawing, True),
    "qoperator": (QOperatorDrawing, True),
    "rare-onnx": (RareOnnxDrawing, False),
    "rare-qdq": (RareOnnxDrawing, True),
    "rare-tflite": (RareTfliteDrawing, False),
    "rare-tflite-quantized": (RareTfliteDrawing, True),
}
FORMAT_ROUND = ["qdq", "onnx", "tflite-quantized", "qcdq", "tflite-quantized", "onnx", "tflite"]
RARE_ROUND = ["qoperator", "rare-onnx", "rare-qdq", "rare-tflite-quantized", "rare-tflite"]
RARE_EVERY = 4


def write_graph(folder, seed, step_count, left_out):
    """False if there is no such graph. LiteRT aborts on some scales, so a child does the work."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    sys.stdout.flush()
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status == 1:
            sys.exit(f"the generator failed: see {folder}/steps.txt")
        return status == 0
    status = 1
    with open(folder / "steps.txt", "w") as log:
        os.dup2(log.fileno(), sys.stderr.fileno())
        try:
            kind, is_quantized = FORMATS[format_of(seed)]
            drawing = kind(seed, is_quantized)
            if outputs := drawing.grow(step_count, left_out):
                drawing.write(folder, outputs)
            print(*drawing.log, sep="\n", file=log)
            status = 0 if outputs else 2
        except Exception:
            traceback.print_exc(file=log)
    os._exit(status)


def format_of(seed):
    if seed % RARE_EVERY == RARE_EVERY - 1:
        return RARE_ROUND[seed // RARE_EVERY % len(RARE_ROUND)]
    return FORMAT_ROUND[seed % len(FORMAT_ROUND)]
