import html
import io
import os
import re
import signal
import subprocess
import sys
import threading
import time

import polars as pl
import pytest
import requests
from helpers import append, configure, eventually, free_port, numbered, request, rows_of, run, stamp, write
from web_server import serving

from emrlens import deadlines
from emrlens.demo import write_demo
from emrlens.exceptions import TooSlowError


@pytest.fixture
def demo(lens, logs):
    write_demo(logs)
    configure(
        lens, usage={"account": "^/([^/]+)/", "accounts": {"acme": {"cap": "1kB"}}}, searches={"bad": "level:ERROR"}
    )
    lens.ingest(write(logs / "access.log", request(size=850)).parent)


@pytest.mark.every_store
@pytest.mark.usefixtures("demo")
def test_it_answers_as_the_commands_do_and_every_link_leads_somewhere(site):
    found = site.api("search", q="level:>=WARN", limit=1000)
    assert (found["events"][::-1], found["total"]) == (rows_of("search", "level:>=WARN"), len(found["events"]))
    for name in ("errors", "patterns", "frequency", "usage"):
        assert [it.keys() for it in site.api(name, limit=0)["rows"]] == [it.keys() for it in rows_of(name)]
    [failed] = site.api("runs", outcome="failed")["runs"]
    assert site.api(f"runs/{failed['id']}")["run"]["cause"] == rows_of("why")[0]["runs"][-1]["cause"]
    assert pl.read_parquet(io.BytesIO(site.get("/api/export?format=parquet&q=saved:bad").content)).height == len(
        rows_of("search", "saved:bad")
    )
    waiting, kinds = (
        ["/", "/search?q=*|stats count by level,bin(1m)", "/alerts/try?q=Error&by=step", "/usage?by=asset,day"],
        set(),
    )
    while waiting:
        page = site.get(address := waiting.pop())
        assert page.status_code == 200, address
        assert not re.search('class="mistake"[^>]*>(?!<|there is nothing to compare)', page.text), address
        for link in map(
            html.unescape, re.findall(r'(?:href|src|data-load|data-fetch|data-from)="(/[^"#]*)', page.text)
        ):
            if (kind := re.sub(r"(?<!view)=[^&]*|[0-9a-f]{12}", "", link)) not in kinds:
                kinds.add(kind), waiting.append(link)
    assert len(kinds) > 30


@pytest.mark.every_store
def test_a_cursor_repeats_and_skips_nothing_while_events_arrive(site, lens, logs):
    lens.ingest(write(logs / "a.log", numbered(130)), write(logs / "b.log", numbered(130)))
    seen, cursor = [], ""
    while cursor is not None:
        page = site.api("search", q="row", limit=37, cursor=cursor)
        seen, cursor = seen + [(it["log"], it["line"]) for it in page["events"]], page["next"]
        lens.ingest(write(logs / f"{len(seen)}.log", f"{stamp()} INFO [m] a.B: row\n"))
    assert sorted(seen) == [(log, line) for log in ("a.log", "b.log") for line in range(1, 131)]
    assert site.api("search", q="log:a.log | sort -line | fields line", limit=2, cursor="2")["events"] == [
        {"line": 128},
        {"line": 127},
    ]


def test_the_tail_gives_each_new_event_once(site, lens, logs):
    cursor = site.api("tail", q="row")["cursor"]
    for start in (0, 2):
        append(logs / "a.log", numbered(2, start))
        lens.ingest(logs)
        assert [it["line"] for it in site.api("tail", q="row", cursor=cursor)["events"]] == [start + 1, start + 2]


@pytest.mark.usefixtures("demo")
def test_no_request_makes_it_read_a_file(site, logs):
    secret = write(logs.parent / "other/stderr", "java.lang.Error: not ingested\n")
    for address in (
        f"/log?path={secret}",
        f"/api/log?path={secret}",
        f"/runs/{secret.parent}",
        "/static/%2e%2e/server.py",
    ):
        answer = site.get(address)
        assert (answer.status_code, "not ingested" in answer.text) == (404, False)


def test_other_hosts_and_origins_are_refused(site):
    assert "script-src 'self'" in site.get("/").headers["content-security-policy"]
    assert "Nothing is stored yet" in site.get("/").text
    assert site.get("/api/status", headers={"host": "evil.example"}).status_code == 400
    for headers in ({"origin": "http://evil.example"}, {"origin": "null"}, {"sec-fetch-site": "cross-site"}):
        assert site.post("/api/silences", json={"pattern": "*"}, headers=headers).status_code == 403
    assert site.api("silences") == {"silences": {}}
    assert site.get("/", headers={"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}).ok


def test_a_token_is_needed_beyond_this_machine_and_then_for_everything():
    refused = run("serve", "--host", "192.0.2.1")
    assert (refused.returncode, "needs a token" in refused.stderr) == (2, True)
    with serving(os.environ | {"EMRLENS_TOKEN": "s3cret"}) as site:
        assert [site.get(it).status_code for it in ("/api/search", "/openapi.json")] == [401, 401]
        assert site.get("/api/search", headers={"authorization": "Bearer s3cret"}).ok
        form = site.get("/errors?q=x").url.removeprefix(site.url)
        assert site.post(form, data={"token": "wrong"}).status_code == 401
        assert site.post(form, data={"token": "s3cret"}).url == f"{site.url}/errors?q=x"
        assert site.post("/login?next=//evil.example", data={"token": "s3cret"}).url == f"{site.url}/"


def test_a_heavy_query_is_cut_off(lens, logs):
    configure(lens, web={"timeout": "0.01s"})
    lens.ingest(write(logs / "a.log", numbered(300_000)))
    with serving(os.environ) as site:
        answer = site.get("/api/search", params={"q": "* | top message"})
    assert (answer.status_code, "took more than 0.01 s" in answer.json()["error"]) == (503, True)


def test_slow_work_waits_for_its_lane_and_quick_work_does_not(monkeypatch):
    def slow():
        time.sleep(0.06)
        deadlines.check()

    monkeypatch.setattr(deadlines, "_QUICK_SECONDS", 0.05)
    full = threading.Semaphore(0)
    deadlines.Budget(0.2, full).spend_on(deadlines.check)
    with pytest.raises(TooSlowError):
        deadlines.Budget(0.2, full).spend_on(slow)


def test_the_daemon_serves_the_pages_and_its_alerts_link_to_them(daemon, logs, hook):
    settings = {"notify": {"hook": {"webhook": hook.url}}, "rules": [{"name": "boom", "query": "boom", "by": "log"}]}
    daemon.start(sources=[logs], web={"port": free_port()}, **settings)
    append(logs / "a.log", f"{stamp()} INFO [main] a.B: boom went the step\n")
    url = eventually(lambda: hook.notices)[0]["url"]
    eventually(lambda: "Serving" in daemon.output)
    assert "went the step" in requests.get(url).text
    assert "delivered" in eventually(lambda: requests.get(url.partition("/search")[0] + "/alerts").text)
    daemon.stop()
    with pytest.raises(requests.ConnectionError):
        requests.get(url)


@pytest.mark.usefixtures("demo")
def test_schemathesis_finds_no_server_error(site, tmp_path):
    options = (
        "--checks",
        "not_a_server_error",
        "--max-examples",
        "30",
        "--seed",
        "1",
        "--phases",
        "examples,coverage,fuzzing",
    )
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{site.url}/openapi.json", *options]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, "passed" in result.stdout) == (0, True), result.stdout[-6000:] + result.stderr


def test_a_stopped_server_leaves_every_commit_in_the_catalog(lens, logs):
    lens.ingest(write(logs / "a.log", "one\n"))
    with serving(os.environ | {"EMRLENS_HOME": str(lens.home)}, stop=signal.SIGTERM) as site:
        assert site.api("search")["total"] == 1
        lens.ingest(write(logs / "b.log", "two\n"))
        assert site.api("search")["total"] == 2
        site.api("runs")  # until then, it may be reading in the background
    assert [it.name for it in lens.home.rglob("catalog.*")] == ["catalog.sqlite"]


@pytest.mark.usefixtures("demo")
def test_a_folder_that_is_read_as_a_regex_gets_a_hint_everywhere(site):
    for name in ("search", "errors", "patterns", "frequency", "fields", "usage", "tail", "check"):
        assert site.api(name, q="/data/")["hints"][0].endswith('write "/data/"'), name
    assert "was read as a regex" in site.get("/api/export?q=/data/").headers["emrlens-hints"]
    for path in ("/search", "/errors", "/usage"):
        assert site.get(f"{path}?q=/data/").text.count("was read as a regex") == 1, path


def test_lines_that_are_not_billed_and_very_large_sums_are_shown(lens, logs, site):
    lens.ingest(write(logs / "access.log", request(size=2**62 + 1) * 2 + "cut short\n"))
    answer = site.api("usage")
    assert answer["unbilled"] == [{"path": str(logs / "access.log"), "lines": 1, "first_line": 3}]
    assert answer["rows"][0]["bytes"] == 2**63 + 2
    assert "1 line not billed, from line 3" in site.get("/usage").text
    assert f"{2**63 + 2:,}" in site.get("/search?q=*|stats sum(bytes) by bin(1m)").text
    assert f"{2**63 + 2:,} bytes" in run("usage").stdout
