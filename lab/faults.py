"""The things that a scenario can do to the cluster. Each function does one, and says in `target.undo` how it ends."""

import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any

import psutil

from lab.aws import AwsServer, Refusal
from lab.cluster import LOCAL_DISK_SIZE, Cluster
from lab.log_pusher import LogPusher
from lab.node import Node
from lab.services import Services
from lab.step import Step


@dataclass
class Target:
    """All that a fault can touch."""

    cluster: Cluster
    aws: AwsServer
    services: Services
    pusher: LogPusher
    environment: dict[str, str]
    steps: list[Step] = field(default_factory=list)
    undo: ExitStack = field(default_factory=ExitStack)


def run(target: Target, script: str, undo: str | None = None, pause_step: bool = False) -> None:
    """Runs a shell script on the primary node. With `pause_step`, the step stands still meanwhile."""
    if undo:
        target.undo.callback(target.cluster.primary.run, undo)
    with ExitStack() as paused:
        if pause_step:
            step = psutil.Process(target.steps[0].process.pid)
            step.suspend()
            paused.callback(step.resume)
        target.cluster.primary.run(script, target.environment)


def kill_daemon(target: Target, name: str, on: str) -> None:
    """Kills a daemon, and a NodeManager's containers with it."""
    target.undo.callback(target.cluster.start_daemons)
    for node in _choose_nodes(target.cluster, on):
        target.cluster.kill_daemon(name, node)


def lose_node(target: Target, on: str) -> None:
    """Ends a node as a Spot interruption does: its daemons and containers die, and its logs are gone."""
    for node in _choose_nodes(target.cluster, on):
        kill_daemon(target, "nodemanager", node.name)
        kill_daemon(target, "datanode", node.name)
        target.pusher.lost_nodes.add(node)


def signal_containers(target: Target, role: str, name: str = "SIGKILL") -> None:
    """Sends a signal to the JVM of each container of the role `master` or `worker`."""
    for _, process in _find_containers(target.cluster, role):
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal.Signals[name])


def shrink_disk(target: Target, on: str, free_mb: int) -> None:
    """Leaves only so much room on the file system for containers' files."""
    for node in _choose_nodes(target.cluster, on):
        command = ["mount", "--options-mode", "ignore", str(node.folder / "yarn"), "-o"]
        size = shutil.disk_usage(node.folder / "yarn").used + free_mb * 2**20
        subprocess.run([*command, f"remount,size={size}"], check=True)
        target.undo.callback(subprocess.run, [*command, f"remount,size={LOCAL_DISK_SIZE}"], check=True)


def damage_blocks(target: Target, holding: str, on: str = "core", delete: bool = False) -> None:
    """Overwrites the start of each HDFS block that holds this text, or deletes the block."""
    for node in _choose_nodes(target.cluster, on):
        for block in (node.folder / "hdfs").rglob("blk_*[0-9]"):
            with suppress(FileNotFoundError):
                if holding.encode() in (content := block.read_bytes()):
                    block.write_bytes(bytes(16) + content[16:])
                    if delete:
                        block.unlink()


def refuse_aws_requests(target: Target, **refusal: Any) -> None:
    target.aws.refusals.append(Refusal(**refusal))
    target.undo.callback(target.aws.refusals.clear)


def kill_service(target: Target, name: str) -> None:
    target.services.kill(name)
    target.undo.callback(target.services.start, name)


def _choose_nodes(cluster: Cluster, on: str) -> list[Node]:
    """`on` is a node's name, `core` for both core nodes, `master` for the application master's, or `not-master`."""
    if on in cluster.nodes:
        return [cluster.nodes[on]]
    with_master = {node for node, _ in _find_containers(cluster, "master")}
    return [node for node in cluster.core_nodes if on == "core" or (node in with_master) == (on == "master")]


def _find_containers(cluster: Cluster, role: str) -> Iterator[tuple[Node, psutil.Process]]:
    for node in cluster.core_nodes:
        nodemanager = cluster.processes.get(("nodemanager", node.name))
        for process in psutil.Process(nodemanager.pid).children(recursive=True) if nodemanager else ():
            with suppress(psutil.Error):
                container = process.environ().get("CONTAINER_ID", "")
                if process.name() == "java" and container.endswith("_000001") == (role == "master"):
                    yield node, process


FAULTS: dict[str, Callable[..., None]] = {
    fault.__name__: fault
    for fault in (
        run,
        kill_daemon,
        lose_node,
        signal_containers,
        shrink_disk,
        damage_blocks,
        refuse_aws_requests,
        kill_service,
    )
}
