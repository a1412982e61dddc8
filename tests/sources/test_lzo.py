"""The samples in lzo/ hold the text below.

Hadoop 3.5.0's own log aggregation wrote `tfile` and `ifile`, through its BlockCompressorStream and aircompressor's LZO.
lzop 1.04 wrote `joined.lzo` as two members: one of two blocks with Adler-32, and one that is stored as it is, with CRC-32.
"""

import struct
import tracemalloc
from pathlib import Path

import pytest
from helpers import texts, write
from lzallright import LZOCompressor

from emrlens.exceptions import CorruptError
from emrlens.sources.cursor import Cursor
from emrlens.sources.lzo import read_hadoop_stream

SAMPLES = Path(__file__).with_name("lzo")
ROWS = [f"25/03/01 04:00:00 INFO Job: row {number // 500}" for number in range(5000)]


@pytest.mark.parametrize("name", ["tfile", "ifile"])
def test_what_hadoop_aggregated_is_read(lens, name):
    assert lens.ingest(SAMPLES / name).problems == []
    assert texts(lens, "container:container_1740801000000_0007_01_000001 log:stderr") == ROWS
    assert texts(lens, "container:container_1740801000000_0007_01_000002 log:stdout") == ["café"]
    assert lens.count() == len(ROWS) + 1


def test_what_lzop_wrote_is_read(lens):
    assert lens.ingest(SAMPLES / "joined.lzo").problems == []
    assert "\n".join(texts(lens)).splitlines() == [*ROWS, *ROWS, "café"]


def test_an_lzop_file_is_the_log_without_its_suffix(lens):
    lens.ingest(SAMPLES / "joined.lzo")
    assert set(lens.search("*", limit=0)["log"]) == {"joined"}


def test_a_changed_letter_in_an_lzop_file_is_noticed(lens, logs):
    changed = (SAMPLES / "joined.lzo").read_bytes().replace("café".encode(), "cafè".encode())
    [problem] = lens.ingest(write(logs / "app.log.lzo", changed)).problems
    assert "checksum" in problem.reason
    assert texts(lens) == ROWS * 2


@pytest.mark.parametrize(
    ("length", "stored"), [(2**32 - 1, 2**32 - 1), (2**32 - 1, 0), (10, None)], ids=["huge", "empty", "understated"]
)
def test_false_lengths_take_no_memory(length, stored):
    piece = LZOCompressor().compress(bytes(100_000))
    block = struct.pack(">II", length, len(piece) if stored is None else stored) + piece
    tracemalloc.start()
    try:
        with pytest.raises(CorruptError, match="corrupt LZO data"):
            list(read_hadoop_stream(Cursor([block])))
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()
