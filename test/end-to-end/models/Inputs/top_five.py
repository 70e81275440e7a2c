"""top_five.py MODEL FOLDER: `pantile run` ranks smooth seeded pictures as ONNX Runtime does."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx_case import reference_session

model, folder = sys.argv[1], Path(sys.argv[2])
session = reference_session(onnx.load(model))
for seed in range(2):
    coarse = np.random.default_rng(seed).normal(size=(1, 3, 14, 14)).astype(np.float32)
    picture = coarse.repeat(16, axis=2).repeat(16, axis=3)
    np.save(folder / "picture.npy", picture)
    command = ["pantile", "run", model, "--input", folder / "picture.npy", "--output-dir", folder]
    subprocess.run(command, check=True)
    scores = np.load(folder / "output_0.npy"), session.run(None, {"picture": picture})[0]
    got, wanted = (np.argsort(-s[0])[:5].tolist() for s in scores)
    assert got == wanted, (got, wanted)
