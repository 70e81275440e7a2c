"""seeds.py FOLDER [COUNT]: small files for each fuzzer to start from, in FOLDER/READER."""

import sys
from pathlib import Path

import numpy as np

TESTS = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(TESTS / "generated"), str(TESTS / "generated/Inputs"), str(TESTS / "Inputs")]

from writing import write_graph  # noqa: E402

MOST_BYTES = 16384
READERS = ("onnx", "tflite", "npy", "elf")


def collect(source, folder):
    for reader in READERS:
        (folder / reader).mkdir(parents=True, exist_ok=True)
        for path in source.rglob(f"*.{reader}"):
            if path.is_file() and path.stat().st_size <= MOST_BYTES:
                name = "-".join(path.relative_to(source).parts)[-100:]
                (folder / reader / name).write_bytes(path.read_bytes())


def write_arrays(folder):
    for code in ("<f4", ">f8", "<f2", "|i1", ">u2", "<i8", "|b1"):
        for order in "CF":
            data = np.arange(30).reshape(2, 3, 5).astype(code, order)
            np.save(folder / f"{code[1:]}{order}.npy", data)


def write_seeds(folder, graph_count):
    drafts = folder / "drafts"
    for seed in range(graph_count):
        write_graph(drafts / str(seed), seed, 1 + seed % 4, set())
    write_arrays(drafts)
    collect(drafts, folder)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]), int(sys.argv[2]))
