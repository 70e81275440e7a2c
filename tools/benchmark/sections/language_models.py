"""Language models as their tools export them: instructions under QEMU, or simulated cycles on GAP8.
A token is the mean over all positions of the cache, which is a state. A figure counts only if
the case's outputs are right; microllama's must be exact. The tokens that stories260k_int4 picks
have no goal: it rounds its activations to bytes, and that noise decides between near ties."""

from collections.abc import Iterator

import numpy as np
from bench import Bench, Figure, object_bytes

STORIES = "../cases/sequence/stories260k_int4"
CONTEXT = 128
FIRST_TOKEN = 1
TOKEN_GOALS = {"cortex-m55": 320_000, "cortex-m4": None}
FLASH_GOAL = 1.15  # times the file
MICROLLAMA = "../cases/sequence/microllama"
MICROLLAMA_GOAL = 600_000


def measure_story(bench: Bench, target: str) -> Iterator[Figure]:
    model, tokens = bench.model(STORIES), np.load(bench.case(STORIES) / "tokens.npy")
    given, masks = bench.scratch / "tokens.npy", bench.scratch / "masks.npy"
    np.save(given, np.resize(np.concatenate([[FIRST_TOKEN], tokens]), (CONTEXT, 1, 1)))
    np.save(masks, np.tri(CONTEXT, dtype=np.int64)[:, None])
    sizes = {"sequence_length": 1} | {f"{x}_sequence_length": CONTEXT for x in ("past", "total")}
    flags = [word for name, size in sizes.items() for word in ("--dim", f"{name}={size}")]
    flags += bench.pantile("inspect", model, *flags).json["state_flags"]
    bench.test(STORIES, *flags, "--target", target)
    flags += ["--target", target, "--output-dir", str(bench.scratch)]
    result = bench.pantile("run", model, "--sequence", "--input", given, masks, *flags).json

    name = f"stories260k_int4 on {target}"
    picked = np.load(bench.scratch / "output_0.npy").argmax(-1).ravel()[: len(tokens)]
    right = int((picked == tokens).sum())
    yield Figure(f"{name}, same tokens", right, "tokens", len(tokens), None, higher_is_better=True)
    yield Figure(
        f"{name}, a token", result["instructions"], "instructions", goal=TOKEN_GOALS[target]
    )
    flash_bytes = object_bytes(result)
    yield Figure(
        f"{name}, flash", flash_bytes, "bytes", goal=int(FLASH_GOAL * model.stat().st_size)
    )


def measure(bench: Bench) -> Iterator[Figure]:
    for target in TOKEN_GOALS:
        yield from measure_story(bench, target)
    cycles = bench.test(MICROLLAMA, "--target", "gap8")["cycles"]
    yield Figure("microllama on gap8", cycles, "cycles", goal=MICROLLAMA_GOAL)
