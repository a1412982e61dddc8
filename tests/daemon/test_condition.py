import os
import signal
import time
from contextlib import suppress

import requests
from helpers import append, eventually, free_port, run, stamp, write

from emrlens.daemon import condition


def takes_the_place_of(draft):
    with suppress(FileExistsError):
        draft.mkdir()
    return draft.is_dir()


def test_a_daemon_that_cannot_record_its_state_is_shown_as_failing(lens, logs, daemon, monkeypatch):
    monkeypatch.setattr(condition, "_STALE_SECONDS", 2)
    daemon.start(sources=[write(logs / "a.log", "a\n").parent], port=(port := free_port()))
    eventually(lambda: lens.daemon_status().sources)
    eventually(lambda: takes_the_place_of(lens.state_folder / "daemon.new"))
    eventually(lambda: "cannot be written" in lens.daemon_status().errors.get("status", ""))
    health = requests.get(f"http://127.0.0.1:{port}/health", timeout=10)
    assert (health.status_code, "cannot be written" in health.json()["errors"]["status"]) == (503, True)
    assert lens.daemon_status().is_running
    (lens.state_folder / "daemon.new").rmdir()
    eventually(lambda: not lens.daemon_status().errors)
    daemon.signal(signal.SIGSTOP)
    eventually(lambda: "stuck" in lens.daemon_status().errors.get("status", ""))
    daemon.kill()
    assert (lens.daemon_status().is_running, lens.daemon_status().errors) == (False, {})


def test_a_full_disk_is_named(lens, logs, daemon, monkeypatch):
    daemon.start(sources=[write(logs / "a.log", "a\n").parent])
    daemon.stop()
    monkeypatch.setattr(os, "statvfs", lambda _: os.statvfs_result((4096, 4096, 900, 0, 0, 99, 50, 50, 0, 255)))
    assert "is full" in lens.daemon_status().errors["disk"]


def test_a_source_in_another_zone_is_named_once_and_is_not_silent(lens, logs, daemon):
    logs.mkdir(exist_ok=True)
    daemon.start(sources=[logs], rules=[{"name": "quiet", "query": "beat", "silence": "3s"}])
    for _ in range(14):
        append(logs / "a.log", f"{stamp(time.time() - 9 * 3600)} INFO app: beat\n")
        append(logs / "utc.log", f"{stamp()} INFO app: other\n")
        time.sleep(0.5)
    assert lens.alerts().history() == []
    remark = f"its stamps are 9 hours behind the clock, as in {logs}/a.log. If it writes local time, set timezone: "
    assert remark in run("status").stdout
    assert daemon.output.count(remark) == 1
    append(logs / "a.log", f"{stamp()} INFO app: beat\n")
    eventually(lambda: lens.daemon_status().sources[0].clock is None)
