"""Ten times the benchmark tree."""

import subprocess
import time
from collections.abc import Iterator

from benchmarks.bench import EMRLENS, SHARED, Bench, Row
from emrlens import Lens


def measure(bench: Bench) -> Iterator[Row]:
    larger = bench.scratch / "larger"
    subprocess.run(
        [SHARED / "tools/grow-logs", larger, "--mb", "10000", "--seed", "11"], check=True, stdout=subprocess.DEVNULL
    )
    once, queries = bench.ingest_seconds(bench.tree), _narrow_queries(bench)
    bench.empty_store()
    started = time.perf_counter()
    memory = bench.memory("Memory of the ingest of ten times the tree", [EMRLENS, "ingest", larger], every=0.5)
    seconds = time.perf_counter() - started
    yield from (Row("That ingest", f"{seconds:.0f} s", seconds / once, "of the tree's", 11), memory)
    for name, seconds in _narrow_queries(bench).items():
        yield Row(f"A search of it by {name}", f"{seconds:.2f} s", seconds / queries[name], "of the tree's", 2)


def _narrow_queries(bench: Bench) -> dict[str, float]:
    [event] = Lens(bench.home).search("level:WARN container:* time_inferred:false", limit=1).to_dicts()
    queries = {"time": f"exception time:{event['time']:%Y-%m-%dT%H}", "id": f"container:{event['container']}"}
    return {name: bench.seconds([EMRLENS, "search", query]) for name, query in queries.items()}
