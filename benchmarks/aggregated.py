"""The tree's container logs as YARN would aggregate them, against the same logs as gzipped files."""

import gzip
import shutil
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench, Row
from tests.yarn_files import dump, ifile, tfile

_NODES = 4


def measure(bench: Bench) -> Iterator[Row]:
    folder = bench.scratch / "aggregated"
    for application in bench.tree.rglob("containers/application_*"):
        shutil.copytree(application, folder / "gzip" / application.name)
        nodes: dict[int, dict[str, dict[str, bytes]]] = defaultdict(dict)
        for container in application.iterdir():
            logs = {log.stem: gzip.decompress(log.read_bytes()) for log in container.iterdir()}
            nodes[zlib.crc32(container.name.encode()) % _NODES][container.name] = logs
        for node, containers in nodes.items():
            name = Path(application.name, f"worker-{node}_8041")
            written = {"TFile": tfile(containers), "IFile": ifile(application.name, containers)}
            for kind, content in (written | {"`yarn logs` text": dump(containers, "3.3")}).items():
                (folder / kind / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / kind / name).write_bytes(content)
    shutil.make_archive(str(folder / "zip" / "logs"), "zip", folder / "gzip")
    gzipped = bench.ingest_seconds(folder / "gzip")
    yield bench.in_z("Ingest of the tree's container logs, gzipped", gzipped)
    for kind, most in (("TFile", 1.5), ("IFile", 1.5), ("`yarn logs` text", 1.5), ("zip", None)):
        seconds = bench.ingest_seconds(folder / kind)
        yield Row(f"The same as {kind}", f"{seconds:.2f} s", seconds / gzipped, "of that", most)
    shutil.rmtree(folder)
