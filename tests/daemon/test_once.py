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
