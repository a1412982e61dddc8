import bz2
import gzip
import lzma
import random

import pytest
from helpers import numbered, texts, write

from emrlens.sources import text
from emrlens.sources.codecs import zstd

CODECS = pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd.compress], ids=["gzip", "bzip2", "xz", "zstd"])  # fmt: skip
LONG = numbered(30_000)


@CODECS
def test_codecs_are_told_by_content_and_every_member_is_read(lens, logs, compress):
    summary = lens.ingest(write(logs / "renamed.txt", compress(b"one\ntw") + compress(b"") + compress(b"o\nthree\n")))
    assert (texts(lens), summary.problems) == (["one", "two", "three"], [])


def test_plain_text_named_gz_is_read(lens, logs):
    lens.ingest(write(logs / "stderr.gz", "unpacked by a browser\n"))
    assert texts(lens) == ["unpacked by a browser"]


@CODECS
def test_a_truncated_file_keeps_what_it_has_and_is_completed_later(lens, logs, compress):
    whole = compress(LONG[:100_000].encode()) + compress(LONG[100_000:].encode())
    path = write(logs / "app.log.z", whole[:-100])
    for _ in range(2):
        [problem] = lens.ingest(logs).problems
        assert (problem.path, "cut short" in problem.reason) == (str(path), True)
    kept = "\n".join(texts(lens))
    assert len(kept) >= 99_999
    assert LONG.startswith(kept)
    assert lens.status().problems == [problem]

    write(path, whole)
    assert lens.ingest(logs).problems == lens.status().problems == []
    assert texts(lens) == LONG.splitlines()


def test_a_corrupt_file_keeps_its_good_part_and_gives_way_to_the_repaired_one(lens, logs):
    whole = gzip.compress(LONG.encode())
    middle = len(whole) // 2
    [problem] = lens.ingest(write(logs / "app.log.gz", whole[:middle] + b"\xff" * 50 + whole[middle + 50 :])).problems
    assert "corrupt gzip" in problem.reason
    assert texts(lens)[:10_000] == LONG.splitlines()[:10_000]
    lens.ingest(write(logs / "app.log.gz", whole))
    assert texts(lens) == LONG.splitlines()


def test_rubbish_after_a_gzip_file_loses_nothing(lens, logs):
    assert len(lens.ingest(write(logs / "app.log.gz", gzip.compress(b"one\n") + b"not a gzip member")).problems) == 1
    assert texts(lens) == ["one"]


@pytest.mark.parametrize("content", [random.Random(1).randbytes(5000), gzip.compress(b"\x7fELF" + b"text" * 9), bytes(9000), ("no mark\n" * 9).encode("utf-16-le")], ids=["random", "elf", "zeros", "utf-16"])  # fmt: skip
def test_a_binary_file_is_named_and_the_rest_goes_on(lens, logs, content):
    binary = write(logs / "a.bin", content)
    write(logs / "b.log", "good\n")
    [problem] = lens.ingest(logs).problems
    assert (problem.path, problem.reason[:8], texts(lens)) == (str(binary), "not text", ["good"])


def test_the_hole_that_copytruncate_leaves_is_skipped(lens, logs):
    lens.ingest(write(logs / "app.log", bytes(300_000) + b"after\n"))
    assert texts(lens) == ["after"]


def test_a_line_longer_than_many_blocks_is_whole(lens, logs):
    line = "x1" * 3_000_000
    lens.ingest(write(logs / "app.log", f"before\n{line}\nafter\n"))
    assert texts(lens) == ["before", line, "after"]


def test_a_line_past_the_limit_is_refused_by_name(lens, logs, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE_BYTES", 1_000_000)
    [problem] = lens.ingest(write(logs / "app.log", "before\n" + "x" * 2_000_000)).problems
    assert "longer than 1 MB" in problem.reason
    assert texts(lens) == ["before"]
