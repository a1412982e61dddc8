import io
import json
from decimal import Decimal

import polars as pl
import pytest
from helpers import request, rows_of, run, write

from emrlens import QueryError
from emrlens.query.hints import hints
from emrlens.query.parser import parse_query

pytestmark = pytest.mark.every_store

BIG = 2**60 + 1  # As a float, it equals its neighbours.


def records(lens, logs, *objects):
    lines = (json.dumps({"time": "2025-03-01T04:00:00Z"} | record) + "\n" for record in objects)
    lens.ingest(write(logs / "app.log", "".join(lines)))


def lines_of(lens, query):
    return sorted(lens.search(query)["line"])


def test_bounds_are_numbers_however_they_are_written(lens, logs):
    records(
        lens,
        logs,
        {"bytes": 5, "took": 0.25, "wait_ms": 90, "day": "2025-02-28", "version": "3.9.1"},
        {"bytes": 1_050_000_000, "took": 0.5, "wait_ms": 1500, "day": "2025-03-01", "version": "3.10.0"},
        {"bytes": 2_000_000_000, "took": 75, "wait_ms": 70_000, "day": "2025-11-02", "version": "10.0.2"},
    )
    for query, expected in {
        "bytes:>1GB": [2, 3],
        "bytes:>1gib": [3],
        'bytes:>"1.5 GB"': [3],
        "bytes:>1e9": [2, 3],
        "bytes:<1,000": [1],
        "bytes:2GB": [3],
        "bytes:[1kB TO 1.05GB]": [2],
        "took:>500ms": [3],
        "took:{.25 TO 1m]": [2],
        "took:500ms": [2],
        "fields.wait_ms:>1s": [2, 3],
        "line:>1.5": [2, 3],
        "line:<1e30": [1, 2, 3],
        "* | where bytes >= 1,050,000,000": [2, 3],
        "* | stats max(took) as slow, sum(bytes) as sent by line | where slow > 300ms sent < 2GB": [2],
        "fields.day:>2025-03-01": [3],
        "fields.version:>3.9.1": [2, 3],
    }.items():
        assert lines_of(lens, query) == expected, query


def test_logged_values_are_numbers_however_they_are_written(lens, logs):
    values = [
        "took=1.5s bytes=1.1GB size=1.5GB rows=1,500 n=1e3 wait_ms=2s heap=512m",
        "took=250ms bytes=2KiB size=900MB rows=200 n=5 wait_ms=1.1ms heap=7",
        "took=0.75 bytes=1,000 size=12 rows=1,5 n=01000 wait_ms=5GB",
    ]
    lens.ingest(write(logs / "a.log", "".join(f"time=2025-03-01T04:00:04Z level=info {it}\n" for it in values)))
    for query, expected in {
        "took:>500ms": [1, 3],
        "NOT took:>500ms": [2],
        "took:0.25": [2],
        "bytes:1.1GB": [1],
        "bytes:2048": [2],
        "bytes:1000": [3],
        "fields.size:>1GB": [1],
        "fields.size:1500MB": [1],
        "fields.rows:>1,000": [1],
        "fields.rows:1500": [1],
        "* | where fields.n = 1000": [1],
        "fields.wait_ms:>1000": [1],
        "fields.wait_ms:1100us": [2],
        r"* | extract /took=(?P<spent>\S+)/ | where spent < 1": [2, 3],
    }.items():
        assert lines_of(lens, query) == expected, query
    measures = "sum(fields.rows), max(took), sum(took), max(fields.size), sum(bytes), sum(fields.n), sum(fields.heap)"
    assert lens.search(f"* | stats {measures}").row(0) == (1700, 1.5, 2.5, 1_500_000_000, 1_100_003_048, 2005, 7)
    assert lens.search("* | stats sum(took), sum(bytes)").row(0) == (2.5, 1_100_003_048)
    assert lens.search("* | sort took")["line"].to_list() == [2, 3, 1]


@pytest.mark.parametrize(
    "query",
    [
        "bytes:>1XB",
        "bytes:>lots",
        "bytes:>5ms",
        "bytes:>1,00",
        "took:>1GB",
        "status:[4xx TO 5xx]",
        "fields.n:>10k",
        "fields.n:>1,5",
        "fields.latency:>500ms",
        "* | stats count() | where count > 1k",
    ],
)
def test_a_bound_that_cannot_be_read_is_refused(lens, query):
    with pytest.raises(QueryError, match=r"number|size|duration"):
        lens.search(query)


def test_large_whole_numbers_are_exact(lens, logs):
    records(lens, logs, *({"n": number, "bytes": number} for number in (BIG + 1, BIG, 3, BIG + 2)))
    for field in ("fields.n", "bytes"):
        assert lines_of(lens, f"{field}:>{BIG}") == [1, 4]
        assert lines_of(lens, f"{field}:[{BIG} TO {BIG + 1}}}") == [2]
        assert lens.search(f"* | sort -{field}")["line"].to_list() == [4, 1, 2, 3]
        measures = f"min({field}), max({field}), p50({field}), sum({field})"
        assert lens.search(f"* | stats {measures}").row(0) == (3, BIG + 2, BIG, 3 * BIG + 6)
    assert lens.search(r'* | extract /"n": (?P<n>\d+)/ | stats sum(n)').item() == 3 * BIG + 6
    assert lens.search("nothing | stats sum(bytes), max(bytes), count()").row(0) == (0, None, 0)


def test_every_export_is_exact_beyond_64_bits_and_beside_fractions(lens, logs, tmp_path):
    records(lens, logs, *[{"k": "a", "n": 2**64 - 1}] * 2, {"k": "b", "n": 1.5})
    total = 2**65 - 2
    assert rows_of("search", "fields.k:a | stats sum(fields.n) as n") == [{"n": total}]
    query = "* | stats sum(fields.n) as n by fields.k"
    exported = run("search", query, "--json").stdout.splitlines()
    assert [json.loads(line, parse_float=Decimal)["n"] for line in exported] == [total, 1.5]
    assert run("search", query, "--csv").stdout.splitlines()[1:] == [f"a,{total}.0", "b,1.5"]
    run("search", query, "--parquet", tmp_path / "n.parquet")
    assert pl.read_parquet(tmp_path / "n.parquet")["n"].to_list() == [total, 1.5]
    assert lens.search(f"{query} | where n > {total - 1}").height == 1


def test_usage_is_exact_before_and_after_pruning(lens, logs):
    lens.ingest(write(logs / "a.log", request(size=BIG) + request(size=2) + request(size=BIG, time="2025-04-01")))
    assert lens.usage()["bytes"].to_list() == [2 * BIG + 2]
    lens.prune(older_than="2025-03-15")
    assert lens.usage()["bytes"].to_list() == [2 * BIG + 2]
    assert lens.mapreduce("bandwidth", logs).pairs["value"].to_list() == [2 * BIG + 2]


def test_totals_that_were_kept_as_floats_are_added_in(lens, logs, monkeypatch):
    def write_as_floats(totals, file):
        floats = totals.with_columns(pl.col("whole sum fields.bytes").cast(pl.Float64).alias("sum fields.bytes"))
        write_parquet(floats.drop("whole sum fields.bytes") if isinstance(file, io.BytesIO) else totals, file)

    lens.ingest(write(logs / "a.log", request(size=7) + request(size=BIG, time="2025-04-01")))
    write_parquet = pl.DataFrame.write_parquet
    with monkeypatch.context() as patched:
        patched.setattr(
            pl.DataFrame,
            "write_parquet",
            lambda frame, file, **options: (
                write_as_floats(frame, file) if "sum fields.bytes" in frame else write_parquet(frame, file, **options)
            ),
        )
        lens.prune(older_than="2025-03-15")
    assert lens.usage()["bytes"].to_list() == [BIG + 7]
    lens.prune(older_than="2025-05-01")
    assert lens.usage()["bytes"].to_list() == [BIG + 7]


@pytest.mark.parametrize("query", ["/data/", "path:/data/", "path:/da*/", "message:/data/"])
def test_the_hint_for_a_folder_finds_only_that_folder(lens, logs, query):
    lens.ingest(write(logs / "data/a.log", "read /data/x\n"), write(logs / "metadata.log", "read metadata\n"))
    [hint] = hints(parse_query(query))
    assert lens.count(query) == 2
    assert lens.search(hint.partition("write ")[2])["text"].to_list() == ["read /data/x"]


def test_hints_are_shown_only_where_there_is_doubt(lens):
    assert 'write "/data/"' in run("search", "* | head 5 | where /data/").stderr
    assert "5GB" in run("search", "bytes:>1 GB").stderr
    assert hints(parse_query(r'/lost \d+/ /a|b/ /a.*/ "/data/" /data/in/ GB')) == []
