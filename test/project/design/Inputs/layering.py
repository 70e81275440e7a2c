"""Checks each #include under lib/ against the table of folders in docs/internals/architecture.md."""

import re
import sys
from pathlib import Path

root = Path(sys.argv[1])
rows = re.findall(
    r"^\| `lib/(\w+)/` \|[^|]*\|([^|]*)\|$",
    (root / "docs/internals/architecture.md").read_text(),
    re.M,
)
allowed = {}
for folder, cell in rows:
    named = allowed if "all of the above" in cell else re.findall(r"\w+", cell)
    allowed[folder] = {folder}.union(named, *(allowed.get(name, ()) for name in named))

assert {path.name for path in (root / "lib").iterdir() if path.is_dir()} == set(allowed)
faults = [
    f"{path.relative_to(root)} includes {used}/"
    for folder in allowed
    for path in sorted((root / "lib" / folder).rglob("*.[ch]"))
    for used in re.findall(r'^#include [<"](llvm|\w+(?=/[\w/]*\.h"))', path.read_text(), re.M)
    if used.replace("llvm", "LLVM") not in allowed[folder]
]
sys.exit("\n".join(faults) or None)
