import gzip
import json
import random
import shlex

import pytest
from helpers import CORPUS, SHARED, needs_corpus, run, stamp
from rule_bench import told

pytestmark = pytest.mark.every_store

APPLICATION = "application_1740801000000_0007"
MASTER = f"j-1/containers/{APPLICATION}/container_1740801000000_0007_01_000001"
TRACEBACK = 'Traceback (most recent call last):\n  File "orders.py", line 9, in <module>\nFeedNotReady: stock\n'
TRACE = "failed\njava.lang.IllegalStateException: no stock\n\tat shop.Orders.take(Orders.java:9)"
FAILED, SUCCEEDED = "WARN Step failed with exitCode 1", "INFO Step succeeded"


def controller(watch, name, *, took=None, end=None, ago=0):
    def line(before, text):
        return f"{stamp(watch.now - ago - before).replace(' ', 'T').replace(',', '.')}Z {text}\n"

    start = (
        line(took or 0, "INFO Ensure step") + "INFO startExec 'hadoop jar command-runner.jar spark-submit orders.py'\n"
    )
    return {f"j-1/steps/{name}/controller": start * (took is not None) + line(0, end) * bool(end)}


def test_a_failed_step_waits_for_its_cause_and_resolves_when_it_next_succeeds(watch):
    watch.start(wait="5m")
    assert watch.arrive(controller(watch, "s-1", took=60, end=FAILED)) == watch.after(200) == []
    [notice] = watch.arrive({"j-1/steps/s-1/stderr": TRACEBACK})
    assert (notice["text"], notice["frame"], notice["severity"]) == ("FeedNotReady: stock", "orders.py, line 9, in <module>", "critical")  # fmt: skip
    assert "FeedNotReady" in run(*shlex.split(notice["command"])[1:]).stdout
    watch.start(wait="5m")
    assert watch.after(3000) == watch.arrive(controller(watch, "s-0", took=5, end=SUCCEEDED, ago=9000)) == []
    assert told(watch.arrive(controller(watch, "s-2", took=5, end=SUCCEEDED)), "state", "alert") == [("resolved", notice["alert"])]  # fmt: skip


def test_the_wait_is_bounded_and_a_better_cause_follows(watch):
    watch.start(wait="5m")
    watch.arrive(controller(watch, "s-1", took=60, end=FAILED))
    [first] = watch.after(301)
    assert (first["confidence"], bool(first["missing"])) == ("low", True)
    watch.after(600)
    notices = watch.arrive({"j-1/steps/s-1/stderr": TRACEBACK}) + watch.after(7200)
    assert told(notices, "state", "alert", "text") == [("updated", first["alert"], "FeedNotReady: stock")]


def test_a_step_that_outlives_a_failed_job_is_not_called_failed(watch):
    watch.start()
    job = "job_1740801000000_0007"
    syslog = {
        "j-1/steps/s-1/syslog": watch.lines(f"Running job: {job}", f"Job {job} failed with state FAILED due to: NA")
    }
    assert watch.arrive(controller(watch, "s-1", took=60) | syslog) == watch.after(600) == []
    assert watch.arrive(controller(watch, "s-1", end=SUCCEEDED)) == watch.after(7200) == []


@pytest.mark.parametrize(
    ("files", "title"),
    [
        ({f"{MASTER}/stderr": "25/03/10 12:00:00 INFO AM: Final app status: FAILED, exitCode: 1\n", f"{MASTER}/stdout": TRACEBACK}, f"Application {APPLICATION} failed on j-1"),
        ({"j-1/node/i-0a1b2c3d4e/bootstrap-actions/1/controller": "2025-03-10T12:00:00.000Z INFO waitProcessCompletion ended with exit code 127\n", "j-1/node/i-0a1b2c3d4e/bootstrap-actions/1/stderr": "setup.sh: line 3: pipx: command not found\n"}, "Bootstrap action bootstrap-1 failed on j-1"),
        ({"applications/00a/jobs/00b/SPARK_DRIVER/stdout": TRACEBACK}, "Job 00b failed on 00a"),
        ({"submit.log": f"25/03/10 12:00:00 INFO Client: Submitted application {APPLICATION}\n25/03/10 12:00:00 INFO Client: \n\t diagnostics: Path does not exist: s3://b/in\n\t final status: FAILED\n"}, f"Application {APPLICATION} failed"),
    ],
)  # fmt: skip
def test_other_kinds_of_run(watch, files, title):
    watch.start()
    [notice] = watch.arrive(files) + watch.after(7200)
    assert (notice["title"].partition(": ")[0], notice["confidence"]) == (title, "high")
    assert notice["text"] in " ".join(run(*shlex.split(notice["command"])[1:]).stdout.split())


def test_a_spark_event_log_that_ends_in_failure_waits_for_the_next_attempt(watch):
    def event_log(attempt, result):
        now = int(watch.now * 1000)
        records = [
            {"Event": "SparkListenerLogStart", "Spark Version": "3.5.1"},
            {"Event": "SparkListenerApplicationStart", "App Name": "orders", "App ID": APPLICATION, "Timestamp": now},
            {"Event": "SparkListenerJobEnd", "Job ID": 0, "Completion Time": now, "Job Result": result},
            {"Event": "SparkListenerApplicationEnd", "Timestamp": now},
        ]
        return {f"{APPLICATION}_{attempt}": "".join(json.dumps(it, separators=(",", ":")) + "\n" for it in records)}

    watch.start(wait="90s")
    failure = {"Result": "JobFailed", "Exception": {"Message": "java.lang.OutOfMemoryError: Java heap space"}}
    assert watch.arrive(event_log(1, failure)) == watch.after(80) == []
    assert told(watch.after(20), "rule") == ["failed-run"]


def troubled_step(watch):
    """Returns the logs of a running step with a failed attempt and a trace, as they are before its end."""
    report = f"Diagnostics report from attempt_1740801000000_0007_m_000000_0: Error: {TRACE[7:]}"
    submitted = {"j-1/steps/s-1/syslog": watch.lines(f"Submitted application {APPLICATION}")}
    master = {f"{MASTER}/syslog": watch.lines(report), f"{MASTER}/stdout": TRACEBACK}
    return controller(watch, "s-1", took=60) | submitted | master


@pytest.mark.parametrize("seconds", [0, 3, 100, 128])
def test_a_step_that_fails_after_its_attempts_is_one_alert(watch, seconds):
    watch.start()
    notices = watch.arrive(troubled_step(watch)) + watch.after(seconds)
    notices += watch.arrive(controller(watch, "s-1", end=FAILED)) + watch.after(7200)
    assert told(notices, "rule", "state") == [("failed-run", "firing")]


def test_attempts_are_sent_once_their_step_has_outlived_the_hold(watch):
    watch.start()
    assert watch.arrive(troubled_step(watch)) == watch.after(125) == []
    assert told(watch.after(10), "rule") == ["failed-attempts"]
    assert told(watch.arrive(controller(watch, "s-1", end=FAILED)) + watch.after(7200), "rule") == ["failed-run"]


@pytest.mark.parametrize("change", [{"enabled": False}, {"notify": []}])
def test_attempts_are_not_left_to_a_rule_that_would_not_reach_their_notifier(watch, change):
    watch.start({"name": "failed-run"} | change)
    notices = watch.arrive(troubled_step(watch)) + watch.arrive(controller(watch, "s-1", end=FAILED))
    assert told(notices + watch.after(10), "rule") == ["failed-attempts"]


def test_five_thousand_attempts_that_fail_alike_are_one_message(watch):
    def reports(numbers, said):
        return watch.lines(
            *(f"Diagnostics report from attempt_1740801000000_0007_m_{n:06}_0: Error: {said}" for n in numbers)
        )

    watch.start(hold="0s")
    for start in range(0, 5000, 1000):
        assert (
            watch.arrive({f"{MASTER}/syslog": reports(range(start, start + 1000), TRACE[7:])}) == watch.after(3) == []
        )
    assert told(watch.after(60), "rule", "count", "frame") == [
        ("failed-attempts", 5000, "shop.Orders.take(Orders.java:9)")
    ]
    watch.arrive({f"{MASTER}/syslog": reports([5000], TRACE[7:]) + reports([5001], "Java heap space")})
    assert told(watch.after(60), "count", "category") == [(1, "memory")]
    assert [it.message["count"] for it in watch.lens.alerts().history()] == [5001, 1]


def test_a_trace_alerts_when_its_group_is_new_and_when_it_returns(watch):
    watch.start()
    notices = watch.arrive(watch.lines(TRACE, TRACE, level="ERROR")) + watch.after(1)
    assert told(notices, "title", "count") == [("New error in app.log: java.lang.IllegalStateException", 2)]
    for _ in range(3):
        assert watch.after(6 * 86_400) == watch.arrive(watch.lines(TRACE, level="ERROR")) == []
    watch.after(8 * 86_400)
    [back] = watch.arrive(watch.lines(TRACE, level="ERROR")) + watch.after(1)
    assert back["title"].startswith("Error is back")


@pytest.mark.parametrize("pause", [0.1, 5])
def test_a_trace_that_is_written_line_by_line_is_one_alert(watch, pause):
    watch.start()
    notices = []
    for text in (watch.lines(TRACE, level="ERROR"), "\tat shop.Main.main(Main.java:1)\n", "Caused by: java.io.IOException: x\n"):  # fmt: skip
        notices += watch.arrive(text) + watch.after(pause)
    assert told(notices + watch.after(60), "count") == [1]


def test_a_step_that_runs_three_times_as_long_as_usual(watch):
    watch.start()
    for day in (1, 2, 3):
        watch.arrive(controller(watch, f"s-{day}", took=600, end=SUCCEEDED, ago=day * 86_400), live=False)
    assert watch.arrive(controller(watch, "s-4", took=0)) == watch.after(1790) == []
    assert told(watch.after(9000), "title") == ["Step orders.py (s-4) has not ended after 30m2s. It usually takes 10m"]
    assert told(watch.arrive(controller(watch, "s-4", end=SUCCEEDED)), "state") == ["resolved"]


def test_a_built_in_rule_can_be_switched_off(watch):
    watch.start({"name": "stack-trace", "enabled": False})
    assert watch.arrive(watch.lines(TRACE, level="ERROR")) == watch.after(60) == []


@needs_corpus
def test_a_backlog_of_every_kind_of_failure_is_silent(watch, lens):
    watch.now += 1000 * 86_400
    watch.start({"name": "r", "query": "level:ERROR", "by": "cluster"})
    lens.ingest(*SHARED.glob("cases/*/*/logs"))
    assert lens.count("level:ERROR") > 100
    assert watch.after(86_400) == []


@needs_corpus
@pytest.mark.parametrize("cluster", sorted(CORPUS.glob("emr-clusters/j-*")), ids=lambda path: path.name[:15])
def test_a_healthy_cluster_replayed_as_if_live(watch, logs, cluster):
    """Each upload has more of every log, and the files come in any order."""
    watch.start(wait="6m", late="10m")
    files = {
        path.relative_to(cluster.parent): path.read_bytes() for path in sorted(cluster.rglob("*")) if path.is_file()
    }
    files = {name: gzip.decompress(it) if name.suffix == ".gz" else it for name, it in files.items()}
    shuffled, notices = random.Random(1).sample(list(files), len(files)), []
    for share in (0.3, 0.7, 1):
        for part in range(3):
            for name in shuffled[part::3]:
                (logs / name).parent.mkdir(parents=True, exist_ok=True)
                lines = files[name].splitlines(keepends=True)
                (logs / name).write_bytes(b"".join(lines[: round(len(lines) * share)]))
            notices += watch.arrive({}) + watch.after(100)
    notices += watch.after(86_400)
    assert set(told(notices, "rule")) <= {"stack-trace"}, told(notices, "title")
    assert len(notices) <= 3, told(notices, "path", "line")


@needs_corpus
@pytest.mark.parametrize("case", sorted(SHARED.glob("cases/written/*")), ids=lambda path: path.name)
def test_an_alert_carries_the_cause_that_why_gives(watch, logs, case):
    expected = json.loads((case / "expected.json").read_text())
    (logs / "case").symlink_to(case / "logs")
    watch.start()
    failures = [
        it for it in watch.arrive({}) + watch.after(7200) if it["rule"] == "failed-run" and it["state"] == "firing"
    ]
    assert told(failures, "text") == [it.cause.text for it in watch.lens.why().failed]
    assert bool(failures) == (expected["outcome"] == "failed")
