"""A real Spark, with two executor processes."""

import gzip
import io
import os
import pickle
import shutil
import sys
import zipfile
from contextlib import suppress
from functools import partial
from unittest.mock import patch

import polars as pl
import psutil
import pytest
from helpers import comparable, configure, ingested, numbered, request, run, write

from emrlens import Lens
from emrlens.demo import write_demo
from emrlens.ingest import spark as engine


@pytest.fixture(scope="module")
def spark(java, _aws_server):
    pyspark = pytest.importorskip("pyspark")
    with pytest.MonkeyPatch.context() as changes:
        no_files = dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), os.devnull)
        environment = _aws_server.environment | no_files | {"AWS_EC2_METADATA_DISABLED": "true"}
        for name, value in (environment | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}).items():
            changes.setenv(name, value)
        settings = {"spark.ui.enabled": "false", "spark.log.level": "OFF", "spark.default.parallelism": "2", "spark.executorEnv.POLARS_MAX_THREADS": "1"}  # fmt: skip
        with pyspark.SparkContext(
            "local-cluster[2,1,1024]", "tests", conf=pyspark.SparkConf().setAll(settings.items())
        ) as context:
            yield context


@pytest.fixture
def varied(logs):
    """With a copy of one log in an archive, and a shorter one beside it."""
    write_demo(logs / "demo")
    for number in range(4):
        write(logs / f"big/{number}.log", numbered(120_000) + request(size=number))
    write(logs / "big/0.log.1.gz", gzip.compress(numbered(500).encode()))
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        step = next(logs.rglob("controller*"))
        archive.write(step, step.relative_to(logs))
        archive.writestr("only-here.log", numbered(3))
    for name in ("one.zip", "two.zip"):
        write(logs / name, packed.getvalue())
    return logs


@pytest.fixture
def killing_an_executor(spark, tmp_path):
    """When its task has written everything, and has yet to say so."""
    marker = str(tmp_path / "killed")

    def dying(real, *arguments):
        outcome = pickle.loads(real)(*arguments)
        with suppress(FileExistsError):
            os.mkdir(marker)
            next(
                it for it in psutil.Process().parents() if "CoarseGrainedExecutorBackend" in " ".join(it.cmdline())
            ).kill()
            os._exit(1)
        return outcome

    def killing(work):
        by_name = pickle.dumps(engine._outcome_of)  # before it is patched
        with patch.object(engine, "_outcome_of", partial(dying, by_name)):
            result = work()
        assert os.path.exists(marker)
        return result

    return killing


@pytest.mark.parametrize("on_s3", [False, True])
def test_ingest_equals_the_local_engine_though_an_executor_is_killed(
    killing_an_executor, varied, lens, tmp_path, aws, bucket, on_s3
):
    aws.put(
        bucket, {str(it.relative_to(varied)): it.read_bytes() for it in varied.rglob("*") if it.is_file() and on_s3}
    )
    source = f"s3://{bucket}/" if on_s3 else varied
    local = Lens(tmp_path / "local")
    assert killing_an_executor(lambda: lens.ingest(source, engine="spark")) == local.ingest(source)
    assert comparable(lens, "NOT row") == comparable(local, "NOT row")
    by_log = "* | stats count, distinct(line), max(time) by log, step | fields count, distinct_line, log, step"
    assert lens.search(by_log).equals(local.search(by_log))
    assert lens.ingest(source, engine="spark").events == 0


def test_ingest_into_a_search_cluster(spark, logs, tmp_path, search_cluster):
    write_demo(logs)
    configure(Lens(), store=search_cluster)
    (lens := Lens()).ingest(logs, engine="spark")
    assert comparable(lens) == comparable(ingested(tmp_path / "local", logs))


def test_jobs_equal_the_local_engine(killing_an_executor, varied, lens, tmp_path):
    for job in ("per-second", "errors", "bandwidth"):
        assert lens.mapreduce(job, varied, engine="spark").pairs.equals(lens.mapreduce(job, varied).pairs)
    killing_an_executor(lambda: lens.mapreduce("words", varied, engine="spark", out=tmp_path / "out"))
    assert sorted(os.listdir(tmp_path / "out")) == ["_SUCCESS", "part-00000", "part-00001"]
    lines = [line for part in (tmp_path / "out").iterdir() for line in part.read_text().splitlines()]
    assert sorted(lines) == sorted(run("mapreduce", "words", varied).stdout.splitlines())


def test_events_go_to_parquet_once(killing_an_executor, varied, lens, tmp_path):
    killing_an_executor(lambda: lens.mapreduce("events", varied, engine="spark", out=tmp_path / "out"))
    lens.ingest(varied)
    events = pl.read_parquet(tmp_path / "out/**/*.parquet", hive_partitioning=True)
    assert (events.height, (events["day"] == events["time"].dt.date()).all()) == (lens.count(), True)
    assert sorted(events.filter(level="ERROR")["text"]) == sorted(lens.search("level:ERROR", limit=0)["text"])


def test_the_command_starts_its_own_spark(java, logs):
    pytest.importorskip("pyspark")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYSPARK_")}
    environment |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_SUBMIT_ARGS": "--conf spark.ui.enabled=false pyspark-shell"}
    assert (
        run("mapreduce", "words", write(logs / "a.log", "a b a\n"), "--engine", "spark", env=environment).stdout
        == "a\t2\nb\t1\n"
    )


@pytest.mark.parametrize("command", ["ingest", "mapreduce words"])
@pytest.mark.parametrize(
    ("java_home", "said"), [("", "it needs Java"), ("/nowhere", "/nowhere, which has no bin/java")]
)
def test_a_missing_java_is_named(logs, tmp_path, command, java_home, said):
    pytest.importorskip("pyspark")
    (tools := tmp_path / "bin").mkdir()
    for name in ("bash", "dirname"):
        (tools / name).symlink_to(shutil.which(name))
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYSPARK_")}
    environment |= {"PATH": str(tools), "JAVA_HOME": java_home}
    result = run(*command.split(), write(logs / "a.log", "a\n"), "--engine", "spark", env=environment)
    assert (result.returncode, said in result.stderr.splitlines()[-1]) == (2, True), result.stderr
