"""A search cluster beside a bare bulk load, and Spark beside the local engine."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import orjson
import requests

from benchmarks.bench import EMRLENS, GB, SHARED, Bench, Row
from emrlens.settings.store import Cluster
from emrlens.store.cluster.documents import templates
from tests import search_server

_MEGABYTES = 250
_QUERIES = (
    "errors",
    "search exception",
    "search '\"connection refused\"'",
    "search '* | stats count() by level, bin(1h)'",
)
_ON_SPARK = """
import sys, time
from pyspark import SparkConf, SparkContext
from emrlens import Lens
from emrlens.index.local import WORKER_ENVIRONMENT
settings = SparkConf().set("spark.ui.enabled", "false").setExecutorEnv(pairs=list(WORKER_ENVIRONMENT.items()))
with SparkContext("local-cluster[2,1,1024]", conf=settings) as spark:
    while spark._jsc.sc().getExecutorMemoryStatus().size() < 3:
        time.sleep(0.1)
    spark.parallelize(range(2), 2).map(time.sleep).collect()
    started = time.perf_counter()
    Lens().ingest(sys.argv[1], engine="spark")
    print(time.perf_counter() - started)
"""


def measure(bench: Bench) -> Iterator[Row]:
    local = bench.ingest_seconds(bench.tree)
    bench.empty_store()
    environment = bench.environment | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    on_spark = float(
        subprocess.check_output(
            [sys.executable, "-c", _ON_SPARK, bench.tree], env=environment, stderr=subprocess.DEVNULL
        )
    )
    yield Row("Ingest on Spark, start-up aside", f"{on_spark:.1f} s", on_spark / local, "of the local engine", 2)

    tree = bench.scratch / "smaller"
    subprocess.run([SHARED / "tools/grow-logs", tree, "--mb", str(_MEGABYTES)], check=True, stdout=subprocess.DEVNULL)
    with search_server.OpenSearch.running("4g") as server:
        command = [EMRLENS, "--store", server.url]
        bench.seconds([*command, "ingest", tree], 1)  # which warms the server up, and gives the documents
        bodies = list(_bulk_bodies(server))
        server.ask("DELETE", "/emrlens-*")
        bare = _load(server, bodies)
        server.ask("DELETE", "/bare-*")
        own = bench.seconds([*command, "ingest", tree], 1)
        yield Row(f"Ingest of {_MEGABYTES} MB into OpenSearch", f"{own:.1f} s", own / bare, "of a bare bulk load", 1.5)
        size = server.ask("GET", "/emrlens-*/_stats/store")["_all"]["primaries"]["store"]["size_in_bytes"]
        yield Row("Its indices", f"{size / 1e6:.0f} MB", size / (_MEGABYTES * GB / 1000), "of the text")
        for query in _QUERIES:
            yield bench.in_z(f"`{query}` there", bench.seconds([*command, *shlex.split(query)]))


def _bulk_bodies(server: search_server.OpenSearch) -> Iterator[bytes]:
    page = server.ask("POST", "/emrlens-events-*/_search?scroll=5m", {"size": 5000, "sort": ["_doc"]})
    while hits := page["hits"]["hits"]:
        actions = ({"index": {"_index": hit["_index"].replace("emrlens", "bare"), "_id": hit["_id"]}} for hit in hits)
        yield b"".join(
            orjson.dumps(line) + b"\n"
            for pair in zip(actions, (hit["_source"] for hit in hits), strict=True)
            for line in pair
        )
        page = server.ask("POST", "/_search/scroll", {"scroll": "5m", "scroll_id": page["_scroll_id"]})


def _load(server: search_server.OpenSearch, bodies: list[bytes]) -> float:
    """With the same mappings, from a sender for each core."""

    def send(body: bytes) -> None:
        answer = requests.post(
            f"{server.url}/_bulk?filter_path=errors", body, headers={"content-type": "application/x-ndjson"}
        )
        assert answer.json() == {"errors": False}

    for name, template in templates(Cluster(url=server.url, prefix="bare")).items():
        server.ask("PUT", f"/_index_template/{name}", template)
    started = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as senders:
        list(senders.map(send, bodies))
    server.ask("POST", "/bare-*/_refresh")
    return time.perf_counter() - started
