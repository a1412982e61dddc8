import random

import pytest
from helpers import at, ingested, stamp, write

from emrlens import QueryError

pytestmark = pytest.mark.every_store

START = at("2025-03-01T00:00").timestamp()
CITIES = ("oslo", "lima", "pune", "kobe", "graz", "bern")


def lines(message, minutes):
    return "".join(
        f"{stamp(START + 60 * it)} INFO [main] app.Job: {message.format(it, CITIES[it % 6])}\n" for it in minutes
    )


def test_values_are_masked_and_the_id_finds_the_events(lens, logs):
    text = lines("Lost task {0}.0 in stage 3.{0} (TID {0}) on s3a client", range(20)) + lines(
        "Loaded the shop in {1} at last", range(6)
    )
    lens.ingest(write(logs / "app.log", text))
    found = lens.patterns()
    assert found["template", "count"].rows() == [
        ("Lost task <*> in stage <*> (TID <*>) on s3a client", 20),
        ("Loaded the shop in <*> at last", 6),
    ]
    assert (
        [sum(trend) for trend in found["trend"]] == [lens.count(f"pattern:{it}") for it in found["pattern"]] == [20, 6]
    )
    assert lens.patterns(rare=True, limit=1)["count"].to_list() == [6]


def test_order_changes_nothing_and_old_ids_still_resolve(lens, tmp_path, logs):
    files = [
        write(logs / f"{n}.log", lines("Loaded the shop in {1} at last", [n]) + lines("step {0} done", [n]))
        for n in range(6)
    ]
    whole = ingested(tmp_path / "whole", logs).patterns()
    random.Random(3).shuffle(files)
    lens.ingest(files[0])
    old = lens.search("Loaded")["pattern"][0]
    for file in files[1:]:
        lens.ingest(file)
    assert lens.patterns().equals(whole)
    assert lens.count(f"pattern:{old}") == 6


def test_new_and_changed(lens, logs):
    text = (
        lines("steady {0}", range(120))
        + lines("retry {0}", [5, 30, *range(60, 120)])
        + lines("gone {0}", range(0, 60, 3))
    )
    lens.ingest(write(logs / "app.log", text + lines("fresh {0}", [100])))
    assert lens.patterns(new_since="2025-03-01T01:00")["template"].to_list() == ["fresh <*>"]
    changed = lens.patterns(since="2025-03-01T01:00", until="2025-03-01T02:00", compare=True)
    assert changed["template", "count", "before", "change"].rows() == [
        ("retry <*>", 60, 2, 30),
        ("gone <*>", 0, 20, 0),
        ("fresh <*>", 1, 0, None),
        ("steady <*>", 60, 60, 1),
    ]
    with pytest.raises(QueryError, match="nothing to compare"):
        lens.patterns(since="2020-01-01", compare=True)


def test_an_empty_store_has_no_patterns(lens):
    assert lens.patterns().is_empty()
    assert lens.patterns(compare=True, new_since="1d").is_empty()
