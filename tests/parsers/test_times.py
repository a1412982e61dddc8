import pytest
from helpers import at, configure, events_of, stored, write

from emrlens import EmrlensError


def times(content, **options):
    return [event["time"] for event in events_of(content, **options)]


def test_the_zone_applies_only_to_times_that_name_none():
    content = "2025-07-01 04:00:00,000 INFO a.B: local\n2025-07-01T04:00:00.000Z INFO zoned\n"
    assert times(content, timezone="america/new_york") == [at("2025-07-01T08:00"), at("2025-07-01T04:00")]


def test_times_that_a_clock_change_skips_or_repeats_are_kept():
    content = "2025-03-09 02:30:00,000 INFO a.B: skipped\n2025-11-02 01:30:00,000 INFO a.B: repeated\n"
    assert times(content, timezone="America/New_York") == [at("2025-03-09T07:30"), at("2025-11-02T05:30")]


def test_an_unknown_zone_gets_a_suggestion():
    with pytest.raises(EmrlensError, match="Did you mean Europe/Berlin"):
        events_of("x\n", timezone="Europe/Berln")


def test_a_missing_year_comes_from_the_file_across_new_year():
    content = "Dec 31 23:59:59 edge cron[1]: old\nJan  1 00:00:01 edge cron[1]: new\n"
    assert times(content, modified="2026-01-01T00:05") == [at("2025-12-31T23:59:59"), at("2026-01-01T00:00:01")]


def test_29_february_is_in_the_last_leap_year():
    assert times("Feb 29 10:00:00 edge cron[1]: leap\n", modified="2026-06-01") == [at("2024-02-29T10:00")]


def test_a_record_without_a_valid_time_takes_the_previous_one():
    events = events_of("25/03/01 04:00:07 INFO A: one\nprinted\n25/13/45 04:00:09 INFO A: no such day\n")
    assert [(event["time"], event["time_inferred"]) for event in events] == [(at("2025-03-01T04:00:07"), inferred) for inferred in (False, True, True)]  # fmt: skip


def test_a_log_without_times_takes_its_steps_and_else_its_files(lens, logs):
    write(logs / "j-1AB/steps/s-2CD/controller", "2025-03-01T04:00:07.000Z INFO started\n")
    write(logs / "j-1AB/steps/s-2CD/stderr", "in a step\n", "2026-01-01")
    write(logs / "loose.txt", "on its own\n", "2026-01-01")
    lens.ingest(logs)
    assert stored(lens, "time_inferred:true")["time"].to_list() == [at("2025-03-01T04:00:07"), at("2026-01-01")]


@pytest.mark.parametrize(
    ("stamp", "expected"),
    [
        ("2025-03-01 02:00:00 PM", "2025-03-01T14:00"),
        ("2025-03-01 2:00:00pm", "2025-03-01T14:00"),
        ("2025-03-01 12:30:00 AM", "2025-03-01T00:30"),
        ("2025-03-01 12:30:00 PM", "2025-03-01T12:30"),
        ("2025-03-01 14:00:00 PM", "2025-03-01T14:00"),
        ("2025-03-01 10:00:00 PST", "2025-03-01T18:00"),
        ("2025-07-01 10:00:00.250 CEST", "2025-07-01T08:00:00.250"),
        ("2025/03/01 02:00:00 PM EST", "2025-03-01T19:00"),
        ("2025-03-01 10:00:00+01", "2025-03-01T09:00"),
        ("2025-03-01 10:00:00 -0800 PST", "2025-03-01T18:00"),
        ("2025-03-01 10:00:00 +0000 UTC", "2025-03-01T10:00"),
        ("2025-03-01 10:00:00 GMT+08:00", "2025-03-01T02:00"),
        ("2025-03-01 10:00:00 UTC-5", "2025-03-01T15:00"),
    ],
)
def test_what_follows_the_clock_is_part_of_the_stamp(stamp, expected):
    lines = f'{stamp} ERROR failed\n{{"time":"{stamp}","level":"error","msg":"failed"}}\n'
    found = [(event["time"], event["time_inferred"], event["level"], event["message"]) for event in events_of(lines)]
    assert found == [(at(expected), False, "ERROR", "failed")] * 2


def test_an_abbreviation_means_what_it_does_in_the_logs_zone():
    assert times("2025-03-01 10:00:00 CST INFO noon\n", timezone="Asia/Shanghai") == [at("2025-03-01T02:00")]


@pytest.mark.parametrize(("zone", "is_guess"), [("UTC", True), ("America/Chicago", False)])
def test_an_abbreviation_with_several_meanings_is_a_guess_unless_the_zone_chooses(zone, is_guess):
    [event] = events_of("2025-03-01 10:00:00 CST INFO noon\n", timezone=zone)
    assert (event["time"], event["time_inferred"]) == (at("2025-03-01T16:00"), is_guess)


def test_a_users_layout_reads_a_zones_abbreviation(lens, logs):
    configure(lens, layouts=["%d{dd.MM.yyyy hh:mm:ss a z} %p %m%n"])
    lens.ingest(write(logs / "a.log", "01.03.2025 02:00:00 PM PST INFO one\n"))
    assert stored(lens)["time"].to_list() == [at("2025-03-01T22:00")]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("2025-03-01 01:02:03 p.m. INFO x", "2025-03-01T13:02:03"),
        ("2025-03-01 01:02:03 America/New_York INFO x", "2025-03-01T06:02:03"),
        ("2025-03-01 01:02:03 Europe/orders loaded", "2025-03-01T01:02:03"),
        ("Mar  1 01:02:03 PM edge cron[1]: x", "2025-03-01T13:02:03"),
        ("Mar  1 01:02:03 PST edge cron[1]: x", "2025-03-01T09:02:03"),
    ],
)
def test_other_marks_after_the_clock_count(line, expected):
    assert times(f"{line}\n") == [at(expected)]


@pytest.mark.parametrize("message", ["-12 degrees", "CAT scan done", "WEST region up"])
def test_a_zone_that_may_be_the_start_of_the_message_makes_the_time_a_guess(message):
    [event] = events_of(f"2025-03-01 13:02:03 {message}\n")
    assert event["time_inferred"]
