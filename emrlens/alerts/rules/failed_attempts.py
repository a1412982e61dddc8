"""Task attempts that failed: one alert for each job and cause, with their count."""

import json
import shlex
from dataclasses import replace
from typing import Any

import polars as pl

from emrlens.alerts.messages import Message, search_command
from emrlens.alerts.rules.base import DAY, WAITING, Turn
from emrlens.alerts.rules.run_warnings import RunWarning
from emrlens.diagnose.live import MAY_FAIL_AN_ATTEMPT
from emrlens.events import ATTEMPT_ID, application_of
from emrlens.wording import counted

_MOST_PATHS = 20


class FailedAttempts(RunWarning):
    yields_to = ("failed-run",)
    diagnoses = True
    where = MAY_FAIL_AN_ATTEMPT
    fields = ("cluster", "node", "step", "application", "path", "text")

    def feed(self, matches: pl.DataFrame, turn: Turn) -> None:
        # A node's logs only repeat what a job's own say.
        own = matches.filter(pl.col("is_fresh") & (pl.col("node").is_null() | pl.col("step").is_not_null()))
        job = pl.coalesce(
            pl.col("text").str.extract(f"({ATTEMPT_ID})").str.extract("(attempt_[0-9]+_[0-9]+)"), "application"
        )
        for cluster, step, named, path in own.select("cluster", "step", job, "path").unique(maintain_order=True).rows():
            application = named and (application_of(named) if named.startswith("attempt_") else named)
            key = WAITING + json.dumps([cluster, application, None if application else path])
            known = self.memory.get(key) or {"since": turn.now, "paths": [], "step": None}
            known |= {"paths": sorted({*known["paths"], path})[:_MOST_PATHS], "step": step or known["step"]}
            self.memory.put(key, known, self.timing.gathered(known["since"], turn.now))

    def wake(self, key: str, value: Any, turn: Turn) -> None:
        cluster, application, _ = json.loads(key.removeprefix(WAITING))
        job, causes = turn.examiner.failed_attempts(cluster, application, value["paths"])
        self.memory.drop(key)
        is_path = "/" in job
        labels = {"cluster": cluster, "step": value["step"], "application": None if is_path else job}
        command = search_command("level:>=WARN", {"path": job}) if is_path else shlex.join(["emrlens", "runs", job])
        told, names = self.book.firing_on(job), {cause.name for cause in causes}
        for cause in causes:
            title = f"{counted(cause.count, 'attempt')} of {job} failed: {cause.summary.removesuffix('.')}"
            message = Message(title, command, cause.count, labels=labels).with_cause(cause)
            vague = [it for it in told if it.message.confidence == "low" and it.message.cause not in names]
            if alert := next((it for it in told if it.message.cause == cause.name), None):
                self.book.amend(alert, replace(message, count=max(cause.count, alert.message.count)), turn.now)
            elif vague:  # the attempts' own logs have arrived
                told.remove(vague[0])
                self.book.amend(vague[0], message, turn.now, tell=True)
            elif self.is_covered(message, turn):
                continue
            elif later := self.hold_until(message, value["since"], turn):
                self.memory.put(key, value, later)
            else:
                self.book.fire(f"{job} {cause.name}", message, turn.now, 7 * DAY, job)

    def why_quiet(self) -> str:
        return "no attempt ended as FAILED, or its run failed and has that alert"
