"""Runs a command in Linux namespaces of its own: `python -m lab.sandbox COMMAND...`.

Inside, the loopback interface is the whole network, and only the command's own processes and mounts exist. So the few
servers of Hadoop that cannot be given an address are on loopback too, no client or fault can reach anything else, and
whatever still runs ends with the command.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import NoReturn

SCRATCH = "/dev/shm"  # The sandbox has its own, so nothing that is written there outlives it.
_MARK = "EMRLENS_IN_SANDBOX"
_DIE_WITH_PARENT = ("setpriv", "--pdeathsig", "KILL")
_UNSHARE = ("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--fork", "--kill-child")
# The shell stays as the first process, which collects the processes whose parents were killed.
_START = f'ip link set lo up && mount -t tmpfs scratch {SCRATCH} && "$@"; exit $?'


def is_inside() -> bool:
    return _MARK in os.environ


def enter(command: Sequence[str]) -> NoReturn:
    """Runs the command in a new sandbox, and exits with its status. Whatever ends this process ends the sandbox."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    environment = os.environ | {_MARK: "1", "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    sys.exit(subprocess.call([*_DIE_WITH_PARENT, *_UNSHARE, "sh", "-c", _START, "sh", *command], env=environment))


if __name__ == "__main__":
    enter(sys.argv[1:])
