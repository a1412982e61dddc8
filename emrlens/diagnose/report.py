"""A target's runs, each examined as far as is asked."""

from collections.abc import Sequence
from datetime import UTC, datetime

from emrlens.diagnose import hive, steps
from emrlens.diagnose.bootstrap import PROVISIONING, set_up_cause
from emrlens.diagnose.catalogue import Catalogue
from emrlens.diagnose.discovery import Discovery
from emrlens.diagnose.evidence import Evidence, Log
from emrlens.diagnose.explanation import as_set_up, explained, only_the_end
from emrlens.diagnose.nodes import HOST
from emrlens.diagnose.root_cause import Reasoning
from emrlens.diagnose.subjects import Subject
from emrlens.diagnose.survived import MOST_APPLICATIONS, warnings_of
from emrlens.diagnose.unstarted_nodes import bootstrap_warnings
from emrlens.events import application_of

FEW_RUNS = 5  # so many are all examined; of more, those that succeeded are only if none failed
NEWEST_SUCCEEDED = 10
_FIRST_LINKS, _LAST_LINKS = 2, 4  # that are kept of a long chain


class Inquiry:
    def __init__(self, evidence: Evidence, catalogue: Catalogue, logs: Sequence[Log] | None = None) -> None:
        self.evidence, self._catalogue = evidence, catalogue
        self.live_cluster: str | None = None  # if the EMR API said where its logs are
        self.is_narrowed = False  # the last `subjects` did not look for what no step started
        self._discovery = Discovery(evidence, evidence.logs() if logs is None else logs)

    def subjects(self, name: str | None = None, *, thorough: bool = False) -> list[Subject]:
        """Oldest first. `name` picks those that have this id or started it.

        Finding the applications that no step started takes every step's logs, so it is left out when a step has failed.
        """
        found = self._discovery.steps
        if name:
            candidates = (*found, *self._discovery.managed_jobs(name), *self._discovery.set_up_named(name))
            if named := [it for it in candidates if it.run.id.lower() == name.lower()]:
                return sorted(named, key=_oldest_first)
        is_answered = len(found) > FEW_RUNS and any(step.run.outcome == "failed" for step in found)
        self.is_narrowed = is_answered and not (thorough or name)
        found = [*found, *self._discovery.beside_steps(applications=not self.is_narrowed)]
        if name:
            self.open(found)
            wanted = (
                {name, application_of(name)} if name.startswith(("job_", "attempt_", "container_", "task_")) else {name}
            )
            found = [it for it in found if wanted & {it.run.id, *(application.id for application in it.applications)}]
        shown = [it for it in found if it.run.outcome == "failed" or not steps.is_set_up(it.run.command)]
        return sorted(shown or found, key=_oldest_first)

    def may_have_left_runs_out(self) -> bool:
        return self.is_narrowed and bool(self._discovery.opener.unclaimed_applications())

    def open(self, subjects: Sequence[Subject]) -> None:
        self._discovery.opener.open(subjects)

    def examine(self, subjects: Sequence[Subject], *, warnings: bool = True) -> None:
        """Finds each failure's cause, and what was survived."""
        failed = [it for it in subjects if it.run.outcome == "failed"]
        others = [it for it in subjects if it.run.outcome != "failed"]
        chosen = failed + (others[-NEWEST_SUCCEEDED:] if warnings and (not failed or len(subjects) <= FEW_RUNS) else [])
        self.open(chosen)
        most = MOST_APPLICATIONS if warnings else 1
        applications = [one for it in chosen for one in it.applications[-most:]]
        self.evidence.read([log for application in applications for log in application.first_wanted()])
        for subject in chosen:
            if subject in failed:
                self._explain(subject)
            if warnings and subject.run.kind != "bootstrap":
                subject.run.warnings = warnings_of(subject, self.evidence, self._catalogue)
            subject.run.examined = True
        if warnings:
            self._warn_of_bootstrap(chosen)

    def _warn_of_bootstrap(self, subjects: Sequence[Subject]) -> None:
        """It is the cluster's trouble, so only one step tells of it: the newest."""
        newest = {it.run.cluster: it.run for it in sorted(subjects, key=_oldest_first) if it.run.kind == "step"}
        for cluster, run in newest.items():
            logs = self._discovery.opener.nodes(cluster).logs
            own = [log for log in logs if cluster and log.origin.cluster == cluster]
            run.warnings += bootstrap_warnings(own, self.evidence, self._catalogue)

    def _explain(self, subject: Subject) -> None:
        run, nodes = subject.run, self._discovery.opener.nodes(subject.run.cluster)
        if run.kind == "bootstrap":
            finding = set_up_cause(subject, nodes.logs, self.evidence, self._catalogue)
        else:
            finding = Reasoning(subject, self.evidence, nodes, self._catalogue).root_cause()
        ends = [subject.end, *(it.verdict[1] for it in subject.applications[-1:] if it.verdict[0] == "failed")]
        run.cause = explained(finding) if finding else only_the_end(subject)
        links = {(it.path, it.line): it for it in (*ends, *(finding.links() if finding else ())) if it}
        own = links.pop((run.cause.path, run.cause.line), None)
        chain = [*links.values(), own] if own else list(links.values())
        run.chain = chain[:_FIRST_LINKS] + chain[_FIRST_LINKS:][-_LAST_LINKS:]
        run.cause.sql = hive.last_sql(subject.session)
        if run.kind == "bootstrap":
            run.cause = as_set_up(run.cause, is_provisioning=run.id == PROVISIONING)
        elif finding and run.cause.category in ("memory", "disk"):
            said = " ".join([finding.line.log.origin.host or "", *(link.text for link in reversed(finding.links()))])
            host = HOST.search(said)
            if host or finding.line in subject.lines:
                time = subject.span[1] if subject.span and not finding.line.is_timed else finding.line.time
                run.cause.context = nodes.state(host and host[0], time, run.cause.category)


def _oldest_first(subject: Subject) -> tuple[datetime, str]:
    return subject.run.start or datetime.max.replace(tzinfo=UTC), subject.run.id
