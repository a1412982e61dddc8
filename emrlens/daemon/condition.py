"""How the daemon is doing. It writes this to a file, from which other processes read it.

A daemon that is stuck, or whose disk is full, cannot say so there. So a reader also looks at its lock and at the disk.
"""

import fcntl
import json
import os
import shutil
import time
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

FILE, LOCK = "daemon.json", "daemon.lock"
_STALE_SECONDS = 10
_LEAST_FREE_BYTES = 100_000


@dataclass
class SourceCondition:
    path: str
    lag_seconds: float  # since a time up to which all that it held is stored
    events: int  # since the daemon started
    error: str | None  # why it cannot be read now
    last_error: str | None
    last_error_at: str | None
    clock: str | None = None  # This says how far its stamps are off the clock, if they are.


@dataclass
class Condition:
    is_running: bool
    pid: int
    written_at: float
    sources: list[SourceCondition] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)  # of its other parts

    @property
    def has_errors(self) -> bool:
        return bool(self.errors) or any(source.error for source in self.sources)

    def write(self, folder: Path) -> None:
        write_json(folder / FILE, asdict(self))


def read_condition(folder: Path) -> Condition | None:
    """Returns None if no daemon has run there."""
    started, condition = _running_since(folder), _read_file(folder)
    if started and not (condition and condition.is_running):  # It has not yet recorded anything.
        condition = Condition(True, 0, started)
    if not condition:
        return None
    age = max(0, time.time() - condition.written_at)
    condition.is_running = started is not None
    if not started or age > _STALE_SECONDS:
        for source in condition.sources:
            source.lag_seconds = round(source.lag_seconds + age, 1)
    if started and (silent := min(age, time.time() - started)) > _STALE_SECONDS:
        condition.errors["status"] = (
            f"the daemon has not recorded how it is doing for {silent:,.0f} s."
            f" It is stuck, or {folder} cannot be written. Its log may say why."
        )
    if _is_full(folder):
        condition.errors["disk"] = f"the disk that holds {folder} is full, so nothing can be stored"
    return condition


def _read_file(folder: Path) -> Condition | None:
    try:
        written = json.loads((folder / FILE).read_bytes())
    except (OSError, ValueError):
        return None
    return Condition(**written | {"sources": [SourceCondition(**source) for source in written["sources"]]})


def _running_since(folder: Path) -> float | None:
    """A daemon holds its lock for as long as it lives."""
    try:
        with open(folder / LOCK, "rb") as lock:
            started = os.fstat(lock.fileno()).st_mtime
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return started
    except OSError:
        pass
    return None


def _is_full(folder: Path) -> bool:
    """Some file systems give no size, or no number of files."""
    space, files = shutil.disk_usage(folder), os.statvfs(folder)
    return (space.total > 0 and space.free < _LEAST_FREE_BYTES) or (files.f_files > 0 and files.f_favail == 0)


def write_json(path: Path, value: Any) -> None:
    """Readers find the old content or the new."""
    draft = path.with_suffix(".new")
    with open(draft, "w", encoding="utf-8", opener=partial(os.open, mode=0o600)) as file:
        json.dump(value, file)
    draft.replace(path)
