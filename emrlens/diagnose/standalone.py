"""Runs that are one application: a job of Serverless or EKS, or one that no step started."""

from emrlens.diagnose.applications import Application
from emrlens.diagnose.evidence import Evidence, Log
from emrlens.diagnose.model import Run
from emrlens.diagnose.opening import Opener
from emrlens.diagnose.outcomes import unfinished, verdict_of
from emrlens.diagnose.sorting import Cluster, cluster_of
from emrlens.diagnose.subjects import Subject


def managed_job(cluster: Cluster, name: str, logs: list[Log], evidence: Evidence, opener: Opener) -> Subject:
    application = Application(name, evidence)
    submitter = [log for log in logs if log.origin.container and not log.origin.application]
    application.listed = [log for log in logs if log not in submitter]
    subject = Subject(Run(name, "job", cluster=cluster), submitter, evidence.read(submitter), is_open=True)
    return _settled(subject, application, opener)


def unclaimed(application: Application, opener: Opener) -> Subject:
    subject = Subject(Run(application.id, application.kind, cluster=cluster_of(application.logs)), is_open=True)
    return _settled(subject, application, opener)


def _settled(subject: Subject, application: Application, opener: Opener) -> Subject:
    run, subject.applications = subject.run, [application]
    run.outcome, subject.end = application.verdict
    if not subject.end and run.id.startswith("application_"):
        run.outcome, subject.end = opener.nodes(run.cluster).verdict_on(run.id)
    if not subject.end and subject.lines:
        run.outcome, subject.end = verdict_of(subject.lines)
    if not subject.end and not application.lines:
        run.outcome, subject.end = application.verdict_of_workers()
    run.name = application.name
    run.outcome = unfinished(application.lines) if run.outcome == "unknown" else run.outcome
    subject.span_over(application.lines)
    return subject
