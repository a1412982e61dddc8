"""The servers beside Hadoop that some jobs use. They run on the primary node, and keep their data across a restart."""

import socket
import subprocess

from lab.node import Node, kill_with_children
from lab.waiting import wait_until

# By name: the port, and the script in bin/ that starts it.
SERVICES = {"postgres": (5432, "start-postgres"), "metastore": (9083, "start-metastore")}


class Services:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str) -> None:
        if name in self._processes:
            return
        port, script = SERVICES[name]
        log = self._node.locate(f"/mnt/tmp/{name}.out")
        with log.open("ab") as output:
            process = self._processes[name] = self._node.start([script], stdout=output, stderr=output)

        def is_listening() -> bool:
            if process.poll() is not None:
                raise RuntimeError(f"{name} ended:\n{log.read_text()[-3000:]}")
            socket.create_connection(("127.0.0.1", port)).close()
            return True

        wait_until(is_listening, f"{name} to start")

    def kill(self, name: str) -> None:
        kill_with_children(self._processes.pop(name))
