"""What the readers of bundles share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

from emrlens.exceptions import UnreadableError
from emrlens.parsers.origins import place_of
from emrlens.sources.files import LogFile
from emrlens.sources.held import IN_MEMORY_BYTES, HeldFile


class Opened(NamedTuple):
    file: LogFile
    raw: IO[bytes]
    start: bytes
    blocks: Iterator[bytes]  # the decompressed content, from `start` on

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        if self.raw.seekable():
            position = self.raw.tell()
            self.raw.seek(0)
            if self.raw.read(len(self.start)) == self.start:
                self.raw.seek(0)
                yield self.raw
                return
            self.raw.seek(position)
        with spooled(self.blocks) as copy:
            yield copy


@contextmanager
def spooled(blocks: Iterable[bytes]) -> Iterator[IO[bytes]]:
    """If the blocks fail, that is raised after what came before has been used."""
    failure = None
    with SpooledTemporaryFile(IN_MEMORY_BYTES // 4) as copy:
        try:
            for block in blocks:
                copy.write(block)
        except UnreadableError as error:
            failure = error
        copy.seek(0)
        yield copy
    if failure:
        raise failure


def container_log(bundle: LogFile, container: str, name: str, node: str | None = None) -> HeldFile:
    """Its origin and stream are those it would have in a folder, and its path is the bundle's."""
    below = (part.replace("/", "_") for part in (node, container, name) if part)
    return HeldFile(bundle.path, place_of("/".join((bundle.path, *below))), bundle.modified, is_one_log=True)
