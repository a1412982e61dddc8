"""IFile, YARN's indexed format for a node's aggregated logs.

It starts with a mark, the SHA-256 of the application's id. Each cycle of aggregation appends logs, an index of all
cycles so far, that index's length, and the mark again.
"""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import IO, NamedTuple

from emrlens.events import APPLICATION_ID, CONTAINER_ID
from emrlens.exceptions import CorruptError, UnreadableError
from emrlens.sources.bundles import java_objects
from emrlens.sources.bundles.java_objects import ITEMS
from emrlens.sources.bundles.parts import Opened, container_log
from emrlens.sources.codecs import ANY_EXPANSION_BYTES
from emrlens.sources.cursor import READ_BYTES, Cursor, blocks_of
from emrlens.sources.held import HeldFile
from emrlens.sources.inflating import inflated
from emrlens.sources.lzo import read_hadoop_stream

MAX_INDEX_BYTES = 64_000_000  # room for some 300,000 logs
_MARK_BYTES, _LENGTH_BYTES = 32, 4
_NO_BOMB_BYTES = ANY_EXPANSION_BYTES // 1032  # as many times as deflate can expand
_ENTRY_KEYS = ("startIndex", "fileCompressedSize", "containerId", "fileName", "fileSize")
_PRINTABLE = bytes(range(32, 127)) + b"\t\r\n"


class _Entry(NamedTuple):
    start: int
    stored: int
    container: str
    name: str
    size: int


def recognises(_: str, start: bytes) -> bool:
    """The mark has no fixed bytes, so this is true of whatever starts as if at random. `unpack` makes sure."""
    mark = start[:_MARK_BYTES]
    is_noisy = len(mark) == _MARK_BYTES and len(mark.translate(None, _PRINTABLE)) >= 6 and mark.count(0) < 5
    return is_noisy and "\N{REPLACEMENT CHARACTER}" in mark.decode(errors="replace")[:-1]


def unpack(bundle: Opened) -> Iterator[HeldFile]:
    mark, whole = bundle.start[:_MARK_BYTES], bundle.file
    with bundle.seekable() as file:
        size = file.seek(0, 2)
        if (found := _last_index(file, mark, size)) is None:
            if any(hashlib.sha256(it.encode()).digest() == mark for it in re.findall(APPLICATION_ID, whole.path)):
                raise UnreadableError("an aggregated log without its index: it is unfinished or cut short")
            file.seek(0)
            yield HeldFile(whole.path, whole.place(), whole.modified, is_one_log=True).filled(blocks_of(file))
            return
        index, end = found
        codec, node, entries = _entries(index, end)
        if codec not in ("none", "gz", "lzo"):
            raise UnreadableError(f"an aggregated log with the unknown compression {codec[:20]!r}")
        for entry in entries:
            file.seek(entry.start)
            log = container_log(whole, entry.container, entry.name, node)
            if codec == "gz" and entry.stored <= _NO_BOMB_BYTES:  # so whichever process maps it can inflate it
                yield replace(log, content=file.read(entry.stored), size=entry.size, is_zlib=True)
            else:
                yield log.filled(_content(file, codec, entry.stored))
    if end < size:
        raise UnreadableError("an aggregated log whose last cycle is unfinished; the earlier cycles are kept")


def _content(file: IO[bytes], codec: str, stored: int) -> Iterator[bytes]:
    if codec == "gz":
        return inflated(file)
    blocks = Cursor(blocks_of(file)).blocks(stored)
    return read_hadoop_stream(Cursor(blocks, "LZO data")) if codec == "lzo" else blocks


def _last_index(file: IO[bytes], mark: bytes, size: int) -> tuple[bytes, int] | None:
    """The index of the last cycle that finished, and where that cycle ends."""
    for window in range(size - READ_BYTES, -READ_BYTES, -READ_BYTES):
        file.seek(start := max(window, _MARK_BYTES))
        if (at := file.read(window + READ_BYTES + _MARK_BYTES - start).rfind(mark)) >= 0:
            index_end = file.seek(start + at - _LENGTH_BYTES)
            if (length := int.from_bytes(file.read(_LENGTH_BYTES))) <= min(index_end, MAX_INDEX_BYTES):
                file.seek(index_end - length)
                if (index := file.read(length)).startswith(java_objects.MAGIC):
                    return index, start + at + _MARK_BYTES
    return None


def _entries(index: bytes, end: int) -> tuple[str, str, list[_Entry]]:
    """The codec, the node, and the logs in the order in which they lie."""
    try:
        meta = java_objects.read_object(Cursor([index]))
        entries: list[_Entry] = []
        for cycle in meta["logMetas"][ITEMS]:
            for logs in cycle["logMetas"][ITEMS][1::2]:
                for log in logs[ITEMS]:
                    entry = _Entry._make(log[key] for key in _ENTRY_KEYS)
                    if len(entries) > len(index) or not re.fullmatch(CONTAINER_ID, entry.container):
                        raise ValueError("it lists something that is no container's log")
                    entries.append(entry._replace(name=entry.name.strip(), size=max(entry.stored, entry.size)))
        entries.sort()
        edges = [edge for entry in entries for edge in (entry.start, entry.start + entry.stored)]
        if any(one > other for one, other in pairwise([_MARK_BYTES, *edges, end])):
            raise ValueError("its logs overlap, or lie outside the file")
        return meta["compressName"].lower(), meta["nodeId"].replace(":", "_"), entries
    except (UnreadableError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise CorruptError(f"an aggregated log with a corrupt index ({error})") from None
