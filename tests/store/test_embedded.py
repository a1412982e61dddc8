import gzip
import os
import resource
import sqlite3
import stat
import subprocess
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import psutil
import pytest
from helpers import EMRLENS, always_in_files, ingested, numbered, run, texts, write

from emrlens import Lens, StoreError
from emrlens.ingest.run import _WORTH_PROCESSES
from emrlens.query.filters import EVERYTHING
from emrlens.store.catalog import FORMAT

FILES, LINES = 60, 30_000


@pytest.fixture(scope="module")
def many_logs(tmp_path_factory):
    """Enough for several tasks in several processes."""
    folder = tmp_path_factory.mktemp("many")
    content = numbered(LINES).encode()
    assert (FILES - 1) * len(content) > _WORTH_PROCESSES
    for number in range(FILES):
        write(folder / f"{number}.log", gzip.compress(content) if number == 0 else content)
    return folder


def is_complete(lens):
    return (lens.count(), lens.count("line:1")) == (FILES * LINES, FILES)


@pytest.mark.every_store("in-files")
def test_the_store_is_private(lens, logs):
    lens.ingest(write(logs / "app.log", "one\n"))
    with lens.store.reading():
        assert {stat.S_IMODE(path.stat().st_mode) for path in (lens.home, *lens.home.rglob("*"))} == {0o600, 0o700}


def test_reading_creates_nothing(lens):
    assert (lens.count(), lens.status().events, lens.errors().height, lens.home.exists()) == (0, 0, 0, False)


def test_a_newer_format_is_refused(lens, logs):
    lens.ingest(write(logs / "app.log", "one\n"))
    with closing(sqlite3.connect(lens.home / "store/catalog.sqlite")) as catalog:
        catalog.execute(f"PRAGMA user_version = {FORMAT + 1}")
    for use in (lens.search, lambda: lens.ingest(logs)):
        with pytest.raises(StoreError, match="newer than this emrlens"):
            use()


@pytest.mark.parametrize("damaged", ["*.events.parquet", "*.shapes.parquet", "catalog.sqlite"])
@pytest.mark.every_store("in-files")
def test_damage_gets_a_clear_error(lens, logs, damaged):
    lens.ingest(write(logs / "app.log", "one\n"))
    next(lens.home.rglob(damaged)).write_bytes(b"rubbish" * 200)
    with pytest.raises(StoreError, match="cannot be read"):
        lens.search()


def test_a_second_writer_waits_and_readers_do_not(lens, logs):
    lens.ingest(write(logs / "a.log", "one\n"))
    with lens.store.writing():
        second = subprocess.Popen(
            [*EMRLENS, "ingest", write(logs / "b.log", "two\n")], stderr=subprocess.PIPE, text=True
        )
        assert "Waiting" in second.stderr.readline()
        assert run("search", "--count").stdout == "1\n"
    second.communicate(timeout=60)
    assert (second.returncode, texts(lens)) == (0, ["one", "two"])


def test_a_reader_sees_one_commit_throughout(lens, logs):
    lens.ingest(write(logs / "app.log", "on"))
    with lens.store.reading() as snapshot:
        lens.ingest(write(logs / "app.log", "one\ntwo\n"))
        assert snapshot.fetch(snapshot.find(EVERYTHING, None))["text"].to_list() == ["on"]


@pytest.mark.parametrize("files_written", [0, 1, 3])
def test_kill_9_leaves_a_store_that_the_next_ingest_completes(lens, many_logs, files_written):
    ingest = psutil.Popen([*EMRLENS, "ingest", "--workers", "2", many_logs])
    segments = lens.home / "store/segments"
    while ingest.poll() is None and not (segments.exists() and len(list(segments.iterdir())) >= files_written):
        time.sleep(0.002)
    workers = ingest.children()
    ingest.kill()
    assert ingest.wait() != 0
    assert lens.count() % LINES == 0
    assert lens.ingest(many_logs, workers=2).problems == []
    assert is_complete(lens)
    time.sleep(0.3)
    assert not [worker for worker in workers if worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.parametrize("largest_file", [0, 20_000, 200_000])
def test_a_full_disk_gets_a_clear_error_and_the_next_ingest_completes(lens, many_logs, largest_file):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

    result = run("ingest", many_logs, preexec_fn=fill_disk)
    assert (result.returncode, "cannot be written" in result.stderr) == (2, True)
    assert lens.count() % LINES == 0
    lens.ingest(many_logs)
    assert is_complete(lens)


def test_a_read_only_store_is_searched_and_refuses_writes(lens, logs):
    def run_within_permissions(*arguments):
        as_anyone = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
        return subprocess.run([*as_anyone, *EMRLENS, *arguments], capture_output=True, text=True, timeout=60)

    lens.ingest(write(logs / "small.log", numbered(100)))
    lens.ingest(write(logs / "large.log", numbered(10_000)))
    modes = {path: path.stat().st_mode for path in (lens.home, *lens.home.rglob("*"))}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    found = run_within_permissions("search", "row", "--count")
    refusals = [
        run_within_permissions("ingest", write(logs / "new.log", numbered(5))),
        run_within_permissions("prune", "--older-than", "1d"),
    ]
    for path, mode in modes.items():
        path.chmod(mode)
    assert (found.returncode, found.stdout) == (0, "10100\n")
    for refusal in refusals:
        assert (refusal.returncode, "cannot be" in refusal.stderr, "Traceback" in refusal.stderr) == (2, True, False)
    assert lens.count() == 10_100


def test_one_process_and_several_give_the_same(many_logs, tmp_path):
    one, several = Lens(tmp_path / "one"), Lens(tmp_path / "several")
    assert one.ingest(many_logs, workers=1) == several.ingest(many_logs, workers=2)
    assert one.search('"row 777"', limit=0).equals(several.search('"row 777"', limit=0))


@pytest.mark.every_store("in-files")
def test_a_search_by_time_opens_no_segment_that_only_spans_it(lens, logs):
    lens.ingest(
        write(
            logs / "wide.log",
            "2018-01-01 00:00:00 INFO old\n2025-03-02 23:59:59 INFO before\n2026-01-01 00:00:00 INFO new\n",
        )
    )
    assert lens.count("o", since="2025-03-02T23:59:59", until="2026-01-01T00:00:01") == 2
    for file in lens.home.rglob("*.parquet"):
        file.unlink()
    assert lens.count("o", since="2025-03-03", until="2025-12-31") == 0


def test_only_a_large_commit_makes_files(lens, logs):
    lens.ingest(write(logs / "small.log", numbered(100)))
    assert list(lens.home.rglob("*.parquet")) == []
    lens.ingest(write(logs / "large.log", numbered(10_000)))
    assert (len(list(lens.home.rglob("*.parquet"))), lens.count("row")) == (2, 10_100)


def test_rows_far_apart_in_a_segment_are_read(lens, logs):
    lens.ingest(write(logs / "a.log", numbered(170_000)))
    found = lens.search("line:1 OR line:2 OR line:90000 OR line:170000").sort("line")
    assert found["text"].to_list() == [numbered(1, number).rstrip() for number in (0, 1, 89_999, 169_999)]


def test_a_tally_answers_as_the_events_do(tmp_path, logs):
    kinds = ("INFO [a] b.C: wrote {} rows", "WARN [a] b.C: slow by {} s", "ERROR [a] b.C: wrote {} rows")
    times = (datetime(2025, 3, 1, tzinfo=UTC) + timedelta(minutes=37 * number) for number in range(400))
    write(logs / "a.log", "".join(f"{it:%F %T},000 {kinds[n * n % 7 % 3].format(n)}\n" for n, it in enumerate(times)))
    plain = ingested(tmp_path / "plain", logs)
    with always_in_files():
        tallied = ingested(tmp_path / "tallied", logs)
    for pipe in ("count", "count by level, bin(1d)", "count by pattern, bin(3h)", "count by level, bin(90m)"):
        assert tallied.search(f"* | stats {pipe}").equals(plain.search(f"* | stats {pipe}"))
    assert tallied.patterns().equals(plain.patterns())
    next(tallied.home.rglob("*.events.parquet")).unlink()
    assert tallied.search("* | stats count by level")["count"].sum() == 400
