"""A file whose bytes are in hand: a fetched object, or a log from inside a bundle."""

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import IO, BinaryIO, cast

from emrlens.exceptions import UnreadableError
from emrlens.parsers.origins import Place
from emrlens.sources.codecs import check_expansion, is_compressed, zstd
from emrlens.sources.cursor import Cursor
from emrlens.sources.inflating import inflated

# More goes to a file without a name, so that no crash leaves unmasked text behind.
IN_MEMORY_BYTES = 100_000_000
PART_OF_BUNDLE = ""  # as a version: the bundle is remembered, not its parts


@dataclass(eq=False)
class HeldFile:
    path: str
    where: Place
    modified: int
    version: str = PART_OF_BUNDLE
    is_one_log: bool = False  # so it is no bundle, whatever it quotes
    lines_before: int = 0  # in the text file that it is part of
    size: int = 0
    failure: UnreadableError | None = None  # what ended its bytes early
    content: bytes | IO[bytes] = b""
    is_zlib: bool = False  # its content is such a stream, which no first bytes could tell
    _packed: int = 0

    def place(self) -> Place:
        return self.where

    def open(self) -> BinaryIO:
        if isinstance(self.content, bytes):
            raw = io.BytesIO(self.content)
            return cast(BinaryIO, Cursor(inflated(raw))) if self.is_zlib else raw
        self.content.seek(0)
        return open(os.dup(self.content.fileno()), "rb", buffering=0)

    def filled(self, blocks: Iterable[bytes], *, shrink: bool = True) -> "HeldFile":
        """Takes the bytes, and compresses them with `shrink` unless they already are."""
        blocks = self._counted(blocks)
        first = next(blocks, b"")
        blocks = chain([first], blocks)
        spool = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115  # it lives as long as this does
        for block in _shrunk(blocks) if shrink and first and not is_compressed(first) else blocks:
            self._packed += spool.write(block)
        is_small = spool.tell() <= IN_MEMORY_BYTES
        spool.seek(0)
        self.content = spool.read() if is_small else spool
        if is_small:
            spool.close()
        return self

    def _counted(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        try:
            for block in filter(None, blocks):
                self.size += len(block)
                check_expansion(self._packed, self.size)
                yield block
        except UnreadableError as error:
            self.failure = type(error)(str(error))


def _shrunk(blocks: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zstd.ZstdCompressor(1)
    yield from map(compressor.compress, blocks)
    yield compressor.flush()
