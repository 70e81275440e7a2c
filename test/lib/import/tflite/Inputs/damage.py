"""Cuts a model short and alters its bytes. Each result is read or refused, and none crashes."""

import random
import subprocess
import sys
from pathlib import Path

content, damaged = Path(sys.argv[1]).read_bytes(), Path(sys.argv[2])
generator = random.Random(1)
variants = [content[:length] for length in range(8, len(content), 16)]
for _ in range(150):
    changed = bytearray(content)
    changed[generator.randrange(8, len(content))] = generator.choice((0, 1, 127, 128, 255))
    variants.append(changed)
refused = 0
for variant in variants:
    damaged.write_bytes(variant)
    result = subprocess.run(
        ["pantile", "compile", "--emit", "graph", damaged, "-o", "-"], capture_output=True
    )
    assert result.returncode in (0, 1), result.stderr
    assert (result.returncode == 1) == (b"error: " in result.stderr), result.stderr
    refused += result.returncode
print(f"{refused} refused")
