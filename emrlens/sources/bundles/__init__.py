"""Files that hold several logs. Each kind is told by its first bytes.

archives       zip and tar
tfile, ifile   what YARN's log aggregation writes, with java_objects for IFile's index
dumps          what `yarn logs` prints
parts          what they share
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain

from emrlens.exceptions import UnreadableError
from emrlens.sources.bundles import archives, dumps, ifile, tfile
from emrlens.sources.bundles.parts import Opened
from emrlens.sources.codecs import decompressed
from emrlens.sources.disk import Pipe
from emrlens.sources.files import LogFile, reason_of
from emrlens.sources.held import HeldFile

Unpacker = Callable[[Opened], Iterator[HeldFile]]
# Hadoop's checksums, the marker of an IFile's cycle, and what macOS leaves in folders.
_SIDE_FILE = re.compile(rb"crc\0|\0\0\0[\x01-\xff][\w.-]+_[0-9]+\0\0.{6}\Z|\0\x05\x16\x07\0\x02|\0\0\0\x01Bud1", re.S)


class BundleFound(Exception):  # noqa: N818
    """A file that was to be read as text holds other logs."""


def unpacker_of(file: LogFile, start: bytes) -> Unpacker | None:
    """`start` is the first block of the decompressed content."""
    if (isinstance(file, HeldFile) and file.is_one_log) or (isinstance(file, Pipe) and file.begun):
        return None
    if _SIDE_FILE.match(start):
        return lambda _: iter(())
    for recognises, unpack in (
        (archives.is_zip, archives.unpack_zip),
        (archives.is_tar, archives.unpack_tar),
        (tfile.recognises, tfile.unpack),
        (ifile.recognises, ifile.unpack),
        (dumps.recognises, dumps.unpack),
    ):
        if recognises(file.path, start):
            return unpack
    return None


@contextmanager
def opened(file: LogFile) -> Iterator[Opened]:
    try:
        with file.open() as raw:
            blocks = decompressed(raw)
            start = next(blocks, b"")
            yield Opened(file, raw, start, chain([start], blocks))
    except OSError as error:
        raise UnreadableError(reason_of(error)) from None
    if isinstance(file, HeldFile) and file.failure:
        raise file.failure
