"""What the EMR API knows and the logs do not: steps' names and states, and why a cluster or instance ended.

EMR quotes logs and commands as they are, so its text is masked.
"""

from contextlib import suppress
from typing import Any

from emrlens.diagnose.model import Cause, Outcome, Report, Run
from emrlens.exceptions import UnreadableError
from emrlens.parsers.secrets import masked_text
from emrlens.sources.aws import Aws, explained

_OUTCOMES: dict[str, Outcome] = {
    "COMPLETED": "succeeded",
    "FAILED": "failed",
    "CANCELLED": "failed",
    "INTERRUPTED": "failed",
    "RUNNING": "running",
    "CANCEL_PENDING": "running",
}
# Of the steps without logs. Those that are cancelled mostly never ran, because an earlier one failed.
_SHOWN_UNASKED = ("FAILED", "INTERRUPTED", "RUNNING")
_ORDINARY_ENDS = (None, "USER_REQUEST", "ALL_STEPS_COMPLETED", "CLUSTER_TERMINATED")


def add_from_api(report: Report, cluster: str, only: str | None, aws: Aws) -> None:
    """A role that may not ask loses only these additions."""
    with suppress(UnreadableError), explained("elasticmapreduce:ListSteps"):
        runs, with_logs = {run.id: run for run in report.runs}, len(report.runs)
        for page in aws.emr.get_paginator("list_steps").paginate(ClusterId=cluster):
            for step in page["Steps"]:
                name, state = step["Id"], step["Status"]["State"]
                if name not in runs and ((name == only and state in _OUTCOMES) if only else state in _SHOWN_UNASKED):
                    runs[name] = Run(name, "step", cluster=cluster)
                    report.runs.insert(with_logs, runs[name])  # EMR lists the newest first
                if run := runs.get(name):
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
    run.title, run.state = masked_text(step["Name"]), status["State"]
    if run.outcome in ("unknown", "running"):
        run.outcome = _OUTCOMES.get(status["State"], "unknown")
    if run.outcome != "failed" or run.cause:
        return
    if run.state == "FAILED":
        details = status.get("FailureDetails", {})
        text = masked_text(details.get("Message") or details.get("Reason") or "FAILED").partition("\n")[0]
        summary, fix = "EMR says that it failed, and its logs have not arrived.", "Run this again with --wait 10m."
        if own := masked_text(step.get("LogUri", "")):  # it takes the place of the cluster's
            fix = f"EMR sends its logs to {own}. Run why on that folder, with --wait 10m if they are not there yet."
        run.cause = Cause("unknown", summary, fix, "low", text, path, 1, "no-evidence", missing="the step's own logs")
    else:
        text = masked_text(status.get("StateChangeReason", {}).get("Message") or status["State"])
        summary = f"EMR says that it was {status['State'].lower()}."
        fix = "See whether an earlier step failed, the cluster ended, or someone cancelled it."
        run.cause = Cause("cancelled", summary, fix, "medium", text, path, 1, "killed")


def _note(report: Report, subject: str, status: Any) -> None:
    reason = status.get("StateChangeReason", {})
    if status["State"].startswith("TERMINAT") and reason.get("Code") not in _ORDINARY_ENDS:
        report.notes.append(f"{subject} ended with {reason['Code']}: {masked_text(reason.get('Message', ''))}")
