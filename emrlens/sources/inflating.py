"""One zlib stream within a file, which is what YARN's `gz` codec writes."""

from collections.abc import Iterator
from typing import IO

from isal import igzip_lib

from emrlens.exceptions import CorruptError
from emrlens.sources.codecs import BLOCK_BYTES, CODEC_ERRORS
from emrlens.sources.cursor import CutShortError

_READ_BYTES = 1 << 15  # streams are short, and what is read past the end is read again


def inflated(file: IO[bytes]) -> Iterator[bytes]:
    """From the file's position, which it leaves at the end of the stream."""
    stream = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)
    while not stream.eof:
        if not (data := file.read(_READ_BYTES) if stream.needs_input else b"") and stream.needs_input:
            raise CutShortError("an aggregated log that is cut short")
        try:
            block = stream.decompress(data, BLOCK_BYTES)
        except CODEC_ERRORS as error:
            raise CorruptError(f"a corrupt aggregated log ({error})") from None
        if stream.eof:
            file.seek(-len(stream.unused_data), 1)
        yield block
