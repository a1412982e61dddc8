"""TFile, YARN's default format for a node's aggregated logs: blocks of records, one record for each container.

It is read from the front, so a file that lacks its end still gives what it has. The index at the end only says where
to go on after a damaged block.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from emrlens.events import CONTAINER_ID
from emrlens.exceptions import CorruptError, UnreadableError
from emrlens.sources.bundles.parts import USE_YARN_LOGS, Opened, container_log
from emrlens.sources.cursor import Cursor, CutShortError, blocks_of
from emrlens.sources.files import LogFile
from emrlens.sources.held import HeldFile
from emrlens.sources.inflating import inflated

MAGIC = bytes.fromhex("d111d36891b5d7b639df414092bae150")
_WHAT = "an aggregated log"
_TRAILER_BYTES = 28
_ZLIB, _END_OF_DATA = b"\x78", b"\0"  # first bytes of a block; LZO's is 0 too
_LONGEST_KEY = 1 << 16
_OTHER_KEYS = ("VERSION", "APPLICATION_ACL", "APPLICATION_OWNER")


def recognises(_: str, start: bytes) -> bool:
    return start.startswith(MAGIC)


def unpack(bundle: Opened) -> Iterator[HeldFile]:
    first = bundle.start[len(MAGIC) : len(MAGIC) + 1]
    if first == _END_OF_DATA:
        raise UnreadableError(USE_YARN_LOGS)
    with bundle.seekable() as file:
        failure, position = None, len(MAGIC)
        while position:
            file.seek(position)
            try:
                while (next_byte := _peek(file)) != _END_OF_DATA:
                    position = file.tell()
                    records = Cursor(inflated(file) if first == _ZLIB else blocks_of(file), _WHAT)
                    yield from _logs(bundle.file, records)
                    if first != _ZLIB and records.peek() == _END_OF_DATA:
                        break
                    if not next_byte or records.peek():
                        raise CorruptError(f"{_WHAT} that is cut short or corrupt")
                position = 0
            except UnreadableError as error:
                failure = failure or error
                later = (start for start in _block_starts(file) if start > position)
                position = min(later, default=0)
    if failure:
        raise failure


def _peek(file: IO[bytes]) -> bytes:
    file.seek(-len(byte := file.read(1)), 1)
    return byte


def _logs(bundle: LogFile, records: Cursor) -> Iterator[HeldFile]:
    while records.peek() not in (b"", _END_OF_DATA):
        key = _text(records)[2:].decode(errors="replace")  # it repeats its length
        value = Cursor(_chunks(records), _WHAT)
        if re.fullmatch(CONTAINER_ID, key):
            yield from _container_logs(bundle, key, value)
        elif key not in _OTHER_KEYS:
            raise CorruptError("a TFile that is corrupt, or holds no YARN logs")
        for _ in blocks_of(value):
            pass


def _container_logs(bundle: LogFile, container: str, value: Cursor) -> Iterator[HeldFile]:
    """A log that shrank while it was aggregated is shorter than stated, and ends its record."""
    while value.peek():
        name, size = value.java_text(), value.java_text()
        if not re.fullmatch("[0-9]{1,18}", size):
            raise CorruptError(f"{_WHAT} with a damaged record, that of {container}")
        yield (log := container_log(bundle, container, name).filled(value.blocks(int(size))))
        if log.failure:
            raise log.failure


def _chunks(records: Cursor) -> Iterator[bytes]:
    length = -1
    while length < 0:
        length = _number(records)
        left = abs(length)
        for block in records.blocks(left):
            left -= len(block)
            yield block
        if left:
            raise CutShortError(f"{_WHAT} that is cut short")


def _number(data: Cursor) -> int:
    """The first byte says how many follow, and holds the highest bits."""
    first = data.integer(1)
    for lowest, zero, more in ((-32, 0, 0), (-72, -52, 1), (-104, -88, 2), (-120, -112, 3)):
        if first >= lowest:
            return (first - zero) << 8 * more | data.integer(more, signed=False)
    return data.integer(first + 129)


def _text(data: Cursor) -> bytes:
    if not 0 <= (length := _number(data)) <= _LONGEST_KEY:
        raise CorruptError(f"{_WHAT} with a damaged key")
    return data.take(length)


def _block_starts(file: IO[bytes]) -> list[int]:
    """As many as the index still gives."""
    starts = []
    with suppress(UnreadableError, OSError, ValueError, OverflowError):
        file.seek(-_TRAILER_BYTES, 2)
        file.seek(int.from_bytes(file.read(8)))
        names = Cursor(blocks_of(file))
        for _ in range(_number(names)):
            name, codec, start, _, _ = _text(names), _text(names), _number(names), _number(names), _number(names)
            if name == b"data:BCFile.index":
                file.seek(start)
                index = Cursor(inflated(file) if codec == b"gz" else blocks_of(file))
                _text(index)
                for _ in range(_number(index)):
                    starts.append((_number(index), _number(index), _number(index))[0])
                break
    return starts
