"""Turns a table of instruction vectors into a program that checks every row."""

import csv
import sys

MEMORY = "807f01ff0080ff7f78563412efbeadde"


def words_of(memory):
    return [int.from_bytes(bytes.fromhex(memory)[i : i + 4], "little") for i in range(0, 16, 4)]


def check_row(number, row):
    # The rows use an address that lies in core 0's stack, far below its top.
    lines = [f"li t2, {number}", "li t0, 0x10000200"]
    for index, word in enumerate(words_of(MEMORY)):
        lines += [f"li t1, {word}", f"sw t1, {4 * index}(t0)"]
    lines += [f"li {name}, 0x{row[name + '_in']}" for name in ("a0", "a1", "a2")]
    lines += [f".4byte 0x{word}" for word in row["words"].split()]
    for name in ("a0", "a1"):
        lines += [f"li t1, 0x{row[name + '_out']}", f"bne {name}, t1, 1f"]
    for index, word in enumerate(words_of(MEMORY if row["mem_out"] == "-" else row["mem_out"])):
        lines += [f"lw a0, {4 * index}(t0)", f"li t1, {word}", "bne a0, t1, 1f"]
    return [*lines, "j 2f", "1: mv a0, t2", "ret", "2:"]


with open(sys.argv[1], newline="") as table:
    rows = list(enumerate(csv.DictReader(table, delimiter="\t"), start=2))
if "--silicon" in sys.argv:
    rows = [(number, row) for number, row in rows if row["note"] != "not-for-silicon"]
print(f".globl first_wrong_line, row_count\n.data\nrow_count: .word {len(rows)}")
print(".text\nfirst_wrong_line:")
for number, row in rows:
    print("\n".join(check_row(number, row)))
print("li a0, 0\nret")
