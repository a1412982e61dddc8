"""A diagnosis from a cold start: of each labelled case, and of one failed step in the whole tree."""

import json
import shutil
from collections.abc import Iterator
from statistics import median

from benchmarks.bench import EMRLENS, SHARED, Bench, Row


def measure(bench: Bench) -> Iterator[Row]:
    times = {}
    for expected in sorted(SHARED.glob("cases/*/*/expected.json")):
        logs = expected.parent / json.loads(expected.read_text()).get("logs", "logs")
        times[expected.parent.name] = bench.seconds([EMRLENS, "why", logs], runs=1)
    slowest = max(times, key=times.__getitem__)
    yield bench.in_z("`why` on a case, median", median(times.values()), 1 / 4)
    yield bench.in_z(f"`why` on the slowest case, {slowest}", times[slowest], 1 / 4)
    folder = bench.scratch / "one-failure"
    shutil.copytree(bench.tree, folder)
    shutil.copytree(SHARED / "cases/written/spark-executor-gc-overhead-137/logs", folder, dirs_exist_ok=True)
    yield bench.in_z("`why` on the tree with one failed step added", bench.seconds([EMRLENS, "why", folder]), 1 / 2)
    shutil.rmtree(folder)
