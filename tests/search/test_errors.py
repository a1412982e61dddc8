import pytest
from helpers import at, write

from emrlens import QueryError

pytestmark = pytest.mark.every_store


@pytest.fixture(autouse=True)
def _two_steps(lens, logs):
    def lost(*minutes):
        return "".join(f"25/03/01 04:{minute:02}:00 ERROR Scheduler: Lost executor {minute}\n" for minute in minutes)

    harmless = "25/03/01 04:40:00 ERROR Backend: RECEIVED SIGNAL TERM\n"
    lens.ingest(write(logs / "j-1A/steps/s-1/stderr", lost(0, 1) + "25/03/01 04:05:00 FATAL Disk: full\n" + harmless))
    lens.ingest(write(logs / "j-1A/steps/s-2/stderr", lost(32) + "25/03/01 04:33:00 WARN Job: slow\n"))


def test_groups_are_ranked_and_described(lens):
    largest, other = lens.errors().to_dicts()
    assert (largest["count"], other["count"]) == (3, 1)
    assert (largest["first_seen"], largest["last_seen"]) == (at("2025-03-01T04:00"), at("2025-03-01T04:32"))
    assert largest["trend"] == [2, *[0] * 14, 1]
    assert (largest["steps"], largest["message"], largest["line"]) == (["s-1", "s-2"], "Lost executor 32", 1)


def test_noise_is_left_out_unless_asked_for_and_search_keeps_it(lens):
    assert (lens.errors()["count"].sum(), lens.errors(noise=True)["count"].sum()) == (4, 5)
    assert lens.count("RECEIVED noise:true") == 1


def test_grouping_by_fields(lens):
    assert lens.errors(by="step").select("step", "count").rows() == [("s-1", 3), ("s-2", 1)]
    assert lens.errors(by=["level", "logger"]).select("level", "logger", "count").rows() == [("ERROR", "Scheduler", 3), ("FATAL", "Disk", 1)]  # fmt: skip


@pytest.mark.parametrize("field", ["time", "line", "message", "text", "path", "noise", "host", "pattern", "fields", "status", "exception"])  # fmt: skip
def test_every_field_can_be_grouped_by(lens, field):
    assert lens.errors(by=field)["count"].sum() == 4
    assert lens.errors("nothing", by=field).is_empty()


def test_a_query_and_times_narrow_the_errors(lens):
    assert lens.errors("executor", since="2025-03-01T04:01")["count"].to_list() == [2]


def test_a_misspelt_field_gets_a_suggestion(lens):
    with pytest.raises(QueryError, match="Did you mean cluster"):
        lens.errors(by="clustr")


def test_status(lens):
    status = lens.status()
    assert (status.events, status.errors, status.error_groups, status.noise) == (6, 4, 2, 1)
    assert (status.files, status.clusters, status.steps, status.last_time) == (2, 1, 2, at("2025-03-01T04:40"))
