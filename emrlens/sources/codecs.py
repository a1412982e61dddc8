"""Decompression, chosen by a file's first bytes."""

import bz2
import codecs
import lzma
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO, NamedTuple, Protocol, cast

from isal import igzip_lib

from emrlens.exceptions import BombError, CorruptError, UnreadableError
from emrlens.sources.cursor import READ_BYTES, blocks_of
from emrlens.sources.lzo import LZOP_MAGIC, read_lzop_member
from emrlens.sources.spark_codecs import SPARK_FRAMINGS, Framing

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

BLOCK_BYTES = 1 << 20
_XZ_MEMORY_BYTES = 1 << 28  # four times what `xz -9` needs
MOST_EXPANSION, ANY_EXPANSION_BYTES = 500, 250_000_000


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int) -> bytes: ...


class _Codec(NamedTuple):
    name: str
    magic: re.Pattern[bytes]
    start: Callable[[], _Decompressor]


_CODECS = (
    _Codec("gzip", re.compile(rb"\x1f(?:\x8b|\Z)"), partial(igzip_lib.IgzipDecompressor, igzip_lib.DECOMP_GZIP)),
    _Codec("bzip2", re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)"), bz2.BZ2Decompressor),
    _Codec("xz", re.compile(rb"\xfd7zXZ\0"), partial(lzma.LZMADecompressor, memlimit=_XZ_MEMORY_BYTES)),
    _Codec("zstd", re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"), zstd.ZstdDecompressor),
)
FRAMINGS = (*SPARK_FRAMINGS, Framing("LZO", (LZOP_MAGIC,), read_lzop_member))
CODEC_ERRORS = (cast(type[Exception], igzip_lib.IsalError), OSError, lzma.LZMAError, zstd.ZstdError)


def is_compressed(start: bytes) -> bool:
    return any(codec.magic.match(start) for codec in _CODECS) or any(start.startswith(it.magic) for it in FRAMINGS)


def as_utf8(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Without a byte order mark, which also names the one other encoding that is read."""
    first = next(blocks, b"")
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return map(str.encode, codecs.iterdecode(chain([first], blocks), "utf-16", "replace"))
    return chain([first.removeprefix(codecs.BOM_UTF8)], blocks)


def check_expansion(packed: int, expanded: int) -> None:
    if expanded > max(ANY_EXPANSION_BYTES, MOST_EXPANSION * packed):
        raise BombError(f"it expands more than {MOST_EXPANSION} times, and must be unpacked first if it is a log")


def decompressed(file: BinaryIO) -> Iterator[bytes]:
    """The content in blocks. If it is damaged, all that can be read comes before the error."""
    packed = expanded = 0

    def reads() -> Iterator[bytes]:
        nonlocal packed
        for block in blocks_of(file):
            packed += len(block)
            yield block

    for block in _decompressed(file, reads()):
        check_expansion(packed, expanded := expanded + len(block))
        yield block


def _decompressed(file: BinaryIO, reads: Iterator[bytes]) -> Iterator[bytes]:
    first = next(reads, b"")
    for framing in FRAMINGS:
        if first.startswith(framing.magic):
            yield from framing.decoded(chain([first], reads))
            return
    codec = next((codec for codec in _CODECS if codec.magic.match(first)), None)
    if codec is None:
        yield from filter(None, chain([first], reads))
        return
    delivered = 0
    try:
        for block in _inflate(codec, chain([first], reads)):
            delivered += len(block)
            yield block
    except CorruptError:
        if file.seekable():
            yield from _salvage(codec, file, delivered)
        raise


def _inflate(codec: _Codec, reads: Iterator[bytes]) -> Iterator[bytes]:
    member: _Decompressor | None = None
    for data in reads:
        while data or (member and not member.needs_input):
            if member is None:
                if not (data := data.lstrip(b"\0")):  # padding between members
                    break
                member = codec.start()
            try:
                block = member.decompress(data, BLOCK_BYTES)
            except CODEC_ERRORS as error:
                raise CorruptError(f"corrupt {codec.name} data ({error})") from None
            data = b""
            if member.eof:
                data, member = member.unused_data, None
            if block:
                yield block
    if member:
        raise UnreadableError(f"{codec.name} data that is cut short")


def _salvage(codec: _Codec, file: BinaryIO, delivered: int) -> Iterator[bytes]:
    """A call that fails loses its output, so go over the last read again, a byte at a time."""
    end = file.tell()
    file.seek(0)

    def reads() -> Iterator[bytes]:
        while file.tell() < end and (data := file.read(READ_BYTES)):
            yield from (data[at : at + 1] for at in range(len(data))) if file.tell() >= end else [data]

    for block in _inflate(codec, reads()):
        if len(block) > delivered:
            yield block[delivered:]
        delivered = max(0, delivered - len(block))
