"""Bootstrap actions and provisioning that kept a cluster from starting.

master.log reports failed actions on healthy clusters too, so it never decides alone.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from emrlens.diagnose import signals, steps
from emrlens.diagnose.catalogue import Catalogue
from emrlens.diagnose.endings import ending, last_complaint
from emrlens.diagnose.evidence import Evidence, Line, Log, found, last
from emrlens.diagnose.findings import Finding, best, cite
from emrlens.diagnose.model import Citation, Run
from emrlens.diagnose.outcomes import verdict_by
from emrlens.diagnose.signals import Signal
from emrlens.diagnose.sorting import Cluster
from emrlens.diagnose.statements import statement
from emrlens.diagnose.subjects import Subject

PROVISIONING = "provisioning"
SET_UP_ID = re.compile(f"bootstrap-[0-9]+|{PROVISIONING}")
_ACTION = re.compile(r"(.*/bootstrap-actions/)([0-9]+)/")
ACTION_FAILED = Signal(r"bootstrap action ([0-9]+) failed|failed with code '[0-9]+'")
PUPPET_ERROR = Signal(r"\(err\): |^Error: (?:/Stage|Could not start|Systemd start)")
_PUPPET_DONE = Signal(r"Applied puppet: ")
_SERVICE = re.compile(r"Service\[([\w.-]+)\]")


class Action(NamedTuple):
    """A bootstrap action on one node."""

    number: str
    folder: str  # that of all the node's actions
    logs: list[Log]

    @property
    def node(self) -> str | None:
        return self.logs[0].origin.node

    @property
    def controller(self) -> list[Log]:
        return [log for log in self.logs if log.name == "controller"]


def actions_in(logs: Sequence[Log]) -> list[Action]:
    own: dict[tuple[str, str], list[Log]] = defaultdict(list)
    for log in logs:
        if action := _ACTION.match(log.path):
            own[action[2], action[1]].append(log)
    return [Action(number, folder, own[number, folder]) for number, folder in sorted(own)]


def failed_set_up(cluster: Cluster, logs: Sequence[Log], evidence: Evidence) -> Iterator[Subject]:
    """One run for each action that failed, on however many nodes."""
    reports = [log for log in logs if "/bootstrap-actions/" in log.path and log.name in ("controller", "master.log")]
    evidence.read(reports)
    failed = set()
    for action in actions_in(logs):
        controller = evidence.read(action.controller)
        outcome, end = verdict_by(controller, signals.EXIT_CODE)
        master = evidence.read([log for log in reports if log.path.startswith(f"{action.folder}master.log")])
        told = [line for line, it in found([*master, *controller], ACTION_FAILED) if it[1] in (None, action.number)]
        if action.number not in failed and (outcome == "failed" or (told and not end)):
            failed.add(action.number)
            yield failed_action(action, cluster, evidence, told[-1] if told else None)
    if not failed:
        yield from islice(failed_provisioning(cluster, logs, evidence), 1)


def failed_action(action: Action, cluster: Cluster, evidence: Evidence, told: Line | None) -> Subject:
    """`told` reports the failure, in case its controller has no exit code."""
    controller = evidence.read(action.controller)
    command = steps.command_of(controller)
    name = command and steps.name_of(command)
    run = Run(f"bootstrap-{action.number}", "bootstrap", name, "failed", cluster, command=command)
    return _subject(run, action.logs, evidence, told, verdict_by(controller, signals.EXIT_CODE)[1])


def failed_provisioning(cluster: Cluster, logs: Sequence[Log], evidence: Evidence) -> Iterator[Subject]:
    """Yields a run for each node on which it failed."""
    nodes: dict[str | None, list[Log]] = defaultdict(list)
    for log in logs:
        if "/provision-node/" in log.path and "/reports/" not in log.path:
            nodes[log.origin.node].append(log)
    evidence.read([log for own in nodes.values() for log in own])
    for own in nodes.values():
        lines = evidence.read(own)
        outcome, end = verdict_by([line for line in lines if line.log.name == "controller"], signals.EXIT_CODE)
        error = next(found(lines, PUPPET_ERROR), None)
        if outcome == "failed" or (error and not last(lines, _PUPPET_DONE)):
            run = Run(PROVISIONING, "bootstrap", PROVISIONING, "failed", cluster)
            yield _subject(run, own, evidence, error[0] if error else None, end)


def _subject(run: Run, logs: list[Log], evidence: Evidence, told: Line | None, end: Citation | None) -> Subject:
    subject = Subject(run, logs, evidence.read(logs), end or (cite(told) if told else None), is_open=True)
    run.host = logs[0].origin.node
    subject.span_over(subject.lines)
    return subject


def set_up_cause(
    subject: Subject, node_logs: Sequence[Log], evidence: Evidence, catalogue: Catalogue
) -> Finding | None:
    if subject.run.id != PROVISIONING:
        streams = ([line for line in subject.lines if line.log.name == name] for name in ("stderr", "stdout"))
        return best(ending(lines, catalogue) for lines in streams) or last_complaint(subject.lines, catalogue)
    errors = [line for line, _ in found(subject.lines, PUPPET_ERROR)]
    puppet = statement(errors[0], catalogue) if errors else ending(subject.lines, catalogue)
    services = [service for line in errors for service in _SERVICE.findall(line.text)]
    words = [
        service.rpartition("-")[2] if service.startswith("hadoop-") else service.partition("-")[0]
        for service in services
    ]
    own = [log for log in node_logs if log.origin.node == subject.run.host and log not in subject.logs]
    daemon = ending(evidence.read([log for log in own if words and words[0] in log.name]), catalogue)
    if daemon:
        return replace(daemon, is_sure=True).after(puppet)
    return puppet and replace(
        puppet, is_sure=not services, missing=f"the log of {services[0]} on that node" if services else None
    )
