import gzip

import pytest
from helpers import numbered, stored, texts, write

from emrlens.ingest import identity, versions

pytestmark = pytest.mark.every_store

STEP = "j-1AB/steps/s-2CD"


def test_ingesting_again_reads_nothing(lens, logs):
    write(logs / "app.log", numbered(3))
    first, again = lens.ingest(logs), lens.ingest(logs)
    assert (first.files, first.events, again.files, again.unchanged, again.events) == (1, 3, 0, 1, 0)


def test_step_logs_in_two_places_and_gzipped_twins_count_once(lens, logs):
    write(logs / STEP / "syslog", numbered(3))
    write(logs / STEP / "syslog.gz", gzip.compress(numbered(3).encode()))
    write(logs / "j-1AB/node/i-0a1b2c3d/applications/hadoop/steps/s-2CD/syslog", numbered(2))
    assert lens.ingest(logs).events == lens.count() == 3


def test_different_logs_with_the_same_content_both_count(lens, logs):
    for name in (f"{STEP}/stderr", f"{STEP}/stdout", "j-1AB/steps/s-3EF/stderr", "a/app.log", "b/app.log"):
        write(logs / name, "same\nsame\n")
    assert lens.ingest(logs).events == 10


def test_a_growing_last_record_is_replaced(lens, logs):
    whole = "25/03/01 04:00:07 ERROR Job: failed\njava.io.IOException: no\n\tat a.B.c(B.java:1)\n"
    summaries = [lens.ingest(write(logs / "stderr", whole[:length])) for length in (20, 36, 50, len(whole))]
    assert texts(lens) == [whole.rstrip()]
    assert sum(summary.events for summary in summaries) == 1


def test_a_rotated_log_moves_and_the_new_one_starts(lens, logs):
    lens.ingest(write(logs / "app.log", numbered(2)))
    write(logs / "app.log.1.gz", gzip.compress(numbered(3).encode()))
    write(logs / "app.log", numbered(1, 3))
    assert lens.ingest(logs).events == 2
    assert [path.rpartition("/")[2] for path in stored(lens)["path"]] == ["app.log", *["app.log.1.gz"] * 3]


def test_an_older_copy_that_comes_later_adds_nothing(lens, logs):
    whole = numbered(50) + "password=hunter2 set\n" + numbered(5)
    lens.ingest(write(logs / "app.log", whole))
    for length in (10, 2000, whole.index("hunter2") + 3, len(whole) - 1):
        assert lens.ingest(write(logs / "app.log", whole[:length])).events == 0
    assert lens.ingest(write(logs / "app.log", whole[:2000] + "?")).events > 0


def test_a_file_that_is_replaced_between_two_reads_is_named(lens, logs, monkeypatch):
    def survey_then_replace(*arguments):
        version = versions.survey(*arguments)
        write(logs / "a.log", "replaced\n")
        return version

    write(logs / "a.log", "original\n")
    write(logs / "b.log", "other\n")
    with monkeypatch.context() as patch:
        patch.setattr(identity, "_KEPT_BYTES", 0)
        patch.setattr(identity, "survey", survey_then_replace)
        [problem] = lens.ingest(logs).problems
    assert ("replaced while" in problem.reason, texts(lens)) == (True, ["other"])
    lens.ingest(logs)
    assert texts(lens) == ["replaced", "other"]
