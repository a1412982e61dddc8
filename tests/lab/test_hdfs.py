"""HDFS as a source, on a real NameNode and real DataNodes."""

import base64
import gzip
import os
import shutil
import signal
import socket
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import hdfs_native
import history_files
import pytest
from archive_files import zipped
from helpers import (
    always_in_files,
    comparable,
    configure,
    eventually,
    free_port,
    ingested,
    numbered,
    run,
    stored,
    texts,
    write,
)
from yarn_files import tfile

from emrlens import Lens
from emrlens.exceptions import NotFoundError
from emrlens.ingest.run import Observer
from emrlens.sources.hdfs import client
from lab.node import kill_with_children

NATIVE, WEB = "hdfs://127.0.0.1:8020", "webhdfs://127.0.0.1:9870"
APPLICATION, CONTAINER = "application_1740801000000_0007", "container_1740801000000_0007_01_000001"
TREE = {
    "j-1/steps/s-1/controller.gz": gzip.compress(b"2025-03-01T04:05:00.000Z WARN Step failed with exitCode 1\n"),
    "j-1/steps/s-1/stderr": b'Exception in thread "main" java.lang.ArithmeticException: / by zero\n\tat shop.Job.main(Job.java:3)\n',
    "j-1/steps/s-1/stdout": b"",
    f"spark/{APPLICATION}.zstd": history_files.zstd(history_files.json_lines(history_files.SPARK)),
    f"yarn/{APPLICATION}/worker-1_8041": tfile({CONTAINER: {"stderr": numbered(300).encode()}}),
    "old.zip": zipped({"inner.log": numbered(3, 1000)}),
}
both_protocols = pytest.mark.parametrize("host", [NATIVE, WEB], ids=["hdfs", "webhdfs"])


@pytest.fixture(autouse=True)
def _on_a_node(cluster, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(cluster.primary.locate("/mnt/conf/hadoop")))
    monkeypatch.setenv("HADOOP_USER_NAME", "hadoop")


@pytest.fixture
def hdfs(_on_a_node):
    return hdfs_native.Client(NATIVE)


@pytest.fixture
def folder(hdfs):
    hdfs.mkdirs(name := f"/tests/{uuid.uuid4().hex}", create_parent=True)
    return name


@pytest.fixture
def put(hdfs, folder):
    def put(files, **options):
        for name, content in files.items():
            with hdfs.create(f"{folder}/{name}", hdfs_native.WriteOptions(overwrite=True, **options)) as file:
                file.write(content.encode() if isinstance(content, str) else content)

    return put


@pytest.fixture(scope="module")
def flush(cluster):
    """Adds to a file and leaves it open. Without content, it closes the file."""
    node = cluster.primary
    shutil.copy(Path(__file__).with_name("FlushingWriter.java"), node.locate("/mnt/tmp"))
    os.mkfifo(node.locate("/mnt/tmp/orders"))
    command = ["java", "-cp", "/mnt/conf/hadoop:/mnt/lib/hadoop/*", "/mnt/tmp/FlushingWriter.java", "/mnt/tmp/orders"]
    process = node.start(command, stdout=subprocess.PIPE)
    with node.locate("/mnt/tmp/orders").open("r+b", buffering=0) as orders:

        def flush(name, content=b""):
            orders.write(b"%b %b\n" % (name.encode(), base64.b64encode(content)))
            assert process.stdout.readline() == b"done\n"

        yield flush
    kill_with_children(process)


def configure_hadoop(folder, monkeypatch, settings):
    properties = "".join(f"<property><name>{name}</name><value>{value}</value></property>" for name, value in settings.items())  # fmt: skip
    write(folder / "hdfs-site.xml", f"<configuration>{properties}</configuration>")
    monkeypatch.setenv("HADOOP_CONF_DIR", str(folder))


@both_protocols
def test_a_tree_reads_as_it_does_from_disk(lens, logs, tmp_path, put, folder, host):
    put(TREE, block_size=1024)
    for name, content in TREE.items():
        write(logs / name, content)
    assert lens.ingest(host + folder).problems == []
    assert comparable(lens) == comparable(ingested(tmp_path / "other", logs))
    assert stored(lens, "log:controller")["path"].to_list() == [f"{host}{folder}/j-1/steps/s-1/controller.gz"]
    assert lens.ingest(host + folder).unchanged == len(TREE)
    assert lens.mapreduce("words", host + folder).pairs.equals(lens.mapreduce("words", logs).pairs)
    assert "/ by zero" in Lens(tmp_path / "empty").why(f"{host}{folder}/j-1/steps/s-1").failed[0].cause.text


def test_the_commands_take_a_url_without_a_host(put, folder):
    put(TREE)
    assert "s-1" in run("runs", f"hdfs://{folder}/j-1").stdout
    timeline = run("timeline", f"hdfs://{folder}/spark/{APPLICATION}.zstd", "--csv")
    assert timeline.stdout == "time,stage 0\n0,1\n1,1\n", timeline.stderr


def test_a_file_counts_once_under_all_the_urls_of_its_cluster(lens, tmp_path, put, folder):
    put(TREE | {"app.log": numbered(9, 500), "plain.txt": "no stamp\n"})
    events = lens.ingest(NATIVE + folder).events
    assert [lens.ingest(host + folder).events for host in (WEB, "hdfs://", NATIVE)] == [0, 0, 0]
    assert Lens(tmp_path / "other").ingest(NATIVE + folder, WEB + folder).events == events == lens.count()


@both_protocols
def test_odd_names(lens, put, folder, host):
    names = ["a b", "a+b", "a%20b", "100%", "a%3Ab", "día=1/x;y", "a#b?c&d", "[x]*", "{a,b}"]
    put({name: f"in {name}\n" for name in names})
    assert lens.ingest(host + folder).problems == []
    assert sorted(stored(lens).select("path", "text").rows()) == sorted((f"{host}{folder}/{name}", f"in {name}") for name in names)  # fmt: skip
    assert [lens.ingest(f"{host}{folder}/{name}").unchanged for name in names] == [1] * len(names)
    for absent in ("a:b", "a b/c", "nothing"):
        with pytest.raises(NotFoundError, match=r"no such file|[Ii]nvalid"):
            lens.ingest(f"{host}{folder}/{absent}")


@both_protocols
@pytest.mark.parametrize(("pattern", "found"), [("j-*/a.log", ["j-1/a.log", "j-2/a.log"]), ("j-[2]", ["j-2/a.log", "j-2/deep/b.log"]), ("**/b.*", ["j-2/deep/b.log"])])  # fmt: skip
def test_globs(lens, put, folder, host, pattern, found):
    put({name: f"{name}\n" for name in ("j-1/a.log", "j-2/a.log", "j-2/deep/b.log", "k/a.log")})
    lens.ingest(f"{host}{folder}/{pattern}")
    assert texts(lens) == found


def test_a_folder_of_more_than_one_page(tmp_path, hdfs, put, folder):
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda number: hdfs.create(f"{folder}/a{number:04}").close(), range(1010)))
    put({"last.log": "last\n"})
    for number, host in enumerate([NATIVE, WEB]):
        assert texts(ingested(tmp_path / str(number), host + folder, include="*.log")) == ["last"]


@both_protocols
def test_an_open_file_is_read_to_its_end_and_counts_once_when_it_is_renamed(lens, hdfs, flush, folder, host):
    name, whole = f"{folder}/app.log.inprogress", numbered(30).encode()
    flush(name, whole[:100])
    lens.ingest(host + folder)
    flush(name, whole[100:1000])
    assert hdfs.get_file_info(name).length < 1000
    assert lens.ingest(host + folder, since=datetime.now(UTC)).problems == []
    assert texts(lens) == whole[:1000].decode().splitlines()
    flush(name, whole[1000:])
    flush(name)
    hdfs.rename(name, f"{folder}/app.log")
    lens.ingest(host + folder)
    assert texts(lens) == whole.decode().splitlines()
    assert lens.ingest(host + folder).unchanged == 1


def test_without_webhdfs_an_open_file_is_named_and_the_rest_is_read(lens, tmp_path, monkeypatch, put, flush, folder):
    configure_hadoop(tmp_path, monkeypatch, {"dfs.namenode.http-address": f"127.0.0.1:{free_port()}"})
    put({"closed.log": "closed\n"})
    flush(name := f"{folder}/app.inprogress", b"one\n")
    flush(name, b"two\n")
    [problem] = lens.ingest(NATIVE + folder).problems
    assert (problem.path, "only over WebHDFS" in problem.reason) == (NATIVE + name, True)
    assert (texts(lens, "closed"), texts(lens, "two")) == (["closed"], [])
    flush(name)
    lens.ingest(NATIVE + folder)
    assert texts(lens) == ["one", "two", "closed"]


@pytest.mark.parametrize("host", ["hdfs://", WEB], ids=["hdfs", "webhdfs"])
def test_the_daemon_follows_open_files_through_renames(daemon, lens, hdfs, put, flush, folder, host):
    put({"old.log": "old\n"})
    daemon.start(sources=[{"path": host + folder, "every": "0.1s", "tags": {"place": "here"}}])
    events, aggregated = f"{folder}/events_1_{APPLICATION}", f"{folder}/{APPLICATION}/worker-1_8041"
    content = tfile({CONTAINER: {"stderr": numbered(3000).encode()}})
    flush(f"{aggregated}.tmp", content[: len(content) // 2])
    for count, record in enumerate(history_files.SPARK, 1):
        flush(f"{events}.inprogress", history_files.json_lines([record]))
        eventually(lambda count=count: lens.count("NOT row") == 1 + count)
    assert 0 < lens.count("row") < 3000
    flush(f"{aggregated}.tmp", content[len(content) // 2 :])
    for name, suffix in ((events, ".inprogress"), (aggregated, ".tmp")):
        flush(name + suffix)
        hdfs.rename(name + suffix, name)
    daemon.stop()
    assert texts(lens, "row") == numbered(3000).splitlines()
    assert lens.count() == lens.count("place:here") == 3001 + len(history_files.SPARK)
    assert ("WARN" in daemon.output, lens.status().problems) == (False, [])


@both_protocols
def test_a_file_that_goes_after_the_listing_is_named(lens, hdfs, put, folder, host):
    class Deleting(Observer):
        def progress(self, done, total):
            hdfs.delete(f"{folder}/a.log")

    put({"a.log": "a\n", "b.log": "b\n"})
    assert lens.ingest(host + folder, observer=Deleting()).problems == [(f"{host}{folder}/a.log", "deleted since it was listed")]  # fmt: skip
    assert texts(lens) == ["b"]


def test_a_denied_folder_is_named_by_every_command(lens, monkeypatch, hdfs, put, folder):
    task = "25/03/01 04:00:0{} INFO TaskSetManager: {} task 0.0 in stage 0.0 (TID 0) on host-a (executor 1)\n"
    driver = "containers/application_1740801000000_0001/container_1740801000000_0001_01_000001/stderr"
    put({"all/private/a.log": "a\n", f"open/{driver}": task.format(1, "Starting") + task.format(3, "Finished")})
    hdfs.set_permission(f"{folder}/all/private", 0o700)
    monkeypatch.setenv("HADOOP_USER_NAME", "guest")
    configure(lens, sources=[f"hdfs://{folder}/all"])
    for command, status in [
        (("runs", f"hdfs://{folder}"), 1),
        (("timeline", f"hdfs://{folder}"), 1),
        (("runs", f"hdfs://{folder}/all"), 2),
        (("why", f"hdfs://{folder}/all"), 2),
        (("daemon", "--once"), 1),
    ]:
        result = run(*command)
        assert (result.returncode, "all/private: permission denied" in result.stderr) == (status, True), command


@both_protocols
def test_what_a_user_may_not_read_is_named(lens, monkeypatch, hdfs, put, folder, host):
    put({"open.log": "open\n", "private/a.log": "a\n", "private.log": "b\n"})
    hdfs.set_permission(f"{folder}/private", 0o700)
    hdfs.set_permission(f"{folder}/private.log", 0o600)
    monkeypatch.setenv("HADOOP_USER_NAME", "guest")
    problems = lens.ingest(host + folder).problems
    assert [path for path, _ in problems] == [f"{host}{folder}/private", f"{host}{folder}/private.log"]
    assert all("user=guest" in reason and "HADOOP_USER_NAME" in reason for _, reason in problems)
    monkeypatch.setenv("HADOOP_USER_NAME", "hadoop")
    assert (lens.ingest(host + folder).events, lens.count()) == (2, 3)


@pytest.mark.parametrize("scheme", ["hdfs", "webhdfs"])
def test_a_name_service_whose_other_name_nodes_are_silent_or_down(lens, tmp_path, monkeypatch, put, folder, scheme):
    put({"a.log": "a\n"})
    monkeypatch.setattr(client, "ANSWER_SECONDS", 1.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = {f"dfs.ha.namenodes.{scheme}-ha": "silent, down, active"}
        for kind, active in (("rpc", 8020), ("http", 9870)):
            for name, port in (("silent", silent.getsockname()[1]), ("down", free_port()), ("active", active)):
                settings[f"dfs.namenode.{kind}-address.{scheme}-ha.{name}"] = f"127.0.0.1:{port}"
        configure_hadoop(tmp_path, monkeypatch, settings)
        assert (lens.ingest(f"{scheme}://{scheme}-ha{folder}").problems, texts(lens)) == ([], ["a"])


@both_protocols
def test_a_damaged_store_is_repaired(lens, put, folder, host):
    put({"a.log": numbered(50), "old.zip": TREE["old.zip"]})
    with always_in_files():
        lens.ingest(host + folder)
    before = comparable(lens)
    for segment in lens.home.rglob("*.events.parquet"):
        segment.unlink()
    assert lens.check().restored == [f"{host}{folder}/a.log", f"{host}{folder}/old.zip/inner.log"]
    assert comparable(lens) == before


def test_spark_reads_both_protocols(lens, logs, put, folder):
    put({f"{protocol}/{name}": f"{protocol} {name}\n" for protocol in ("native", "web") for name in "ab"})
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_SUBMIT_ARGS": "--conf spark.ui.enabled=false pyspark-shell"}  # fmt: skip
    result = run("mapreduce", "words", f"hdfs://{folder}/native", f"{WEB}{folder}/web", "--engine", "spark", env=environment)  # fmt: skip
    assert result.stdout == "a\t2\nb\t2\nnative\t2\nweb\t2\n", result.stderr


def test_safe_mode_does_not_stop_reading(cluster, tmp_path, put, folder):
    put({"a.log": "a\n"})
    cluster.primary.run("hadoop dfsadmin -safemode enter")
    try:
        for number, host in enumerate([NATIVE, WEB]):
            assert texts(ingested(tmp_path / str(number), host + folder)) == ["a"]
    finally:
        cluster.primary.run("hadoop dfsadmin -safemode leave")


def test_a_name_node_that_hangs_is_given_up_on(cluster, lens, monkeypatch, folder):
    monkeypatch.setattr(client, "ANSWER_SECONDS", 0.5)
    monkeypatch.setenv("HADOOP_USER_NAME", "impatient")  # So no other test shares these clients.
    name_node, started = cluster.processes["namenode", "primary"], time.monotonic()
    name_node.send_signal(signal.SIGSTOP)
    try:
        for host in (NATIVE, WEB):
            with pytest.raises(NotFoundError, match=r"NameNode at .* cannot be reached .*(no answer|timed out)"):
                lens.ingest(host + folder)
    finally:
        name_node.send_signal(signal.SIGCONT)
    assert time.monotonic() - started < 10
    assert lens.ingest(NATIVE + folder).problems == []
