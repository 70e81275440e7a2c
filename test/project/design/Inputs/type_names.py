"""Checks that no two files define a type of the same name, be it only for their own use."""

import re
import sys
from collections import defaultdict
from pathlib import Path

NOT_CODE = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.S)


def defined_types(text):
    text = NOT_CODE.sub(" ", text)
    names = set(re.findall(r"\b(?:struct|union|enum|class)\s+(\w+)\s*\{", text))
    # From the inside out, so that each typedef comes to end at its first semicolon.
    while True:
        for declaration in re.findall(r"\btypedef\b([^;{}]*);", text):
            names.update(declared_names(declaration))
        text, count = re.subn(r"\{[^{}]*\}", " BODY ", text)
        if count == 0:
            return names


def declared_names(declaration):
    if re.fullmatch(r"\s*(?:struct|union)\s+(\w+)\s+\1\s*", declaration):
        return []  # only a name for a type that is defined elsewhere
    declaration = re.sub(r"\b(?:PT_LIST|__attribute__)\(.*\)|\[.*?\]", " ", declaration)
    function = re.search(r"\(\s*\*\s*(\w+)\s*\)", declaration) or re.search(r"(\w+)\(", declaration)
    return [function[1]] if function else re.findall(r"(\w+)\s*(?:,|$)", declaration)


root = Path(sys.argv[1])
files = defaultdict(list)
for folder in "include", "lib", "targets", "runtime", "tools":
    for path in sorted((root / folder).rglob("*")):
        if path.suffix in (".c", ".h", ".cpp"):
            for name in defined_types(path.read_text()):
                files[name].append(str(path.relative_to(root)))
clashes = [f"{name}: {', '.join(paths)}" for name, paths in files.items() if len(paths) > 1]
sys.exit("\n".join(sorted(clashes)) or None)
