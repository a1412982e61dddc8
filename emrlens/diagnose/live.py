"""Diagnosis of only what some new events are about, for a daemon that cannot look at everything each time."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from emrlens.diagnose import signals
from emrlens.diagnose.applications import Application, started_in
from emrlens.diagnose.attempts import Attempt
from emrlens.diagnose.bootstrap import ACTION_FAILED, PUPPET_ERROR
from emrlens.diagnose.catalogue import Catalogue
from emrlens.diagnose.evidence import Evidence, Log, line_of
from emrlens.diagnose.explanation import explained
from emrlens.diagnose.findings import Finding, best
from emrlens.diagnose.model import Cause
from emrlens.diagnose.report import Inquiry
from emrlens.diagnose.sayings import with_inner_texts
from emrlens.diagnose.sorting import DAEMON, is_loose
from emrlens.diagnose.statements import statement
from emrlens.diagnose.subjects import Subject
from emrlens.diagnose.task_causes import TaskReasoning
from emrlens.events import Origin
from emrlens.parsers.headers import INNER
from emrlens.parsers.wrappers.inner import inner_texts
from emrlens.query.filters import IS_ERROR, And, Contains, Exists, Filter, Or, Regex
from emrlens.store.protocol import Snapshot

Event = Mapping[str, Any]
_SET_UP = re.compile("/(?:bootstrap-actions|provision-node)/")


def with_any(*signs: signals.Signal | str) -> Filter:
    return Regex("text", "(?-i)" + "|".join(it if isinstance(it, str) else it.regex for it in signs))


MAY_END_A_RUN = Or(
    (
        with_any(
            *(signals.STEP_END, signals.EXIT_CODE, signals.RETURN_CODE, signals.JOB_END, signals.FINAL_STATUS),
            *(signals.SPARK_STOP, ACTION_FAILED, PUPPET_ERROR),
            r'^ *\{"(?:type":"JOB_(?:FINISHED|FAILED|KILLED|ERROR)|Event":"SparkListenerApplicationEnd)"',
        ),
        And((IS_ERROR, Exists("step"), Contains("path", "/jobs/"))),  # Serverless and EKS have no controller
    )
)
MAY_FAIL_AN_ATTEMPT = with_any(
    *(signals.DIAGNOSTICS, signals.LOST_TASK, "Status : FAILED|TaskAttempt Transitioned from [A-Z_]+ to FAILED"),
    r'TASK_ATTEMPT_FINISHED[^\n]* status=FAILED|_ATTEMPT_FAILED"|Attempt TASK_TYPE[^\n]*TASK_STATUS="FAILED"',
    r'"Reason":"(?:ExceptionFailure|FetchFailed|ExecutorLostFailure)"',
)


class Scope(NamedTuple):
    """A step, an application, a loose log, or with none of those, the cluster's set-up."""

    cluster: str | None
    step: str | None = None
    application: str | None = None
    path: str | None = None


def scope_of(event: Event) -> Scope | None:
    """None for the logs of YARN's and Hive's services, which only repeat what a run's own say."""
    if _SET_UP.search(event["path"]):
        return Scope(event["cluster"])
    if event["step"] or event["application"]:
        return Scope(event["cluster"], event["step"], None if event["step"] else event["application"])
    is_of_service = event["node"] or DAEMON.search(event["log"] or "")
    return None if is_of_service else Scope(event["cluster"], path=event["path"])


class Examiner:
    def __init__(self, snapshot: Snapshot, catalogue: Catalogue) -> None:
        self._snapshot, self._catalogue = snapshot, catalogue
        self._clusters: dict[str | None, tuple[Evidence, list[Log]]] = {}
        catalogue.forget()

    def runs(self, scope: Scope) -> list[Subject]:
        """With the cause of each that failed. An application that a step started gives that step."""
        if scope.application and (step := self._snapshot.step_of(scope.application, scope.cluster)):
            scope = Scope(scope.cluster, step)
        evidence, logs = self._of(scope.cluster)
        own = [log for log in logs if log.origin.cluster == scope.cluster and _is_in(log, scope)]
        if scope.step:  # most succeed, and that takes no more than their own logs to see
            quick = Inquiry(evidence, self._catalogue, own).subjects()
            if all(it.run.outcome == "succeeded" for it in quick):
                return quick
        around = [log for log in logs if log.origin.cluster == scope.cluster and _is_of_nodes(log)]
        started = started_in(evidence.read(own)) if scope.path else []
        of_applications = (log for log in logs if log.origin.application and not log.origin.step)
        around += [log for log in of_applications if scope.step or log.origin.application in started]
        inquiry = Inquiry(evidence, self._catalogue, list(dict.fromkeys(own + around)))
        subjects = [it for it in inquiry.subjects(scope.step) if _is_meant(it, scope)]
        inquiry.examine(subjects, warnings=False)
        return subjects

    def failed_attempts(self, cluster: str | None, name: str | None, paths: Collection[str]) -> tuple[str, list[Cause]]:
        """Of an application, else the last that some logs started: its name, and each cause with its count."""
        evidence, logs = self._of(cluster)
        told = evidence.read([log for log in logs if log.path in paths and not log.origin.application])
        name = name or next(reversed(started_in(told)), "")
        application = Application(name, evidence)
        application.listed = [log for log in logs if log.origin.application == name]
        application.client = told
        number = name.partition("_")[2]
        groups: dict[str, list[tuple[Attempt, Finding]]] = defaultdict(list)
        for attempt in application.attempts.values():
            is_its_own = number in attempt.id or not attempt.id.startswith("attempt_")
            if attempt.status != "FAILED" or not is_its_own:
                continue
            said = attempt.lines or ([attempt.last_seen] if attempt.last_seen else [])
            if finding := best(statement(line, self._catalogue) for line in said):
                groups[finding.key].append((attempt, finding))
        reasoning, causes = TaskReasoning(evidence, self._catalogue), dict[str, Cause]()
        for group in groups.values():
            attempt, finding = group[0]
            cause = explained(reasoning.of_attempt(application, attempt) or finding)
            earlier = causes.get(cause.name, replace(cause, count=0))
            causes[cause.name] = replace(earlier, count=earlier.count + len(group))
        return name or min(paths), list(causes.values())

    def cause_in(self, event: Event) -> Cause:
        """What one event says."""
        stated = {"level": event["level"], "text": event["text"], "fields": event["fields"]}
        events = pl.DataFrame([stated], dict.fromkeys(stated, pl.String))
        events = events.with_columns(inner_texts(events["text"])["text"].alias(INNER), time_inferred=False)
        said = with_inner_texts(events).row(0, named=True) | {"time": 0, "noise": False, "exception": None}
        line = line_of(said, Log("", event["path"], Origin()), event["line"])
        line = line._replace(text=line.text or event["text"])
        return explained(statement(line, self._catalogue))

    def _of(self, cluster: str | None) -> tuple[Evidence, list[Log]]:
        """With the logs of no cluster, among which are those that YARN aggregated."""
        if cluster not in self._clusters:
            evidence = Evidence(self._snapshot, self._catalogue.own_signatures, {cluster, None})
            self._clusters[cluster] = evidence, evidence.logs()
        return self._clusters[cluster]


def _is_in(log: Log, scope: Scope) -> bool:
    if scope.step:
        return log.origin.step == scope.step
    if scope.application:
        return log.origin.application == scope.application
    return log.path == scope.path


def _is_of_nodes(log: Log) -> bool:
    return not (log.origin.step or log.origin.application) and (log.name == "hive.log" or not is_loose(log))


def _is_meant(subject: Subject, scope: Scope) -> bool:
    if scope.step:
        return True
    if scope.application:
        return any(it.id == scope.application for it in subject.applications)
    if scope.path:
        return subject.run.kind != "log" and any(log.path == scope.path for log in subject.logs)
    return subject.run.kind == "bootstrap"
