import math
import statistics

import pytest
from helpers import at, configure, request, write
from hypothesis import given, settings
from hypothesis import strategies as st

from emrlens import QueryError

pytestmark = pytest.mark.every_store

TASKS = [("a", 9, "INFO"), ("a", 10, "WARN"), ("b", 200, "INFO"), ("b", 30, "INFO"), ("b", 1, "ERROR")]
TOOK = r"* | extract /on (?P<box>\w+) took (?P<ms>\d+)/"


@pytest.fixture
def tasks(lens, logs):
    lines = (
        f"2025-03-01 04:0{n}:00,000 {level} [main] app.Job: on {box} took {ms} ms\n"
        for n, (box, ms, level) in enumerate(TASKS)
    )
    lens.ingest(write(logs / "app.log", "".join(lines) + "2025-03-01 04:09:00,000 INFO [main] app.Job: done\n"))
    return lens


@pytest.mark.parametrize(
    ("pipes", "rows"),
    [
        ("stats count(), count(ms), distinct(box), sum(ms), min(ms), max(ms), mean(ms), p50(ms)", [(6, 5, 2, 250, 1, 200, 50, 10)]),
        ("stats count, max(ms) by box", [("a", 2, 10), ("b", 3, 200), (None, 1, None)]),
        ("stats count by bin(5m)", [(at("2025-03-01T04:00"), 5), (at("2025-03-01T04:05"), 1)]),
        ("stats max(time), max(level), min(box)", [(at("2025-03-01T04:09"), "ERROR", "a")]),
        ("top 1 box", [("b", 3, 60)]),
        ("where ms > 9 | sort -ms | fields ms", [("200",), ("30",), ("10",)]),
        ("sort ms | head 2 | fields box, line", [("b", 5), ("a", 1)]),
        ("head 2 | fields line", [(5,), (6,)]),
        ("head 3 | where box = b | stats sum(ms)", [(31,)]),
        ("stats sum(ms) as total by box | where total >= 19 AND box != b | fields total", [(19,)]),
        ("stats count by box, level | stats max(count), count by level | sort -count, level | head 1", [("INFO", 2, 3)]),
        ("stats sum(ms) by box | sort -sum(ms) | head 1 | extract box /(?P<first>.)/", [("b", 231, "b")]),
        ("where nothing_like_this | stats count, sum(ms), mean(ms)", [(0, 0, None)]),
        ("where nothing_like_this | stats count by box", []),
    ],
)  # fmt: skip
def test_pipes(tasks, pipes, rows):
    assert tasks.search(f"{TOOK} | {pipes}").rows() == rows


def test_a_pipe_needs_no_spaces_and_a_bar_in_a_word_is_text(tasks):
    assert tasks.search("took|stats count").rows() == [(5,)]
    assert tasks.count("took|done") == 0


def test_other_commands_take_extracted_fields_and_saved_searches(tasks):
    configure(tasks, searches={"slow": f"{TOOK} | where ms > 9", "table": "saved:slow | top box"})
    assert tasks.frequency("saved:slow", every="1h", by="box")["count"].to_list() == [1, 2]
    assert tasks.search("level:INFO saved:table").rows() == [("b", 2, 100)]
    assert tasks.search("saved:slow")["ms"].to_list() == ["10", "200", "30"]


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("* | stat count", "Did you mean stats"),
        ("* | stats sum()", "needs a field"),
        ("* | stats count by", "stats is written like this"),
        ("* | stats count | sort host", "not a field at this point"),
        ("* | extract /x/", "named group"),
        ("* | stats mean(level)", "not a number"),
        ("* " + "| head " * 60, "more than 50 pipes"),
    ],
)
def test_mistakes(lens, query, said):
    with pytest.raises(QueryError, match=said):
        lens.search(query)


@settings(max_examples=15)
@given(st.lists(st.integers(0, 30), min_size=1, max_size=40), st.integers(0, 100))
def test_measures_are_exact(new_lens, logs, sizes, percent):
    (lens := new_lens()).ingest(write(logs / "a.log", "".join(request(size=size) for size in sizes)))
    found = lens.search(f"* | stats sum(bytes), mean(bytes), distinct(bytes), p{percent}(bytes)").row(0)
    rank = max(1, math.ceil(percent * len(sizes) / 100))
    assert found == pytest.approx((sum(sizes), statistics.mean(sizes), len(set(sizes)), sorted(sizes)[rank - 1]))
