"""Every store answers about a wrapped log as about the bare one."""

import pytest
from helpers import always_in_files, configure, eventually, ingested, numbered, stored, write
from wrapped_logs import SPARK_LOG, cri, docker, in_parts

from emrlens import Lens
from emrlens.store.cluster import documents

QUERIES = {
    "FileNotFoundException": 1,
    "application_1740801000000_0007": 1,
    '"Orders.<init>(Orders.java:41)"': 1,
    r'"of \"orders\" has"': 1,
    "NOT IllegalStateException": 7,
    'message:"no rows"': 1,
    "logger:app.Reader thread:*2": 1,
    "exception:KeyError": 1,
}


def ingest_all(lens, logs):
    """Each goes into a segment of its own."""
    for name, text in (
        ("bare", SPARK_LOG),
        ("docker", in_parts(SPARK_LOG, docker, 7)),
        ("cri", in_parts(SPARK_LOG, cri, 9)),
    ):
        assert lens.ingest(write(logs / name, text, "2025-03-02")).problems == []


def check(lens):
    for query, count in QUERIES.items():
        assert [lens.count(f"log:{log} {query}") for log in ("bare", "docker", "cri")] == [count] * 3, query
    counts = [lens.search(f"log:{log} | stats count by logger, thread, pattern") for log in ("bare", "docker", "cri")]
    assert counts[0].rows() == counts[1].rows() == counts[2].rows()
    assert lens.count("fields.stream:stderr") == 8
    assert lens.count('log:cri "stderr P"') == 8


@pytest.mark.every_store
def test_queries_find_the_inner_text_and_the_files_own(lens, logs):
    ingest_all(lens, logs)
    check(lens)


def test_so_does_a_server_that_holds_the_events_in_memory(lens, logs):
    with always_in_files():
        ingest_all(lens, logs)
    served = Lens(lens.home)
    served.store = served.store.for_a_server(10**9)
    eventually(lambda: served.count() and served.store.residence._resident)
    check(served)


def test_lines_of_one_shape_keep_their_own_escapes_when_segments_are_rewritten(lens, logs):
    lens.ingest(write(logs / "a.log", docker("a\tb\n") + docker("a&b\n") + numbered(1).replace("2025", "2020")))
    lens.ingest(write(logs / "b.log", numbered(1)))
    before = stored(lens, "time:>2021-01-01")
    assert before["message"].to_list() == ["a\tb", "a&b", "row 0"]
    lens.prune(older_than="1500d")
    assert stored(lens).equals(before)


def test_reindexing_gives_the_same_events(tmp_path, logs):
    write(logs / "app.log", in_parts(SPARK_LOG + "password=Zq7invntdXk42 set\n\n", docker, 12))
    lens = ingested(tmp_path / "home", logs)
    before = stored(lens)
    assert lens.reindex().events == before.height
    assert stored(lens).equals(before)


def test_indices_that_were_made_without_the_inner_text_gain_it(cluster_server, search_cluster, logs, monkeypatch):
    configure(Lens(), store=search_cluster)
    templates = documents.templates

    def without_inner(cluster):
        made = templates(cluster)
        del made[f"{cluster.prefix}-events"]["template"]["mappings"]["properties"]["inner"]
        return made

    with monkeypatch.context() as earlier:
        earlier.setattr(documents, "templates", without_inner)
        Lens().ingest(write(logs / "bare", SPARK_LOG))
    for name, text in (("same-month", SPARK_LOG), ("next-month", SPARK_LOG.replace("25/03", "25/04"))):
        Lens().ingest(write(logs / name, in_parts(text, cri, 9)))
    assert Lens().count("FileNotFoundException") == 3
