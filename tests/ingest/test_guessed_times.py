import os
import time
from datetime import UTC, datetime, timedelta

import pytest
from helpers import append, at, stamp, stored, write

pytestmark = pytest.mark.every_store

TRACE = 'Traceback (most recent call last):\n  File "job.py", line 1, in run\nKeyError: 1\n'
DAY = 86_400
CONTAINER = "j-1AB/containers/application_1740801000000_0007/container_1740801000000_0007_01_000001"


def written_ago(path, text, seconds):
    os.utime(write(path, text), (time.time() - seconds,) * 2)
    return path


def time_of(lens, query):
    return stored(lens, query)["time"].item()


@pytest.mark.parametrize("header", ["", "{} INFO "])
def test_a_trace_that_is_appended_to_an_old_log_is_new(lens, logs, header):
    log = written_ago(logs / "stdout", header.format(stamp(time.time() - 40 * DAY)) + "up\nprinted\n", 40 * DAY)
    lens.ingest(log)
    before = datetime.now(UTC)
    append(log, TRACE)
    lens.ingest(log)
    first = time_of(lens, "KeyError")
    append(log, "more\n")
    lens.ingest(log)
    assert before - timedelta(seconds=5) <= time_of(lens, "KeyError") == first
    lens.prune(older_than="30d")
    assert stored(lens)["text"].to_list() == [TRACE.rstrip(), "more"]


def test_an_appended_record_is_never_older_than_the_last_look_at_its_file(lens, logs):
    log, before = written_ago(logs / "stdout", "up\n", 40 * DAY), datetime.now(UTC)
    lens.ingest(log)
    lens.ingest(written_ago(log, "up\n" + TRACE, 39 * DAY))
    assert time_of(lens, "KeyError") >= before


def test_the_second_half_of_an_old_log_that_was_being_copied_keeps_its_own_times(lens, logs):
    first, second = "25/03/01 04:00:07 INFO A: one\n", "printed\n25/03/01 04:00:09 INFO A: two\n"
    for text in (first, first + second):
        lens.ingest(write(logs / "stderr", text))
    assert time_of(lens, "printed") == at("2025-03-01T04:00:07")


@pytest.mark.parametrize("folder", [CONTAINER, "j-1AB/node/i-0a1b2c3d/bootstrap-actions/1", "downloads"])
@pytest.mark.parametrize("own_start", ["", "25/03/01 04:00:01 INFO A: quiet from here on\n"])
def test_the_last_records_of_a_log_belong_at_the_end_of_its_siblings(lens, logs, folder, own_start):
    write(logs / folder / "controller", "2025-03-01T04:00:00.000Z INFO start\n2025-03-01T10:00:00.000Z INFO end\n")
    write(logs / folder / "stdout", own_start + TRACE)
    lens.ingest(logs)
    assert time_of(lens, "KeyError") == at("2025-03-01T10:00")


def test_a_set_up_log_is_dated_by_its_own_folder_and_else_by_its_node(lens, logs):
    node = logs / "j-1AB/node/i-0a1b2c3d"
    write(node / "daemons/instance-controller/controller.log", "2025-03-01 10:00:00,000 INFO a.B: last\n")
    write(node / "bootstrap-actions/1/controller", "2025-03-01T04:00:00.000Z INFO done\n")
    for action in (1, 2):
        write(node / f"bootstrap-actions/{action}/stdout", "installing\n")
    lens.ingest(logs)
    assert stored(lens, "installing")["time"].to_list() == [at("2025-03-01T04:00"), at("2025-03-01T10:00")]


def test_a_log_that_was_written_long_after_its_siblings_has_its_files_time(lens, logs):
    written_ago(logs / CONTAINER / "stderr", f"{stamp(time.time() - 40 * DAY)} INFO A: up\n", 40 * DAY)
    write(logs / CONTAINER / "stdout", TRACE)
    lens.ingest(logs)
    assert lens.count("KeyError", since="2h") == 1


def test_records_before_the_first_stamp_take_that_stamp(lens, logs):
    lens.ingest(write(logs / "app.log", "banner\n25/03/01 04:00:07 INFO A: one\n"))
    assert time_of(lens, "banner") == at("2025-03-01T04:00:07")


def test_a_record_that_may_be_recent_outlives_the_stamp_that_dates_it(lens, logs):
    old, new = (f"{stamp(time.time() - days * DAY)} INFO " for days in (40, 1))
    write(logs / "a.log", f"{old}one\nsurely old\n{old}two\nbetween\n{new}three\n")
    write(logs / "b.log", f"{old}one\nat the end\n")
    lens.ingest(logs)
    assert (lens.prune(older_than="30d").events, lens.prune(older_than="30d").events) == (4, 0)
    assert stored(lens)["message"].to_list() == ["between", "three", "at the end"]


def test_another_zone_applies_to_what_is_stored_and_to_what_follows(lens, logs):
    log = write(logs / "a.log", "2025-03-01 10:00:00,000 INFO a.B: one\n2025-03-01T10:00:00Z INFO zoned\n")
    lens.ingest(log)
    assert [lens.ingest(logs, timezone="America/Los_Angeles").rezoned for _ in range(2)] == [1, 0]
    append(log, "2025-03-01 11:00:00,000 INFO a.B: two\n")
    lens.ingest(log)
    lens.reindex()
    assert stored(lens)["time"].to_list() == [at(f"2025-03-01T{hour}:00") for hour in (18, 10, 19)]


@pytest.mark.parametrize("is_reindexed", [False, True])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("{} WARN disk slow\n", "java.lang.IllegalStateException: fresh\n\tat a.B.c(B.java:1)\n"),
        ("{} ERROR [main] a.B: failed\n", TRACE.replace("1\n", "fresh\n")),
        ("old\n", "  indented fresh\n"),
        ("Progress: ", "fresh\n"),
    ],
)
def test_what_is_written_after_a_long_pause_does_not_take_an_old_records_time(lens, logs, old, new, is_reindexed):
    log = written_ago(logs / "stdout", old.format(stamp(time.time() - 60 * DAY)), 60 * DAY)
    lens.ingest(log)
    append(log, new)
    lens.ingest(log)
    if is_reindexed:
        lens.reindex()
    append(log, "more\n")
    lens.ingest(log)
    lens.prune(older_than="30d")
    assert (lens.count("fresh", since="1h"), lens.count()) == (1, 2)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("java.io.IOException: no\n", "\tat a.B.c(B.java:1)\n"),
        (TRACE.removesuffix("KeyError: 1\n"), "KeyError: 1\n"),
    ],
)
def test_a_trace_that_was_cut_short_stays_whole_after_a_long_pause(lens, logs, old, new):
    lens.ingest(log := written_ago(logs / "stdout", old, DAY))
    append(log, new)
    lens.ingest(log)
    assert stored(lens)["text"].to_list() == [(old + new).rstrip()]
