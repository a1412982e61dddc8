"""One scenario from end to end: a job fails on real YARN, its logs are gathered, and `why` finds the cause."""

import psutil
from scoring import answer_case, assert_right

from lab.scenario import load_scenarios


def test_a_scenario_is_recorded_and_diagnosed(recorder, lens, tmp_path):
    (scenario,) = load_scenarios("spark-java-null-pointer")
    recorder.record(scenario, tmp_path / "case")
    assert len(list(tmp_path.glob("case/logs/j-*/containers/*/container_*_000001/stderr.gz"))) == 2
    assert_right(tmp_path / "case", answer_case(lens, tmp_path / "case"))


def test_the_cluster_has_no_address_but_loopback(cluster):
    assert len(cluster.processes) == 7
    assert {name for name, state in psutil.net_if_stats().items() if state.isup} == {"lo"}
