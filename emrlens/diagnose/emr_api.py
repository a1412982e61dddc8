"""What the EMR API knows and the logs do not: steps' names and states, and why a cluster or instance ended."""

from contextlib import suppress
from typing import Any

from emrlens.diagnose.model import Cause, Outcome, Report, Run
from emrlens.exceptions import UnreadableError
from emrlens.sources.aws import Aws, explained

_OUTCOMES: dict[str, Outcome] = {"COMPLETED": "succeeded", "FAILED": "failed", "RUNNING": "running"}
_ORDINARY_ENDS = (None, "USER_REQUEST", "ALL_STEPS_COMPLETED", "CLUSTER_TERMINATED")


def add_from_api(report: Report, cluster: str, only: str | None, aws: Aws) -> None:
    """A role that may not ask loses only these additions."""
    with suppress(UnreadableError), explained("elasticmapreduce:ListSteps"):
        runs = {run.id: run for run in report.runs}
        for page in aws.emr.get_paginator("list_steps").paginate(ClusterId=cluster):
            for step in page["Steps"]:
                state = step["Status"]["State"]
                if step["Id"] not in runs and only in (None, step["Id"]) and state in ("FAILED", "RUNNING"):
                    report.runs.append(runs.setdefault(step["Id"], Run(step["Id"], "step", cluster=cluster)))
                if run := runs.get(step["Id"]):
                    _with_state(run, step, f"emr:{cluster}/{run.id}")
    with suppress(UnreadableError), explained("elasticmapreduce:ListInstances"):
        _note(report, f"Cluster {cluster}", aws.emr.describe_cluster(ClusterId=cluster)["Cluster"]["Status"])
        for ended in aws.emr.get_paginator("list_instances").paginate(ClusterId=cluster, InstanceStates=["TERMINATED"]):
            for instance in ended["Instances"]:
                _note(
                    report,
                    f"Instance {instance.get('Ec2InstanceId')} ({instance.get('PrivateDnsName')})",
                    instance["Status"],
                )


def _with_state(run: Run, step: Any, path: str) -> None:
    status = step["Status"]
    run.title, run.state = step["Name"], status["State"]
    if run.outcome in ("unknown", "running"):
        run.outcome = _OUTCOMES.get(status["State"], "unknown")
    if run.outcome == "failed" and not run.cause:
        details = status.get("FailureDetails", {})
        text = (details.get("Message") or details.get("Reason") or "FAILED").partition("\n")[0]
        summary, fix = "EMR says that it failed, and its logs have not arrived.", "Run this again with --wait 10m."
        run.cause = Cause("unknown", summary, fix, "low", text, path, 1, "no-evidence", missing="the step's own logs")


def _note(report: Report, subject: str, status: Any) -> None:
    reason = status.get("StateChangeReason", {})
    if status["State"].startswith("TERMINAT") and reason.get("Code") not in _ORDINARY_ENDS:
        report.notes.append(f"{subject} ended with {reason['Code']}: {reason.get('Message', '')}")
