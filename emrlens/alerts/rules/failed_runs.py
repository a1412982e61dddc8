"""A failed step, application or bootstrap action, with its diagnosis."""

import json
import shlex
from collections.abc import Collection
from typing import Any

import polars as pl

from emrlens.alerts.messages import Message, iso
from emrlens.alerts.rules.base import DAY, WAITING, Rule, Turn
from emrlens.diagnose.live import MAY_END_A_RUN, Scope, scope_of
from emrlens.diagnose.model import Cause, Run
from emrlens.diagnose.subjects import Subject

_FOLLOWING, _SUCCEEDED = "following ", "succeeded "
_OF_SCOPE = ("cluster", "node", "step", "application", "path", "log")
_WENT_WELL = r"\A[^\n]*(?:to SUCCEEDED|completed successfully|Success!|Job complete: |Successfully stopped)"
_CONFIDENCES = ("low", "medium", "high")
_FOLLOWED_SECONDS = 3600
_MOST_FOLLOW_UPS = 3
_SOONEST_SECONDS = 0.3  # between two diagnoses of a run
_CONTROLLER_SECONDS = 1200  # a step can outlive a failed job, so only its controller's long silence ends it
_UNRESOLVED_SECONDS = 35 * DAY


class FailedRuns(Rule):
    """A scope waits until its failure is sure and explained, and is then followed while a better cause may come."""

    severity, diagnoses = "critical", True
    where = MAY_END_A_RUN
    fields = (*_OF_SCOPE, "text")

    def feed(self, matches: pl.DataFrame, turn: Turn) -> None:
        # The success of what is no step matters only where it could resolve an alert.
        firing = self.book.firing_messages()
        is_awaited = pl.col("step").is_not_null() | pl.col("path").is_in([it.path for it in firing if it.path])
        is_awaited |= pl.col("application").is_not_null() & any("step" not in it.labels for it in firing)
        fresh = matches.filter(pl.col("is_fresh") & (is_awaited | ~pl.col("text").str.contains(_WENT_WELL)))
        events = fresh.select(_OF_SCOPE).unique(maintain_order=True).iter_rows(named=True)
        for scope in dict.fromkeys(filter(None, map(scope_of, events))):
            key = WAITING + json.dumps(scope)
            known = self.memory.get(key) or {"since": None, "looked": 0}
            self.memory.put(key, known | {"told": turn.now}, max(turn.now, known["looked"] + _SOONEST_SECONDS))

    def notice(self, clusters: Collection[str | None], now: float) -> None:
        for stage in (WAITING, _FOLLOWING):
            for key, value in self.memory.starting_with(stage).items():
                if value["since"] and json.loads(key.removeprefix(stage))[0] in clusters:
                    pause = max(_SOONEST_SECONDS, min(30, (now - value["since"]) / 10))
                    self.memory.hasten(key, max(now, value["looked"] + pause))

    def wake(self, key: str, value: Any, turn: Turn) -> None:
        if key.startswith(_SUCCEEDED):
            self.memory.drop(key)
            return
        name = key.partition(" ")[2]
        scope, value = Scope(*json.loads(name)), value | {"looked": turn.now}
        subjects = turn.examiner.runs(scope)
        self.memory.drop(key)
        for subject in (it for it in subjects if it.run.outcome == "succeeded"):
            self._succeeded(subject, scope, turn.now)
        if not (failed := [(it, it.run.cause) for it in subjects if it.run.cause]):
            return
        value["since"] = value["since"] or turn.now
        ready_at = max(self._ready_at(subject, cause, scope, value) for subject, cause in failed)
        if ready_at > turn.now and not turn.is_last:
            self.memory.put(WAITING + name, value, ready_at)
            return
        can_improve = [self._tell(subject, cause, scope, value, turn.now) for subject, cause in failed]
        if any(can_improve) and (until := value["since"] + _FOLLOWED_SECONDS) > turn.now:
            self.memory.put(_FOLLOWING + name, value, until)

    def why_quiet(self) -> str:
        return "no step, application or bootstrap action failed"

    def _ready_at(self, subject: Subject, cause: Cause, scope: Scope, value: Any) -> float:
        if self.book.latest(_key_of(subject, scope)):
            return 0
        end, wait = subject.end, self.timing.wait(cause.path)
        explained_at: float = value["since"] + (wait if cause.missing or cause.confidence == "low" else 0)
        if end and (end.what == "controller" or end.text.startswith("Command exiting") or "/bootstrap-" in end.path):
            return explained_at
        if subject.run.kind == "step" and subject.run.command:
            return float(value["told"] + _CONTROLLER_SECONDS)
        # YARN may start its master again, and on EMR, a step's log may yet claim it.
        # A job's history is final, but Spark writes an event log for each attempt.
        is_spark_on_yarn = any(run.is_spark and run.id.startswith("application_") for run in subject.applications)
        is_final = end and end.what == "history" and not is_spark_on_yarn
        can_go_on = subject.run.kind in ("step", "bootstrap") or (scope.application and (scope.cluster or not is_final))
        return max(explained_at, float(value["since"] + (wait if can_go_on else self.timing.settings.gather / 5)))

    def _tell(self, subject: Subject, cause: Cause, scope: Scope, value: Any, now: float) -> bool:
        """Returns whether a better cause could still come."""
        run, key = subject.run, _key_of(subject, scope)
        message = _message(run, cause, scope)
        if not (alert := self.book.latest(key)):
            succeeded = run.name and self.memory.get(_SUCCEEDED + run.name)
            if is_past := bool(succeeded and run.start and succeeded > run.start.timestamp()):
                message.title += ". It has succeeded since"
            alert = self.book.fire(key, message, now, _UNRESOLVED_SECONDS, run.name)
            if is_past:
                self.book.resolve(alert, now)
        elif _is_better(message, alert.message) and value.get("follow_ups", 0) < _MOST_FOLLOW_UPS:
            value["follow_ups"] = value.get("follow_ups", 0) + 1
            self.book.amend(alert, message, now, tell=bool(self.book.firing(key)))
        return cause.confidence != "high"

    def _succeeded(self, subject: Subject, scope: Scope, now: float) -> None:
        run = subject.run
        own = self.book.firing(_key_of(subject, scope))
        alerts = {own.id: own} if own else {}
        if run.name and run.start:
            start = max(run.start.timestamp(), self.memory.get(_SUCCEEDED + run.name) or 0)
            self.memory.put(_SUCCEEDED + run.name, start, now + _UNRESOLVED_SECONDS)
            alerts |= {it.id: it for it in self.book.firing_on(run.name) if (it.message.time or "") <= iso(start)}
        for alert in alerts.values():
            self.book.resolve(alert, now)


def _key_of(subject: Subject, scope: Scope) -> str:
    """One loose log can tell of many runs."""
    name = subject.applications[-1].id if scope.path and subject.applications else subject.run.id
    return f"{subject.run.cluster or '-'}/{name}"


def _is_better(new: Message, old: Message) -> bool:
    gain = _CONFIDENCES.index(str(new.confidence)) - _CONFIDENCES.index(str(old.confidence))
    return gain >= 0 and (new.cause != old.cause or (gain > 0 and new.text != old.text))


def _message(run: Run, cause: Cause, scope: Scope) -> Message:
    kind = "Bootstrap action" if run.kind == "bootstrap" else run.kind.capitalize()
    named = f"{run.name} ({run.id})" if run.name and run.name != run.id else run.id
    title = f"{kind} {named} failed{f' on {run.cluster}' if run.cluster else ''}: {cause.summary.removesuffix('.')}"
    is_addressed = run.cluster and run.cluster.startswith("j-")
    target = scope.path or (f"{run.cluster}/{run.id}" if is_addressed else run.id)
    labels = {"cluster": run.cluster, run.kind: run.id, "name": run.name}
    time = iso(run.start.timestamp()) if run.start else None
    return Message(title, shlex.join(["emrlens", "why", target]), time=time, labels=labels).with_cause(cause)
