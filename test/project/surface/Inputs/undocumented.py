"""undocumented.py ROOT < FOUND: fails on a JSON key or a macro that no page has in code type."""

import re
import sys
from pathlib import Path

manual = "".join(page.read_text() for page in Path(sys.argv[1], "docs").rglob("*.md"))
found = sys.stdin.read()
keys = re.findall(r"\w+", " ".join(re.findall(r"^json \w+: (.*)", found, re.M)))
macros = re.findall(r"\bNET_(?:(?:IN|OUT)PUT_\d_)?(\w+)", re.sub(r"DIM_\d", "DIM_0", found))
assert keys and macros
missing = {name for name in keys + macros if not re.search(f"`(KWS_)?{name}`", manual)}
sys.exit(" ".join(sorted(missing)) or None)
