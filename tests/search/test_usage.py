import shutil

import postgres_server
import psycopg
import pytest
from helpers import ROOT, append, configure, request, rows_of, run, write

from emrlens import EmrlensError, QueryError

pytestmark = pytest.mark.every_store

RTMP = "#Fields: date time x-edge-location c-ip x-event sc-bytes x-cf-status cs-uri-stem\n2025-03-01\t04:00:00\tFRA2\t10.0.0.1\tplay\t999\tOK\t/x\n"


@pytest.fixture
def cdn(lens, logs):
    configure(lens, usage={"account": "^/([^/]+)/"})
    twice = request("/acme/a.png?v=1", 100, "2025-02-28T23:30", referrer="https://Shop.example/x") * 2
    others = (
        request("/acme/a.png?v=2", 50, "2025-03-01T12:00", 206)
        + request("/bolt/b.js", 7, "2025-03-02T00:00")
        + request("/robots.txt", "-")
    )
    lens.ingest(
        write(logs / "a.log", twice + others), write(logs / "app.log", '{"time": "2025-03-01T04:00:00Z", "bytes": 5}\n')
    )
    return lens


def check_sums(lens):
    assert lens.usage().rows() == [("acme", 3, 250), ("bolt", 1, 7), (None, 1, 0)]
    assert lens.usage("account:acme", by="month,asset").rows() == [
        ("2025-02", "/acme/a.png", 2, 200),
        ("2025-03", "/acme/a.png", 1, 50),
    ]
    assert lens.usage("account:acme", by="day", timezone="Asia/Kolkata").rows() == [("2025-03-01", 3, 250)]
    assert lens.usage(by="referring_site,agent", until="2025-03-01").rows() == [("shop.example", "curl", 2, 200)]
    assert lens.usage("status:206", since="2025-03-01").rows() == [("acme", 1, 50)]


def test_sums(cdn):
    check_sums(cdn)
    assert "257 bytes" in run("usage").stdout


@pytest.mark.parametrize("before", ["2025-03-01", "2026-01-01"])
def test_totals_outlive_the_events_and_count_once(cdn, logs, before):
    assert cdn.prune(older_than=before).events
    shutil.copy(logs / "a.log", logs / "a.log.1")
    cdn.ingest(logs)
    check_sums(cdn)
    for query, by in (("*", "client"), ("curl", "day")):
        with pytest.raises(QueryError, match="were pruned"):
            cdn.usage(query, by=by)
    assert cdn.usage(by="client", since="2026-01-01").is_empty()


def test_rtmp_is_refused_by_name(cdn, logs):
    cdn.ingest(write(logs / "stream.log", RTMP))
    result = run("usage", "--csv")
    assert (result.returncode, result.stdout.splitlines()[1]) == (1, "acme,3,250")
    assert "stream.log is left out: this is an RTMP log" in result.stderr
    assert run("usage", "log:stream.log").returncode == 2
    with pytest.raises(EmrlensError, match="RTMP"):
        cdn.usage()


def test_a_table_in_postgresql_stays_right_when_repeated_and_after_late_logs(cdn, logs):
    with postgres_server.running() as url, psycopg.connect(url, autocommit=True) as database:

        def exported():
            result = run("usage", "--to", url)
            assert result.returncode == 0, result.stderr
            assert postgres_server.PASSWORD not in result.stdout + result.stderr
            return database.execute(
                "SELECT account, day::text, requests, bytes FROM emrlens_usage ORDER BY 2, 1"
            ).fetchall()

        rest = [("acme", "2025-03-01", 1, 50), (None, "2025-03-01", 1, 0), ("bolt", "2025-03-02", 1, 7)]
        assert exported() == exported() == [("acme", "2025-02-28", 2, 200), *rest]
        cdn.prune(older_than="2025-03-01")
        append(logs / "late.log", request("/acme/c", 2**40, "2025-02-28T10:00"))
        cdn.ingest(logs)
        assert exported() == [("acme", "2025-02-28", 3, 2**40 + 200), *rest]
        assert "do not fit" in run("usage", "--by", "asset", "--to", url).stderr
        refused = run("usage", "--to", url.replace(postgres_server.PASSWORD, "wrong-word"))
        assert (refused.returncode, "wrong-word" in refused.stderr) == (2, False)


@pytest.mark.every_store("embedded")
def test_the_worked_example(tmp_path):
    example = ROOT / "examples/cdn-billing"
    assert run("--config", example / "emrlens.yaml", "ingest", example / "logs").returncode == 0
    rows = rows_of("--config", example / "emrlens.yaml", "usage", "--by", "account,month")
    shown = run("--config", example / "emrlens.yaml", "usage", "--by", "account,month").stdout
    assert [row["account"] for row in rows] == ["bolt", "acme", None]
    assert shown in (ROOT / "docs/usage.md").read_text()
