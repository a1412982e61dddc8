"""The framings that Spark's lz4, snappy and lzf codecs write. None is the standard one of its algorithm."""

import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from xxhash import xxh32_intdigest

from emrlens.exceptions import CorruptError
from emrlens.sources.cursor import Cursor

_LARGEST_BLOCK = 1 << 26  # Spark's default is 32 KiB, and lz4-java allows 32 MiB
_LZ4_MOST_GROWTH, _SNAPPY_MOST_GROWTH = 255, 22  # bytes out for each byte in
_LZ4_MAGIC, _LZ4_STORED, _LZ4_SEED, _LZ4_CHECKED_BITS = b"LZ4Block", 0x10, 0x9747B28C, (1 << 28) - 1
_SNAPPY_MAGIC = b"\x82SNAPPY\0"


def _lz4_block(data: Cursor) -> Iterator[bytes]:
    import cramjam

    magic, token, stored, length, checksum = struct.unpack("<8sBIII", data.take(21))
    if magic != _LZ4_MAGIC or max(stored, length) > _LARGEST_BLOCK or length > stored * _LZ4_MOST_GROWTH:
        raise ValueError("no block starts here")
    block = data.take(stored)
    if token & 0xF0 != _LZ4_STORED:
        block = bytes(cramjam.lz4.decompress_block(block, output_len=length))
    if length and xxh32_intdigest(block, _LZ4_SEED) & _LZ4_CHECKED_BITS != checksum:
        raise ValueError("a checksum does not match")
    yield block


def _snappy_block(data: Cursor) -> Iterator[bytes]:
    import cramjam

    if (size := data.take(4)) == _SNAPPY_MAGIC[:4]:
        data.take(12)  # the rest of a header, and two version numbers
        return
    stored = int.from_bytes(size)
    most = min(_LARGEST_BLOCK, stored * _SNAPPY_MOST_GROWTH)
    if stored > _LARGEST_BLOCK or cramjam.snappy.decompress_raw_len(block := data.take(stored)) > most:
        raise ValueError("a block is too long")
    yield bytes(cramjam.snappy.decompress_raw(block))


def _lzf_block(data: Cursor) -> Iterator[bytes]:
    magic, is_compressed, stored = struct.unpack(">2sBH", data.take(5))
    if magic != b"ZV" or is_compressed > 1:
        raise ValueError("no block starts here")
    if not is_compressed:
        yield data.take(stored)
        return
    length = data.integer(2, signed=False)
    if len(block := _lzf_expanded(data.take(stored))) != length:
        raise ValueError("a block has the wrong length")
    yield block


def _lzf_expanded(packed: bytes) -> bytes:
    """Each control byte starts a run of literals, or a copy of earlier output. No maintained library reads this."""
    text, at = bytearray(), 0
    while at < len(packed):
        count, low = divmod(packed[at], 32)
        if not count:
            text += packed[at + 1 : at + low + 2]
            at += low + 2
            continue
        if count == 7:
            at += 1
            count += packed[at]
        count, distance = count + 2, low * 256 + packed[at + 1] + 1
        at += 2
        if distance > len(text):
            raise ValueError("a copy starts before the block")
        start = len(text) - distance
        text += (text[start : start + count] * (count // distance + 1))[:count]
    return bytes(text)


class Framing(NamedTuple):
    name: str
    magic: tuple[bytes, ...]
    read_next: Callable[[Cursor], Iterator[bytes]]  # It reads one block, or one of several joined files.

    def decoded(self, reads: Iterator[bytes]) -> Iterator[bytes]:
        import cramjam

        data = Cursor(reads, f"{self.name} data")
        try:
            while data.peek():
                yield from filter(None, self.read_next(data))
        except (ValueError, IndexError, cramjam.DecompressionError) as error:
            raise CorruptError(f"corrupt {self.name} data ({error})") from None


SPARK_FRAMINGS = (
    Framing("lz4", (_LZ4_MAGIC,), _lz4_block),
    Framing("snappy", (_SNAPPY_MAGIC,), _snappy_block),
    Framing("lzf", (b"ZV\0", b"ZV\1"), _lzf_block),
)
