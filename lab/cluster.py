"""HDFS and YARN on three nodes. Each daemon is a process of its own, with its own log."""

import socket
import subprocess
import tomllib
from pathlib import Path
from typing import Any, NamedTuple
from xml.sax.saxutils import escape

import requests

from lab import sandbox, software
from lab.node import HOSTS, Node, kill_with_children
from lab.waiting import wait_until

WEBHDFS = "http://127.0.0.1:9870/webhdfs/v1"
YARN_API = "http://127.0.0.1:8088/ws/v1/cluster"
LOCAL_DISK_SIZE = "2g"


class Daemon(NamedTuple):
    nodes: tuple[str, ...]
    main_class: str
    log_folder: str
    log_prefix: str


_PRIMARY, _CORE = ("primary",), ("core-1", "core-2")
_HDFS, _YARN = ("hadoop-hdfs", "hadoop-hdfs"), ("hadoop-yarn", "hadoop-yarn")
DAEMONS = {
    "namenode": Daemon(_PRIMARY, "hdfs.server.namenode.NameNode", *_HDFS),
    "datanode": Daemon(_CORE, "hdfs.server.datanode.DataNode", *_HDFS),
    "resourcemanager": Daemon(_PRIMARY, "yarn.server.resourcemanager.ResourceManager", *_YARN),
    "nodemanager": Daemon(_CORE, "yarn.server.nodemanager.NodeManager", *_YARN),
    "historyserver": Daemon(_PRIMARY, "mapreduce.v2.hs.JobHistoryServer", "hadoop-mapreduce", "hadoop-mapred"),
}


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.nodes = {name: Node(name, folder / name) for name in HOSTS}
        self.primary = self.nodes["primary"]
        self.core_nodes = [self.nodes[name] for name in _CORE]
        self.processes: dict[tuple[str, str], subprocess.Popen[bytes]] = {}

    def create(self) -> None:
        for node in self.nodes.values():
            node.create()
            self._write_settings(node)
        for node in self.core_nodes:
            options = f"size={LOCAL_DISK_SIZE},mode=755"
            subprocess.run(["mount", "-t", "tmpfs", "-o", options, "local-disk", node.folder / "yarn"], check=True)
        # The sandbox's own processes then know the nodes' names too.
        subprocess.run(["mount", "--bind", self.primary.folder / "hosts", "/etc/hosts"], check=True)
        self.primary.run("hadoop org.apache.hadoop.hdfs.server.namenode.NameNode -format -nonInteractive")

    def _write_settings(self, node: Node) -> None:
        """Writes Hadoop's XML files from sites.toml."""
        text = node.locate("/mnt/conf/sites.toml").read_text()
        text = text.replace("{host}", f"{node.host}.ec2.internal").replace("{n}", node.host[-1])
        for site, settings in tomllib.loads(text).items():
            properties = "".join(
                f"<property><name>{name}</name><value>{escape(str(value))}</value></property>\n"
                for name, value in settings.items()
            )
            folder = "hive" if site == "hive-site" else "hadoop"  # Spark would read Hive's settings from Hadoop's.
            node.locate(f"/mnt/conf/{folder}/{site}.xml").write_text(f"<configuration>\n{properties}</configuration>\n")

    def start_daemons(self) -> None:
        """Starts each daemon that is not running, and waits until the whole cluster is ready."""
        for name, daemon in DAEMONS.items():
            for node in daemon.nodes:
                if (name, node) not in self.processes:
                    self._start_daemon(name, self.nodes[node])
        wait_until(self._is_ready, "the cluster to start")

    def kill_daemon(self, name: str, node: Node) -> None:
        kill_with_children(self.processes.pop((name, node.name)))

    def _start_daemon(self, name: str, node: Node) -> None:
        daemon = DAEMONS[name]
        folder, log = f"/mnt/var/log/{daemon.log_folder}", f"{daemon.log_prefix}-{name}-{node.host}"
        node.locate(folder).mkdir(exist_ok=True)
        logging = {"HADOOP_ROOT_LOGGER": "INFO,DRFA", "HADOOP_LOG_DIR": folder, "HADOOP_LOGFILE": f"{log}.log"}
        with node.locate(f"{folder}/{log}.out").open("ab") as output:
            command = ["hadoop", f"org.apache.hadoop.{daemon.main_class}"]
            self.processes[name, node.name] = node.start(command, logging, stdout=output, stderr=output)

    def _is_ready(self) -> bool:
        for (name, owner), process in self.processes.items():
            if process.poll() is not None:
                logs = sorted(self.nodes[owner].folder.glob(f"var/log/*/*-{name}-*"))
                raise RuntimeError(f"The {name} of {owner} ended:\n" + "".join(log.read_text()[-3000:] for log in logs))
        socket.create_connection(("127.0.0.1", 10020)).close()  # This is the history server.
        hdfs = self.read_hdfs_state()
        has_hdfs = hdfs["NumLiveDataNodes"] == len(_CORE) and hdfs["FSState"] == "Operational"
        if not has_hdfs or self.ask_yarn("metrics")["clusterMetrics"]["activeNodes"] != len(_CORE):
            return False
        for node in self.core_nodes:  # The counts above still include a daemon that was killed a moment ago.
            for port in ("8042", "9867"):
                socket.create_connection(("127.0.0.1", int(node.host[-1] + port))).close()
        return True

    def read_hdfs_state(self) -> Any:
        query = {"qry": "Hadoop:service=NameNode,name=FSNamesystemState"}
        answer = requests.get("http://127.0.0.1:9870/jmx", query, timeout=60)
        beans = answer.json()["beans"]
        if not beans:
            raise ConnectionError("The NameNode is still starting.")
        return beans[0]

    def ask_yarn(self, path: str) -> Any:
        answer = requests.get(f"{YARN_API}/{path}", headers={"Accept": "application/json"}, timeout=60)
        answer.raise_for_status()
        return answer.json()

    def list_applications(self, states: str = "NEW,NEW_SAVING,SUBMITTED,ACCEPTED,RUNNING") -> list[Any]:
        applications = (self.ask_yarn(f"apps?states={states}")["apps"] or {}).get("app", [])
        return applications if isinstance(applications, list) else [applications]

    def kill_applications(self) -> None:
        for application in self.list_applications():
            url = f"{YARN_API}/apps/{application['id']}/state?user.name=hadoop"
            requests.put(url, json={"state": "KILLED"}, timeout=60).raise_for_status()

    def ask_hdfs(self, method: str, path: str, operation: str, content: bytes = b"", **options: object) -> bytes:
        query = {"op": operation, "user.name": "hadoop", **{name: str(value) for name, value in options.items()}}
        answer = requests.request(method, WEBHDFS + path, params=query, data=content, timeout=60)
        answer.raise_for_status()
        return answer.content


def start_cluster() -> Cluster:
    """Its processes and files go when the sandbox ends."""
    if not sandbox.is_inside():
        raise RuntimeError("The cluster starts only in a sandbox. Run the command with `python -m lab.sandbox`.")
    if not software.is_installed("hadoop"):
        raise RuntimeError("Hadoop is not installed. Run `python -m lab install hadoop`.")
    cluster = Cluster(Path(sandbox.SCRATCH, "emrlens-lab"))
    cluster.create()
    cluster.start_daemons()
    return cluster
