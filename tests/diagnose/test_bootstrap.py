"""A bootstrap action that failed on one node of a cluster that ran steps."""

import pytest
from helpers import run, write

import emrlens

PRIMARY, LATE = "i-0a1b2c3d4e", "i-0fffffffff"
STEPS = {
    f"j-1/steps/s-{n}/controller": f"2025-03-01T0{n}:00:00.000Z INFO Ensure step\n2025-03-01T0{n}:05:00.000Z INFO Step succeeded\n"
    for n in (4, 5)
}
NO_PIPX = "setup.sh: line 3: pipx: command not found"


def action(node, number, code, stderr=""):
    folder = f"j-1/node/{node}/bootstrap-actions/{number}"
    controller = f"2025-03-01T04:30:00.000Z INFO startExec '/emr/bootstrap-actions/{number}/setup.sh'\n"
    if code is not None:
        controller += f"2025-03-01T04:31:00.000Z INFO waitProcessCompletion ended with exit code {code}\n"
    return {f"{folder}/controller": controller, f"{folder}/stderr": f"{stderr}\n"}


def started(node):
    return action(node, 1, 0) | action(node, 2, 0) | {f"j-1/node/{node}/applications/hadoop-yarn/yarn.log": "up\n"}


def blamed(*nodes):
    said = "2025-03-01 04:31:00,000 ERROR {}: failed to start. bootstrap action 1 failed with non-zero exit code.\n"
    return {f"j-1/node/{PRIMARY}/bootstrap-actions/master.log": "".join(map(said.format, nodes))}


def saved(folder, files):
    for name, content in files.items():
        write(folder / name, content)
    return folder


def test_it_is_a_warning_on_the_newest_run_which_still_succeeded(logs, lens):
    late = action(LATE, 1, 0) | action(LATE, 2, 127, NO_PIPX) | action("i-0ffffffffe", 2, 127, NO_PIPX)
    runs = emrlens.why(saved(logs, STEPS | started(PRIMARY) | blamed(PRIMARY) | late)).runs
    assert [(it.id, it.outcome, len(it.warnings)) for it in runs] == [("s-4", "succeeded", 0), ("s-5", "succeeded", 1)]
    [warning] = runs[1].warnings
    assert (warning.category, warning.text, warning.line) == ("bootstrap", NO_PIPX, 1)
    assert warning.summary.startswith(f"Bootstrap action 2 (setup.sh) failed on i-0ffffffffe, {LATE}.")
    result = run("why", logs, "--check")
    assert (result.returncode, "Bootstrap action 2" in result.stdout) == (0, True)
    lens.ingest(logs)
    assert lens.why().runs == runs


def test_its_id_finds_it_as_its_alert_says(logs, lens):
    lens.ingest(saved(logs, STEPS | started(PRIMARY) | action(LATE, 1, 127, NO_PIPX)))
    [failed] = lens.why("j-1/bootstrap-1").runs
    assert (failed.outcome, failed.host, failed.cause.text) == ("failed", LATE, NO_PIPX)


@pytest.mark.parametrize(
    ("files", "is_failure"),
    [
        (started(PRIMARY) | blamed(PRIMARY), False),
        (action(PRIMARY, 1, None) | blamed(PRIMARY), False),
        (action(LATE, 1, None) | blamed(PRIMARY), False),
        (action(LATE, 1, 0) | blamed(LATE), False),
        (action(LATE, 1, None, NO_PIPX) | blamed(LATE), True),
        (started(LATE) | action(LATE, 1, 127, NO_PIPX) | blamed(LATE), True),
    ],
)
def test_the_primary_nodes_word_counts_only_where_the_actions_own_logs_allow(logs, files, is_failure):
    warnings = emrlens.why(saved(logs, STEPS | files)).runs[-1].warnings
    assert [it.text for it in warnings] == [NO_PIPX] * is_failure


@pytest.mark.parametrize(("logs_of", "most"), [(started, 4), (lambda node: action(node, 1, 0), 10)])
def test_on_s3_few_of_the_nodes_logs_are_fetched(aws, bucket, logs_of, most):
    files = STEPS | started(PRIMARY) | blamed(PRIMARY, LATE) | action(LATE, 1, 127, NO_PIPX)
    for number in range(30):
        files |= logs_of(f"i-0b{number:08}")
    aws.put(bucket, files)
    assert [it.text for it in emrlens.why(f"s3://{bucket}").runs[-1].warnings] == [NO_PIPX]
    assert len([path for path in aws.fetched if "/node/" in path]) <= most


def test_provisioning_that_failed_on_a_later_node_is_a_warning_and_is_found_by_its_id(logs, lens):
    error = "2025-03-01 04:40:00 +0000 Puppet (err): Could not start Service[hadoop-hdfs-datanode]"
    lens.ingest(
        saved(logs, STEPS | started(PRIMARY) | {f"j-1/node/{LATE}/provision-node/apps-phase/0/a/puppet.log": error})
    )
    [warning] = lens.why("j-1").runs[-1].warnings
    assert (warning.text, warning.summary.partition(". ")[0]) == (error, f"Provisioning failed on {LATE}")
    [failed] = lens.why("j-1/provisioning").runs
    assert (failed.outcome, failed.host, failed.cause.text) == ("failed", LATE, error)


def test_every_node_that_is_blamed_is_named(logs):
    nodes = [f"i-0b{number:08}" for number in range(12)]
    files = STEPS | started(PRIMARY) | blamed(*nodes)
    for node in nodes:
        files |= action(node, 1, 127, NO_PIPX)
    [warning] = emrlens.why(saved(logs, files)).runs[-1].warnings
    assert f"failed on {', '.join(nodes)}." in warning.summary
