"""Ingest, size, memory and cold queries on the benchmark tree."""

import shlex
from collections.abc import Iterator
from functools import partial
from statistics import median
from timeit import repeat

from benchmarks.bench import EMRLENS, Bench, Row, size_of
from emrlens import Lens

QUERIES = (
    "errors",
    "patterns",
    "frequency --every 1s",
    "frequency level:ERROR --every 1m --by host",
    "search '* | stats count() by level, bin(1h)'",
    "search '* | top logger'",
    "search level:>=WARN",
    "search exception",
    "search INFO",
    "search '\"connection refused\"'",
    "search '/exit code is 1[34]/'",
    "search _01_000042",
    "search never_logged_01_000042",
    "search container:*_01_000042",
    "search 2026-01-03",
    "search shuffle --count",
    "search _01_000042 --count",
)


def measure(bench: Bench) -> Iterator[Row]:
    ingest = [EMRLENS, "ingest", bench.tree]
    yield bench.in_z("Ingest", ingest_seconds := bench.ingest_seconds(bench.tree), 1.6)
    seconds = bench.seconds([EMRLENS, "reindex"])
    yield Row("`reindex`", f"{seconds:.2f} s", seconds / ingest_seconds, "of the ingest", 1.5)
    bench.empty_store()
    yield bench.memory("Memory of the ingest", ingest)
    stored = size_of(bench.home)
    yield Row("Store", f"{stored / 1e6:.0f} MB", stored / size_of(bench.tree), "of the gzipped input", 1)
    yield bench.in_z("Ingest again", bench.seconds(ingest))
    for query in QUERIES:
        yield bench.in_z(
            f"`{query}`".replace("|", "\\|"),
            bench.seconds([EMRLENS, *shlex.split(query)], 5),
            1 / 6 if "|" in query else 1 / 8,
        )
    yield bench.in_z("`--help`", bench.seconds([EMRLENS, "--help"], 5), 1 / 20)
    lens = Lens(bench.home)
    for name, call in {
        "search": partial(lens.search, "exception"),
        "errors": lens.errors,
        "patterns": lens.patterns,
    }.items():
        yield bench.in_z(f"`Lens.{name}`, warm", median(repeat(call, number=1, repeat=5)))
