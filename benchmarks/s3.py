"""Ingest from a local moto server that answers 30 ms late, against only downloading with the AWS CLI."""

import shutil
from collections.abc import Iterator

from benchmarks.bench import EMRLENS, Bench, Row
from tests.aws_server import Server

_FILES = 2000
_DELAY_SECONDS = 0.03


def measure(bench: Bench) -> Iterator[Row]:
    if not (aws := shutil.which("aws")):
        raise SystemExit("The s3 benchmark needs the AWS CLI: no `aws` is on the PATH.")
    paths = sorted(path for path in bench.tree.rglob("*") if path.is_file())[:_FILES]
    with Server().running() as server:
        bench.use(server)
        server.client("s3").create_bucket(Bucket="logs")
        server.put("logs", {str(path.relative_to(bench.tree)): path.read_bytes() for path in paths})
        server.delay, copy = _DELAY_SECONDS, bench.scratch / "synced"
        sync = [aws, "s3", "sync", "--quiet", "s3://logs", copy]
        synced = bench.seconds(sync, before=lambda: shutil.rmtree(copy, ignore_errors=True))
        yield bench.in_z(f"`aws s3 sync` of {_FILES:,} files", synced)
        seconds = bench.ingest_seconds("s3://logs")
        yield Row("`ingest s3://` of them", f"{seconds:.2f} s", seconds / synced, "of that", 1)
        yield bench.in_z("`ingest s3://` again", bench.seconds([EMRLENS, "ingest", "s3://logs"]))
