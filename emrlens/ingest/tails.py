"""Plain files that keep growing, read from where they left off.

A digest covers a log from its first byte, and its state cannot be stored. So a daemon keeps that state in memory,
with a check on the file's first and last bytes that tells growth from truncation and replacement.
"""

import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from xxhash import xxh3_64_digest

from emrlens.events import UNKNOWN_OFFSET
from emrlens.ingest.grouping import Group, entry_of
from emrlens.ingest.plan import Task
from emrlens.ingest.versions import START_BYTES, Digests, Version, start_alike
from emrlens.sources.disk import DiskFile
from emrlens.sources.files import LogFile
from emrlens.store.protocol import Generation, Writer

_CHECKED_BYTES = START_BYTES  # a shorter file is read whole, since it may yet turn out to be no text
_READ_BYTES = 8_000_000
_TASK_BYTES, _FILES_IN_A_TASK = 32_000_000, 5000


class _Bookmark(NamedTuple):
    generation: int
    digests: Digests
    ends: bytes


class Tails:
    def __init__(self) -> None:
        self._bookmarks: dict[str, _Bookmark] = {}

    def forget(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._bookmarks.pop(path, None)

    def tasks(self, files: Iterable[LogFile], writer: Writer, empty: Task, others: list[LogFile]) -> Iterator[Task]:
        """Each must be committed before the next is asked for. Files that did not simply grow are added to `others`."""
        waiting = deque(files)
        while waiting:
            task, room, unfinished, taken = replace(empty, groups=[]), _TASK_BYTES, [], set[int]()
            some = list(islice(waiting, _FILES_IN_A_TASK))
            stored = writer.numbered([self._bookmarks[it.path].generation for it in some if it.path in self._bookmarks])
            for file in some:
                if room <= 0:
                    break
                waiting.popleft()
                group = self._grown(file, writer, stored) if isinstance(file, DiskFile) else None
                if not (group and group.grown) or (number := self._bookmarks[file.path].generation) in taken:
                    others.append(file)
                    continue
                task.groups.append(group)
                taken.add(number)
                room -= group.grown.content.length - group.grown.kept_from
                unfinished += [] if group.grown.file.version else [file]
            waiting += unfinished
            if task.groups:
                yield task

    def _grown(self, file: DiskFile, writer: Writer, stored: dict[int, Generation]) -> Group | None:
        """`stored` has the generations of the bookmarks."""
        bookmark = self._bookmarks.pop(file.path, None)
        if file.size < _CHECKED_BYTES:
            return None
        read_at = time.time_ns() // 1000
        try:
            with file.open() as raw:
                if not bookmark and (bookmark := _first_bookmark(file, raw.fileno(), writer)):
                    stored |= writer.numbered([bookmark.generation])
                known = bookmark and stored.get(bookmark.generation)
                if not (bookmark and known and known.content == bookmark.digests.content() and _is_home(file, known)):
                    return None
                length = known.content.length
                start = min(known.position.offset, length - _CHECKED_BYTES)
                # One read, so that the new bytes are those that follow the checked ones.
                data = os.pread(raw.fileno(), max(0, min(_READ_BYTES, file.size - start)), start)
                head = os.pread(raw.fileno(), _CHECKED_BYTES, 0)
        except OSError:
            return None
        if length - start > min(len(data), _READ_BYTES // 2) or _ends(head, data[: length - start]) != bookmark.ends:
            return None
        bookmark.digests.add(data[length - start :])
        self._bookmarks[file.path] = bookmark._replace(ends=_ends(head, data))
        file, content = file if len(data) < _READ_BYTES else file._replace(version=""), bookmark.digests.content()
        prefixes = {part.length: part.digest for part in (known.content, content)}
        version = Version(file, content, prefixes, None, head, read_at, [data], start)
        return Group([entry_of(file, writer)], {known.id: known}, {known.id, known.stream}, version)


def _is_home(file: DiskFile, known: Generation) -> bool:
    """Returns whether this is the very file that was read before, and it is known where to go on in it."""
    is_same_file = (known.path, known.sighting.inode) == (file.path, file.inode) and not known.sighting.left_at
    return is_same_file and known.position.offset != UNKNOWN_OFFSET


def _first_bookmark(file: DiskFile, descriptor: int, writer: Writer) -> _Bookmark | None:
    """Whether it holds is seen from its digest, which no compressed or re-encoded file would give."""
    first = Digests()
    first.add(head := os.pread(descriptor, _CHECKED_BYTES, 0))
    for known in writer.generations_at([file.path]):
        length = known.content.length
        if (
            _is_home(file, known)
            and _CHECKED_BYTES <= length <= file.size
            and start_alike(first.content(), known.content)
        ):
            digests, last = Digests(), b""
            while block := os.pread(descriptor, min(_READ_BYTES, length - digests.length), digests.length):
                digests.add(block)
                last = last[-_CHECKED_BYTES:] + block
            if digests.content() == known.content:
                return _Bookmark(known.id, digests, _ends(head, last))
    return None


def _ends(head: bytes, tail: bytes) -> bytes:
    return xxh3_64_digest(head + tail[-_CHECKED_BYTES:])
