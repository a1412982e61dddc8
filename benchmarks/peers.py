"""OpenSearch, lnav and Drain3 on the same logs. OpenSearch is given events that are parsed already."""

import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import polars as pl
import requests

from benchmarks.bench import EMRLENS, SHARED, Bench, Row, size_of
from tests import search_server
from tests.web_server import serving

_KEYWORDS = ("level", "logger", "thread", "cluster", "step", "application", "container", "log", "path", "exception")
_INDEX = {
    "settings": {
        "number_of_shards": 2,
        "number_of_replicas": 0,
        "refresh_interval": "30s",
        "queries.cache.enabled": False,
    },
    "mappings": {
        "properties": {"time": {"type": "date"}, "text": {"type": "text"}}
        | {it: {"type": "keyword"} for it in _KEYWORDS}
    },
}
_PER_HOUR = {
    "date_histogram": {"field": "time", "fixed_interval": "1h", "min_doc_count": 1},
    "aggs": {"levels": {"terms": {"field": "level"}}},
}
_DRAIN = """
import gzip, pathlib, sys
from drain3 import TemplateMiner
miner = TemplateMiner()
for path in pathlib.Path(sys.argv[1]).rglob("*.gz"):
    for line in gzip.open(path, "rt", errors="replace"):
        miner.add_log_message(line)
"""


def queries_with(container: str) -> dict[str, tuple[str, dict[str, Any] | None]]:
    return {
        "a rare phrase": ('"lost executor"', {"match_phrase": {"text": "lost executor"}}),
        "a common word": ("container", {"match": {"text": "container"}}),
        "a substring": ("OutOfMemory", {"wildcard": {"text": "*outofmemory*"}}),
        "a container's id as a field": (f"container:{container}", {"term": {"container": container}}),
        "that id in the text": (container, {"match_phrase": {"text": container}}),
        "a level": ("level:WARN", {"term": {"level": "WARN"}}),
        "levels per hour": ("* | stats count() by level, bin(1h)", None),
    }


def measure(bench: Bench) -> Iterator[Row]:
    yield from _beside_opensearch(bench)
    small = SHARED / "corpus/emr-clusters"
    if lnav := shutil.which("lnav"):
        bench.environment["HOME"] = str(bench.scratch)
        peer = bench.seconds(
            [lnav, "-n", "-r", "-c", ";SELECT count(*) FROM all_logs WHERE log_level = 'error'", small], 1
        )
        own = bench.seconds([EMRLENS, "mapreduce", "errors", small])
        yield Row("Counting the errors of three clusters", f"{own:.2f} s", own / peer, "of lnav", 0.5)
    if (python := Path(sys.prefix, "peers/bin/python")).exists():
        peer = bench.seconds([python, "-c", _DRAIN, small], 1)
        own = bench.ingest_seconds(small) + bench.seconds([EMRLENS, "patterns"])
        yield Row("Their ingest and patterns", f"{own:.2f} s", own / peer, "of Drain3", 0.5)


def _beside_opensearch(bench: Bench) -> Iterator[Row]:
    own, file = bench.ingest_seconds(bench.tree), bench.scratch / "events.parquet"
    bench.seconds([EMRLENS, "search", f"* | fields time, line, text, {', '.join(_KEYWORDS)}", "--parquet", file], 1)
    containers = pl.read_parquet(file, columns=["container"])["container"].drop_nulls().unique().sort()
    with search_server.OpenSearch.running("4g") as server:
        peer = load(server.url, file)
        yield Row("Ingest", f"{own:.1f} s", own / peer, f"of OpenSearch's bulk load, {peer:.0f} s", 0.1)
        size, own_size = (
            server.ask("GET", "/logs/_stats/store")["_all"]["primaries"]["store"]["size_in_bytes"],
            size_of(bench.home),
        )
        yield Row("Store", f"{own_size / 1e6:.0f} MB", own_size / size, f"of OpenSearch's {size / 1e6:.0f} MB", 1 / 7)
        with serving(bench.environment) as site:
            site.api("runs")  # which it is busy with at first
            yield from warm_queries(site.url, server.url, containers[len(containers) // 2])


def load(url: str, file: Path) -> float:
    def send(body: bytes) -> None:
        answer = requests.post(
            f"{url}/logs/_bulk?filter_path=errors", body, headers={"content-type": "application/x-ndjson"}
        )
        assert answer.json() == {"errors": False}

    lines = '{"index":{}}\n' + pl.struct(pl.all()).struct.json_encode() + "\n"
    bodies = [
        some.select(lines.str.join("").cast(pl.Binary)).item() for some in pl.read_parquet(file).iter_slices(10_000)
    ]
    requests.put(f"{url}/logs", json=_INDEX).raise_for_status()
    started = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as senders:
        list(senders.map(send, bodies))
    requests.post(f"{url}/logs/_refresh").raise_for_status()
    seconds = time.perf_counter() - started
    for step in ("_forcemerge?max_num_segments=1", "_flush", "_refresh"):  # for its best size and speed
        requests.post(f"{url}/logs/{step}").raise_for_status()
    return seconds


def warm_queries(own_url: str, peer_url: str, container: str) -> Iterator[Row]:
    """Each gives the newest 50 and the total."""
    ratios = []
    with requests.Session() as session:
        for name, (query, dsl) in queries_with(container).items():
            body = (
                {"query": dsl, "size": 50, "sort": [{"time": "desc"}], "track_total_hits": True}
                if dsl
                else {"size": 0, "aggs": {"hours": _PER_HOUR}}
            )
            peer = _warm(partial(session.post, f"{peer_url}/logs/_search?request_cache=false", json=body))
            own = _warm(partial(session.get, f"{own_url}/api/search", params={"q": query, "limit": 50 if dsl else 0}))
            ratios.append(own / peer)
            yield Row(
                f"Over HTTP, {name}", f"{own * 1000:.0f} ms", own / peer, f"of OpenSearch's {peer * 1000:.0f} ms", 1.5
            )
    yield Row("Their geometric mean", "", geometric_mean(ratios), "of OpenSearch's", 0.5)


def _warm(ask: Callable[[], requests.Response]) -> float:
    times = []
    for _ in range(60):
        started = time.perf_counter()
        ask().raise_for_status()
        times.append(time.perf_counter() - started)
    return median(times[30:])
