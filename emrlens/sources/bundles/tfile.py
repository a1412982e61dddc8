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
from emrlens.sources.bundles.parts import Opened, container_log
from emrlens.sources.cursor import Cursor, CutShortError, blocks_of
from emrlens.sources.files import LogFile
from emrlens.sources.held import HeldFile
from emrlens.sources.inflating import inflated
from emrlens.sources.lzo import read_hadoop_block

MAGIC = bytes.fromhex("d111d36891b5d7b639df414092bae150")
_WHAT = "an aggregated log"
_TRAILER_BYTES = 28
_CODECS = {b"\x78": b"gz", b"\0": b"lzo"}  # by the first byte of the first block
# The data is followed by the format's version, 1.0, and the number of records. No block or record starts like that.
_END_OF_DATA = re.compile(rb"\0\x01\0\0[^\0]")
_LONGEST_KEY = 1 << 16
_OTHER_KEYS = ("VERSION", "APPLICATION_ACL", "APPLICATION_OWNER")


def recognises(_: str, start: bytes) -> bool:
    return start.startswith(MAGIC)


def unpack(bundle: Opened) -> Iterator[HeldFile]:
    codec = _CODECS.get(bundle.start[len(MAGIC) : len(MAGIC) + 1], b"none")
    with bundle.seekable() as file:
        failure, position = None, len(MAGIC)

        def blocks() -> Iterator[bytes]:
            nonlocal position
            while not _is_at_end_of_data(file):
                position = file.tell()
                yield from _read_block(file, codec)

        while position:
            file.seek(position)
            try:
                yield from _logs(bundle.file, Cursor(blocks(), _WHAT))
                position = 0
            except UnreadableError as error:
                failure = failure or error
                later = (start for start in _block_starts(file) if start > position)
                position = min(later, default=0)
    if failure:
        raise failure


def _is_at_end_of_data(file: IO[bytes]) -> bool:
    if not (start := file.read(5)):
        raise CutShortError(f"{_WHAT} that is cut short")
    file.seek(-len(start), 1)
    return bool(_END_OF_DATA.match(start))


def _read_block(file: IO[bytes], codec: bytes) -> Iterator[bytes]:
    """Leaves the file at the end of the block. Nothing marks the end of one that is not compressed."""

    def take(length: int) -> bytes:
        return Cursor([file.read(length)], _WHAT).take(length)

    if codec == b"lzo":
        return read_hadoop_block(take)
    return inflated(file) if codec == b"gz" else blocks_of(file)


def _logs(bundle: LogFile, records: Cursor) -> Iterator[HeldFile]:
    while records.peek():
        if records.peek() == b"\0":  # In a file without compression, the records run on into what ends the data.
            if _END_OF_DATA.match(records.take(5)):
                return
            raise CorruptError(f"{_WHAT} with a damaged key")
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
                index = Cursor(_read_block(file, codec))
                _text(index)
                for _ in range(_number(index)):
                    starts.append((_number(index), _number(index), _number(index))[0])
                break
    return starts
