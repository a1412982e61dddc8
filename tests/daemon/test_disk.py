import ctypes
import errno
import gzip
import json
import os
import shutil
import signal
import subprocess
import threading
import time
import urllib.error
import urllib.request

import pytest
from helpers import EMRLENS, append, eventually, free_port, numbered, run, segments_of, stamp, texts, write
from prometheus_client.parser import text_string_to_metric_families

from emrlens.sources import watching


def has_rows(lens, count):
    eventually(lambda: lens.count() >= count)
    assert sorted(int(text.rpartition(" ")[2]) for text in texts(lens)) == list(range(count))


@pytest.mark.parametrize("source", ["", "a.log", "*.log", "**/*.log"])
def test_every_kind_of_rotation(daemon, lens, logs, source):
    log, rows = logs / "a.log", iter(range(0, 10_000, 100))

    def more():
        append(log, numbered(100, next(rows)))

    more()
    daemon.start(sources=[logs / source])
    more()
    log.rename(logs / "a.log.1")
    more()
    has_rows(lens, 300)
    more()
    shutil.copy(log, logs / "a.log.2")
    log.write_text("")
    more()
    has_rows(lens, 500)
    more()
    write(logs / "a.log.3.gz", gzip.compress(log.read_bytes()))
    log.unlink()
    (logs / "a.log.1").unlink()
    more()
    daemon.stop()
    has_rows(lens, 700)
    more()
    log.rename(logs / "a.log-20250301")
    more()
    daemon.start()
    has_rows(lens, 900)
    assert lens.status().problems == []


def test_new_folders_and_a_source_that_appears_or_is_replaced(daemon, lens, logs, tmp_path):
    daemon.start(sources=[logs / "later"])
    assert "FAILING" in eventually(lambda: "Source" in (said := run("status").stdout) and said)
    write(logs / "later/a/b/c.log", numbered(1))
    has_rows(lens, 1)
    write(tmp_path / "made/deep/d.log", numbered(1, 1)).parent.parent.rename(logs / "later/moved")
    has_rows(lens, 2)
    shutil.rmtree(logs / "later")
    write(logs / "later/e.log", numbered(1, 2))
    has_rows(lens, 3)
    append(logs / "later/e.log", numbered(1, 3))
    eventually(lambda: lens.count() == 4, 10)


def test_more_files_than_descriptors(daemon, lens, logs):
    daemon.start(sources=[logs], prefix=["sh", "-c", 'ulimit -n 100; exec "$@"', "-"])
    for start in (0, 600):
        for number in range(600):
            append(logs / f"{number % 150}/{number}x.log", numbered(1, start + number))
        has_rows(lens, start + 600)


def test_without_watches_it_rescans(daemon, lens, logs, tmp_path, monkeypatch):
    start_with("import watchdog.observers.inotify_c as c, ctypes, errno\nc.inotify_add_watch = lambda *_: ctypes.set_errno(errno.ENOSPC) * 0 - 1\n", tmp_path, monkeypatch)  # fmt: skip
    daemon.start(sources=[logs])
    write(logs / "a/b.log", numbered(2))
    eventually(lambda: lens.count() == 2, 10)
    assert "is rescanned, since it cannot be watched" in daemon.output


def test_a_watch_that_cannot_start_leaves_nothing_open(logs, monkeypatch):
    monkeypatch.setattr("watchdog.observers.inotify_c.inotify_add_watch", lambda *_: ctypes.set_errno(errno.ENOSPC) * 0 - 1)  # fmt: skip
    threads, watch = set(threading.enumerate()), watching.Watch(None)
    watch.keep_on(str(logs), recursive=True)
    assert (watch.is_on, set(threading.enumerate()) - threads) == (False, set())


def start_with(code, tmp_path, monkeypatch):
    """Run first in each new Python process."""
    write(tmp_path / "site/sitecustomize.py", code)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)


LIKE_MACOS = """
import platform
from watchdog.observers.inotify import InotifyEmitter
platform.system = lambda: "Darwin"
InotifyEmitter.queue_event = lambda *_: None
"""


def test_on_macos_it_does_not_wait_for_a_log_to_be_closed(daemon, lens, logs, tmp_path, monkeypatch):
    start_with(LIKE_MACOS, tmp_path, monkeypatch)
    append(logs / "a.log", numbered(1))
    daemon.start(sources=[logs])
    append(logs / "a.log", numbered(1, 1))
    assert eventually(lambda: lens.count() == 2, 10)


# Permissions would not stop root.
DENYING = """
import sys
def deny(event, arguments):
    if event in ("os.listdir", "os.scandir") and str(arguments[0]).rstrip("/").endswith("/private"):
        raise PermissionError(13, "Permission denied")
sys.addaudithook(deny)
"""


def test_a_folder_that_cannot_be_listed_does_not_stop_a_glob(daemon, lens, logs, tmp_path, monkeypatch):
    start_with(DENYING, tmp_path, monkeypatch)
    (logs / "private").mkdir()
    write(logs / "open/a.log", numbered(2))
    daemon.start(sources=[{"path": str(logs / "*/*.log"), "every": "1s"}])
    assert lens.count() == 2
    eventually(lambda: "private: permission denied" in daemon.output.lower())


def test_a_flood_of_events_switches_the_watch_off(logs):
    watch = watching.Watch(None)
    watch.keep_on(str(logs), recursive=True)
    assert (watch.is_on, watch.take(), watch.take()) == (True, None, set())

    def is_off():
        for number in range(2000):
            append(logs / f"{number % 2}.log", "a\n")
        watch.keep_on(str(logs), recursive=True)
        return not watch.is_on

    eventually(is_off)
    assert watch.take() is None


def test_reload_keeps_the_old_settings_when_the_new_are_bad(daemon, lens, logs, hook):
    for name in "ab":
        (logs / name).mkdir()
    daemon.start(sources=[logs / "a"])
    assert "already running" in run("daemon").stderr
    daemon.configure(sources=[logs / "b"], rulse=[])
    daemon.signal(signal.SIGHUP)
    eventually(lambda: "Did you mean rules?" in run("status").stdout)
    write(logs / "a/x.log", numbered(1))
    has_rows(lens, 1)
    daemon.configure(
        sources=[logs / "b"], notify={"hook": {"webhook": hook.url}}, rules=[{"name": "r", "query": "row"}]
    )
    daemon.signal(signal.SIGHUP)
    eventually(lambda: daemon.output.count("ready") + daemon.output.count("following") == 3)
    time.sleep(0.5)
    write(logs / "a/y.log", numbered(1, 9))
    write(logs / "b/z.log", numbered(1, 1))
    assert eventually(lambda: hook.notices)[0]["path"].endswith("z.log")
    daemon.stop()
    has_rows(lens, 2)
    assert "not running" in (said := run("status").stdout)
    assert "Failing" not in said


def test_health_metrics_and_a_dead_endpoint(daemon, lens, logs):
    def get(path):
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}").read().decode()  # fmt: skip

    port, dead = free_port(), {"dead": {"webhook": f"http://127.0.0.1:{free_port()}/"}}
    daemon.start(sources=[logs], port=port, notify=dead, rules=[{"name": "r", "query": "row"}])
    assert json.loads(get("/health"))["sources"][0]["lag_seconds"] < 5
    write(logs / "a.log", numbered(3))
    eventually(lambda: "dead: 1 message not delivered: Connection refused" in run("status").stdout)
    assert "dead, firing: not delivered after" in run("alerts", "list").stdout
    with pytest.raises(urllib.error.HTTPError, match="503"):
        get("/health")
    samples = {(it.name, *it.labels.values()): it.value for family in text_string_to_metric_families(get("/metrics")) for it in family.samples}  # fmt: skip
    assert [samples[key] for key in (("emrlens_events_total", str(logs)), ("emrlens_alerts_firing", "r"), ("emrlens_notices_waiting", "dead"))] == [3, 1, 1]  # fmt: skip


def test_silences_from_the_command_line(daemon, lens, logs, hook):
    daemon.start(sources=[logs], notify={"hook": {"webhook": hook.url}}, rules=[{"name": "r", "query": "row"}])
    assert "r is silenced until" in run("alerts", "silence", "r", "--for", "2h").stdout
    write(logs / "a.log", numbered(1))
    assert [it.held for it in eventually(lens.alerts().history)] == ["silenced"]
    assert hook.posts == []
    run("alerts", "silence", "r", "--for", "0s")
    eventually(lambda: hook.notices)


def test_it_compacts_and_prunes_by_itself(daemon, lens, logs):
    for number in range(12):
        append(logs / "a.log", f"{stamp()} INFO row {number}\n")
        lens.ingest(logs)
    lens.ingest(write(logs / "old.log", numbered(5, 100)))
    assert (len(segments_of(lens)), lens.count()) == (13, 17)
    daemon.start(sources=[logs], retention={"older_than": "30d"})
    eventually(lambda: len(segments_of(lens)) == 2)  # The newest is left as it is.
    has_rows(lens, 12)


def test_once_sends_what_would_have_waited(daemon, logs, hook):
    now = stamp().replace(" ", "T").replace(",", ".")
    write(logs / "steps/s-1/controller", f"{now}Z INFO Ensure step\n{now}Z WARN Step failed with exitCode 1\n")
    daemon.configure(sources=[logs], notify={"hook": {"webhook": hook.url}}, alerts={"wait": "1h"})
    assert [run("daemon", "--once").returncode for _ in range(2)] == [0, 0]
    assert [it["rule"] for it in hook.notices] == ["failed-run"]


def test_the_live_tail_shows_each_line_once(daemon, logs):
    append(logs / "a.log", numbered(3))
    append(logs / "b.log", numbered(1, 7))
    daemon.start(sources=[logs])
    command = [*EMRLENS, "search", "row", "--follow", "--limit", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, cwd=logs) as tail:
        try:
            assert tail.stdout.readline().startswith("b.log:1:")
            for name, text, start in (("b", "\tmore\n", "b.log:2:\tmore"), ("a", "25/03/01 04:00:00 INFO other\n" + numbered(1, 8), "a.log:5:"), ("b", numbered(1, 9), "b.log:3:")):  # fmt: skip
                append(logs / f"{name}.log", text)
                assert tail.stdout.readline().startswith(start)
        finally:
            tail.send_signal(signal.SIGINT)
        assert tail.communicate(timeout=10)[0] == ""
