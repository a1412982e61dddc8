"""Logs on this machine: files, folders, globs and stdin."""

import glob
import os
import re
import stat
import sys
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from xxhash import xxh3_128_intdigest

from emrlens.events import Origin
from emrlens.exceptions import UnreadableError
from emrlens.parsers.origins import Place, place_of
from emrlens.sources.files import LogFile, Problem, reason_of

STDIN = "-"
_63_BITS = (1 << 63) - 1  # as many as SQLite keeps


class DiskFile(NamedTuple):
    path: str
    real_path: str  # with links resolved, as the operating system spells it
    size: int
    modified: int
    version: str
    inode: int

    def place(self) -> Place:
        """A file is in one stream whichever link leads to it, unless only the link's path says whose it is."""
        real = place_of(as_text(self.real_path))
        if self.path == self.real_path:
            return real
        return max(real, place_of(self.path), key=lambda place: sum(map(bool, place.origin)))

    def open(self) -> BinaryIO:
        return open(self.real_path, "rb", buffering=0)


class Pipe(NamedTuple):
    path: str
    modified: int
    size: int = 0
    version: None = None
    begun: BinaryIO | None = None  # its content, once its start has been looked at

    def place(self) -> Place:
        return Place(Origin(log="stdin"), f"pipe/{uuid.uuid4()}", None)

    def open(self) -> BinaryIO:
        if self.begun:
            return self.begun
        return open(sys.stdin.fileno(), "rb", closefd=False) if self.path == STDIN else open(self.path, "rb")


def _expand(source: str) -> list[str]:
    for path in (source, os.path.expanduser(source)):
        if os.path.lexists(path):
            return [path]
    return sorted(glob.glob(os.path.expanduser(source), recursive=True))


def _why_missing(source: str) -> str:
    if "://" in source or source.lower().startswith("hdfs:/"):
        return "of URLs, only s3://, hdfs://, webhdfs:// and swebhdfs:// can be read; copy the logs to a folder first"
    return "nothing matches" if glob.escape(source) != source else "no such file or folder"


class Walk:
    def __init__(self, skip: Path | None, on_start: Callable[[str], None]) -> None:
        """`on_start` is told each path that a source stands for."""
        self._seen = {_key_of(os.path.realpath(skip))} if skip else set()
        self._links: deque[str] = deque()
        self._on_start = on_start

    def source(self, source: str) -> Iterator[LogFile | Problem]:
        """Raises UnreadableError if there is no such thing."""
        if source == STDIN:
            yield Pipe(STDIN, _now())
            return
        if not (paths := _expand(source)):
            raise UnreadableError(_why_missing(source))
        for path in map(os.path.abspath, paths):
            self._on_start(as_text(path))
            yield from self.visit(path, os.path.realpath(path), named=True)

    def visit(self, path: str, real_path: str, *, named: bool = False) -> Iterator[LogFile | Problem]:
        waiting = [(path, real_path)]
        while waiting:
            path, real_path = waiting.pop()
            if (key := _key_of(real_path)) in self._seen:
                continue
            self._seen.add(key)
            try:
                status = os.stat(path)
                if stat.S_ISDIR(status.st_mode):
                    waiting += self._children(path, real_path)
                elif stat.S_ISREG(status.st_mode):
                    version = f"{status.st_size} {status.st_mtime_ns:x} {status.st_ctime_ns:x}"
                    name = as_text(path)
                    real_path = name if name == real_path else real_path  # an ingest holds all its files at once
                    yield DiskFile(
                        name, real_path, status.st_size, status.st_mtime_ns // 1000, version, status.st_ino & _63_BITS
                    )
                elif named and stat.S_ISFIFO(status.st_mode):
                    yield Pipe(path, _now())
                else:
                    yield Problem(as_text(path), "not a regular file")
            except OSError as error:
                yield Problem(as_text(path), reason_of(error))
            named = False

    def follow_links(self) -> Iterator[LogFile | Problem]:
        """Links come last, so that a file which can be reached without one is known by that path."""
        while self._links:
            link = self._links.popleft()
            yield from self.visit(link, os.path.realpath(link))

    def _children(self, path: str, real_path: str) -> list[tuple[str, str]]:
        with os.scandir(path) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        self._links.extend(entry.path for entry in entries if entry.is_symlink())
        real_folder = os.path.join(real_path, "")
        return [(entry.path, real_folder + entry.name) for entry in reversed(entries) if not entry.is_symlink()]


def as_text(path: str) -> str:
    return (path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")).replace(os.sep, "/")


def _key_of(path: str) -> int:
    """It takes a fifth of the memory."""
    return xxh3_128_intdigest(path.encode(errors="surrogateescape"))


def _now() -> int:
    return time.time_ns() // 1000


def time_in_version(version: str) -> int | None:
    """Returns when a file was modified, if the version is that of a file on disk."""
    found = re.fullmatch(r"\d+ ([0-9a-f]+) [0-9a-f]+", version)
    return int(found[1], 16) // 1000 if found else None
