"""The logs of a small made-up cluster, laid out as EMR leaves them on S3. cluster.toml holds their text."""

import gzip
import tomllib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

_CLOCKS = {"iso": "%Y-%m-%dT%H:%M:%S.000Z", "log4j": "%Y-%m-%d %H:%M:%S,000", "spark": "%y/%m/%d %H:%M:%S"}


def write_demo(folder: Path) -> list[Path]:
    """The cluster ran in the first hour of yesterday, so the same day always writes the same bytes."""
    cluster = tomllib.loads((files(__package__) / "cluster.toml").read_text("utf-8"))
    start = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=1)
    written = []
    for log in cluster["log"]:
        path = folder / (Template(log["path"]).substitute(cluster["ids"]) + ".gz")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress("".join(_records(log, cluster["ids"], start)).encode(), mtime=0))
        written.append(path)
    return written


def _records(log: dict[str, Any], ids: dict[str, str], start: datetime) -> Iterator[str]:
    timed = []
    for seconds, text in log["records"]:
        for number, second in enumerate(range(*seconds) if isinstance(seconds, list) else [seconds]):
            clocks = {name: (start + timedelta(seconds=second)).strftime(clock) for name, clock in _CLOCKS.items()}
            timed.append((second, Template(text).safe_substitute(ids, **clocks, n=number) + "\n"))
    yield from (text for _, text in sorted(timed, key=lambda record: record[0]))
