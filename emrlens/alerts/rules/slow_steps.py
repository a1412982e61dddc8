"""A step that is still running at three times its usual duration."""

import json
import shlex
from statistics import median
from typing import Any

import polars as pl

from emrlens.alerts.messages import Message, iso
from emrlens.alerts.rules.base import AT_ONCE, DAY, SECONDS, Rule, Turn
from emrlens.diagnose import signals, steps
from emrlens.diagnose.evidence import stated
from emrlens.diagnose.live import with_any
from emrlens.query.filters import And, Equals, Exists
from emrlens.query.moments import spoken

_STEP, _USUAL = "step ", "usual "
_FACTOR, _SHORTEST_EXCESS = 3, 30
_FEWEST_RUNS, _RUNS_KEPT = 3, 15
_RECHECK_SECONDS = 600
_LONGEST_STEP = 14 * DAY


class SlowSteps(Rule):
    judges_absence = True
    where = And((Equals("log", ("controller",)), Exists("step"), with_any(signals.COMMAND, signals.STEP_END)))
    fields = ("cluster", "step", "path", "line", "text")

    def feed(self, matches: pl.DataFrame, turn: Turn) -> None:
        for event in matches.with_columns(SECONDS).sort("time", "line").iter_rows(named=True):
            key, time = _STEP + json.dumps([event["cluster"], event["step"]]), event["time"]
            if command := signals.COMMAND.search(event["text"]):
                is_old = time < turn.now - DAY  # so it has long ended, unless its log is only arriving now
                known_as = steps.name_of(steps.without_runner(stated(command)[0]))
                started = {"name": known_as, "start": time, "watched_from": time}
                if is_old:
                    started["watched_from"] = turn.now if event["is_fresh"] else None
                self.memory.put(key, started | {name: event[name] for name in ("path", "line", "text")}, AT_ONCE)
            elif (end := signals.STEP_END.search(event["text"])) and (step := self.memory.get(key)):
                self.memory.drop(key)
                if end[1] == "succeeded":
                    runs = [*(self.memory.get(_USUAL + step["name"]) or []), [time, time - step["start"]]]
                    self.memory.put(_USUAL + step["name"], sorted(runs)[-_RUNS_KEPT:])
                if alert := self.book.firing(key):
                    self.book.resolve(alert, turn.now)

    def wake(self, key: str, value: Any, turn: Turn) -> None:
        start, runs = value["watched_from"], self.memory.get(_USUAL + value["name"]) or []
        if start is None or turn.now > start + _LONGEST_STEP:
            self.memory.drop(key)
        elif len(runs) < _FEWEST_RUNS:
            elapsed = turn.now - start
            self.memory.put(key, value, turn.now + max(1, min(_RECHECK_SECONDS, elapsed), elapsed / 10))
        else:
            usual = median(seconds for _, seconds in runs)
            due = start + max(_FACTOR * usual, usual + _SHORTEST_EXCESS) + self.timing.late
            if due <= turn.now and not self.book.latest(key):
                self.book.fire(key, _message(key, value, turn.now - start, usual), turn.now, _LONGEST_STEP)
            self.memory.put(key, value, due if due > turn.now else start + _LONGEST_STEP + 1)

    def why_quiet(self) -> str:
        return f"no step ran {_FACTOR} times as long as its median, which takes {_FEWEST_RUNS} successful runs to know"


def _message(key: str, started: Any, seconds: float, usual: float) -> Message:
    cluster, step = json.loads(key.removeprefix(_STEP))
    return Message(
        f"Step {started['name']} ({step}) has not ended after {spoken(seconds)}. It usually takes {spoken(usual)}",
        shlex.join(["emrlens", "runs", "/".join(filter(None, (cluster, step)))]),
        time=iso(started["start"]),
        labels={"cluster": cluster, "step": step, "name": started["name"]},
        text=started["text"],
        path=started["path"],
        line=started["line"],
        fix="Look for a stage that is stuck or skewed. If the cluster has ended, its last logs were never uploaded.",
    )
