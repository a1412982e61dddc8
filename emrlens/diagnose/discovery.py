"""The top-level runs in some logs, and their outcomes. A step costs only its controller until it is opened."""

from collections.abc import Sequence

from emrlens.diagnose.bootstrap import SET_UP_ID, failed_set_up
from emrlens.diagnose.evidence import Evidence, Log
from emrlens.diagnose.loose_files import LooseFiles
from emrlens.diagnose.opening import Opener
from emrlens.diagnose.sorting import Sorted, is_loose
from emrlens.diagnose.standalone import managed_job, unclaimed
from emrlens.diagnose.subjects import Subject

_OPENED_AT_ONCE = 3  # steps; so few will all be examined, and one ingest is quicker than two


class Discovery:
    def __init__(self, evidence: Evidence, logs: Sequence[Log]) -> None:
        self._evidence = evidence
        loose = [log for log in logs if is_loose(log)]
        self._sorted = Sorted(dict.fromkeys([*(log for log in logs if not is_loose(log)), *evidence.load(loose)]))
        self.opener = Opener(evidence, self._sorted)
        self._loose_files = LooseFiles(evidence, self._sorted, self.opener)
        self.steps = self._steps_in_folders() + self._loose_files.runs()

    def managed_jobs(self, name: str | None = None) -> list[Subject]:
        """Of Serverless and EKS: all of them, or those with this id."""
        return [
            managed_job(cluster, job, logs, self._evidence, self.opener)
            for (cluster, job), logs in self._sorted.jobs.items()
            if name in (None, job)
        ]

    def set_up_named(self, name: str) -> list[Subject]:
        """Asked for by its id, as its alert does, it is a run even on a cluster that ran steps."""
        if not SET_UP_ID.fullmatch(name):
            return []
        failed = (failed_set_up(cluster, logs, self._evidence) for cluster, logs in self._sorted.nodes.items())
        return [subject for subjects in failed for subject in subjects if subject.run.id == name]

    def beside_steps(self, *, applications: bool) -> list[Subject]:
        """Failed set-up, jobs of Serverless and EKS, and with `applications`, whatever no step started."""
        others = self.managed_jobs()
        has_steps = {step.run.cluster for step in self.steps}
        for cluster, logs in self._sorted.nodes.items():
            if cluster not in has_steps:
                others += failed_set_up(cluster, logs, self._evidence)
                others += self.opener.sessions([log for log in logs if applications and log.name == "hive.log"])
        if applications:
            others += self._unclaimed_applications()
        return others if others or self.steps else self._loose_files.failed_logs()

    def _steps_in_folders(self) -> list[Subject]:
        folders = self._sorted.steps
        are_few = len(folders) <= _OPENED_AT_ONCE
        self._evidence.read([log for logs in folders for log in logs if are_few or log.name == "controller"])
        steps = [
            self.opener.step(logs, self._evidence.read([log for log in logs if log.name == "controller"]))
            for logs in folders
        ]
        self.opener.open(step for step in steps if not step.end)
        return steps

    def _unclaimed_applications(self) -> list[Subject]:
        """Any step of their clusters may yet claim them, so those are opened first."""
        opener = self.opener
        clusters = {cluster for cluster, _ in opener.unclaimed_applications()}
        opener.open(step for step in self.steps if step.run.cluster in clusters or None in clusters)
        alone = [opener.application(cluster, name) for cluster, name in opener.unclaimed_applications()]
        self._evidence.read([log for application in alone for log in application.first_wanted()])
        return [unclaimed(application, opener) for application in alone if application.lines or application.workers]
