"""Turns models in ONNX's text syntax into files: `%onnx a.txt b.txt` writes a.onnx and b.onnx.

A text without a `<ir_version: ..., opset_import: [...]>` header gets opset 21, or that of --opset.
Nothing is validated, so that tests can write faulty models too.
"""

import argparse
from pathlib import Path

import onnx
import onnx.parser


def parse(text, opset=21):
    text = "\n".join(line for line in text.splitlines() if not line.lstrip().startswith("#"))
    if not text.lstrip().startswith("<"):
        others = '"com.microsoft": 1, "ai.onnx.ml": 3, "local": 1'
        text = f'<ir_version: 10, opset_import: ["": {opset}, {others}]>\n{text}'
    return onnx.parser.parse_model(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", nargs="+", type=Path)
    parser.add_argument("--opset", type=int, default=21)
    arguments = parser.parse_args()
    for path in arguments.texts:
        onnx.save(parse(path.read_text(), arguments.opset), path.with_suffix(".onnx"))


if __name__ == "__main__":
    main()
