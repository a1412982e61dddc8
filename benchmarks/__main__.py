"""python -m benchmarks [SUITE...] [--seed N | --tree FOLDER]. Exits 1 if a target is missed."""

import argparse
import random
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.bench import SHARED, Bench

SUITES = ("tree", "peers", "shapes", "growth", "commits", "jobs", "aggregated", "s3", "why", "daemon", "scale", "web")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; all if left out")
    parser.add_argument("--tree", type=Path, help="a benchmark tree that is already written")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="of the tree; a new one if left out")
    arguments = parser.parse_args()
    missed = False
    with TemporaryDirectory(prefix="emrlens-benchmark-") as scratch:
        tree = arguments.tree or Path(scratch, "tree")
        if not arguments.tree:
            print(f"Seed {arguments.seed}")
            options = ["--mb", "1000", "--seed", str(arguments.seed)]
            subprocess.run([SHARED / "tools/grow-logs", tree, *options], check=True, stdout=sys.stderr)
        bench = Bench(tree, Path(scratch))
        print(f"Z = {bench.z:.2f} s\n\n| | Measured | Ratio | Target |\n|---|---|---|---|")
        for suite in arguments.suites or SUITES:
            for row in import_module(f"benchmarks.{suite}").measure(bench):
                print(row, flush=True)
                missed |= row.missed
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
