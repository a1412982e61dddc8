"""Bootstrap actions and provisioning that failed on some nodes of a cluster that ran steps all the same.

Every node has a controller for every action, so the listing and master.log choose the few that are read.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from emrlens.diagnose import signals
from emrlens.diagnose.bootstrap import (
    ACTION_FAILED,
    PROVISIONING,
    Action,
    actions_in,
    failed_action,
    failed_provisioning,
    set_up_cause,
)
from emrlens.diagnose.catalogue import Catalogue
from emrlens.diagnose.evidence import Evidence, Line, Log, last
from emrlens.diagnose.explanation import as_set_up, explained, only_the_end
from emrlens.diagnose.model import Cause
from emrlens.diagnose.outcomes import verdict_by
from emrlens.diagnose.subjects import Subject

_MOST_CONTROLLERS = 8  # This many are read, or more if master.log blames more.
_MOST_PROVISIONED_NODES = 20
_MOST_PRIMARY_NODES = 3  # that a cluster can have
_BLAMED = re.compile(r"(i-[0-9a-f]+): failed to start\. bootstrap action ([0-9]+) failed")
_AFTER_BOOTSTRAP = re.compile(r"/node/[^/]+/(?:applications|provision-node/apps-phase)/")


def bootstrap_warnings(logs: Sequence[Log], evidence: Evidence, catalogue: Catalogue) -> list[Cause]:
    """From the logs of a cluster's nodes: one for each part of the set-up that failed, on however many of them."""
    failures: dict[str, list[tuple[Action, Line | None]]] = defaultdict(list)
    for action, told in _failures(logs, evidence):
        failures[action.number].append((action, told))
    warnings = []
    for (first, told), *others in failures.values():
        subject = failed_action(first, None, evidence, told)
        nodes = [str(first.node), *(str(action.node) for action, _ in others)]
        script = f" ({subject.run.name})" if subject.run.name else ""
        cause = _cause(subject, logs, evidence, catalogue)
        warnings.append(_on_nodes(cause, f"Bootstrap action {first.number}{script}", nodes))
    if unprovisioned := list(failed_provisioning(None, _provisioning_logs(logs), evidence)):
        cause = _cause(unprovisioned[0], logs, evidence, catalogue)
        warnings.append(_on_nodes(cause, "Provisioning", [str(subject.run.host) for subject in unprovisioned]))
    return warnings


def _failures(logs: Sequence[Log], evidence: Evidence) -> Iterator[tuple[Action, Line | None]]:
    """Each with the line that reports it, if there is one."""
    if not (actions := actions_in(logs)):
        return
    blamed = _blamed(logs, evidence)
    named = [it for it in actions if (it.node, it.number) in blamed]
    suspects = [*named, *(it for it in _where_nodes_stopped(actions, logs) if it not in named)]
    suspects = suspects[: max(_MOST_CONTROLLERS, len(named))]
    evidence.read([log for action in suspects for log in action.controller])
    for action in suspects:
        controller = evidence.read(action.controller)
        outcome, end = verdict_by(controller, signals.EXIT_CODE)
        own = last(controller, ACTION_FAILED)
        told = own[0] if own else blamed.get((action.node, action.number))
        if outcome == "failed" or (told and not end):
            yield action, told


def _blamed(logs: Sequence[Log], evidence: Evidence) -> dict[tuple[str | None, str], Line]:
    """By node and action. On most healthy clusters master.log blames its own node, so that does not count."""
    masters = [log for log in logs if log.name == "master.log" and "/bootstrap-actions/" in log.path]
    return {
        (said[1], said[2]): line
        for line in evidence.read(masters[:_MOST_PRIMARY_NODES])
        if (said := _BLAMED.search(line.text)) and said[1] != line.log.origin.node
    }


def _where_nodes_stopped(actions: Sequence[Action], logs: Sequence[Log]) -> list[Action]:
    """The last action of each node that has no logs of what comes after. Those that got least far come first."""
    started = {log.origin.node for log in logs if _AFTER_BOOTSTRAP.search(log.path)}
    in_order = sorted(actions, key=lambda action: int(action.number))
    latest = {action.node: action for action in in_order}
    return [action for action in in_order if action.node not in started and latest[action.node] is action]


def _provisioning_logs(logs: Sequence[Log]) -> list[Log]:
    """Of a large cluster, it chooses the nodes with the fewest logs of applications, which got least far."""
    own = [log for log in logs if "/provision-node/" in log.path]
    progress = Counter(log.origin.node for log in logs if "/applications/" in log.path)
    nodes = sorted({log.origin.node for log in own}, key=lambda node: (progress[node], str(node)))
    chosen = set(nodes[:_MOST_PROVISIONED_NODES])
    return [log for log in own if log.origin.node in chosen]


def _cause(subject: Subject, logs: Sequence[Log], evidence: Evidence, catalogue: Catalogue) -> Cause:
    finding = set_up_cause(subject, logs, evidence, catalogue)
    cause = explained(finding) if finding else only_the_end(subject)
    return as_set_up(cause, is_provisioning=subject.run.id == PROVISIONING)


def _on_nodes(cause: Cause, what: str, nodes: list[str]) -> Cause:
    return replace(cause, summary=f"{what} failed on {', '.join(nodes)}. {cause.summary}")
