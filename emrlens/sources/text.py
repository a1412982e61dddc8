"""A file's content as UTF-8 blocks of whole lines."""

import re
from collections.abc import Iterator
from itertools import chain

from emrlens.exceptions import UnreadableError
from emrlens.sources import avro_history, bundles
from emrlens.sources.codecs import as_utf8
from emrlens.sources.files import LogFile

MAX_LINE_BYTES = 100_000_000
_SNIFFED_BYTES = 4096
_HOLE = bytes(_SNIFFED_BYTES)
_NOT_CONTROLS = bytes(byte for byte in range(256) if byte > 31 or byte in b"\0\a\b\t\n\v\f\r\x1b")
# Random bytes hold 9% of the other control characters. Hive's ^A separates fields, so it counts for nothing.
_NOT_TELLING = _NOT_CONTROLS + b"\x01"
_BINARY_SHARE, _BINARY_COUNT = 0.03, 3
# These can start with enough text to pass for it.
_BINARY_FORMATS = {
    "a jar or a document": rb"PK\x03\x04",
    "compressed in LZ4's frame format": rb"\x04\x22\x4d\x18",
    "compressed twice; unpack it once": rb"\x1f\x8b\x08|\x89LZO",
    "a data file": rb"PAR1\x15|SEQ\x06|Obj\x01|SQLite format 3\0|%PDF-|\x7fELF|\x89PNG",
}
_BINARY_FORMAT = re.compile(b"|".join(b"(%b)" % magic for magic in _BINARY_FORMATS.values()), re.DOTALL)
_FIRST_LINE_BYTES = 1 << 15
# Progress bars end in CR too, and may have no LF yet. But they hold no time stamp, level, JSON or stack frame.
_LOG_LINE_AFTER_CR = re.compile(
    rb"\r(?:[^\r]{0,100}?(?:\d[ T:\t,;|]\d\d:\d\d:\d\d|\b(?:DEBUG|INFO|WARN|WARNING|ERROR)\b)"
    rb'|#(?i:Fields):|\{"|\tat |  File ")'
)


def text_blocks(file: LogFile) -> Iterator[bytes]:
    """Only the last block can end within a line. Raises BundleFound, or UnreadableError after what it could read."""
    unfinished: list[bytes] = []
    length = 0
    try:
        for block in _content(file):
            end = block.rfind(b"\n") + 1
            if length + (block.find(b"\n") if end else len(block)) > MAX_LINE_BYTES:
                unfinished.clear()
                raise UnreadableError(f"a line is longer than {MAX_LINE_BYTES // 1_000_000} MB")
            if end:
                lines, unfinished, length = b"".join([*unfinished, block[:end]]), [], 0
                yield lines
            if end < len(block):
                unfinished.append(block[end:])
                length += len(block) - end
    except UnreadableError:
        yield from filter(None, [b"".join(unfinished)])
        raise
    yield from filter(None, [b"".join(unfinished)])


def _content(file: LogFile) -> Iterator[bytes]:
    with bundles.opened(file) as (_, _, start, blocks):
        if bundles.unpacker_of(file, start):
            raise bundles.BundleFound
        if start.startswith(avro_history.MAGIC):
            yield from avro_history.as_json_lines(blocks)
            return
        if start.startswith(_HOLE):
            blocks = chain([_after_hole(blocks)], blocks)
        blocks = as_utf8(blocks)
        first = next(blocks, b"")
        _refuse_binary(first[:_SNIFFED_BYTES])
        blocks = chain([first], blocks)
        if first.find(b"\n", 0, _FIRST_LINE_BYTES) < 0 and _LOG_LINE_AFTER_CR.search(first, 0, _FIRST_LINE_BYTES):
            blocks = (block.replace(b"\r", b"\n") for block in blocks)
        yield from blocks


def _after_hole(blocks: Iterator[bytes]) -> bytes:
    """copytruncate leaves zeros where the old lines were, if the writer keeps its offset."""
    for block in blocks:
        if text := block.lstrip(b"\0"):
            return text
    raise UnreadableError("not text: only zero bytes")


def _refuse_binary(start: bytes) -> None:
    if known := _BINARY_FORMAT.match(start):
        raise UnreadableError(f"not text: {list(_BINARY_FORMATS)[(known.lastindex or 1) - 1]}")
    if len(start.translate(None, _NOT_TELLING)) > max(_BINARY_COUNT, _BINARY_SHARE * len(start)):
        raise UnreadableError("not text: a binary file")
    if len(start) > 16 and not (start[::2].strip(b"\0") and start[1::2].strip(b"\0")) and start.strip(b"\0"):
        raise UnreadableError("not text: UTF-16 without a byte order mark; save it as UTF-8")
