import gzip
import io
import sqlite3
import tarfile
import zipfile
from contextlib import closing

import pytest
from helpers import ROOT, append, comparable, configure, numbered, run, write

from emrlens import Lens


@pytest.fixture
def stored(lens, logs):
    """a.log is in two segments."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("inner.log", numbered(5))
    write(logs / "a.log", numbered(500)), write(logs / "b.zip", packed.getvalue())
    lens.ingest(logs)
    append(logs / "a.log", numbered(3, 500))
    lens.ingest(logs)
    return comparable(lens)


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 0xFF
    path.write_bytes(content)


def cut(path):
    path.write_bytes(path.read_bytes()[:100])


@pytest.mark.parametrize("damage", [flip, cut, lambda path: path.unlink()])
@pytest.mark.parametrize("part", ["events", "shapes", "tally"])
@pytest.mark.every_store("in-files")
def test_damaged_segments_are_found_and_read_again(lens, stored, damage, part):
    assert run("check").stdout == "The store is sound.\n"
    for file in sorted(lens.home.rglob(f"*.{part}.parquet"), key=lambda it: it.stat().st_mtime_ns)[:2]:
        damage(file)
    query = "* | stats count by level" if part == "tally" else "row"
    assert damage is flip or "Run: emrlens check" in run("search", query, "-n", 0).stderr
    assert [run("check", *options).returncode for options in (["--dry-run"], [], ["--dry-run"])] == [1, 0, 0]
    assert comparable(lens) == stored


def test_a_segment_that_is_damaged_within_the_catalog_is_set_aside_and_read_again(lens, stored):
    with closing(sqlite3.connect(lens.home / "store/catalog.sqlite")) as catalog, catalog:
        catalog.execute("UPDATE segments SET event_stream = substr(event_stream, 1, 900) WHERE id = 1")
    assert "Run: emrlens check" in run("search", "row", "-n", 0).stderr
    assert [run("check", *options).returncode for options in (["--dry-run"], [], ["--dry-run"])] == [1, 0, 0]
    assert (comparable(lens), len(list(lens.home.glob("store/damaged/*/*.arrows")))) == (stored, 1)


@pytest.mark.every_store("in-files")
def test_without_its_file_a_log_keeps_the_rest_until_a_copy_comes(lens, logs, stored):
    content = (logs / "a.log").read_bytes()
    write(logs / "a.log", "another log\n")
    cut(min(lens.home.rglob("*.events.parquet"), key=lambda it: it.stat().st_mtime_ns))
    assert lens.check().lacking == [str(logs / "a.log")]
    assert lens.count("log:a.log row") == 4
    lens.ingest(write(logs / "a.log.1.gz", gzip.compress(content)))
    assert (lens.check().lacking, comparable(lens, "row", ["pattern"])) == ([], comparable_again(logs))


def comparable_again(logs):
    (fresh := Lens(logs.parent / "fresh")).ingest(logs)
    return comparable(fresh, "row", ["pattern"])


@pytest.mark.parametrize("table", ["generations_by_stream", "pieces", None])
@pytest.mark.every_store("embedded", "in-files")
def test_a_damaged_catalog_is_salvaged_or_begun_again_and_nothing_is_deleted(lens, logs, stored, table):
    path, segments = lens.home / "store/catalog.sqlite", {it.name for it in lens.home.rglob("*.parquet")}
    with closing(sqlite3.connect(path)) as catalog:
        pages = [page for [page] in catalog.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", [table])] or [
            1
        ]
    with path.open("r+b") as file:
        file.seek((pages[0] - 1) * 4096)
        file.write(b"\xff" * 4096)
    damaged = path.read_bytes()
    assert table or "Run: emrlens check" in run("search").stderr
    assert "catalog.sqlite is damaged" in run("check").stdout
    assert segments <= {it.name for it in lens.home.rglob("*.parquet")}
    assert [kept.read_bytes() for kept in lens.home.glob("store/damaged/*/catalog.sqlite")] == [damaged]
    if not table:  # so it knows no paths
        lens.ingest(logs)
    assert (comparable(lens), lens.check()) == (stored, ([], [], []))


def test_a_cluster_that_lost_an_index_is_filled_again(lens, logs, cluster_server, search_cluster):
    configure(lens, store=search_cluster)
    lens.ingest(write(logs / "a.log", numbered(5)))
    cluster_server.delete_indices(f"{search_cluster['prefix']}-events-*")
    assert (lens.check().restored, lens.count(), lens.check()) == ([str(logs / "a.log")], 5, ([], [], []))


@pytest.mark.parametrize("is_written_to", [False, True])
@pytest.mark.parametrize("number", [4])
def test_a_store_of_every_released_format_opens_whole(lens, logs, number, is_written_to):
    with tarfile.open(ROOT / f"tests/store/kept/format-{number}.tar.gz") as archive:
        archive.extractall(lens.home, filter="data")
    if is_written_to:
        lens.ingest(write(logs / "new.log", "2020-01-01 00:00:00 INFO added\n"))
        assert lens.count("added") == lens.prune(older_than="2020-01-02").events == 1
    assert lens.check(dry_run=True) == ([], [], [])
    assert (lens.count(), lens.count("Heap"), lens.count("fields.user:ada"), lens.usage().rows()) == (
        1085,
        9,
        1,
        [(None, 2, 200)],
    )
    assert lens.patterns(limit=0)["count"].sum() == lens.search("* | stats count by level")["count"].sum() == 1085
    assert lens.why().failed[0].cause.text == "Caused by: java.lang.OutOfMemoryError: Java heap space"
    assert ([it.rule for it in lens.alerts().history()], list(lens.alerts().silences())) == (["ada"], ["slow-step"])
