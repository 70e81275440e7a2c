"""Checks the C of the page on adding an operator, and writes the models of its two tests."""

import re
import sys
from pathlib import Path

root = Path(sys.argv[1])
page = (root / "docs/internals/adding-an-operator.md").read_text()
sources = [path.read_text() for path in (root / "lib/import").rglob("*.c")]


def blocks(language):
    found = re.findall(rf"^```{language}\n(.*?)^```", page, re.M | re.S)
    assert found, f"the page has no {language} block"
    return found


for block in blocks("c"):
    assert any(block in source for source in sources), f"not in lib/import:\n{block}"
Path("lower.txt").write_text("".join(blocks("text")).split("#--- lower.txt\n")[1])

sys.path.insert(0, str(root / "test/lib/import/tflite/Inputs"))
sys.argv[1:] = ["tflite"]
exec("from cases import *\nfrom tflite_model import like\n" + blocks("python")[0])
