import time
from datetime import UTC, datetime

from helpers import append, configure, run, stamp

RULES = [
    {"name": "quiet", "query": "beat", "silence": "5s"},
    {"name": "few", "query": "beat", "below": 1, "within": "5s"},
]


def states_after_once(lens):
    assert run("daemon", "--once").returncode == 0
    return sorted((alert.rule, alert.state) for alert in lens.alerts().history())


def step(logs, number, ago, message):
    moment = datetime.fromtimestamp(time.time() - ago, UTC)
    append(logs / f"j-1/steps/s-{number}/controller", f"{moment:%Y-%m-%dT%H:%M:%S}.000Z INFO {message}\n")


def test_it_fires_and_resolves_what_is_missing_but_not_for_the_gap_between_runs(lens, logs):
    configure(lens, sources=[str(logs)], rules=RULES)
    for number in (1, 2, 3):
        step(logs, number, 1000 * number, "startExec 'hadoop jar a.jar'")
        step(logs, number, 1000 * number - 10, "Step succeeded with exitCode 0")
    assert states_after_once(lens) == []
    time.sleep(8)
    # The second line stands for a writer that goes on while the daemon starts.
    append(logs / "a.log", f"{stamp()} INFO app: beat\n{stamp(time.time() + 3)} INFO app: beat\n")
    assert states_after_once(lens) == []
    step(logs, 4, 300, "startExec 'hadoop jar a.jar'")
    time.sleep(11)
    assert states_after_once(lens) == [("few", "firing"), ("quiet", "firing"), ("slow-step", "firing")]
    step(logs, 4, 0, "Step succeeded with exitCode 0")
    append(logs / "a.log", f"{stamp()} INFO app: beat\n")
    assert states_after_once(lens) == [("few", "resolved"), ("quiet", "resolved"), ("slow-step", "resolved")]


def test_the_first_run_judges_by_the_backlog_but_not_what_has_only_just_begun(lens, logs):
    minutes_ago = {"stopped": (130, 125, 120), "begun": (2,), "steady": range(60, 0, -2), "absent": ()}
    rules = [{"name": "each", "query": "pulse", "silence": "15m", "by": "log"}]
    for word, times in minutes_ago.items():
        rules.append({"name": f"{word}-quiet", "query": word, "silence": "15m"})
        rules.append({"name": f"{word}-few", "query": word, "below": 5, "within": "20m"})
        append(
            logs / f"{word}.log", "".join(f"{stamp(time.time() - 60 * it)} INFO app: {word} pulse\n" for it in times)
        )
    append(logs / "ended.log", f"{stamp(time.time() - 30 * 86_400)} INFO app: pulse\n")
    configure(lens, sources=[str(logs)], rules=rules)
    for _ in range(2):
        assert states_after_once(lens) == [("each", "firing"), ("stopped-few", "firing"), ("stopped-quiet", "firing")]
