"""Each binary reader, on damaged files: a clear error or a result, in bounded time and memory."""

import gzip
import random
import tracemalloc
from pathlib import Path

import history_files
import pytest
from archive_files import tarred, zipped
from helpers import numbered
from yarn_files import dump, ifile, tfile

from emrlens.exceptions import UnreadableError
from emrlens.ingest.waves import Unpacked, unpacked
from emrlens.parsers.origins import place_of
from emrlens.sources.bundles import BundleFound
from emrlens.sources.held import HeldFile
from emrlens.sources.selection import Selection
from emrlens.sources.text import text_blocks

LOGS = {f"container_1740801000000_0007_01_00000{n}": {"stderr": numbered(2).encode(), "stdout": b""} for n in (1, 2)}
EVENTS = history_files.json_lines(history_files.SPARK)
SAMPLES = {
    **{f"tfile {codec}": tfile(LOGS, codec, block=50, chunk=90) for codec in ("gz", "lzo", "none")},
    **{
        f"ifile {codec}": ifile("application_1740801000000_0007", LOGS, LOGS, codec=codec)
        for codec in ("gz", "lzo", "none")
    },
    **{codec: getattr(history_files, codec)(EVENTS) for codec in ("lz4", "snappy", "lzf", "zstd")},
    "lzop": Path(__file__).with_name("lzo").joinpath("joined.lzo").read_bytes(),
    "dump": dump(LOGS, "3.3"),
    "jhist": history_files.jhist(history_files.MAPREDUCE * 3, binary=True),
    "zip": zipped({"a": EVENTS, "b/c": b"c"}),
    "tar": tarred({"a" * 200: b"a", "b/c": b"c"})[:4608],
    "tgz": gzip.compress(tarred({"a": EVENTS}), mtime=0),
}
HUGE_LENGTHS = (b"\x7f\xff\xff\xff", b"\xff\xff\xff\x7f", b"\xff" * 8, b"\x87\x7f" + b"\xff" * 7, b"\xfe" + b"\xff" * 7 + b"\x7f", b"9" * 12)  # fmt: skip
ROUNDS = 400


def damaged(sample, chance):
    data = bytearray(sample)
    for _ in range(chance.choice([1, 1, 2, 6])):
        at, way = chance.randrange(len(data)), chance.randrange(4)
        if way == 0:
            del data[at + 1 :]
        elif way == 1:
            data[at] ^= 1 << chance.randrange(8)
        else:
            patch = chance.choice(HUGE_LENGTHS) if way == 2 else chance.randbytes(1)
            data[at : at + len(patch)] = patch
    return bytes(data)


def read(file):
    """The length of its text, and the reasons given."""
    try:
        return sum(map(len, text_blocks(file))), []
    except UnreadableError as error:
        return 0, [str(error)]
    except BundleFound:
        parts = [(0, [part.problem] * bool(part.problem)) if isinstance(part, Unpacked) else read(part) for part in unpacked([file], Selection())]  # fmt: skip
        return sum(length for length, _ in parts), [reason for _, reasons in parts for reason in reasons]


def held(content):
    return HeldFile("/logs/file", place_of("/logs/file"), 0, content=content)


@pytest.mark.parametrize("name", SAMPLES)
def test_damage_gives_a_reason_or_a_result(name):
    whole, reasons = read(held(SAMPLES[name]))
    assert reasons == []
    chance, affected = random.Random(name), 0
    tracemalloc.start()
    try:
        for _ in range(ROUNDS):
            length, reasons = read(held(damaged(SAMPLES[name], chance)))
            assert length < 1_000_000
            assert all(0 < len(reason) < 400 for reason in reasons)
            affected += length != whole
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()
    assert affected > 0
