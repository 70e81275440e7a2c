"""Runs seeded networks under budgets from the least that the compiler names upward.

Every run must give ONNX Runtime's bytes, twice in a dirty arena with whole guards, and keep to its
budget. Usage: sweep.py FOLDER TARGET KINDS FIRST_SEED END_SEED [large]
"""

import json
import re
import subprocess
import sys
from pathlib import Path

from random_graph import write_random_case

GAP8_BOARD_BYTES = 500 << 10


def pantile(*arguments):
    command = ["pantile", *map(str, arguments)]
    return command, subprocess.run(command, capture_output=True, text=True, check=False)


def least(case, flags, budget):
    """What the refusal of a budget of one byte suggests, if there is one."""
    command, result = pantile("compile", case / "model.onnx", "-o", case / "x.o", *flags, budget, 4)
    found = re.search(rf"{budget} (\d+)", result.stderr)
    assert found or (budget == "--l1" and result.returncode == 0), (command, result.stderr)
    return int(found[1]) if found else 64


def check(case, flags, **budgets):
    for name, size in budgets.items():
        flags = [*flags, f"--{name}", size]
    command, result = pantile("test", case, "--repeat", 2, "--json", *flags)
    assert result.returncode == 0, f"{' '.join(command)}\n{result.stderr}{result.stdout}"
    figures = json.loads(result.stdout)
    used = {"ram": figures["arena_bytes"], "l1": figures["l1_bytes"]}
    used["l2"] = figures["code_bytes"] + figures["const_bytes"] + figures["arena_bytes"]
    assert all(used[name] <= size for name, size in budgets.items()), (command, used)
    return figures


def sweep_ram(case, flags):
    low, high = least(case, flags, "--ram"), check(case, flags)["arena_bytes"]
    for size in sorted({low, (3 * low + high) // 4, high - 4} - {low - 4}):
        check(case, flags, ram=size)


def sweep_l1(case, flags):
    if "host" in flags:
        flags = [*flags, "--cores", 3]
    low = least(case, flags, "--l1")
    for size in low, min(3 * low + 2000, 40000):
        check(case, flags, l1=size)
    check(case, flags, l1=size, ram=least(case, [*flags, "--l1", size], "--ram"))


def data_bytes(case):
    return sum(path.stat().st_size for path in (case / "test_data_set_0").iterdir())


def sweep_external(case, flags):
    flags = [*flags, "--l3-ram", "4M", "--l3-flash", "4M"]
    for near in [], ["--l1", 12000, "--io", "external"]:
        low = least(case, flags + near, "--l2")
        if "gap8" in flags and near and low + 6000 + data_bytes(case) > GAP8_BOARD_BYTES:
            near = ["--l1", 12000]  # the board has no room for the caller's own buffers
            low = least(case, flags + near, "--l2")
        check(case, flags + near, l2=low)
        check(case, flags + near, l2=low + 6000)


def main(folder, target, kinds, first, end, large=None):
    sweeps = {"ram": sweep_ram, "l1": sweep_l1, "external": sweep_external}
    for seed in range(int(first), int(end)):
        case = Path(folder) / str(seed)
        write_random_case(case, seed, large=large is not None)
        for kind in kinds.split(","):
            sweeps[kind](case, ["--target", target])


main(*sys.argv[1:])
