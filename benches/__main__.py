"""Measures the chosen rows, and prints them as a Markdown table."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from . import environments, page, scaling, speed, table
from .harness import BenchError, Harness

ROWS = {
    "unused": speed.unused,
    "process": speed.process,
    "run": speed.run,
    "concurrent": speed.concurrent,
    "replay": speed.replay,
    "vitest": speed.vitest,
    "reports": scaling.reports,
    "scaling": scaling.scaling,
    "page": page.page,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--wheel", type=Path, help="measure this wheel, and build none")
    parser.add_argument(
        "--only",
        nargs="+",
        action="extend",
        choices=ROWS,
        metavar="ROW",
        help=f"measure only these: {', '.join(ROWS)}",
    )
    parser.add_argument(
        "--quick", action="store_true", help="try the benchmark out at small sizes, with no repeats"
    )
    arguments = parser.parse_args()
    if arguments.wheel and not arguments.wheel.is_file():
        parser.error(f"there is no wheel at {arguments.wheel}")
    if not Path("/proc/self/status").exists():
        parser.error("the benchmark reads peak memory from /proc, so it needs Linux")
    return arguments


def measure(harness: Harness, names: list[str]) -> bool:
    """A row that fails does not take the others' figures with it."""
    lines: list[table.Line] = []
    complete = True
    for name in names:
        print(f"==> {name}", end="", file=sys.stderr, flush=True)
        start = time.perf_counter()
        try:
            for line in ROWS[name](harness):
                lines.append(line)
            print(f", {time.perf_counter() - start:.0f} s", file=sys.stderr)
        except BenchError as error:
            print(f"\nerror: {error}", file=sys.stderr)
            complete = False
    print(table.markdown(lines), environments.describe(), sep="\n\n")
    return complete


def main() -> int:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="aitest-bench-") as name:
        folder = Path(name)
        try:
            environments.install(arguments.wheel or environments.build_wheel(folder / "dist"))
            if "vitest" in (arguments.only or ROWS):
                environments.install_npm_package()
        except subprocess.CalledProcessError as error:
            sys.exit(f"error: {error}")
        harness = Harness(environments.ENVIRONMENTS, folder, quick=arguments.quick)
        complete = measure(harness, arguments.only or list(ROWS))
    if arguments.quick:
        print("- With --quick, the figures say nothing about the targets.")
    return 0 if complete else 1


if __name__ == "__main__":
    sys.exit(main())
