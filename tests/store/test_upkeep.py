import gzip
from unittest.mock import patch

import pytest
from helpers import append, comparable, found_in_store, ingested, run, segments_of, texts, write

from emrlens.query.filters import EVERYTHING
from emrlens.store import rewriting


def day(number, count=1):
    return "".join(
        f"2025-03-{number:02} 04:00:00,000 ERROR [main] app.Job: day {number} row {n}\n" for n in range(count)
    )


pytestmark = pytest.mark.every_store("embedded", "in-files")


def segments(lens):
    """Each of the files is one's."""
    found = segments_of(lens)
    assert set(lens.home.glob("store/segments/*")) == {file for segment in found for file in segment.files}
    return found


@pytest.fixture
def many_commits(lens, logs):
    for number in range(1, 11):
        append(logs / "a.log", day(number) if number % 2 else "\tat a.B.c(B.java:1)\n")
        append(logs / "b.json", f'{{"time":"2025-03-{number:02}T04:00:00Z","msg":"m","user":"u{number}"}}\n')
        lens.ingest(logs)


def test_compaction_changes_no_answer_and_spares_a_running_search(lens, many_commits):
    before = comparable(lens), lens.errors().drop("path").rows(), lens.count("fields.user:u3")
    with lens.store.reading() as running:
        found = running.find(EVERYTHING, None)
        assert lens.store.compact()
        assert not lens.store.compact()
        assert running.fetch(found).height == 15
    assert not lens.store.compact()
    assert (comparable(lens), lens.errors().drop("path").rows(), lens.count("fields.user:u3")) == before
    assert len(segments(lens)) == 2


def test_a_record_that_grows_during_a_compaction_is_stored_once(lens, logs, many_commits, tmp_path):
    append(logs / "b.json", "{}\n")
    lens.ingest(logs)
    write_segment = rewriting.write_segment

    def meanwhile(*arguments, **options):
        append(logs / "a.log", "\tat a.B.d(B.java:2)\n" + day(11))
        lens.ingest(logs)
        return write_segment(*arguments, **options)

    with patch.object(rewriting, "write_segment", meanwhile):
        assert lens.store.compact()
    assert comparable(lens) == comparable(ingested(tmp_path / "at-once", logs))


def test_what_was_pruned_does_not_come_back(lens, logs):
    old = day(1, 2000)
    write(logs / "a.log", old + day(5))
    write(logs / "b.log", day(2))
    lens.ingest(logs)
    assert lens.prune(older_than="2025-03-04", dry_run=True).events == 2001 < lens.count()
    assert "Removed 2,001 events" in run("prune", "--older-than", "2025-03-04").stdout
    write(logs / "a.log.1", old[:100_000])  # a copy that is under way
    write(logs / "a.log.2.gz", gzip.compress(old[:500].encode()), modified="2025-03-01")  # an earlier upload
    append(logs / "a.log", day(6))
    append(logs / "b.log", day(7))
    lens.ingest(logs)
    assert [text[:10] for text in texts(lens)] == ["2025-03-05", "2025-03-06", "2025-03-07"]


def test_a_new_log_that_starts_like_a_pruned_one_is_stored(lens, logs):
    lens.ingest(write(logs / "a.log", "starting\n" + day(1), modified="2025-03-01"))
    lens.prune(older_than="1d")
    assert (lens.status().logs, len(segments(lens))) == (0, 0)
    lens.ingest(write(logs / "a.log", "starting\n"))
    assert texts(lens) == ["starting"]


def test_a_size_limit_removes_the_oldest(lens, logs):
    for number in (3, 1, 2):
        lens.ingest(write(logs / f"{number}.log", day(number, 100)))
    size = sum(it.size() for it in segments(lens))
    assert lens.prune(max_size=f"{size * 3 // 4}B").events == 100
    assert lens.count(until="2025-03-02") == 0


def test_prune_needs_a_limit_and_takes_that_of_the_settings(lens, logs):
    lens.ingest(write(logs / "a.log", day(1)))
    assert "say what to remove" in run("prune").stderr
    write(lens.settings_file, "retention: {older_than: 30d}")
    assert "Removed 1 event" in run("prune").stdout


def test_pruned_text_is_in_no_file_of_the_store(lens, logs):
    lens.ingest(write(logs / "a.log", day(1, 200).replace("row", "for9otten")))
    assert found_in_store(lens, "for9otten")
    lens.prune(older_than="1d")
    assert not found_in_store(lens, "for9otten")
