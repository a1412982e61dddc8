"""The diagnosis of a target, at once or when its logs have arrived."""

import time

from emrlens.diagnose.emr_api import add_from_api
from emrlens.diagnose.model import Report
from emrlens.diagnose.targets import Means, NoLogsError, opened
from emrlens.exceptions import NotFoundError

POLL_SECONDS = 20.0
_NARROWED = "A step failed, so applications that no step started were not examined. `emrlens runs` lists them too."


def why(target: str | None, means: Means, wait_seconds: float = 0) -> Report:
    deadline = time.monotonic() + wait_seconds
    while True:
        try:
            report = _as_it_stands(target, means)
            if _is_complete(report) or time.monotonic() >= deadline:
                return report
        except NotFoundError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(max(0, min(POLL_SECONDS, deadline - time.monotonic())))


def _as_it_stands(target: str | None, means: Means) -> Report:
    try:
        return _from_logs(target, means)
    except NoLogsError as error:  # a cluster that could not start has none, and only EMR can say why
        add_from_api(report := Report([]), error.cluster, error.name, means.aws)
        if not (report.runs or report.notes):
            raise
        report.notes.append(str(error))
        return report


def _from_logs(target: str | None, means: Means) -> Report:
    with opened(target, means) as (inquiry, name):
        inquiry.examine(subjects := inquiry.subjects(name))
        report = Report([subject.run for subject in subjects], sorted(set(inquiry.evidence.problems)))
        if inquiry.may_have_left_runs_out():
            report.notes.append(_NARROWED)
        if inquiry.live_cluster:
            add_from_api(report, inquiry.live_cluster, name, means.aws)
        if name and not report.runs:
            raise NotFoundError(f"no run {name} was found in {'the store' if name == target else target}")
        return report


def _is_complete(report: Report) -> bool:
    ended = (run.outcome == "succeeded" or (run.cause and not run.cause.missing) for run in report.runs)
    return bool(report.runs) and all(ended)
