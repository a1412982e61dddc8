"""Inputs unlike the benchmark tree: huge, unusual or small."""

import json
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from uuid import UUID

from benchmarks.bench import EMRLENS, GB, SHARED, Bench, Row

_TINY_FILES = 200_000
_HEADER = "2025-03-01 04:{:02}:{:02},{:03} {} [main] shop.Job: "


def _header(chance: random.Random, level: str = "INFO") -> str:
    return _HEADER.format(chance.randrange(60), chance.randrange(60), chance.randrange(1000), level)


def _plain(chance: random.Random) -> str:
    return f"{_header(chance)}wrote {chance.randrange(10**7)} rows of part {chance.randrange(999)} to the orders table"


def _uuids(chance: random.Random) -> str:
    return f"{_header(chance)}request {UUID(int=chance.getrandbits(128))} of {UUID(int=chance.getrandbits(128))} done"


def _json(chance: random.Random) -> str:
    record = {"ts": _header(chance)[:19], "level": "INFO", "msg": f"served {chance.randrange(10**6)} bytes"}
    return json.dumps(record | {"path": f"/{chance.choice(['cart', 'shop', 'pay'])}", "took": chance.random()})


def _traces(chance: random.Random) -> str:
    frames = (f"\tat shop.{part}.Step.run(Step.java:{chance.randrange(999)})" for part in "abcdefghijklmnopqrst")
    return "\n".join([f"{_header(chance, 'ERROR')}failed", f"java.io.IOException: {chance.random()}", *frames])


def _write(path: Path, record: Callable[[random.Random], str], size: float, distinct: float) -> Path:
    """Past `distinct` bytes the records repeat."""
    chance, records, length = random.Random(1), [], 0
    while length < distinct:
        records.append(record(chance) + "\n")
        length += len(records[-1])
    block = "".join(records).encode()
    with path.open("wb") as file:
        file.writelines([block] * round(size / distinct))
    return path


def measure(bench: Bench) -> Iterator[Row]:
    path, of_the_tree = bench.scratch / "app.log", bench.ingest_seconds(bench.tree)
    yield bench.in_z("Ingest of three small clusters", bench.ingest_seconds(SHARED / "corpus/emr-clusters"))
    shapes = {
        "plain lines": (_plain, 2),
        "UUIDs": (_uuids, 0.2),
        "JSON Lines": (_json, 0.2),
        "stack traces": (_traces, 0.2),
    }
    for name, (record, size) in shapes.items():
        seconds = bench.ingest_seconds(_write(path, record, size * GB, 0.2 * GB), runs=1)
        yield Row(
            f"One {size:g} GB file of {name}",
            f"{seconds:.1f} s",
            seconds / size / of_the_tree,
            "of the tree's time for a byte",
            3,
        )
        yield bench.in_z("`search orders` on it", bench.seconds([EMRLENS, "search", "orders"]))
    for number in range(_TINY_FILES):
        (tiny := bench.scratch / f"tiny/{number // 100}/{number}.log").parent.mkdir(parents=True, exist_ok=True)
        tiny.write_text(f"{_HEADER.format(0, number % 60, 0, 'INFO')}part {number} is done\n")
    seconds = bench.ingest_seconds(bench.scratch / "tiny", runs=1)
    yield Row(
        f"{_TINY_FILES:,} tiny files",
        f"{seconds:.1f} s",
        seconds / _TINY_FILES / (of_the_tree / bench.files),
        "of the tree's time for a file",
        3,
    )
    for name, record, size, distinct in (
        ("a 5 GB file", _plain, 5 * GB, 0.05 * GB),
        ("a 50 MB line", lambda _: "row 17, " * 6_250_000, 0.05 * GB, 0.05 * GB),
    ):
        bench.empty_store()
        yield bench.memory(f"Memory for {name}", [EMRLENS, "ingest", _write(path, record, size, distinct)])
    path.unlink()
