"""Runs the manual's commands outside its transcripts, with the digits example under every name."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from pages import FENCED, ROOT, all_pages, is_transcript

DIGITS = ROOT / "docs/examples/digits"
# On a line of its own, or in the text if it names a model's file.
COMMAND = re.compile(r"^(pantile [a-z-].*)|`(pantile \w+ \S+\.(?:onnx|tflite)\b[^`]*)`", re.M)
# These name parts of a model that is not here, so only their spelling is checked.
PARTICULAR = {"--outputs", "--shape", "--dim", "--const", "--int16", "--int4", "--float"}


def stand_in(words, position):
    word, before = words[position], words[position - 1]
    if before == "-o":
        return None
    if word.endswith((".onnx", ".tflite")):
        is_float = words[1] == "quantize" or before == "--reference"
        return DIGITS / ("float.onnx" if is_float else "model.onnx")
    return DIGITS / "picture.npy" if word.endswith(".npy") or before == "--calibration" else None


def run(words, folder):
    for flag in PARTICULAR.intersection(words):
        assert f"{flag} " in subprocess.check_output([*words[:2], "--help"], text=True), flag
        del words[words.index(flag) : words.index(flag) + 2]
    for position, word in enumerate(words):
        if source := stand_in(words, position):
            path = (folder / word).resolve()
            assert path.is_relative_to(folder), f"{word} is outside the working folder"
            path = path if path.suffix else path / source.name
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, path)
    subprocess.run(words, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def can_run(words):
    """The digits example is an ONNX file, which LiteRT cannot read."""
    return "litert" not in words and ("gvsoc" not in words or "GAP_SDK_HOME" in os.environ)


seen = set()
for page in all_pages():
    text = FENCED.sub(lambda block: "" if is_transcript(block[1]) else block[0], page.read_text())
    for match in COMMAND.finditer(text.replace("\\\n", " ")):
        words = shlex.split(match[1] or match[2], comments=True)
        is_synopsis = any(word in ("MODEL", "CASE", "...") for word in words)
        if is_synopsis or not can_run(words) or tuple(words) in seen:
            continue
        seen.add(tuple(words))
        print(f"{page.name}: {shlex.join(words)}", flush=True)
        with tempfile.TemporaryDirectory(dir=".") as name:
            run(words, Path(name).resolve())
