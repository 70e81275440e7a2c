"""Checks every #include against the table of folders in docs/internals/architecture.md."""

import os
import re
import sys
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

PAGE = "docs/internals/architecture.md"
SEARCH_PATH = "include", "lib", "runtime", "targets"
root = Path(sys.argv[1]).resolve()


@dataclass
class Row:
    places: list  # patterns: a folder, with its slash, or some files
    parts: list  # subfolders that go by the same row
    allowed: set  # the names of rows, and "LLVM"

    @property
    def name(self):
        return self.places[0].removeprefix("lib/").removeprefix("targets/").rstrip("/") or "targets"


def read_table():
    section = (root / PAGE).read_text().split("\n## Folders\n")[1].split("\n## ")[0]
    rows = {}
    for places, job, named in re.findall(r"^\| (`.*?) \|(.*?)\|(.*)\|$", section, re.M):
        first, *others = re.findall(r"`(.*?)`", places)
        beside = [os.path.join(os.path.dirname(first), name) for name in others]
        row = Row([first, *beside], re.findall(r"`([\w/-]+/)`", job), set())
        for name in re.findall(r"[^\s,`]+", named):
            if name != "LLVM" and name not in rows:
                sys.exit(f"{PAGE}: {row.name} may include {name}, which is no row above it")
            row.allowed |= rows[name].allowed if name in rows else {name}
        row.allowed.add(row.name)
        rows[row.name] = row
    return list(rows.values())


def is_in(path, folder):
    return path.parent.match(folder) and len(path.parent.parts) == len(Path(folder).parts)


def row_of(path):
    """A row that names the file, or else the one that names its folder."""
    by_file = [row for row in table if any(fnmatch(str(path), place) for place in row.places)]
    by_folder = [row for row in table if any(is_in(path, folder) for folder in folders_of(row))]
    return next(iter(by_file + by_folder), None)


def folders_of(row):
    folders = [place for place in row.places if place.endswith("/")]
    return folders + [folders[0] + part for part in row.parts]


def included_by(path):
    """Each header of the project's or LLVM's that the file includes, with the name of its row."""
    for header in re.findall(r'^\s*#\s*include [<"](.*?)[>"]', (root / path).read_text(), re.M):
        found = [Path(folder, header) for folder in (path.parent, *SEARCH_PATH)]
        found = [Path(os.path.normpath(file)) for file in found if (root / file).is_file()]
        if found and owners.get(found[0]):
            yield header, owners[found[0]].name
        elif header.startswith("llvm"):
            yield header, "LLVM"


table = read_table()
owners = {
    path.relative_to(root): row_of(path.relative_to(root))
    for folder in (*SEARCH_PATH, "tools")
    for path in sorted((root / folder).rglob("*"))
    if path.suffix in (".c", ".h", ".cpp")
}
faults = [
    f"{PAGE} names {place}, which does not exist"
    for row in table
    for place in dict.fromkeys(row.places + folders_of(row))
    if not any(root.glob(place))
]
for path, row in owners.items():
    if not row:
        faults.append(f"{path}: the table in {PAGE} lacks its folder")
        continue
    for header, name in included_by(path):
        if name not in row.allowed:
            faults.append(f"{path} includes {header}, but {row.name} may not include {name}")
sys.exit("\n".join(faults) or None)
