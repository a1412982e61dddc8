import json

import pytest
from helpers import write
from wrapped_logs import SPARK_LOG, wrapped

from emrlens.diagnose.catalogue import Catalogue
from emrlens.diagnose.live import Examiner
from emrlens.parsers.wrappers.known import WRAPPERS

NAMED = {wrapper.name: wrapper for wrapper in WRAPPERS}


def verdict(lens, path):
    [run] = lens.why(path).runs
    return run.id, run.outcome, run.cause.category, run.cause.text, run.cause.line, run.cause.frame


@pytest.mark.parametrize(
    "names",
    [
        ("docker",),
        ("airflow-spark-submit",),
        ("airflow-3-spark-submit",),
        ("journal",),
        ("cri", "airflow-process", "livy"),
    ],
    ids="+".join,
)
def test_why_gives_the_verdict_of_the_bare_log(lens, tmp_path, names):
    expected = verdict(lens, write(tmp_path / "bare" / "stderr", SPARK_LOG))
    assert expected[1] == "failed"
    assert verdict(lens, write(tmp_path / "wrapped" / "stderr", wrapped(SPARK_LOG, *map(NAMED.get, names)))) == expected


FRAMES = [{"class": "com.shop.Orders", "method": "load", "file": "Orders.java", "line": 41}]
MEMORY = {"name": "java.lang.OutOfMemoryError", "message": "Java heap space", "extendedStackTrace": FRAMES}
TRACE = "java.lang.OutOfMemoryError: Java heap space\n\tat com.shop.Orders.load(Orders.java:41)\n"


@pytest.mark.parametrize("names", [(), ("docker",)], ids=["bare", "docker"])
@pytest.mark.parametrize(
    "record",
    [
        {"level": "ERROR", "message": "failed", "thrown": {"name": "java.lang.RuntimeException", "cause": MEMORY}},
        {"log.level": "ERROR", "message": "failed", "error.stack_trace": TRACE},
        {
            "level": "error",
            "event": "failed",
            "error_detail": [{"exc_type": "MemoryError", "exc_value": "", "frames": []}],
        },
    ],
    ids=["log4j2", "ecs", "airflow-3"],
)
def test_an_alert_finds_the_cause_in_a_structured_trace(lens, logs, names, record):
    lens.ingest(write(logs / "app.log", wrapped(json.dumps(record), *map(NAMED.get, names))))
    with lens.store.reading() as snapshot:
        cause = Examiner(snapshot, Catalogue()).cause_in(lens.search().row(0, named=True))
    assert (cause.category, cause.line) == ("memory", 1)
