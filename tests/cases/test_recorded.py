"""`why` on runs of the lab whose truth is known. Each folder in recorded/ is one case; see docs/lab.md."""

import functools
import gzip
import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest
from scoring import answer_case, assert_right

from emrlens import Lens
from lab.faults import FAULTS
from lab.scenario import load_scenarios
from lab.services import SERVICES
from lab.software import PROGRAMS

RECORDED = Path(__file__).with_name("recorded")
CASES = sorted(RECORDED.iterdir())
KNOWN_MISS = pytest.mark.xfail(strict=True, raises=AssertionError, reason="`why` is known to miss this case")


@functools.cache
def answer(case):
    return answer_case(Lens(), case)


def read_expected(case):
    return json.loads((case / "expected.json").read_text())


@pytest.mark.parametrize(
    "case", [pytest.param(case, id=case.name, marks=KNOWN_MISS if (case / "missed").exists() else ()) for case in CASES]
)
def test_the_answer_is_right(case):
    assert_right(case, answer(case))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_answer_is_the_same_as_its_snapshot(case):
    snapshot = case / "answer.json"
    if os.environ.get("EMRLENS_WRITE_SNAPSHOTS"):
        snapshot.write_text(json.dumps(answer(case), indent=1) + "\n")
    assert snapshot.exists(), "Set EMRLENS_WRITE_SNAPSHOTS=1 to write it."
    assert answer(case) == json.loads(snapshot.read_text())


@pytest.mark.parametrize("scenario", load_scenarios(), ids=lambda scenario: scenario.name)
def test_a_scenario_is_valid_and_has_a_case_with_its_truth(scenario):
    assert set(scenario.uses) <= PROGRAMS.keys() | SERVICES.keys()
    assert {fault.kind for fault in scenario.faults} <= FAULTS.keys()
    assert scenario.truth.model_dump(exclude_none=True).items() <= read_expected(RECORDED / scenario.name).items()


def test_the_cases_are_many_small_and_mixed():
    truths = [read_expected(case) for case in CASES]
    proved = Counter(truth["retry"] for truth in truths if "rerun" in truth)
    assert len(CASES) >= 100
    assert sum(path.stat().st_size for path in RECORDED.rglob("*") if path.is_file()) < 15_000_000
    assert sum(truth["outcome"] == "succeeded" for truth in truths) >= len(CASES) / 5
    assert proved["yes"] >= 15
    assert proved["check-first"] >= 5


def test_the_logs_name_no_real_machine():
    text = b"".join(gzip.decompress(path.read_bytes()) for path in RECORDED.rglob("*.gz"))
    assert set(re.findall(rb"\bip-[0-9-]+[0-9]", text)) == {b"ip-10-0-0-10", b"ip-10-0-0-11", b"ip-10-0-0-12"}
    assert set(re.findall(rb"[\s=:\"'](/(?:root|home|work|opt|Users)/[\w.]\S*)", text)) == set()
