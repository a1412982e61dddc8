"""Listing and fetching files in HDFS.

While a file is open, a listing gives the time at which it was made, and a length that changes only once in a block.
So a file that is open when it is fetched gets a version that no listing gives, and is fetched again.
"""

import glob
import posixpath
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from fnmatch import fnmatchcase
from typing import BinaryIO, NamedTuple

from emrlens.exceptions import UnreadableError
from emrlens.parsers.origins import Place, place_of
from emrlens.sources.cursor import Cursor
from emrlens.sources.files import DELETED, Problem
from emrlens.sources.hdfs.client import Client, HdfsError, MissingError, NameNodeError, Status
from emrlens.sources.hdfs.cluster import Cluster
from emrlens.sources.held import HeldFile

_OPEN = "open"  # This ends the version of a file that was open.
_NAMES_OF_OPEN_FILES = (".inprogress", ".tmp", "._COPYING_")


class HdfsFile(NamedTuple):
    cluster: Cluster
    name: str
    size: int
    modified: int
    version: str
    accessed: int

    @property
    def path(self) -> str:
        return self.cluster.url_of(self.name)

    def place(self) -> Place:
        return place_of(self.path)

    def open(self) -> BinaryIO:
        return self.fetch().open()

    def fetch_start(self, length: int) -> HeldFile:
        """Fetches only its first bytes, as they are stored."""
        return self.fetch(length)

    def fetch(self, most: int | None = None) -> HeldFile:
        """Raises UnreadableError for what concerns this file, and NameNodeError for what would fail them all."""
        try:
            return self._fetch_open(most) if self._is_open() else self._download(self.cluster.client, most)
        except MissingError:
            raise UnreadableError(DELETED) from None
        except NameNodeError:
            raise
        except HdfsError as error:
            raise UnreadableError(str(error)) from None

    def has_grown_from(self, size: int) -> bool:
        """Returns whether an open file has another length now. It takes no download."""
        try:
            return self.cluster.web.measure(self.name) != size
        except HdfsError:
            return False

    def may_be_growing(self) -> bool:
        """Making a file sets both of its times, and closing it sets only one. That spares most files a request."""
        return self.accessed >= self.modified and self._is_open()

    def _is_open(self) -> bool:
        try:
            return self.cluster.web.is_open(self.name)
        except HdfsError:
            return self.name.endswith(_NAMES_OF_OPEN_FILES)

    def _fetch_open(self, most: int | None) -> HeldFile:
        try:
            held = self._download(self.cluster.web, most)
            held.modified = max(self.modified, time.time_ns() // 1000)
        except HdfsError as error:
            if self.cluster.client is self.cluster.web:
                raise
            held = self._download(self.cluster.client, most)
            held.failure = UnreadableError(f"it may still be open, and its end can be read only over WebHDFS: {error}")
        held.version = f"{held.size} {self.modified:x} {_OPEN}"
        return held

    def _download(self, client: Client, most: int | None) -> HeldFile:
        held = HeldFile(self.path, self.place(), self.modified, self.version)
        with closing(client.read(self.name)) as blocks:
            return held.filled(blocks if most is None else Cursor(blocks).blocks(most), shrink=False)


def was_open(version: str | None) -> bool:
    return bool(version and version.endswith(_OPEN))


def list_matches(cluster: Cluster, name: str) -> Iterator[HdfsFile | Problem]:
    """Yields the files at or under a path, which is taken for a glob if there is no such path."""
    try:
        yield from walk(cluster, name)
    except MissingError:
        if not glob.has_magic(name):
            raise
        if not (matches := sorted(set(_expand(cluster, "/", name.split("/")[1:])))):
            raise MissingError("nothing matches") from None
        for match in matches:
            yield from _walk_entries(cluster, [match])


def walk(cluster: Cluster, name: str) -> Iterator[HdfsFile | Problem]:
    """Yields the files at or under a path. Raises HdfsError if the path itself cannot be listed."""
    return _walk_entries(cluster, cluster.client.list(name))


def find_file(cluster: Cluster, name: str) -> HdfsFile | None:
    """Returns the file at a path, if there is one. Raises UnreadableError if that cannot be told."""
    try:
        return next((_file_of(cluster, entry) for entry in cluster.client.list(name) if entry.name == name), None)
    except MissingError:
        return None
    except NameNodeError:
        raise
    except HdfsError as error:
        raise UnreadableError(str(error)) from None


def _walk_entries(cluster: Cluster, entries: list[Status]) -> Iterator[HdfsFile | Problem]:
    waiting = entries[::-1]
    while waiting:
        entry = waiting.pop()
        if not entry.is_folder:
            yield _file_of(cluster, entry)
            continue
        try:
            with suppress(MissingError):  # It was removed after its parent was listed.
                waiting += reversed(cluster.client.list(entry.name))
        except NameNodeError:
            raise
        except HdfsError as error:
            yield Problem(cluster.url_of(entry.name), str(error))


def _expand(cluster: Cluster, folder: str, patterns: list[str]) -> Iterator[Status]:
    """Yields what fits the patterns, one for each level below the folder. ** stands for any number of levels."""
    pattern, *rest = patterns
    if rest and not glob.has_magic(pattern):
        yield from _expand(cluster, posixpath.join(folder, pattern), rest)
        return
    if rest and pattern == "**":
        yield from _expand(cluster, folder, rest)
        rest = patterns
    try:
        entries = cluster.client.list(folder)
    except MissingError:
        return
    for entry in entries:
        if entry.name != folder and fnmatchcase(posixpath.basename(entry.name), pattern):
            if not rest:
                yield entry
            elif entry.is_folder:
                yield from _expand(cluster, entry.name, rest)


def _file_of(cluster: Cluster, entry: Status) -> HdfsFile:
    modified = entry.modified * 1000
    return HdfsFile(cluster, entry.name, entry.size, modified, f"{entry.size} {modified:x}", entry.accessed * 1000)
