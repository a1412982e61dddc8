import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import polars as pl
import pytest
from helpers import (
    EMRLENS,
    append,
    comparable,
    configure,
    eventually,
    found_in_store,
    ingested,
    numbered,
    request,
    run,
    stamp,
    stored,
    texts,
    write,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from emrlens import Lens
from emrlens.demo import write_demo
from emrlens.store.cluster import bulk

every_store = pytest.mark.every_store
LAYOUT = "%d{dd.MM.yyyy HH:mm:ss} | %p | %m%n"
OWN = "01.03.2025 04:00:07 | ERROR | failed\nwith details\n\nand more\n01.03.2025 04:00:08 | INFO | next\nits details\n"
LINES = [*OWN.splitlines(True), numbered(1), "\tat a.B.c(B.java:1)\n", "Caused by: java.lang.Error\n", "é\r\n"]


class KilledError(Exception):
    pass


@contextmanager
def nothing_masked():
    with patch("emrlens.parsers.events.mask_secrets", lambda texts, *_: texts):
        yield


@every_store
def test_the_same_rules_give_the_same_events(lens, logs):
    write_demo(logs)
    write(logs / "syslog", "Dec 31 23:59:59 edge cron[1]: old\n\n\nprinted\n", "2026-01-01")
    write(logs / "access.log", request())
    lens.ingest(logs)
    append(logs / "syslog", "appended\n")
    lens.ingest(logs)
    before = stored(lens)
    assert lens.reindex().events == before.height
    assert stored(lens).equals(before)
    assert lens.check(dry_run=True) == ([], [], [])


@every_store
def test_a_new_layout_reaches_stored_events_and_their_file_goes_on(lens, logs, tmp_path):
    lens.ingest(write(logs / "app.log", OWN))
    assert (lens.count(), lens.status().outdated_logs) == (5, 0)
    configure(lens, layouts=[LAYOUT])
    assert "emrlens reindex" in run("status").stdout
    assert run("reindex").returncode == 0
    assert (stored(lens)["level"].to_list(), lens.status().outdated_logs) == (["ERROR", "INFO"], 0)
    append(logs / "app.log", "and the rest\n")
    lens.ingest(logs)
    assert texts(lens)[1:] == ["01.03.2025 04:00:08 | INFO | next\nits details\nand the rest"]


@settings(max_examples=25)
@given(st.lists(st.sampled_from(LINES), min_size=1, max_size=12), st.integers(1, 300), st.booleans())
def test_a_reindex_at_any_moment_equals_an_ingest_under_the_new_rules(lines, length, is_added):
    text = "".join(lines).encode()
    with TemporaryDirectory() as folder:
        lens, fresh = Lens(f"{folder}/home"), Lens(f"{folder}/fresh")
        configure(lens, layouts=[] if is_added else [LAYOUT])
        lens.ingest(write(Path(folder, "app.log"), text[:length]))
        for one in (lens, fresh):
            configure(one, layouts=[LAYOUT] if is_added else [])
        lens.reindex()
        for one in (lens, fresh):
            one.ingest(write(Path(folder, "app.log"), text + b"end\n"))
        assert comparable(lens) == comparable(fresh)


@every_store("embedded", "in-files")
def test_a_secret_leaves_every_file_of_the_store(lens, logs):
    configure(lens, sources=[str(logs)], rules=[{"name": "refused", "query": "refused", "by": ["message"]}])
    assert run("daemon", "--once").returncode == 0
    with nothing_masked():
        for number in range(3):
            append(logs / "app.log", f"{stamp()} ERROR a.B: refused {number} with password=hunterhunter\n")
            lens.ingest(logs)
    assert run("daemon", "--once").returncode == 0
    assert "hunterhunter" in lens.alerts().history()[0].message["text"]
    assert lens.reindex().problems == []
    assert not found_in_store(lens, "hunterhunter")
    assert (lens.count("password=***"), len(lens.alerts().history())) == (3, 3)


@every_store
def test_no_rule_sees_an_event_again_and_none_misses_one(lens, logs):
    configure(lens, sources=[str(logs)], rules=[{"name": "refused", "query": "refused", "by": ["line"]}])
    for _ in range(2):
        append(logs / "app.log", f"{stamp()} ERROR a.B: refused\n{stamp()} INFO a.B: next\n")
        lens.ingest(logs)
        lens.reindex()
        assert run("daemon", "--once").returncode == 0
    assert [alert.message["count"] for alert in lens.alerts().history()] == [1, 1]


@every_store
def test_what_was_pruned_stays_away_and_the_rest_stays(lens, logs):
    text = "2025-03-05 04:00:00 INFO late\n2025-03-01 04:00:00 INFO early\n2025-03-06 04:00:00 INFO last\n"
    lens.ingest(write(logs / "app.log", text))
    lens.prune(older_than="2025-03-02")
    lens.reindex()
    lens.ingest(write(logs / "app.log", text + "2025-03-07 04:00:00 INFO added\n"))
    assert stored(lens).select("line", "message").rows() == [(1, "late"), (3, "last"), (4, "added")]


def test_kill_9_loses_nothing_and_the_next_run_goes_on(lens, logs):
    content = numbered(200_000)
    for number in range(12):
        write(logs / f"{number}.log", content)
    lens.ingest(logs)
    progress = lens.home / "store/reindex.progress"
    with subprocess.Popen([*EMRLENS, "reindex", "--workers", "1"], stderr=subprocess.DEVNULL) as process:
        eventually(lambda: progress.exists() and progress.read_text())
        process.kill()
    assert (lens.count(), lens.status().is_reindex_due) == (2_400_000, True)
    assert 0 < lens.reindex().logs < 12
    assert (lens.count(), lens.count("line:1"), lens.status().is_reindex_due) == (2_400_000, 12, False)


@every_store("cluster")
@pytest.mark.parametrize("is_added", [False, True])
@pytest.mark.parametrize("requests", range(6))
def test_a_search_cluster_loses_no_line_wherever_a_reindex_is_killed(lens, logs, tmp_path, requests, is_added):
    fresh, send, sent = Lens(tmp_path / "fresh"), bulk.send, []

    def send_until_killed(connection, items, **options):
        for item in items:
            if len(sent) == requests:
                raise KilledError
            sent.append(send(connection, pl.Series([item]), **options))
        return {}

    configure(lens, layouts=[] if is_added else [LAYOUT])
    lens.ingest(write(logs / "app.log", OWN))
    for one in (lens, fresh):
        configure(one, layouts=[LAYOUT] if is_added else [])
    with patch.object(bulk, "send", send_until_killed), suppress(KilledError):
        lens.reindex()
    lens = Lens()
    lens.reindex()
    assert comparable(lens) == comparable(ingested(fresh.home, logs))
