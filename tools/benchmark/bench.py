"""What a section of the benchmark works with.

A section is a module in sections/. Its docstring says what the figures are and where the baselines
come from, and its `measure(bench)` yields them. With `SLOW = True` it runs only when asked for.
"""

import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
CORPUS = Path(os.environ.get("PANTILE_CORPUS") or ROOT.parent / "shared")
# The MLPerf Tiny networks, and their folders' names.
MLPERF_TINY = {"kws": "kws", "resnet": "ic", "vww": "vww", "ad": "ad"}


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    baseline: float | None = None
    goal: float | None = None
    higher_is_better: bool = False

    def meets_goal(self) -> bool:
        if self.goal is None:
            return True
        return self.value >= self.goal if self.higher_is_better else self.value <= self.goal


def unit_of(target: str) -> str:
    """What a run on that target is counted in, which is also its key in a report."""
    return "cycles" if target == "gap8" else "instructions"


def object_bytes(report: dict[str, Any]) -> int:
    """Code and constants, without those in external flash."""
    return int(report["code_bytes"] + report["const_bytes"])


class MeasurementError(Exception):
    """A figure could not be had."""


@dataclass(frozen=True)
class Result:
    json: dict[str, Any]
    seconds: float
    peak_bytes: int
    processor_seconds: float


@dataclass(frozen=True)
class Bench:
    driver: Path
    models: Path
    scratch: Path

    def case(self, name: str) -> Path:
        folder = self.models / name
        if not folder.is_dir():
            raise MeasurementError(
                f"there is no case {folder}; set PANTILE_CORPUS, or give --models"
            )
        return folder

    def model(self, name: str) -> Path:
        return next(self.case(name).glob("model.*"))

    def pantile(self, *arguments: str | Path) -> Result:
        """Runs the driver with --json. It must succeed."""
        command = [str(self.driver), *map(str, arguments), "--json"]
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            start = time.perf_counter()
            process = subprocess.Popen(command, stdout=output, stderr=errors)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            output.seek(0)
            errors.seek(0)
            if process.returncode != 0:
                raise MeasurementError(f"{' '.join(command)}\n{errors.read()}")
            processor_seconds = usage.ru_utime + usage.ru_stime
            return Result(json.load(output), seconds, usage.ru_maxrss * 1024, processor_seconds)

    def test(self, case: str, *flags: str) -> dict[str, Any]:
        """The sizes and the time of a case, which count only if its outputs are right."""
        return self.pantile("test", self.case(case), *flags).json

    def compile(self, model: Path, *flags: str) -> Result:
        return self.pantile("compile", model, "-o", self.scratch / "model.o", *flags)
