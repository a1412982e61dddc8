import json
import random
import re
from contextlib import nullcontext

import pytest
from helpers import always_in_files, at, configure, numbered, stored, texts, write
from hypothesis import given, settings
from hypothesis import strategies as st

from emrlens import Lens
from emrlens.events import FIELDS

pytestmark = pytest.mark.every_store

STEP_LOG = """\
2025-03-01 04:00:01,000 INFO [main] org.shop.Loader: read s3://lake/orders
2025-03-01 04:00:02,000 WARN [pool-1] org.shop.Loader: lost 12 executors
2025-03-02 04:00:03,000 ERROR [pool-2] org.shop.Writer: exit code 137
java.lang.OutOfMemoryError: Java heap space
\tat org.shop.Writer.flush(Writer.java:8)
"""
JSON_LOG = """\
{"time":"2025-03-03T00:00:00Z","level":"info","msg":"served","status":200,"user":{"name":"Zoë"}}
{"time":"2025-03-03T00:00:01Z","level":"error","msg":"caf\\u00e9 closed","status":503}
"""
NAMES = ("read", "lost", "exit", "served", "closed")


@pytest.fixture
def small(logs, lens):
    lens.ingest(write(logs / "j-1AB/steps/s-2AB3/syslog", STEP_LOG))
    lens.ingest(write(logs / "api.jsonl", JSON_LOG))
    return lens


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", "read lost exit served closed"),
        ("outofmemory", "exit"),
        ("s3://lake/ORD", "read"),
        ('"code 137"', "exit"),
        ('"code 143"', ""),
        ('NOT "code 143"', "read lost exit served closed"),
        (r"/lost \d+ executors?/", "lost"),
        (r"/^java\.lang/", "exit"),
        ("level:>=warning", "lost exit closed"),
        ("level:(INFO OR WARN) step:s-2AB*", "read lost"),
        ("step:s-2AB", ""),
        ("NOT step:*", "served closed"),
        ("exception:OutOfMemoryError", "exit"),
        ("logger:Loader thread:pool-1", "lost"),
        ("message:Loader", ""),
        ("message:café", "closed"),
        ("status:[500 TO 599]", "closed"),
        ("status:<300", "served"),
        ("fields.user.name:zoë", "served"),
        ("time:2025-03-02", "exit"),
        ("time:>2025-03-02", "served closed"),
        ("path:*.jsonl line:2", "closed"),
        ("log:syslog NOT (read OR lost)", "exit"),
    ],
)
def test_queries(small, query, expected):
    found = [next(name for name in NAMES if name in text) for text in small.search(query)["text"]]
    assert " ".join(found) == expected
    assert small.count(query) == len(found)


def test_since_is_included_and_until_is_not(small):
    assert small.search(since="2025-03-01T04:00:02", until=at("2025-03-02T04:00:03"))["line"].to_list() == [2]


def test_an_event_is_found_by_its_own_fingerprint_and_pattern(small):
    [event] = small.search("137").to_dicts()
    assert small.search(f"fingerprint:{event['fingerprint']} pattern:{event['pattern']}").to_dicts() == [event]


def test_an_empty_result_has_the_same_columns(small, tmp_path):
    assert tuple(small.search().columns) == FIELDS
    assert Lens(tmp_path / "empty").search().schema == small.search("nothing").schema == small.search().schema


def test_the_limit_keeps_the_newest_of_every_segment(lens, logs):
    for name, seconds in {"a": (1, 5, 9), "b": (2, 3, 8), "c": (4, 6, 7)}.items():
        lens.ingest(write(logs / name, "".join(f"25/03/01 04:00:0{second} INFO A: {second}\n" for second in seconds)))
    assert lens.search(limit=4)["message"].to_list() == ["6", "7", "8", "9"]


def test_context_follows_the_log_across_segments_and_stays_in_it(lens, logs):
    write(logs / "other.log", numbered(9, 100))
    for count in (3, 9):
        write(logs / "app.log", numbered(count))
        lens.ingest(logs)
    found = lens.search("/row [28]$/", context=1)
    assert found.select("line", "match", "after_gap").rows() == [(2, False, False), (3, True, False), (4, False, False), (8, False, True), (9, True, False)]  # fmt: skip
    assert lens.search("nothing", context=2).is_empty()


def test_lines_with_and_without_ids_are_found_in_their_order(lens, logs):
    ids = ("none", "container_1740801000000_0007_01_00000{}", "application_1740801000000_000{}", "part_01_00000{}")
    lines = [f"25/03/01 04:00:07 {'WARN' if n % 5 else 'INFO'} A: {ids[n % 4].format(n % 7)}" for n in range(140)]
    lens.ingest(write(logs / "a.log", "\n".join(lines)))
    for word in ("_01_000003", "1740801000000_0007", "application_", "none", "a:"):
        assert texts(lens, f'"{word}"') == [line for line in lines if word in line.lower()]


WORDS = ["a1", "a2", "10", "01", "1", "é", "B", "b.1", "-"]


@pytest.fixture
def varied(lens, logs):
    chance = random.Random(1)
    for name in "ab":
        lines = (f"25/03/01 04:00:07 {chance.choice(['INFO', 'WARN'])} A: {' '.join(chance.choices(WORDS, k=3))}\n" for _ in range(150))  # fmt: skip
        with always_in_files() if name == "a" else nullcontext():
            lens.ingest(write(logs / name, "".join(lines)))
    return lens, stored(lens).to_dicts()


def contains(field, phrase):
    return f'{field}:"{phrase}"', lambda event: phrase.lower() in event[field].lower()


def joined(operator, combine):
    return lambda parts: (f"({f' {operator} '.join(text for text, _ in parts)})", lambda event: combine(holds(event) for _, holds in parts))  # fmt: skip


QUERIES = st.recursive(
    st.builds(contains, st.sampled_from(["text", "message"]), st.lists(st.sampled_from(WORDS), min_size=1, max_size=2).map(" ".join))
    | st.sampled_from([r"a[12] \d", r"[^1]0$", r"\b1\b", r"A\d b"]).map(lambda regex: (f"/{regex}/", lambda event: bool(re.search(regex, event["text"], re.I))))
    | st.just(("level:WARN", lambda event: event["level"] == "WARN")),
    lambda inner: inner.map(lambda part: (f"NOT {part[0]}", lambda event: not part[1](event)))
    | st.lists(inner, min_size=2, max_size=3).map(joined("AND", all))
    | st.lists(inner, min_size=2, max_size=3).map(joined("OR", any)),
    max_leaves=5,
)  # fmt: skip


@settings(max_examples=150)
@given(QUERIES)
def test_search_agrees_with_a_plain_scan(varied, query):
    lens, events = varied
    assert stored(lens, query[0]).to_dicts() == list(filter(query[1], events))


def test_a_key_of_a_json_record_is_found_in_any_letter_case(lens, logs):
    lens.ingest(write(logs / "keys.log", '{"User":{"Name":"ada"}}\n{"user":{"name":"bob"},"USER":{"name":"ada"}}\n'))
    assert [lens.count(f"fields.user.name:{name}") for name in ("ada", "bob")] == [1, 1]


def test_a_secret_number_in_a_wrapped_json_record_leaves_it_its_fields(lens, logs):
    inner = '{"level":"info","msg":"in","db_password":73915528,"rows":10}\n'
    lens.ingest(
        write(logs / "docker", json.dumps({"log": inner, "stream": "stdout", "time": "2025-03-01T04:00:07Z"}) + "\n")
    )
    assert (lens.count("fields.rows:10"), lens.count("73915528")) == (1, 0)


def test_a_rotated_file_keeps_the_tags_of_its_source(lens, logs):
    configure(lens, sources=[{"path": str(logs / "tagged.log"), "tags": {"env": "prod"}}])
    for number, name in enumerate(("tagged-1.log", "tagged.log.gz", "tagged.log.2", "tagged-errors.log")):
        lens.ingest(write(logs / name, f"line {number}\n"))
    assert lens.count("env:prod") == 3
