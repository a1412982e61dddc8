"""Timing whole commands, and the rows that report it."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

import psutil

if TYPE_CHECKING:
    from tests.aws_server import Server

SHARED = Path(__file__).parent.parent.parent / "shared"
EMRLENS = str(Path(sys.executable).with_name("emrlens"))
GB = 1e9
Command = Sequence[str | Path]


class Row(NamedTuple):
    name: str
    measured: str
    ratio: float
    of: str
    most: float | None = None

    @property
    def missed(self) -> bool:
        return self.most is not None and self.ratio > self.most

    def __str__(self) -> str:
        target = "" if self.most is None else f"{self.most:.3g}{', MISSED' * self.missed}"
        return f"| {self.name} | {self.measured} | {self.ratio:.3g} {self.of} | {target} |"


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


class Bench:
    def __init__(self, tree: Path, scratch: Path) -> None:
        self.tree, self.scratch, self.home = tree, scratch, scratch / "home"
        self.environment = os.environ | {"EMRLENS_HOME": str(self.home)}
        self.z, self.files = self.z_of(tree), sum(it.is_file() for it in tree.rglob("*"))

    def z_of(self, folder: Path) -> float:
        scan = f"find {shlex.quote(str(folder))} -type f -print0 | xargs -0 cat | zcat | grep -ci exception || true"
        return self.seconds(["sh", "-c", scan])

    def use(self, server: "Server") -> None:
        """Points the commands at a local server, and at no other."""
        own = {name: value for name, value in self.environment.items() if not name.startswith("AWS_")}
        no_files = dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), os.devnull)
        self.environment = own | no_files | server.environment | {"AWS_EC2_METADATA_DISABLED": "true"}

    def empty_store(self) -> None:
        shutil.rmtree(self.home, ignore_errors=True)

    def seconds(self, command: Command, runs: int = 3, before: Callable[[], None] = lambda: None) -> float:
        """The median."""
        times = []
        for _ in range(runs):
            before()
            started = time.perf_counter()
            subprocess.run(command, env=self.environment, check=True, capture_output=True)
            times.append(time.perf_counter() - started)
        return median(times)

    def ingest_seconds(self, *sources: str | Path, runs: int = 3) -> float:
        return self.seconds([EMRLENS, "ingest", *sources], runs, self.empty_store)

    def in_z(self, name: str, seconds: float, most: float | None = None) -> Row:
        return Row(name, f"{seconds:.2f} s", seconds / self.z, "Z", most)

    def memory(self, name: str, command: Command, every: float = 0.01) -> Row:
        """The resident memory of all its processes, summed, at its highest. Sampling slows it, so it is not timed."""
        peak = 0
        with psutil.Popen(command, env=self.environment, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children(True))))
                time.sleep(every)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        return Row(name, f"{peak / 1e6:,.0f} MB", peak / GB, "GB", 1)
