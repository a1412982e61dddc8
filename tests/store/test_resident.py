import shutil

import pytest
from helpers import always_in_files, append, eventually, ingested, numbered, request, write

from emrlens import Lens
from emrlens.demo import write_demo

QUERIES = ("*", "memory", '"eap spa"', "ow 1", "executor2 OR stage1 OR _0002", "container:*_01_000002 NOT task", "level:>=WARN OR stop", "host:* /[1-9]:[0-5]/", "status:200", "message:caf\xe9", "fields.n:1", "time:<2025-03-02 row", "stop", "STOP NOT level:ERROR", "batch_1740801000000_0007", "1740801000000_0007 level:INFO", "NOT 1740801000000_0007")  # fmt: skip


@pytest.fixture
def pair(tmp_path, logs):
    write_demo(logs)
    with always_in_files():
        lens = ingested(tmp_path / "home", logs)
    for name, text in (
        ("a.log", numbered(20) + "\u017ftop\n"),
        ("b.log", request()),
        (
            "d.log",
            "".join(
                f"2025-03-01 05:00:00,{n:03} INFO [main] a.B: {'1' * n} batch_1740801000000_000{n % 9}\n"
                for n in range(200)
            ),
        ),
        ("c.log", '{"level":"INFO","msg":"caf\\u00e9","n":1}\n'),
    ):
        lens.ingest(write(logs / name, text))
    served = Lens(lens.home)
    served.store = served.store.for_a_server(10**9)
    eventually(lambda: served.count() and served.store.residence._resident)
    return lens, served


def check(lens, served):
    for query in QUERIES:
        assert served.count(query) == lens.count(query), query
        for options in ({"limit": 0}, {"limit": 3, "context": 1}):
            assert served.search(query, **options).equals(lens.search(query, **options)), query
        for pipe in (
            "stats count, max(time) by pattern, logger, step",
            "stats count by level, bin(2m)",
            "stats count",
            "stats count by bin(90s)",
        ):
            assert served.search(f"{query} | {pipe}").equals(lens.search(f"{query} | {pipe}")), (query, pipe)
        assert served.frequency(query, every="1d").equals(lens.frequency(query, every="1d")), query


def test_what_is_in_memory_answers_as_the_files_do(pair):
    check(*pair)
    assert [query for query in QUERIES if not pair[0].count(query)] == []


def test_it_is_never_behind_growth_or_pruning(pair, logs):
    append(logs / "a.log", "  and more memory\n" + numbered(2, 20))
    pair[0].ingest(logs)
    check(*pair)
    pair[0].prune(older_than="2025-03-01T04:00:10")
    check(*pair)


def test_a_store_that_is_begun_again_is_not_read_through_a_kept_connection(pair, logs):
    lens, served = pair
    shutil.rmtree(lens.store.folder)
    assert served.count() == 0
    lens.ingest(logs / "b.log")
    assert served.count() == 1
