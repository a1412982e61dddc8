import json
import os
import shlex
import time
from unittest.mock import patch

import pytest
from helpers import configure, run, stamp, write
from hypothesis import given
from hypothesis import strategies as st
from rule_bench import told

from emrlens.alerts import history
from emrlens.alerts.rules.windows import Window

pytestmark = pytest.mark.every_store

ANY = {"name": "r", "query": "refused"}
OVER_TWO = ANY | {"above": 2, "within": "1m"}


def records(watch, *rows, ago=0):
    return "".join(json.dumps({"time": stamp(watch.now - ago), "msg": "refused"} | row) + "\n" for row in rows)


def test_any_match_fires_once_counts_the_rest_and_resolves(watch):
    watch.start(ANY)
    assert watch.arrive(watch.lines("accepted")) == []
    [notice] = watch.arrive(watch.lines("Connection refused"))
    assert (notice["title"], notice["line"], notice["category"]) == ("r: 1 event", 2, "network")
    assert watch.arrive(watch.lines("refused", "refused")) == watch.after(590) == []
    assert told(watch.after(20), "state", "count", "alert") == [("resolved", 3, notice["alert"])]
    assert told(watch.arrive(watch.lines("refused")), "state") == ["firing"]


def test_a_threshold_goes_by_event_time_however_late_and_out_of_order(watch):
    watch.start(OVER_TWO)
    assert watch.arrive(watch.lines("refused", ago=7200) + watch.lines("refused", "refused")) == []
    assert watch.arrive({"b.log": watch.lines("refused", ago=7170)}) == []
    assert told(watch.arrive({"c.log": watch.lines("refused", ago=7190)}), "title") == ["r: 3 events in 1m, above 2"]
    assert told(watch.after(120), "state") == ["resolved"]
    assert watch.arrive({"d.log": watch.lines("refused", ago=7200 + 120 - 5)}) == []  # in the window that was reported


def test_a_record_that_grows_counts_once_and_when_it_first_matches(watch):
    watch.start(OVER_TWO | {"above": 1}, {"name": "deep", "query": "DiskFull"})
    for text in (watch.lines("refused", level="WARN"), "\tmore of it\n", "\tand more\n"):
        assert watch.arrive(text) == []
        watch.start(OVER_TWO | {"above": 1}, {"name": "deep", "query": "DiskFull"})
    assert told(watch.arrive("\tDiskFull\n"), "rule", "count") == [("deep", 1)]
    assert told(watch.arrive(watch.lines("refused")), "rule", "count") == [("r", 2)]


@pytest.mark.every_store("embedded")
def test_a_rule_that_is_behind_a_compaction_misses_and_repeats_nothing(watch, lens, logs):
    watch.start(OVER_TWO | {"above": 11})
    for number in range(12):
        (logs / f"{number}.log").write_text(watch.lines("refused"))
        lens.ingest(logs)
        assert number != 3 or watch.after(0) == []
    assert lens.store.compact()
    assert told(watch.after(0), "count") == [12]


def test_groups_fire_apart_and_the_command_finds_their_events(watch):
    watch.start(ANY | {"by": "fields.user", "severity": "Critical"})
    notices = watch.arrive(records(watch, {"user": "a\"b' $(x)"}, {"user": "c"}, {"user": "c"}, {}))
    assert told(notices, "count", "severity") == [(1, "critical"), (2, "critical"), (1, "critical")]
    assert [run(*shlex.split(it["command"])[1:], "--count").stdout for it in notices] == ["1\n", "2\n", "1\n"]


def test_sums_over_a_calendar_month(watch):
    watch.start({"name": "r", "query": "*", "sum": "bytes", "above": 100, "within": "month"})
    assert watch.arrive(records(watch, {"bytes": 90}, ago=12 * 86_400) + records(watch, {"bytes": 60}, {"bytes": "x"})) == []  # fmt: skip
    watch.after(15 * 86_400)
    assert told(watch.arrive(records(watch, {"bytes": 41})), "title") == [
        "r: bytes sums to 101 in the month, above 100"
    ]
    assert watch.arrive(records(watch, {"bytes": 500})) == watch.after(10 * 86_400) == []
    assert told(watch.arrive(records(watch, {"bytes": 101})), "state") == ["firing"]


def test_distinct_values(watch):
    watch.start(OVER_TWO | {"distinct": "fields.user"})
    assert watch.arrive(records(watch, *({"user": user} for user in "abab"))) == []
    assert told(watch.arrive(records(watch, {"user": "c"})), "title") == ["r: 3 distinct user in 1m, above 2"]


def test_a_spike_is_measured_against_the_past(watch):
    watch.start(ANY | {"spike": 3, "within": "1m", "against": "1h"})
    assert watch.arrive("".join(watch.lines("refused", ago=ago) for ago in range(7200, 0, -6)), live=False) == []
    watch.after(60)
    assert watch.arrive(watch.lines(*["refused"] * 29)) == []
    assert told(watch.arrive(watch.lines(*["refused"] * 5)), "count") == [34]


def test_below_allows_for_lateness_and_resolves(watch):
    watch.start(ANY | {"below": 2, "within": "10m"}, late="5m")
    for _ in range(8):
        assert watch.arrive(watch.lines("refused", "refused", ago=280)) == watch.after(300) == []
    assert told(watch.after(400), "title") == ["r: 0 events in 10m, below 2"]
    assert watch.arrive(watch.lines("refused")) == []
    assert told(watch.arrive(watch.lines("refused")), "state") == ["resolved"]


def test_below_in_a_month_is_judged_when_a_whole_one_has_ended(watch):
    watch.start(ANY | {"below": 2, "within": "month"})
    assert watch.after(25 * 86_400) == watch.arrive(watch.lines("refused")) == watch.after(20 * 86_400) == []
    assert told(watch.after(10 * 86_400), "title") == ["r: 1 event in the month, below 2"]


def test_silence_of_one_group(watch):
    watch.start(ANY | {"silence": "5m", "by": "log"})
    watch.arrive({"a.log": watch.lines("refused"), "b.log": watch.lines("refused")})
    assert watch.after(200) == watch.arrive({"a.log": watch.lines("refused")}) == []
    assert told(watch.after(200), "title") == ["r: no event for 5m, for log b.log"]
    assert told(watch.arrive({"b.log": watch.lines("refused")}), "state") == ["resolved"]


@pytest.mark.parametrize(
    ("source", "allowed"), [({"path": "hdfs:///logs"}, 120), ({"path": "webhdfs://a/b", "every": "5m"}, 600)]
)
def test_silence_allows_for_the_polls_of_hdfs(watch, source, allowed):
    watch.start(ANY | {"silence": "1m"}, settings={"sources": [source]})
    watch.arrive(watch.lines("refused"))
    assert watch.after(60 + allowed - 5) == []
    assert told(watch.after(10), "state") == ["firing"]


def test_silence_of_what_never_came(watch):
    watch.start(ANY | {"silence": "5m"})
    assert watch.after(290) == []
    assert told(watch.after(86_400), "state") == ["firing"]


def test_a_new_value_is_new_against_all_that_is_stored(watch):
    watch.start()
    watch.arrive(records(watch, {"user": "a"}, ago=9000))
    watch.start({"name": "r", "query": "*", "new": "fields.user"})
    assert watch.after(0) == []
    assert told(watch.arrive(records(watch, {"user": "a"}, {"user": "b"}, {"user": "b"})), "labels", "count") == [({"fields.user": "b"}, 2)]  # fmt: skip
    assert watch.arrive(records(watch, {"user": "b"})) == []


@pytest.mark.parametrize(("ago", "alerts"), [(86_400, 0), (600, 1)])
def test_a_backlog_alerts_only_on_what_is_recent(watch, ago, alerts):
    watch.start(ANY)
    assert len(watch.arrive(watch.lines("refused", ago=ago), live=False)) == alerts


def test_harmless_lines_are_skipped_unless_asked_for(watch):
    watch.start({"name": "r", "query": "level:ERROR"}, {"name": "all", "query": "level:ERROR noise:*"})
    line = f"{stamp(watch.now)} ERROR [main] a.CoarseGrainedExecutorBackend: RECEIVED SIGNAL TERM\n"
    assert told(watch.arrive(line), "rule") == ["all"]
    assert watch.engine.rules["r"].harmless == 1


def test_a_flood_ends_in_a_digest(watch):
    watch.start(ANY | {"by": "fields.user", "most": 3})
    assert len(watch.arrive(records(watch, *({"user": user} for user in range(10))))) == 3
    [digest] = watch.after(61)
    assert (digest["count"], digest["text"].count("for user")) == (7, 7)
    assert len(watch.after(600)) == 3


def test_a_silence_mutes_and_what_outlasts_it_is_sent(watch):
    watch.start(ANY | {"by": "log"})
    history.silence(watch.sql, "A.*", watch.now + 60)
    assert told(watch.arrive({"a.log": watch.lines("refused"), "b.log": watch.lines("refused")}), "labels") == [{"log": "b.log"}]  # fmt: skip
    assert told(watch.after(61), "labels") == [{"log": "a.log"}]


def test_a_changed_condition_starts_afresh_and_a_changed_severity_does_not(watch):
    watch.start(OVER_TWO)
    assert len(watch.arrive(watch.lines(*["refused"] * 3))) == 1
    watch.start(OVER_TWO | {"severity": "info"})
    assert watch.after(1) == []
    watch.start(OVER_TWO | {"above": 1})
    assert told(watch.after(1), "title") == ["r: 3 events in 1m, above 1"]


@pytest.mark.every_store("embedded")
@given(st.lists(st.tuples(st.integers(0, 40), st.sampled_from("abc"), st.integers(1, 5)), max_size=20), st.booleans())
def test_a_windows_measure_equals_a_plain_count(tallies, distinct):
    measures = dict(Window(10).measures(sorted(tallies), distinct=distinct))
    assert set(measures) == {time + delay for time, _, _ in tallies for delay in (0, 10)}
    for moment, measure in measures.items():
        inside = [it for it in tallies if moment - 10 < it[0] <= moment]
        assert measure == (len({it[1] for it in inside}) if distinct else sum(it[2] for it in inside))


def test_alerts_test_says_why(lens, logs):
    now = time.time()
    (logs / "a.log").write_text(
        "".join(f"{stamp(now - ago)} WARN [m] a.B: refused\n" for ago in (9000, 8990, 8980, 100))
    )
    lens.ingest(logs)
    rules = [OVER_TWO, OVER_TWO | {"name": "high", "above": 5}, {"name": "typo", "query": "levle:WARN"}]
    configure(lens, rules=[*rules, ANY | {"name": "gap", "silence": "1h"}])
    said = run("alerts", "test").stdout
    assert "r fired 1 time (4 matching)" in said
    assert "high did not fire: the most in 1m was 3 events, which is not above 5" in said
    assert "Did you mean level:WARN?" in said
    assert "gap fired 1 time" in said
    assert "r did not fire" in run("alerts", "test", "r", "--since", "1h").stdout
    assert "Did you mean high?" in run("alerts", "test", "hihg").stderr
    assert lens.alerts().history() == []


def test_a_rule_can_name_a_saved_search_an_extracted_field_and_a_pattern(watch, lens):
    searches = {"slow": r"* | extract /table (?P<table>\w+) took (?P<ms>\d+)/ | where ms > 100"}
    watch.start({"name": "slow", "query": "saved:slow", "by": "table"}, settings={"searches": searches})
    [notice] = watch.arrive(watch.lines("table orders took 500", "table users took 5"))
    assert notice["labels"] == {"table": "orders"}
    assert notice["command"].endswith("""'saved:slow | where table:orders'""")
    watch.start({"name": "again", "query": f"pattern:{lens.search('orders')['pattern'][0]}"})
    assert len(watch.arrive(watch.lines("table orders took 7", "another thing"))) == 1


def test_a_replay_tells_of_alerts_however_old(lens, logs):
    (logs / "a.log").write_text(
        "".join(f"{year}-03-01 04:00:00,000 WARN [m] a.B: refused\n" for year in (2015, 2020, 2025))
    )
    lens.ingest(logs)
    assert len(lens.alerts().test("r", draft={"name": "r", "query": "refused"})[0].alerts) == 3


def test_a_sum_of_large_whole_numbers_is_exact(watch):
    watch.start(ANY | {"sum": "fields.n", "above": 2**61 + 2, "within": "1m"})
    assert watch.arrive(records(watch, {"n": 2**60 + 1}, {"n": 2**60 + 2}, {"n": -1})) == []
    assert told(watch.arrive(records(watch, {"n": 1})), "title") == [
        f"r: n sums to {2**61 + 3:,} in 1m, above {2**61 + 2:,}"
    ]


def test_unstamped_lines_that_arrive_at_once_are_spread_over_the_time_they_took(watch, logs):
    def upload(lines):
        written = write(logs / "j-1AB/steps/s-2CD/stdout", "beat\n" * lines)
        os.utime(written, (watch.now, watch.now))
        with patch("emrlens.ingest.versions.time.time_ns", return_value=int(watch.now * 1e9)):
            return watch.arrive({})

    watch.start(
        {"name": "burst", "query": "beat", "above": 100, "within": "1m"},
        {"name": "few", "query": "beat", "below": 10, "within": "1m"},
        late="6m",
    )
    notices = upload(1)
    for uploads in range(1, 5):
        notices += watch.after(300) + upload(1 + 300 * uploads)
    assert notices == []
    assert told(watch.after(300) + upload(2000), "rule") == ["burst"]


@pytest.mark.parametrize(("lines", "expected"), [(600, []), (2000, ["burst"])])
def test_the_unstamped_lines_of_a_new_file_are_spread_back_to_the_last_look(watch, logs, lines, expected):
    watch.start({"name": "burst", "query": "beat", "above": 100, "within": "1m"}, late="11m")
    last_look = int(watch.now * 1e6)
    watch.after(600)
    os.utime(write(logs / "new.log", "beat\n" * lines), (watch.now, watch.now))
    assert told(watch.arrive({}, unchanged_until=last_look), "rule") == expected
