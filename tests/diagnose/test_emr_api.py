import json

import pytest
from botocore.stub import Stubber

from emrlens.diagnose.emr_api import add_from_api
from emrlens.diagnose.model import Report, Run, as_json
from emrlens.diagnose.why import why
from emrlens.sources.aws import Aws

pytestmark = pytest.mark.usefixtures("aws")


def step(number, state, name="Orders", **status):
    return {"Id": f"s-{number}", "Name": name, "Status": {"State": state, **status}}


def reported(steps, *, only=None, with_logs=(), cluster=None):
    account, report = Aws(), Report(list(with_logs))
    with Stubber(account.emr) as emr:
        emr.add_response("list_steps", {"Steps": steps[::-1]})
        emr.add_response("describe_cluster", {"Cluster": {"Status": cluster or {"State": "WAITING"}}})
        emr.add_response("list_instances", {"Instances": []})
        add_from_api(report, "j-1", only, account)
    return report


def test_secrets_that_emr_quotes_are_masked():
    said = "cannot open jdbc:mysql://etl:hunter2@db/shop"
    steps = [
        step(1, "FAILED", "sqoop --password hunter2", FailureDetails={"Message": said}),
        step(2, "INTERRUPTED", StateChangeReason={"Message": said}),
    ]
    ended = {"State": "TERMINATED_WITH_ERRORS", "StateChangeReason": {"Code": "STEP_FAILURE", "Message": said}}
    shown = json.dumps(reported(steps, cluster=ended), default=as_json)
    assert ("hunter2" in shown, shown.count("@db/shop")) == (False, 3)


def test_a_step_that_logs_elsewhere_says_where():
    [run] = reported([step(1, "FAILED") | {"LogUri": "s3://team-logs/steps/"}]).runs
    assert "s3://team-logs/steps/" in run.cause.fix


def test_steps_without_logs_follow_the_others_oldest_first():
    states = ("COMPLETED", "FAILED", "FAILED", "CANCELLED", "RUNNING", "PENDING")
    report = reported([step(*it) for it in enumerate(states)], with_logs=[Run("s-0", "step")])
    assert [run.id for run in report.runs] == ["s-0", "s-1", "s-2", "s-4"]


@pytest.mark.parametrize("has_logs", [True, False])
@pytest.mark.parametrize(
    ("state", "outcome", "category"),
    [
        ("COMPLETED", "succeeded", None),
        ("CANCEL_PENDING", "running", None),
        ("CANCELLED", "failed", "cancelled"),
        ("INTERRUPTED", "failed", "cancelled"),
    ],
)
def test_a_named_step_has_the_outcome_that_its_logs_do_not_give(state, outcome, category, has_logs):
    unended = [Run("s-1", "step", outcome="running")] * has_logs
    [run] = reported([step(1, state), step(2, "FAILED")], only="s-1", with_logs=unended).runs
    assert (run.outcome, run.cause and run.cause.category) == (outcome, category)
    assert not (run.cause and run.cause.missing)  # or --wait would go on waiting


@pytest.mark.parametrize("has_log_uri", [True, False])
def test_a_cluster_that_left_no_logs_is_explained_by_the_api(lens, bucket, has_log_uri):
    means = lens.means()
    ended = {
        "State": "TERMINATED_WITH_ERRORS",
        "StateChangeReason": {"Code": "VALIDATION_ERROR", "Message": "No such subnet"},
    }
    cluster = {"Cluster": {"Status": ended, **({"LogUri": f"s3://{bucket}/"} if has_log_uri else {})}}
    with Stubber(means.aws.emr) as emr:
        emr.add_response("describe_cluster", cluster)
        emr.add_response("list_steps", {"Steps": []})
        emr.add_response("describe_cluster", cluster)
        emr.add_response("list_instances", {"Instances": []})
        report = why("j-1", means)
    assert (report.runs, report.notes[0]) == ([], "Cluster j-1 ended with VALIDATION_ERROR: No such subnet")
