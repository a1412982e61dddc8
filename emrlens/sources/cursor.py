"""Reading fields from a stream of blocks. Memory follows the bytes that are there, never a length that they claim."""

import io
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO

from emrlens.exceptions import UnreadableError

READ_BYTES = 1 << 17


class CutShortError(UnreadableError):
    """The bytes end within something."""


def blocks_of(file: IO[bytes] | io.RawIOBase) -> Iterator[bytes]:
    return iter(partial(file.read, READ_BYTES), b"")


class Cursor(io.RawIOBase):
    def __init__(self, blocks: Iterable[bytes], what: str = "data") -> None:
        """`what` names the format in messages."""
        self._blocks, self._what = filter(None, blocks), what
        self._block, self._at = b"", 0

    def peek(self) -> bytes:
        """The next byte, or none at the end."""
        if self._at == len(self._block):
            self._block, self._at = next(self._blocks, b""), 0
        return self._block[self._at : self._at + 1]

    def read(self, size: int = READ_BYTES, /) -> bytes:
        """Up to `size` bytes, and none only at the end."""
        self.peek()
        data = self._block[self._at : self._at + size]
        self._at += len(data)
        return data

    def blocks(self, length: int) -> Iterator[bytes]:
        """The next `length` bytes, or as many as there are."""
        while length > 0 and (data := self.read(length)):
            length -= len(data)
            yield data

    def take(self, length: int) -> bytes:
        data = self._block[self._at : self._at + length]
        self._at += len(data)
        if len(data) < length and len(data := data + b"".join(self.blocks(length - len(data)))) < length:
            raise CutShortError(f"{self._what} that is cut short")
        return data

    def integer(self, size: int, *, signed: bool = True) -> int:
        return int.from_bytes(self.take(size), "big", signed=signed)

    def java_text(self) -> str:
        """What DataOutput.writeUTF wrote."""
        return self.take(self.integer(2, signed=False)).decode(errors="replace")
