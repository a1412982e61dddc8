"""Compares what `why` answers with a case's expected.json. docs/lab.md describes that file."""

import gzip
import json
from pathlib import Path

from emrlens.diagnose.model import as_json


def answer_case(lens, case):
    """Returns the runs as `why --json` prints them, with paths that start at the case's logs."""
    report = lens.why(case / "logs")
    assert report.problems == []
    runs = json.loads(json.dumps(report.runs, default=as_json).replace(f"{case.resolve()}/logs/", ""))
    for run in runs:
        if run["outcome"] == "running":  # Twenty minutes after its last line, the same run is unknown.
            run["outcome"] = "unknown"
    return runs


def assert_right(case, runs):
    expected = json.loads((case / "expected.json").read_text())
    [step] = [run for run in runs if run["kind"] == "step"]
    assert step["outcome"] == {"unfinished": "unknown"}.get(expected["outcome"], expected["outcome"]), step["outcome"]
    if expected["outcome"] == "failed":
        _assert_right_cause(case, expected, step["cause"])
    else:
        assert not any(run["outcome"] == "failed" for run in runs), "Some run is reported as failed."
    warned = {warning["category"] for run in runs for warning in run["warnings"]}
    assert not warned & set(expected.get("never_warns_of", ())), f"It warns of {warned}."
    if "warns_of" in expected:
        assert warned & set(expected["warns_of"]), f"It warns only of {warned}."


def _assert_right_cause(case, expected, cause):
    cited = gzip.decompress(Path(case, "logs", cause["path"]).read_bytes()).split(b"\n")[cause["line"] - 1]
    for text in (cause["text"], cited.decode(errors="replace")):
        assert any(part in text for part in expected["cause_contains"]), text
    assert expected["category"] in (None, cause["category"]), cause["category"]
