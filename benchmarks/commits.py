"""A store built by many small commits, as a daemon's is over hours."""

import shlex
import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.bench import EMRLENS, Bench, Row
from emrlens import Lens
from emrlens.dialects import Dialect
from emrlens.events import Origin, Position
from emrlens.parsers.events import parse_events
from emrlens.parsers.line_kinds import Classifier
from emrlens.parsers.records import Piece, split_records
from emrlens.store.protocol import Content, Generation, Store, Update

_COMMITS, _INGESTS, _LOGS, _NEW_LINES, _BETWEEN_COMPACTIONS = 50_000, 1000, 100, 10, 200
_LINE = b"2025-03-01 04:00:00,000 INFO [main] shop.Job: wrote 17 orders\n"


def measure(bench: Bench) -> Iterator[Row]:
    for_a_file = bench.ingest_seconds(bench.tree) / bench.files

    def per_commit(name: str, seconds: float) -> Row:
        return Row(name, f"{seconds * 1000:.2f} ms", seconds / for_a_file, "of the tree's time for a file", 3)

    bench.empty_store()
    lens, started = Lens(bench.home), time.perf_counter()
    _commit_often(lens.store)
    yield per_commit(f"Each of {_COMMITS:,} commits of parsed lines", (time.perf_counter() - started) / _COMMITS)
    assert lens.count() == _COMMITS * _NEW_LINES + _LOGS
    for query in ("search orders", "errors", "patterns"):
        yield bench.in_z(f"`{query}` after them", bench.seconds([EMRLENS, *shlex.split(query)]), 1 / 8)
    started = time.perf_counter()
    _ingest_often(lens, bench.scratch)
    yield per_commit(f"Then each of {_INGESTS:,} calls of `Lens.ingest`", (time.perf_counter() - started) / _INGESTS)


def _commit_often(store: Store) -> None:
    """Each commit waits for the disk, and writes a log's last record again, as a growing log needs."""
    records, _ = split_records([Piece(0, _LINE * (_NEW_LINES + 1), Position())], Classifier())
    texts, spans, rows, _ = parse_events(records, pl.Series([0]), None, Dialect())
    logs = [Generation(n, f"/{n}", f"/{n}", Origin(), Content(0, b"", b""), 0) for n in range(_LOGS)]
    of_log = [rows.drop("line").with_columns(generation=pl.lit(it.id, pl.Int64), time_inferred=False) for it in logs]
    for start in range(0, _COMMITS, _BETWEEN_COMPACTIONS):
        with store.writing(lambda: None) as writer:
            for number in range(start, start + _BETWEEN_COMPACTIONS):
                log, lines = logs[number % _LOGS], rows["line"] + number // _LOGS * _NEW_LINES
                written = writer.sink.write(texts, spans, of_log[log.id].hstack([lines]), [log])
                writer.commit(Update([written], {log.id: lines[0]}, [log], is_live=True))
        while store.compact():
            pass


def _ingest_often(lens: Lens, folder: Path) -> None:
    for number in range(_INGESTS):
        with (path := folder / f"growing{number % _LOGS}x.log").open("ab") as file:
            file.write(_LINE * _NEW_LINES)
        lens.ingest(path)
