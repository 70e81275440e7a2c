"""Measures Pantile, and prints each figure beside its baseline and its goal."""

import argparse
import dataclasses
import importlib
import json
import sys
import tempfile
import textwrap
from pathlib import Path
from types import ModuleType

from bench import CORPUS, ROOT, Bench, Figure, MeasurementError

ROW = "{:<42} {:>11} {:<12} {:>11} {:>5} {:>13}{}"


def find_sections() -> dict[str, ModuleType]:
    paths = sorted(Path(__file__).parent.glob("sections/[a-z]*.py"))
    return {path.stem: importlib.import_module(f"sections.{path.stem}") for path in paths}


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:.3g}"


def row(figure: Figure) -> str:
    ratio = f"{figure.value / figure.baseline:.2f}" if figure.baseline else ""
    bound = ">= " if figure.higher_is_better else "<= "
    goal = "" if figure.goal is None else bound + number(figure.goal)
    cells = [figure.name, number(figure.value), figure.unit, number(figure.baseline), ratio, goal]
    return ROW.format(*cells, "" if figure.meets_goal() else " MISSED").rstrip()


def parse_arguments(sections: dict[str, ModuleType]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/benchmark/run", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(sections)}")
    parser.add_argument("--all", action="store_true", help="run the slow sections too")
    parser.add_argument("--driver", type=Path, default=ROOT / "build/bin/pantile")
    parser.add_argument(
        "--models",
        type=Path,
        default=CORPUS / "models",
        help="a folder of test cases, such as mlperf-tiny/kws_int8_tflite",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures there")
    arguments = parser.parse_args()
    for name in arguments.sections:
        if name not in sections:
            parser.error(f"there is no section '{name}'")
    if not arguments.sections:
        quick = [name for name, module in sections.items() if not getattr(module, "SLOW", False)]
        arguments.sections = list(sections) if arguments.all else quick
    return arguments


def main() -> int:
    sections = find_sections()
    arguments = parse_arguments(sections)
    figures: list[Figure] = []
    broken = 0
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.driver, arguments.models, Path(scratch))
        for name in arguments.sections:
            print(textwrap.fill(f"{name}: {' '.join(str(sections[name].__doc__).split())}", 100))
            print(ROW.format("", "measured", "", "baseline", "ratio", "goal", ""))
            try:
                for figure in sections[name].measure(bench):
                    print(row(figure), flush=True)
                    figures.append(figure)
            except MeasurementError as error:
                print(f"{name}: error: {error}", file=sys.stderr)
                broken += 1
            print()
    if arguments.json:
        arguments.json.write_text(json.dumps([dataclasses.asdict(f) for f in figures], indent=1))
    goals = [figure.meets_goal() for figure in figures if figure.goal is not None]
    print(f"{sum(goals)} of {len(goals)} goals met")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
