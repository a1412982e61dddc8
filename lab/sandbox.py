"""Runs a command in Linux namespaces of its own: `python -m lab.sandbox COMMAND...`.

Inside, the loopback interface is the whole network, and only the command's own processes and mounts exist. So the few
servers of Hadoop that cannot be given an address are on loopback too, no client or fault can reach anything else, and
whatever still runs ends with the command.
"""

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

_MARK = "EMRLENS_IN_SANDBOX"
_UNSHARE = ("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--fork", "--kill-child")
# The shell stays as the first process, which collects the processes whose parents were killed.
_START = 'ip link set lo up && "$@"; exit $?'


def is_inside() -> bool:
    return _MARK in os.environ


def enter(command: Sequence[str]) -> NoReturn:
    """Replaces this process with the command, in a new sandbox."""
    environment = os.environ | {_MARK: "1", "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    os.execvpe("unshare", [*_UNSHARE, "sh", "-c", _START, "sh", *command], environment)


if __name__ == "__main__":
    enter(sys.argv[1:])
