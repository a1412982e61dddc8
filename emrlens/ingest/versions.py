"""One version of a log, known by its length and the digests of its prefixes."""

import re
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from xxhash import xxh3_64

from emrlens.exceptions import BombError, CorruptError, UnreadableError
from emrlens.sources.bundles import BundleFound
from emrlens.sources.disk import DiskFile
from emrlens.sources.files import LogFile
from emrlens.sources.text import text_blocks
from emrlens.store.protocol import Content, Sighting

# Marks are the digests at these lengths. They tell most different logs apart without a look at their text.
_MARK_LENGTHS = [16 * 4**power for power in range(22)]
_KEPT_OF_A_BOMB = 1_000_000
_FIRST_MARKS = 3 * 8  # the bytes of those that cover a first line or two
START_BYTES = _MARK_LENGTHS[4]  # by which a file is looked up, whatever its name
_STAMP = re.compile(rb"\d(?:[ T:_\t]\d\d?:\d\d:\d\d|(?<=\b1)\d{9}(?:\d{3}){0,3}\b|(?<=\b\d)\d{5} \d{6}\b)")


class ChangedError(Exception):
    """A file was replaced between two reads of it."""

    def __init__(self, file: LogFile) -> None:
        self.file = file


class Digests:
    """Digests of a stream of blocks, at the marks and at any other lengths."""

    def __init__(self, lengths: Collection[int] = ()) -> None:
        self._hash = xxh3_64()
        self._due = sorted({*_MARK_LENGTHS, *lengths}, reverse=True) if lengths else _MARK_LENGTHS[::-1]
        self.at: dict[int, bytes] = {}
        self.length = 0

    def add(self, block: bytes) -> None:
        rest = memoryview(block)
        while (step := self._due[-1] - self.length) <= len(rest):
            self._hash.update(rest[:step])
            rest, self.length = rest[step:], self._due.pop()
            self.at[self.length] = self._hash.digest()
        self._hash.update(rest)
        self.length += len(rest)

    def content(self, *, corrupt: bool = False) -> Content:
        marks = b"".join([self.at[length] for length in _MARK_LENGTHS if length <= self.length])
        return Content(self.length, self._hash.digest(), marks, corrupt)


@dataclass(eq=False)
class Version:
    file: LogFile
    content: Content
    prefix_digests: dict[int, bytes]
    problem: str | None
    start: bytes  # its first START_BYTES
    read_at: int  # the moment before it was read
    kept: list[bytes] | None  # its blocks, unless there was no room for them
    kept_from: int = 0  # the offset at which they start

    def extends(self, other: Content) -> bool:
        """Returns whether it starts with the other content, or is equal to it."""
        if other.length not in self.prefix_digests:
            if other.length > self.content.length or not self.content.marks.startswith(other.marks):
                return False
            digests = Digests()
            for block in first_bytes(self.blocks(), other.length):
                digests.add(block)
            self.prefix_digests[other.length] = digests.content().digest
        return self.prefix_digests[other.length] == other.digest

    def has_stamp(self, within: int = START_BYTES) -> bool:
        """Returns whether its first bytes seem to state a time. If they do, no other writing has the same text."""
        return bool(_STAMP.search(self.start, 0, within))

    def ends_within_a_line(self) -> bool:
        return b"".join(self.blocks(self.content.length - 1)) != b"\n"

    def sighting(self) -> Sighting:
        """An object or an archive's member shows its log as it was when it was written, not when it is read."""
        file = self.file
        if isinstance(file, DiskFile):
            return Sighting(file.version, file.inode, file.modified, self.read_at)
        return Sighting(file.version, None, file.modified, file.modified)

    def offset_of(self, line: int) -> int:
        """Returns where a line starts."""
        offset, left = 0, line - 1
        for block in self.blocks():
            if (count := block.count(b"\n")) >= left:
                return offset + len(block) - len(block.split(b"\n", left)[-1])
            offset, left = offset + len(block), left - count
        return offset

    def blocks(self, offset: int = 0) -> Iterator[bytes]:
        """The content from `offset` on, even if the file has grown since. Raises ChangedError if that is gone."""
        kept = self.kept if offset >= self.kept_from else None
        offset -= 0 if kept is None else self.kept_from
        for block in self._read_again() if kept is None else kept:
            if offset < len(block):
                yield block[offset:]
            offset = max(0, offset - len(block))

    def _read_again(self) -> Iterator[bytes]:
        digests = Digests()
        try:
            for block in first_bytes(text_blocks(self.file), self.content.length):
                digests.add(block)
                yield block
        except (UnreadableError, BundleFound):
            raise ChangedError(self.file) from None
        if digests.content().digest != self.content.digest:
            raise ChangedError(self.file)


def survey(file: LogFile, lengths: Collection[int], room: int) -> Version:
    """Reads a file through, taking digests at `lengths`, and keeps its content if that fits in `room` bytes."""
    read_at = time.time_ns() // 1000
    digests, kept, problem = _digested(text_blocks(file), lengths, room)
    if isinstance(problem, BombError):
        digests, kept, _ = _digested(first_bytes(text_blocks(file), _KEPT_OF_A_BOMB), lengths, room)
    content = digests.content(corrupt=isinstance(problem, CorruptError))
    prefixes = digests.at | {content.length: content.digest}
    reason = problem and f"{problem}{'; what came before is kept' if content.length else ''}"
    start = b"".join(first_bytes(kept, START_BYTES))
    return Version(file, content, prefixes, reason or None, start, read_at, kept if content.length <= room else None)


def read_start(file: LogFile) -> bytes:
    """Returns the first START_BYTES of a file's text, or as many as can be read."""
    try:
        return b"".join(_digested(first_bytes(text_blocks(file), START_BYTES), (), START_BYTES)[1])
    except BundleFound:
        return b""


def _digested(
    blocks: Iterable[bytes], lengths: Collection[int], room: int
) -> tuple[Digests, list[bytes], UnreadableError | None]:
    digests, kept = Digests(lengths), list[bytes]()
    try:
        for block in blocks:
            if digests.length < START_BYTES or digests.length + len(block) <= room:
                kept.append(block)
            digests.add(block)
    except UnreadableError as error:
        return digests, kept, error
    return digests, kept, None


def first_bytes(blocks: Iterable[bytes], length: int) -> Iterator[bytes]:
    for block in blocks:
        yield block[:length]
        if (length := length - len(block)) <= 0:
            return


def start_alike(one: Content, other: Content) -> bool:
    return len(one.marks) >= _FIRST_MARKS and one.marks[:_FIRST_MARKS] == other.marks[:_FIRST_MARKS]
