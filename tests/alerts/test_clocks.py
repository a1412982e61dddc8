import pytest
from helpers import at
from rule_bench import told

from emrlens.alerts.rules.clocks import describe

RULES = (
    {"name": "quiet", "query": "beat", "silence": "5m"},
    {"name": "few", "query": "beat", "below": 1, "within": "5m"},
)


def beat(watch, behind, pause=120):
    notices = watch.after(pause)
    watch.arrived_after = watch.now - 1
    return notices + watch.arrive(watch.lines("beat", ago=behind))


@pytest.mark.parametrize("hours", [8, 3.5, -5.5, -5.75, -1])
def test_stamps_in_another_zone_count_as_written_now(watch, hours):
    watch.start(*RULES)
    assert [notice for _ in range(6) for notice in beat(watch, hours * 3600 + 3)] == []
    assert sorted(told(watch.after(400), "rule", "state")) == [("few", "firing"), ("quiet", "firing")]
    assert told(beat(watch, hours * 3600), "state") == ["resolved"] * 2


def test_lines_that_are_only_late_do_not(watch):
    watch.start(*RULES)
    notices = [notice for _ in range(4) for notice in beat(watch, 8 * 3600 + 700)]
    assert told(notices, "state") == ["firing"] * 2


def test_a_log_that_is_put_right_is_believed_again(watch):
    watch.start(*RULES)
    assert [notice for behind in (3600, 3600, 0, 0, 0, 0) for notice in beat(watch, behind)] == []
    assert told(watch.after(400), "state") == ["firing"] * 2


@pytest.mark.parametrize(
    ("hours", "zone", "day", "distance", "advice"),
    [
        (8, "UTC", "2025-01-15", "8 hours behind", "timezone: America/Los_Angeles"),
        (7, "UTC", "2025-07-15", "7 hours behind", "timezone: America/Los_Angeles"),
        (-5.5, "UTC", "2025-01-15", "5.5 hours ahead of", "timezone: Asia/Kolkata"),
        (1, "Europe/Berlin", "2025-01-15", "1 hour behind", "timezone: UTC"),
        (20, "UTC", "2025-01-15", "20 hours behind", "the clock of its writer"),
    ],
)
def test_the_zone_that_would_fit(hours, zone, day, distance, advice):
    said = describe("a.log", round(hours * 3600), zone, at(day).timestamp())
    assert said.startswith(f"its stamps are {distance} the clock")
    assert said.endswith(advice)
