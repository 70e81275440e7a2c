"""Writes files that are no models into the folder given, and prints what Pantile says of each."""

import io
import lzma
import pickle
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx_text import parse

folder = Path(sys.argv[1])
folder.mkdir(parents=True)
model = parse("g (float[2] x) => (float[2] y) { y = Relu(x) }").SerializeToString()


def span(field, *parts):
    payload = b"".join(parts)
    return bytes([field << 3 | 2, len(payload)]) + payload


def written(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def archive(stream):
    with tarfile.open(fileobj=stream, mode="w") as tar:
        tar.addfile(tarfile.TarInfo("model.onnx"))


options = onnxruntime.SessionOptions()
options.optimized_model_filepath = str(folder / "model.ort")
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
onnxruntime.InferenceSession(model, options)

numbers = ", ".join(f"0x{byte:02x}" for byte in model)
array = f"unsigned char model[] = {{\n  {numbers}\n}};\n"
licence = "/* Copyright \N{COPYRIGHT SIGN} someone.\n" + " * Terms.\n" * 900 + " */\n"
graph = span(1, span(1, b"x"), span(2, b"Placeholder")) + span(4, b"\x08\x1b")
header = b'{"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}'.ljust(264)
files = {
    "xxd.cc": array,
    "licensed.h": licence + '#include "model.h"\nalignas(16) const std::byte m[] = {0x1c,0x0};',
    "declared.h": "#pragma once\nextern const uint8_t model[];\n",
    "piped.inc": "  " + numbers,
    "powershell.cc": array.encode("utf-16"),
    "github.onnx": "\n\n\n\n<!DOCTYPE html>\n<html>" + array,
    "marked.tflite": '<!doctype html>\r\n<html class="">'.encode("utf-8-sig"),
    "commented.onnx": "<!-- saved from url -->\n<HTML>",
    "denied.onnx": '<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>',
    "config.json": '{\n  "format": "layers-model"\n}',
    "missing.onnx": "Entry not found",
    "model.ort": (folder / "model.ort").read_bytes(),
    "saved_model.pb": b"\x08\x01" + span(2, span(1, span(4, b"serve")), span(2, graph)),
    "frozen.pb": graph,
    "raw.pb": numpy_helper.from_array(np.ones((2, 3), np.float32), "x").SerializeToString(),
    "typed.pb": helper.make_tensor("", onnx.TensorProto.INT64, [2], [1, 2]).SerializeToString(),
    "x.npy": written(lambda stream: np.save(stream, np.ones(3))),
    "model.pkl": pickle.dumps({"w": [1]}),
    "model.safetensors": len(header).to_bytes(8, "little") + header + b"\1",
    "model.gguf": b"GGUF\3\0\0\0" + bytes(16),
    "model.tar": written(archive),
    "model.xz": lzma.compress(model),
    "header_only.onnx": b"\x08\x01" + span(2, b"pytorch"),
}
for name, content in files.items():
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    command = ["pantile", "inspect", name]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert result.returncode == 1, name
    print(result.stderr)
