"""What only a search cluster has to get right. Tests marked `every_store` hold it to the embedded store's behaviour."""

import json
import subprocess
import threading
from base64 import b64encode
from unittest.mock import patch

import pytest
from daemon_process import DaemonProcess
from helpers import (
    EMRLENS,
    append,
    comparable,
    configure,
    eventually,
    free_port,
    ingested,
    numbered,
    request,
    run,
    stamp,
    texts,
    write,
)
from search_server import Proxy, certified
from werkzeug.wrappers import Response

from emrlens import EmrlensError, Lens, QueryError, StoreError
from emrlens.demo import write_demo
from emrlens.store.cluster import journal, pruning, snapshot
from emrlens.store.cluster.store import ClusterWriter


@pytest.fixture
def lens_on(search_cluster, tmp_path):
    def lens_on(home="home", **changes):
        configure(Lens(tmp_path / home), store=search_cluster | changes)
        return Lens(tmp_path / home)

    return lens_on


def test_a_colleague_needs_only_the_url(cluster_server, tmp_path):
    write_demo(tmp_path / "demo")
    here = ingested(tmp_path / "home", tmp_path / "demo")
    expected = [run(*command).stdout for command in (["search", "Error", "-C", 1], ["errors"], ["runs"], ["why"])]
    try:
        assert run("copy", cluster_server.url).stdout.startswith(f"Copied {here.count():,} events.")
        assert run("copy", cluster_server.url).stdout.startswith("Copied 0 events.")
        with patch.dict("os.environ", EMRLENS_HOME=str(tmp_path / "colleague")):
            assert [
                run("--store", cluster_server.url, *command).stdout
                for command in (["search", "Error", "-C", 1], ["errors"], ["runs"], ["why"])
            ] == expected
        assert Lens(tmp_path / "home", store=cluster_server.url).ingest(tmp_path / "demo").events == 0
    finally:
        cluster_server.delete_indices("emrlens-*")
    assert Lens(tmp_path / "colleague", store=cluster_server.url).status().files == 0


def test_indices_are_by_time_and_no_field_is_added_to_them(lens_on, logs, cluster_server, search_cluster):
    records = (
        json.dumps({"time": f"2025-0{n % 2 + 1}-01T04:00:00Z", f"key{n}": n, "status": "ok" if n else 5}) + "\n"
        for n in range(1500)
    )
    (lens := lens_on()).ingest(write(logs / "a.log", "".join(records)))
    mappings = cluster_server.ask("GET", f"/{search_cluster['prefix']}-events-*/_mapping")
    assert sorted(name[-7:] for name in mappings) == ["2025.01", "2025.02"]
    assert all(len(it["mappings"]["properties"]) < 50 for it in mappings.values())
    assert (lens.count("fields.key7:7"), lens.search("* | stats sum(status), sum(fields.key9)").row(0)) == (1, (5, 9))


def test_results_page_past_ten_thousand(lens_on, logs):
    (lens := lens_on()).ingest(write(logs / "a.log", numbered(12_000)))
    assert sorted(lens.search(limit=0)["line"]) == list(range(1, 12_001))
    assert lens.search("* | stats count by line").height == lens.count(r"/row \d+$/") == 12_000
    with patch.object(snapshot, "MOST_READ", 1000):
        with pytest.raises(QueryError, match="cannot answer counting by message"):
            lens.search("* | top message")
        assert lens.count('"row 1"') == 3111


def test_a_writer_that_dies_before_its_commit_doubles_nothing_though_the_file_has_grown(lens_on, logs):
    lens = lens_on()
    write(logs / "a.log", "printed\n2025-03-01 04:0", "2025-01-15")
    with patch.object(ClusterWriter, "commit", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        lens.ingest(logs)
    append(logs / "a.log", "0:00,000 INFO [main] a.B: whole\n")
    lens.ingest(logs)
    assert texts(lens) == ["printed", "2025-03-01 04:00:00,000 INFO [main] a.B: whole"]


def test_a_server_that_is_killed_in_mid_ingest_loses_and_doubles_nothing(lens_on, logs, cluster_server, search_cluster):
    for number in range(8):
        write(logs / f"{number}.log", numbered(10_000))
    lens = lens_on()
    with subprocess.Popen([*EMRLENS, "ingest", logs]) as ingest:
        eventually(
            lambda: (
                cluster_server.ask("GET", f"/{search_cluster['prefix']}-events-*/_stats/indexing")["_all"]["total"]
                .get("indexing", {})
                .get("index_total")
            ),
            60,
        )
        cluster_server.kill()
        assert ingest.poll() is None
        cluster_server.start()
    assert ingest.returncode == 0
    assert lens.search(
        "* | stats count, distinct(line) by log | stats count as logs by count, distinct_line"
    ).rows() == [(10_000, 10_000, 8)]


def test_items_are_retried_slowly_and_one_that_is_refused_holds_back_only_its_log(lens_on, logs, cluster_server):
    bulks = []

    def answer(request, forward):
        if request.path != "/_bulk":
            return forward()
        bulks.append(lines := request.get_data().splitlines())
        if len(bulks) == 1:
            return Response("{}", 429, content_type="application/json")
        statuses = [400 if b"poison" in it else 429 if b"row 1" in it and len(bulks) < 4 else 201 for it in lines[1::2]]
        if taken := [
            line for at, status in enumerate(statuses) if status == 201 for line in lines[2 * at : 2 * at + 2]
        ]:
            forward(b"\n".join(taken) + b"\n")
        items = [{"index": {"status": it, "error": {"type": "some_exception", "reason": "no"}}} for it in statuses]
        return Response(json.dumps({"errors": True, "items": items}), content_type="application/json")

    write(logs / "good.log", numbered(3)), write(logs / "bad.log", "fine\npoison\n")
    with Proxy(cluster_server.url) as proxy:
        proxy.answer, lens = answer, lens_on(url=proxy.url)
        assert lens.ingest(logs).problems == [(str(logs / "bad.log"), "the store refused line 2: some_exception: no")]
        assert [len(it) // 2 for it in bulks] == [5, 5, 1, 1]
        proxy.answer = lambda request, forward: forward()
        assert (lens.ingest(logs).unchanged, lens.count()) == (1, 5)


def test_a_commit_whose_answer_is_lost_counts_once(lens_on, logs, cluster_server):
    lost = []

    def answer(request, forward):
        response = forward()
        if "/_create/" in request.path and not lost:
            lost.append(response)
            return Response("", 502)
        return response

    with Proxy(cluster_server.url) as proxy:
        proxy.answer = answer
        (lens := lens_on(url=proxy.url)).ingest(write(logs / "a.log", "one\n"))
        with lens.store.reading() as stored:
            assert (len(lost), stored.sequence) == (1, 1)


def test_machines_with_the_same_paths_write_at_once_and_a_new_one_reads_the_folded_catalog(lens_on, logs):
    def feed(lens):
        for number in range(8):
            lens.ingest(logs / f"{number}.log")

    for number in range(8):
        write(logs / f"{number}.log", "the same line\n")
    threads = [threading.Thread(target=feed, args=[lens_on(name, machine=name)]) for name in ("one", "two")]
    with patch.object(journal, "_COMMITS_BETWEEN_FOLDS", 5):
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    fresh = lens_on("fresh", machine="two")
    assert (fresh.status().events, fresh.status().logs, fresh.ingest(logs).unchanged) == (16, 16, 8)


def test_one_daemon_alerts_on_what_another_feeds(lens_on, tmp_path, hook):
    settings = {"notify": {"hook": {"webhook": hook.url}}, "rules": [{"name": "boom", "query": "boom", "by": "log"}]}
    with DaemonProcess(lens_on("main").home) as main, DaemonProcess(lens_on("node", machine="node").home) as node:
        main.start(sources=[write(tmp_path / "a/a.log", "").parent], **settings)
        node.start(sources=[write(tmp_path / "b/b.log", "").parent], feed_only=True, **settings)
        for name in ("a/a.log", "b/b.log"):
            append(tmp_path / name, f"{stamp()} INFO [main] a.B: boom\n")
        eventually(lambda: len(hook.notices) >= 2)
        node.stop(), main.stop()
    assert sorted(notice["labels"]["log"] for notice in hook.notices) == ["a.log", "b.log"]


def test_pruning_that_is_cut_short_counts_nothing_twice(lens_on, logs, cluster_server, search_cluster):
    (lens := lens_on()).ingest(
        write(logs / "a.log", "".join(request(time=f"2025-{day}") for day in ("01-05", "02-05", "02-20")))
    )
    with patch.object(pruning, "_drop_whole_indices", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        lens.prune(older_than="2025-02-10")
    assert (lens.count(), lens.usage().rows()) == (1, [(None, 3, 300)])
    lens.prune(older_than="2025-02-10")
    assert (lens.count(), lens_on("other").usage().rows()) == (1, [(None, 3, 300)])
    assert [
        it["docs.count"]
        for it in cluster_server.ask("GET", f"/_cat/indices/{search_cluster['prefix']}-events-*?format=json")
    ] == ["1"]
    with pytest.raises(EmrlensError, match="cannot be pruned to a size"):
        lens.prune(max_size="1GB")


@pytest.mark.parametrize(
    ("months", "lost", "at_a_time"),
    [("123", 1, 1), ("123", 2, 1), ("123", 3, 1), ("121", 2, 1), ("123", 2, 6), ("213", 2, 6)],
)
def test_check_fills_in_one_index_of_several(lens_on, logs, cluster_server, search_cluster, months, lost, at_a_time):
    lens = lens_on()
    write(logs / "other.log", f"\n\n{request(time='2025-04-05')}\n\n{request(time='2025-06-05')}\n")
    write(logs / "a.log", "")
    events = [f"2025-0{month}-05 04:00:00,000 INFO [main] a.B: one\n\tmore\n\n" for month in months for _ in range(2)]
    for start in range(0, len(events), at_a_time):
        append(logs / "a.log", "".join(events[start : start + at_a_time]))
        lens.ingest(logs)
    whole = comparable(lens)
    assert lens.check() == ([], [], [])
    cluster_server.delete_indices(f"{search_cluster['prefix']}-events-2025.0{lost}")
    assert lens.check() == (["the cluster has lost events of 1 log"], [str(logs / "a.log")], [])
    assert (comparable(lens), lens.check()) == (whole, ([], [], []))
    lens.prune(older_than="2025-02-01")
    assert lens.check() == ([], [], [])


def test_a_copy_keeps_totals_and_goes_on_where_it_left_off(lens_on, logs, tmp_path):
    here = ingested(tmp_path / "home", write(logs / "a.log", request(time="2025-01-05") + request()))
    here.prune(older_than="2025-02-01")
    before = comparable(here)
    there = lens_on()
    assert (there.copy(), comparable(there)) == (1, before)
    append(logs / "a.log", request())
    there.ingest(logs), there.copy()
    assert there.usage().rows() == [(None, 3, 300)]


@pytest.mark.parametrize(
    ("login", "sent"),
    [
        ({"user": "a", "password": "${KEY}"}, f"Basic {b64encode(b'a:s3cret').decode()}"),
        ({"aws_region": "us-east-1"}, "AWS4-HMAC-SHA256 Credential=testing/"),
    ],
)
def test_opensearch_gets_the_login_over_verified_tls(opensearch, tmp_path, monkeypatch, login, sent):
    for name, value in {"KEY": "s3cret", "AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing"}.items():
        monkeypatch.setenv(name, value)
    with Proxy(opensearch.url, tls=certified(tmp_path / "ca.pem")) as proxy:
        configure(Lens(), store=login | {"url": proxy.url, "patience": "0s"})
        with pytest.raises(StoreError, match="cannot be reached") as refusal:
            Lens().count()
        assert (proxy.requests, "s3cret" in str(refusal.value)) == ([], False)
        configure(Lens(), store=login | {"url": proxy.url, "ca_file": str(tmp_path / "ca.pem")})
        assert Lens().count() == 0
    assert all(headers["authorization"].startswith(sent) for _, headers in proxy.requests)
    assert proxy.requests[-1][1]["user-agent"].startswith("opensearch-py")


def test_a_server_that_is_not_there_is_named_without_its_password():
    result = run("--store", f"http://me:s3cret@127.0.0.1:{free_port()}", "search")
    assert (result.returncode, "cannot be reached: Connection refused" in result.stderr, "s3cret" in result.stderr) == (
        2,
        True,
        False,
    )
