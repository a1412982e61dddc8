"""A diagnosis from a cold start: of each labelled case, and of one failed step in the whole tree."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.bench import EMRLENS, SHARED, Bench, Row
from tests.aws_server import Server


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
    yield fetched_share(bench, folder)
    shutil.rmtree(folder)


def fetched_share(bench: Bench, folder: Path) -> Row:
    objects = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    with Server().running() as server:
        bench.use(server)
        server.client("s3").create_bucket(Bucket="one-failure")
        server.put("one-failure", objects)
        bench.seconds([EMRLENS, "why", "s3://one-failure"], runs=1)
        count = len(server.fetched)
    return Row("Objects that it fetches from S3", f"{count:,}", count / len(objects), f"of {len(objects):,}", 0.05)
