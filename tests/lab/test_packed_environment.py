"""The two steps of docs/scaling.md, as it gives them, with emrlens packed for YARN's containers."""

import gzip
import re

import pytest
from helpers import ROOT, run, write

from lab.aws import BUCKET
from lab.scenario import Scenario
from lab.step import Step

PACKED = ROOT / ".venv/packed/emrlens.tar.gz"
TRACE = "2025-03-01 04:00:0{0},000 ERROR [main] app.Job: row {0} failed\njava.io.IOException: disk {0}\n\tat app.Job.run(Job.java:7)\n"
LOGS = {
    "syslog/one.log.gz": gzip.compress("".join(map(TRACE.format, range(3))).encode()),
    "syslog/two.log": "2025-03-01 04:01:00,000 WARN [main] app.Job: café\tété naïve\n".encode() * 500,
    "syslog/three.log": TRACE.format(9).replace("\n", "\r\n").encode(),
}


@pytest.fixture(scope="module", autouse=True)
def _tools(cluster):
    """Puts them in HDFS for anyone to read, so that each node unpacks the environment once for both steps."""
    if not PACKED.exists():
        pytest.skip("emrlens is not packed; run `make test-lab`")
    for file in (PACKED, ROOT / "config/emrlens-step.py"):
        cluster.ask_hdfs("PUT", f"/tools/{file.name}", "CREATE", file.read_bytes())


@pytest.fixture
def run_step(cluster, recorder, logs):
    """Gives a function that runs a step on these logs in S3, and returns the lines that it wrote there."""
    recorder.prepare(Scenario.model_construct(name="packed"))
    for key, content in LOGS.items():
        write(logs / key, content)
        recorder.aws.s3.put_object(Bucket=BUCKET, Key=key, Body=content)

    def run_step(step_id, command):
        step = Step(cluster.primary, step_id, command)
        assert step.finish() == 0, (step.folder / "stderr").read_text()[-5000:]
        parts = recorder.aws.s3.list_objects_v2(Bucket=BUCKET, Prefix="report/part-")["Contents"]
        content = b"".join(recorder.aws.s3.get_object(Bucket=BUCKET, Key=part["Key"])["Body"].read() for part in parts)
        return sorted(content.decode().splitlines())

    return run_step


def read_documented_arguments(step_type):
    """Returns the arguments of the manual's `add-steps` line, with its buckets replaced by the lab's places."""
    (arguments,) = re.findall(rf"Type={step_type},Name=\w+,Args=\[(.*)\]", (ROOT / "docs/scaling.md").read_text())
    arguments = re.sub(
        r"s3://my-reports/\w+", f"s3://{BUCKET}/report", arguments.replace("s3://my-tools/", "hdfs:///tools/")
    )
    return arguments.replace("s3://my-logs/", f"s3://{BUCKET}/").replace(",", " ")


def test_hadoop_streaming_counts_as_one_machine_does(run_step, logs):
    counted = run_step("s-STREAMING", f"hadoop streaming {read_documented_arguments('STREAMING')}")
    assert counted == sorted(run("mapreduce", "words", logs).stdout.splitlines())
    assert {"café\t500", "ERROR\t4"} <= set(counted)


def test_spark_on_yarn_counts_as_one_machine_does(run_step, logs):
    options = read_documented_arguments("Spark").partition(" --store")[0]
    job = f"mapreduce errors s3://{BUCKET}/syslog/ --engine spark --out s3://{BUCKET}/report"
    counted = run_step("s-SPARK", f"spark-submit {options} {job}")
    assert counted == sorted(run("mapreduce", "errors", logs).stdout.splitlines())
    assert [line.rpartition("\t")[2] for line in counted] == ["4"]
