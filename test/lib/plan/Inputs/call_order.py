"""Prints a library's parts, callers first, or fails with a cycle of calls among its files or parts.

A part is a folder, or a file that is in none. The calls are the objects' undefined symbols.
Usage: call_order.py SOURCE_FOLDER OBJECT_FOLDER
"""

import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

sources, objects = map(Path, sys.argv[1:])
files = sorted(path.relative_to(sources) for path in sources.rglob("*.c"))


def symbols(file, which):
    command = ["llvm-nm", "--extern-only", "--just-symbol-name", which, objects / f"{file}.o"]
    return subprocess.check_output(command, text=True).split()


definer = {symbol: file for file in files for symbol in symbols(file, "--defined-only")}
calls = [
    (file, definer[symbol])
    for file in files
    for symbol in symbols(file, "--undefined-only")
    if symbol in definer
]


def callers_first(kind, name_of):
    sorter = TopologicalSorter()
    for caller, callee in calls:
        if name_of(caller) != name_of(callee):
            sorter.add(name_of(callee), name_of(caller))
    try:
        return list(sorter.static_order())
    except CycleError as error:
        sys.exit(f"a cycle of {kind}: {' calls '.join(error.args[1])}")


callers_first("files", str)
print("\n".join(callers_first("parts", lambda file: file.parts[0])))
