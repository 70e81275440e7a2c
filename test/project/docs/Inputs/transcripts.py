"""Runs the manual's transcripts, and compares what they print with what the pages show.

A transcript is a fenced block that starts with `$ `. A page's commands run in order, in Bash, in a
folder with the files of docs/examples/digits and a copy of docs/examples. A command must fail if
it shows an error, and succeed otherwise. A line `...` stands for any number of lines.

With --update, the pages get what was printed. Each `...` stays.
"""

import argparse
import difflib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from pages import FENCED, ROOT, all_pages, is_transcript

SKIP = "..."
# A command, which a backslash continues, and the lines up to the next one.
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)
NUMBER = re.compile(r"0x[0-9a-f]+|\d+(?:[,.]\d+)*")
# Times and the sizes of code move with every change to a kernel, so only their form is compared:
# in these lines, and in all that these commands print.
MOVING_LINE = re.compile(
    r"\b(flash|L2 in all|stack|cycles|instructions|nanoseconds)\b|(code|const|stack)_bytes", re.I
)
MOVING_COMMAND = re.compile(r"pantile profile|pantile-sim|--l2")
BUILD_HASH = re.compile(r"_[0-9a-f]{8}\b")


def form(line, command):
    """What is compared of a line. Columns shift with their widest figure, so spaces are not."""
    line = BUILD_HASH.sub("_HASH", line)
    if MOVING_LINE.search(line) or MOVING_COMMAND.search(command):
        line = NUMBER.sub("0", line)
    return " ".join(line.split())


def matches(shown, printed, command):
    """A match has a group for each `...`."""
    pattern = "".join(
        r"((?:.*\n)*?)" if line == SKIP else re.escape(form(line, command)) + "\n" for line in shown
    )
    return re.fullmatch(pattern, "".join(form(line, command) + "\n" for line in printed))


def most_alike(line, printed, start, command):
    """The index, from `start` on, of the printed line that is most like this one."""

    def likeness(index):
        forms = form(line, command), form(printed[index], command)
        return difflib.SequenceMatcher(None, *forms).ratio()

    return max(range(start, len(printed)), key=likeness, default=len(printed))


def refreshed(shown, printed, command):
    """The printed lines, less those at the places where the page skips some."""
    result, start = [], 0
    if match := matches(shown, printed, command):
        skipped = iter(match.groups())
        for line in shown:
            result.append(line if line == SKIP else printed[start])
            start += next(skipped).count("\n") if line == SKIP else 1
        return result
    for index, line in enumerate(shown):
        if line != SKIP:
            continue
        if index > 0:
            end = most_alike(shown[index - 1], printed, start, command) + 1
            result += printed[start:end]
            start = end
        result.append(SKIP)
        if index + 1 == len(shown):
            return result
        start = most_alike(shown[index + 1], printed, start, command)
    return result + printed[start:]


def run(command, folder):
    result = subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return result.returncode, [line.rstrip() for line in result.stdout.splitlines()]


def check_page(page, folder, update):
    """Returns the page's faults, as messages."""
    faults = []

    def run_command(match):
        nonlocal folder
        command, shown = match[1], match[2].splitlines()
        status, printed = run(command, folder)
        if command.startswith("cd "):
            folder = Path(folder, command.removeprefix("cd "))
        where = f"{os.path.relpath(page)}: $ {command}"
        print(where, flush=True)
        fresh = refreshed(shown, printed, command)
        if update:
            shown = fresh
        if not matches(shown, printed, command):
            difference = difflib.unified_diff(shown, fresh, "shown", "printed", lineterm="")
            faults.append("\n".join([where, *difference]))
        elif bool(status) != any("error:" in line for line in shown):
            faults.append("\n".join([where, f"exits with {status}:", *printed]))
        return "".join(f"{line}\n" for line in [f"$ {command}", *shown])

    def run_block(match):
        if not is_transcript(match[1]):
            return match[0]
        return match[0].replace(match[1], COMMAND.sub(run_command, match[1]))

    text = FENCED.sub(run_block, page.read_text())
    if update:
        page.write_text(text)
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, default=all_pages())
    parser.add_argument("--update", action="store_true")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    arguments = parser.parse_args()
    os.environ["PATH"] = f"{arguments.build.resolve()}/bin{os.pathsep}{os.environ['PATH']}"
    faults = []
    for page in arguments.pages:
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(ROOT / "docs/examples/digits", folder, dirs_exist_ok=True)
            shutil.copytree(ROOT / "docs/examples", Path(folder, "docs/examples"))
            faults += check_page(page, folder, arguments.update)
    if faults and not arguments.update:
        faults.append(f"If what is printed is right, run {os.path.relpath(__file__)} --update")
    sys.exit("\n\n".join(faults) or None)


if __name__ == "__main__":
    main()
