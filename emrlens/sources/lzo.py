"""LZO in its two framings: the blocks of Hadoop's LzoCodec, and the files of lzop."""

import struct
import zlib
from collections.abc import Callable, Iterator

from emrlens.exceptions import CorruptError
from emrlens.sources.cursor import Cursor

LZOP_MAGIC = b"\x89LZO\0\r\n\x1a\n"
# Hadoop and lzop compress at most 256 KiB at a time. The library cannot be told where to stop, so it is the limit on
# its input that keeps its output under 72 MB.
_LARGEST_PIECE, _MOST_GROWTH = 280_000, 255
_CHECKSUMS_OF_TEXT: dict[int, Callable[[bytes], int]] = {0x1: zlib.adler32, 0x100: zlib.crc32}  # by their flags
_CHECKSUMS_OF_STORED = (0x2, 0x200)
_UNSUPPORTED_FLAGS = 0x40 | 0x400 | 0x800  # an extra field, several parts, a filter


def read_hadoop_stream(data: Cursor) -> Iterator[bytes]:
    while data.peek():
        yield from read_hadoop_block(data.take)


def read_hadoop_block(take: Callable[[int], bytes]) -> Iterator[bytes]:
    """A block is the length of its text, and then pieces with their own lengths until that text is complete."""
    left = int.from_bytes(take(4))
    while left:
        text = _decompress(_take_piece(take, int.from_bytes(take(4))), left)
        left -= len(text)
        yield text


def read_lzop_member(data: Cursor) -> Iterator[bytes]:
    magic, method, flags, name_length = struct.unpack(">9s6xBxI12xB", data.take(34))
    if magic != LZOP_MAGIC or method not in (1, 2, 3) or flags & _UNSUPPORTED_FLAGS:
        raise _corrupt("its header is damaged or of an unknown kind")
    data.take(name_length + 4)  # The header ends with its checksum.
    while length := data.integer(4, signed=False):
        stored = data.integer(4, signed=False)
        checks = [(check, data.integer(4, signed=False)) for flag, check in _CHECKSUMS_OF_TEXT.items() if flags & flag]
        if stored < length:
            data.take(sum(4 for flag in _CHECKSUMS_OF_STORED if flags & flag))
            text = _decompress(_take_piece(data.take, stored), length)
        else:
            text = _take_piece(data.take, stored)
        if len(text) != length or any(check(text) != stated for check, stated in checks):
            raise _corrupt("a length or a checksum does not match")
        yield text


def _take_piece(take: Callable[[int], bytes], stored: int) -> bytes:
    if not 0 < stored <= _LARGEST_PIECE:
        raise _corrupt("a block is empty or too long")
    return take(stored)


def _decompress(piece: bytes, most: int) -> bytes:
    from lzallright import LZOCompressor, LZOError

    try:
        text = LZOCompressor.decompress(piece, min(most, _LARGEST_PIECE, len(piece) * _MOST_GROWTH))
    except LZOError:
        raise _corrupt("a block cannot be decoded") from None
    if len(text) > most:
        raise _corrupt("a block is longer than it says")
    return text


def _corrupt(reason: str) -> CorruptError:
    return CorruptError(f"corrupt LZO data ({reason})")
