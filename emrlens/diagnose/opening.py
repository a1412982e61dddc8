"""What a step or process started, which Hive session is its own, and how it ended."""

import re
from collections import defaultdict
from collections.abc import Iterable

from emrlens.diagnose import hive, signals, steps
from emrlens.diagnose.applications import Application, started_in
from emrlens.diagnose.evidence import Evidence, Line, Log, last
from emrlens.diagnose.model import Run
from emrlens.diagnose.nodes import Nodes
from emrlens.diagnose.outcomes import unfinished, verdict_by, verdict_of
from emrlens.diagnose.sorting import Cluster, Sorted, by_cluster, cluster_of
from emrlens.diagnose.subjects import Subject

STEP_SIGNS = (signals.STEP_END, signals.EXIT_CODE)
_ID_DIGITS = re.compile(r"_([0-9]{10,}_[0-9]+)")


class Opener:
    def __init__(self, evidence: Evidence, logs: Sorted) -> None:
        self._evidence, self._sorted = evidence, logs
        self._applications: dict[tuple[Cluster, str], Application] = {}
        self._claims: dict[str, set[Cluster]] = defaultdict(set)  # the clusters of the runs that started each id

    def nodes(self, cluster: Cluster) -> Nodes:
        return Nodes(self._evidence, self._sorted.nodes.get(cluster) or self._sorted.nodes.get(None, []))

    def application(self, cluster: Cluster, name: str) -> Application:
        """Two clusters can give the same id. A run that names no cluster is taken to be of the only one that did."""
        logs = self._sorted.applications.get(name, [])
        if cluster is None and len(clusters := by_cluster(logs)) == 1:
            [cluster] = clusters
        if (cluster, name) not in self._applications:
            application = self._applications[cluster, name] = Application(name, self._evidence)
            application.listed = [log for log in logs if log.origin.cluster in (cluster, None)]
        return self._applications[cluster, name]

    def unclaimed_applications(self) -> list[tuple[Cluster, str]]:
        """Returns those that no run is known to have started."""
        return [
            (cluster, name)
            for name, logs in self._sorted.applications.items()
            for cluster in by_cluster(logs)
            if not (self._claims[name] and (cluster is None or self._claims[name] & {cluster, None}))
        ]

    def step(self, logs: list[Log], controller: list[Line]) -> Subject:
        """As far as its controller tells."""
        command = steps.command_of(controller)
        name = next((log.origin.step for log in logs if log.origin.step), None) or logs[0].folder
        run = Run(name, "step", command and steps.name_of(command), cluster=cluster_of(logs), command=command)
        step = Subject(run, logs, controller)
        run.outcome, step.end = verdict_by(controller, *STEP_SIGNS)
        step.span_over(controller)
        for started in started_in(controller):
            self._claims[started].add(run.cluster)
        return step

    def open(self, subjects: Iterable[Subject]) -> None:
        """Reads the rest of their own logs, to learn what they started."""
        closed = [subject for subject in subjects if not subject.is_open]
        self._evidence.read([log for subject in closed for log in subject.logs])
        for subject in closed:
            subject.lines, subject.is_open = self._evidence.read(subject.logs), True
            self._find_session(subject)
            self._claim(subject)
            if not subject.end:
                self._settle(subject)

    def sessions(self, logs: list[Log]) -> list[Subject]:
        """Each Hive session as a run of its own."""
        subjects = []
        for session in hive.sessions_in(self._evidence.read(logs)).values():
            if (query := last(session, signals.HIVE_QUERY)) or last(session, signals.HIVE_END):
                run = Run(query[1][1] if query else "hive.log", "query", cluster=session[0].log.origin.cluster)
                subject = Subject(run, logs, session, session=session, is_open=True)
                self._claim(subject)
                self._settle(subject)
                subjects.append(subject)
        return subjects

    def _find_session(self, subject: Subject) -> None:
        command = subject.run.command or ""
        if own := [line for line in subject.lines if line.log.name == "hive.log"]:
            subject.session = own
        elif re.search(r"hive|beeline", command) or last(subject.lines, signals.HIVE_SESSION):
            loose = [log for logs in self._sorted.processes.values() for log in logs]
            nodes = self.nodes(subject.run.cluster)
            lines = nodes.during(subject.span, [log for log in [*nodes.logs, *loose] if log.name == "hive.log"])
            start, finish = subject.span or (None, None)
            subject.session, subject.is_session_sure = hive.session_of(
                lines, subject.lines, steps.script_of(command), start, finish if subject.end else None
            )

    def _claim(self, subject: Subject) -> None:
        lines = subject.lines
        names = started_in([*lines, *subject.session])
        subject.applications = [self.application(subject.run.cluster, name) for name in names]
        for application, about in zip(subject.applications, _divided(lines, names), strict=True):
            self._claims[application.id].add(subject.run.cluster)
            application.client = about

    def _settle(self, subject: Subject) -> None:
        """Without a controller's word, the process's own lines decide, and then its last application's."""
        run, has_controller = subject.run, bool(subject.run.command)
        latest = subject.applications[-1:]
        run.outcome, subject.end = verdict_by(subject.lines, signals.RETURN_CODE)
        if not subject.end:
            run.outcome, subject.end = verdict_of([*subject.lines, *(line for it in latest for line in it.history)])
        if not subject.end and latest and not last(subject.lines, signals.SPARK_DRIVER):
            run.outcome, subject.end = latest[0].verdict
        if has_controller and run.outcome == "succeeded" and not last(subject.lines, signals.RETURN_CODE):
            run.outcome, subject.end = "unknown", None  # it may go on to start something else
        if run.outcome == "unknown":
            run.outcome = unfinished(subject.lines)
        subject.span_over(subject.lines)


def _divided(lines: list[Line], names: list[str]) -> list[list[Line]]:
    """A process's lines, by the application that they name or else that it had last started."""
    if len(names) < 2:
        return [lines] * len(names)
    numbers = {name.partition("_")[2]: number for number, name in enumerate(names)}
    parts: list[list[Line]] = [[] for _ in names]
    current, stream = -1, ""
    for line in lines:
        current = current if line.log.stream == stream else -1
        stream, named = line.log.stream, _ID_DIGITS.search(line.text)
        current = numbers.get(named[1], current) if named else current
        parts[current].append(line)
    return parts
