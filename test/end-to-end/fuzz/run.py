"""Runs each reader's libFuzzer target under ASan and UBSan, and fails on a finding.

Run the tests first: the models and programs that they write are the seeds, with generated graphs.
The corpus and any finding stay in build/fuzzing/corpus.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
sys.path.insert(0, str(HERE / "Inputs"))

from seeds import (  # noqa: E402
    MOST_BYTES,
    READERS,
    collect,
    write_estimators,
    write_onnx_operators,
    write_seeds,
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readers", nargs="+", choices=READERS, default=READERS)
    parser.add_argument("--minutes", type=float, default=20, help="for each reader")
    arguments = parser.parse_args()
    instrumented = os.environ | {"PANTILE_INSTRUMENT": "fuzzing"}
    subprocess.run([ROOT / "tools/setup/build"], env=instrumented, check=True)
    corpus = ROOT / "build/fuzzing/corpus"
    write_seeds(corpus, 210)
    write_onnx_operators(corpus / "onnx")
    write_estimators(corpus / "onnx", with_variants=True)
    collect(ROOT / "build/test", corpus)
    options = [f"-max_total_time={round(60 * arguments.minutes)}", f"-max_len={MOST_BYTES}"]
    options += ["-timeout=30", "-rss_limit_mb=2048", "-print_final_stats=1"]
    options += ["-entropic_scale_per_exec_time=1"]  # or a few slow models take all the time
    for reader in arguments.readers:
        fuzzer = ROOT / f"build/fuzzing/bin/pantile-fuzz-{reader}"
        if subprocess.run([fuzzer, *options, reader], cwd=corpus).returncode:
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
