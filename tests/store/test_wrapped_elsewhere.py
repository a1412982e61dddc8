"""Conditions that are decided outside a store, and citations, see the inner text too."""

import pytest
from helpers import stamp, write
from wrapped_logs import SPARK_LOG, cri, docker, in_parts


@pytest.mark.every_store
def test_regexes_and_later_stages_of_a_pipe(lens, logs):
    lens.ingest(write(logs / "app.log", in_parts(SPARK_LOG, docker, 7)))
    assert lens.count("/^Caused by: .*part-0007$/") == 1
    assert lens.search("* | sort line | where FileNotFoundException").height == 1


def test_a_rule_sees_a_word_that_was_split(watch):
    watch.start({"name": "deep", "query": "DiskFull"})
    [notice] = watch.arrive(cri(f"{stamp(watch.now)} INFO [main] app.Job: Disk") + cri("Full\n"))
    assert notice["rule"] == "deep"


def test_why_cites_the_line_at_which_a_split_one_starts(lens, logs):
    text = in_parts(SPARK_LOG, cri, 20)
    [run] = lens.why(write(logs / "stderr", text)).runs
    assert run.cause.text == "KeyError: 'eur'"
    assert text.split("\n")[run.cause.line - 1].endswith(" F KeyError: 'eur'")
