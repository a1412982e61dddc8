"""Gathers what the cluster logs during one step, and lays it out as EMR does on S3. The layout is an imitation."""

import gzip
import json
import os
import re
import shutil
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import requests

from lab import software
from lab.cluster import Cluster
from lab.node import Node
from lab.step import Step

_CONTAINER_LOGS = "var/log/hadoop-yarn/containers"
_HISTORY = "/tmp/hadoop-yarn/staging/history"


class LogPusher:
    """It takes only what is logged after it was created."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.lost_nodes: set[Node] = set()  # A node that is gone uploads nothing.
        # These are by inode, since a daemon's log is renamed every hour.
        self._sizes_at_start = {path.stat().st_ino: path.stat().st_size for _, path in self._find_daemon_logs()}
        self._earlier = tuple(application["id"] for application in cluster.list_applications(states=""))
        for node in cluster.core_nodes:
            shutil.rmtree(node.folder / "kept", ignore_errors=True)

    def keep_container_logs(self) -> None:
        """Links to each new log, so that it outlives the clean-up after aggregation. Call this every second."""
        for node in self._cluster.core_nodes:
            for folder, _, names in os.walk(node.folder / _CONTAINER_LOGS):
                kept = node.folder / "kept" / Path(folder).relative_to(node.folder / _CONTAINER_LOGS)
                for name in names:
                    kept.mkdir(parents=True, exist_ok=True)
                    with suppress(FileExistsError, FileNotFoundError):
                        (kept / name).hardlink_to(Path(folder, name))

    def read_job_logs(self, step: Step) -> dict[str, bytes]:
        """Returns the step's and its containers' logs so far, by their paths under the cluster's folder."""
        self.keep_container_logs()
        logs = {f"steps/{step.id}/{path.name}": path.read_bytes() for path in step.folder.iterdir()}
        for node in set(self._cluster.core_nodes) - self.lost_nodes:
            for path in (node.folder / "kept").glob("*/*/*"):
                if not path.parts[-3].startswith(self._earlier):  # A restart adds to the names of old folders.
                    logs["/".join(("containers", *path.parts[-3:]))] = path.read_bytes()
        return logs

    def read_all_logs(self, step: Step) -> dict[str, bytes]:
        logs = self.read_job_logs(step)
        for node, path in self._find_daemon_logs():
            if node not in self.lost_nodes:
                key = f"node/{node.instance_id}/applications/{path.parent.name}/{path.name}"
                logs[key] = path.read_bytes()[self._sizes_at_start.get(path.stat().st_ino, 0) :]
        jobs = {key.split("/")[1].replace("application", "job") for key in logs if key.startswith("containers/")}
        for history in self._list_history(_HISTORY):
            name = history.rpartition("/")[2]
            if name.endswith(".jhist") and name.split("-")[0] in jobs:
                key = f"hadoop-mapreduce/history/{datetime.now(UTC):%Y/%m/%d}/000000/{name}"
                logs[key] = self._cluster.ask_hdfs("GET", quote(history), "OPEN")
        return {key: _hide_this_machine(content) for key, content in logs.items() if content}

    def _find_daemon_logs(self) -> Iterator[tuple[Node, Path]]:
        for node in self._cluster.nodes.values():
            yield from ((node, path) for path in node.folder.glob("var/log/*/h*") if path.is_file())

    def _list_history(self, folder: str) -> Iterator[str]:
        with suppress(requests.RequestException):  # The scenario may have stopped HDFS.
            for entry in json.loads(self._cluster.ask_hdfs("GET", folder, "LISTSTATUS"))["FileStatuses"]["FileStatus"]:
                path = f"{folder}/{entry['pathSuffix']}"
                yield from self._list_history(path) if entry["type"] == "DIRECTORY" else [path]


def _hide_this_machine(content: bytes) -> bytes:
    """Nodes see their own names and /mnt. Only Python and Java can tell where they really are."""
    java = Path(shutil.which("java") or "java").resolve().parent.parent
    for real, shown in ((software.FOLDER, "/mnt/lib"), (java, "/mnt/jvm"), (sys.base_prefix, "/usr")):
        content = content.replace(os.fsencode(real), shown.encode())
    own_names = (f"{Path.home()}/", f"{Path(__file__).parents[1]}/", "emrlens-lab", f"{socket.gethostname()}/127.")
    if found := re.search(rb"(?<![\w.])(?:%s).{0,60}" % os.fsencode("|".join(map(re.escape, own_names))), content):
        raise ValueError(f"A log names this machine: {found[0]!r}")
    return content


def write_logs(logs: dict[str, bytes], folder: Path) -> None:
    for key, content in logs.items():
        (folder / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{key}.gz").write_bytes(gzip.compress(content, mtime=0))
