import gzip

import pytest
from helpers import at, numbered, stored, texts, write

from emrlens.ingest import identity, versions

pytestmark = pytest.mark.every_store

STEP = "j-1AB/steps/s-2CD"


def test_ingesting_again_reads_nothing(lens, logs):
    write(logs / "app.log", numbered(3))
    first, again = lens.ingest(logs), lens.ingest(logs)
    assert (first.files, first.events, again.files, again.unchanged, again.events) == (1, 3, 0, 1, 0)


def test_step_logs_in_two_places_and_gzipped_twins_count_once(lens, logs):
    write(logs / STEP / "syslog", numbered(3))
    write(logs / STEP / "syslog.gz", gzip.compress(numbered(3).encode()))
    write(logs / "j-1AB/node/i-0a1b2c3d/applications/hadoop/steps/s-2CD/syslog", numbered(2))
    assert lens.ingest(logs).events == lens.count() == 3


def test_different_logs_with_the_same_content_both_count(lens, logs):
    for name in (f"{STEP}/stderr", f"{STEP}/stdout", "j-1AB/steps/s-3EF/stderr", "a/app.log", "b/app.log"):
        write(logs / name, "same\nsame\n")
    assert lens.ingest(logs).events == 10


def test_a_growing_last_record_is_replaced(lens, logs):
    whole = "25/03/01 04:00:07 ERROR Job: failed\njava.io.IOException: no\n\tat a.B.c(B.java:1)\n"
    summaries = [lens.ingest(write(logs / "stderr", whole[:length])) for length in (20, 36, 50, len(whole))]
    assert texts(lens) == [whole.rstrip()]
    assert sum(summary.events for summary in summaries) == 1


def test_a_rotated_log_moves_and_the_new_one_starts(lens, logs):
    lens.ingest(write(logs / "app.log", numbered(2)))
    write(logs / "app.log.1.gz", gzip.compress(numbered(3).encode()))
    write(logs / "app.log", numbered(1, 3))
    assert lens.ingest(logs).events == 2
    assert [path.rpartition("/")[2] for path in stored(lens)["path"]] == ["app.log", *["app.log.1.gz"] * 3]


def test_an_older_copy_that_comes_later_adds_nothing(lens, logs):
    whole = numbered(50) + "password=hunter2 set\n" + numbered(5)
    lens.ingest(write(logs / "app.log", whole))
    for length in (10, 2000, whole.index("hunter2") + 3, len(whole) - 1):
        assert lens.ingest(write(logs / "app.log", whole[:length])).events == 0
    assert lens.ingest(write(logs / "app.log", whole[:2000] + "?")).events > 0


def test_a_file_that_is_replaced_between_two_reads_is_named(lens, logs, monkeypatch):
    def survey_then_replace(*arguments):
        version = versions.survey(*arguments)
        write(logs / "a.log", "replaced\n")
        return version

    write(logs / "a.log", "original\n")
    write(logs / "b.log", "other\n")
    with monkeypatch.context() as patch:
        patch.setattr(identity, "_KEPT_BYTES", 0)
        patch.setattr(identity, "survey", survey_then_replace)
        [problem] = lens.ingest(logs).problems
    assert ("replaced while" in problem.reason, texts(lens)) == (True, ["other"])
    lens.ingest(logs)
    assert texts(lens) == ["replaced", "other"]


FAILURE = "Starting export\nERROR: connection refused\n"


def names(lens, query="*"):
    return sorted(path.rpartition("/logs/")[2] for path in lens.search(query, limit=0)["path"])


@pytest.mark.parametrize("text", [numbered(2), FAILURE], ids=["stamped", "unstamped"])
@pytest.mark.parametrize("rotated", ["app-1.log", "../logs/old/app.log.1", "2025-03/kept.txt", "app.log.old"])
def test_content_that_leaves_one_name_for_another_has_moved(lens, logs, text, rotated):
    lens.ingest(write(logs / "app.log", text).parent)
    write(logs / rotated, gzip.compress((text + "last\n").encode()))
    write(logs / "app.log", "new\n")
    lens.ingest(logs)
    assert sum(text.count("\n") + 1 for text in texts(lens)) == 4
    assert names(lens, "last") == [rotated.removeprefix("../logs/")]


@pytest.mark.parametrize(
    "files",
    [
        ["export-2025-03-01.log", "export-2025-03-02.log", "export-2025-03-03.log"],
        ["export.log.2", "export.log.1", "export.log"],
        ["2025-03-01/export.log", "2025-03-02/export.log", "2025-03-03/export.log"],
        ["worker.log", "worker-2.log", "worker-3.log"],
    ],
)
@pytest.mark.parametrize("at_once", [False, True])
def test_the_same_text_written_three_times_is_stored_three_times(lens, logs, files, at_once):
    for day, name in enumerate(files, 1):
        write(logs / name, FAILURE, f"2025-03-0{day}")
        if not at_once or day == len(files):
            lens.ingest(logs)
    assert stored(lens, "refused").sort("time")["time"].to_list() == [at(f"2025-03-0{day}") for day in (1, 2, 3)]


def test_a_dated_file_that_takes_the_place_of_another_is_a_new_log(lens, logs):
    for day in (1, 2):
        lens.ingest(write(logs / f"export-2025-03-0{day}.log", FAILURE, f"2025-03-0{day}").parent)
        (logs / f"export-2025-03-0{day}.log").unlink()
    assert lens.count("refused") == 2


def test_a_file_that_was_seen_empty_has_been_written_again(lens, logs):
    for text in (FAILURE, "", FAILURE):
        lens.ingest(write(logs / "export.log", text))
    assert lens.count("refused") == 2


@pytest.mark.parametrize("copy", ["app.log.1", "app-1.log", "old/app.log.1"])
def test_a_copy_counts_once_before_and_after_its_original_is_emptied(lens, logs, copy):
    lens.ingest(write(logs / "app.log", numbered(2)).parent)
    write(logs / copy, numbered(2))
    assert lens.ingest(logs).events == 0
    write(logs / "app.log", numbered(1, 5))
    lens.ingest(logs)
    assert names(lens) == sorted(["app.log", copy, copy])


def test_the_same_unstamped_text_in_another_source_has_not_moved(lens, logs):
    for folder in ("monday", "other"):
        lens.ingest(write(logs / folder / "out.txt", FAILURE, "2025-03-01" if folder == "monday" else None).parent)
        (logs / folder / "out.txt").unlink()
    assert lens.count("refused") == 2


def test_a_rotated_key_on_s3_counts_once(lens, aws, bucket):
    def upload(key, text):
        aws.client("s3").put_object(Bucket=bucket, Key=key, Body=gzip.compress(text.encode()))

    upload("pod/app.gz", numbered(2))
    lens.ingest(f"s3://{bucket}")
    upload("archive/first.gz", numbered(3))
    aws.client("s3").delete_object(Bucket=bucket, Key="pod/app.gz")
    assert lens.ingest(f"s3://{bucket}").events == 1
    upload("pod/other.gz", numbered(3))
    assert lens.ingest(f"s3://{bucket}").events == 3


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_step_on_its_node_and_in_its_clusters_folder_is_one_run(lens, logs, order):
    controller = "2025-03-01T04:00:07.000Z WARN Step failed with exitCode 1 and took 1 seconds\n"
    copies = [write(logs / folder / "controller", controller) for folder in ("mnt/var/log/hadoop/steps/s-2CD", STEP)]
    for number in order:
        lens.ingest(copies[number])
    assert lens.count() == 1
    for report in (lens.why(), lens.why(logs)):
        assert [(run.cluster, run.id) for run in report.runs] == [("j-1AB", "s-2CD")]


def test_two_clusters_with_one_application_id_keep_their_own_logs_and_causes(lens, logs):
    application, causes = "application_1740801000000_0007", {"j-1AB": "KeyError", "j-3EF": "ValueError"}
    for cluster, cause in causes.items():
        step = logs / cluster / f"steps/s-{cluster[2:]}"
        write(step / "controller", "2025-03-01T04:00:09.000Z WARN Step failed with exitCode 1 and took 1 seconds\n")
        write(step / "stderr", f"25/03/01 04:00:07 INFO Client: Submitted application {application}\n")
        driver = logs / cluster / f"containers/{application}/container_1740801000000_0007_01_000001"
        write(driver / "stderr", "25/03/01 04:00:08 INFO ApplicationMaster: Final app status: FAILED, exitCode: 1\n")
        write(driver / "stdout", f'Traceback (most recent call last):\n  File "job.py", line 1, in run\n{cause}: 1\n')
    lens.ingest(logs)
    assert lens.count('"Final app status"') == 2
    for report in (lens.why(), lens.why(logs)):
        assert {run.cluster: run.cause.text.partition(":")[0] for run in report.runs} == causes


@pytest.mark.parametrize("lines_a_day", [(1,) * 7, (1, 2, 2, 1, 2, 1, 1), (1, 1, 2, 2, 2, 2, 1)])
@pytest.mark.parametrize("is_numbered", [True, False])
@pytest.mark.parametrize("days_between_looks", [1, 2])
def test_the_same_text_each_day_counts_when_old_ones_go(lens, logs, lines_a_day, is_numbered, days_between_looks):
    live = logs / "backup.log"
    for day, lines in enumerate(lines_a_day, 1):
        if is_numbered:
            for old, new in ((".2", ".3"), (".1", ".2"), ("", ".1")):
                if (path := logs / f"backup.log{old}").exists():
                    path.rename(f"{live}{new}")
        elif live.exists():
            live.rename(f"{live}-2025030{day}")
            (logs / f"backup.log-2025030{day - 3}").unlink(missing_ok=True)
        write(live, "backup ok\n" * lines, f"2025-03-0{day}")
        if (day - 1) % days_between_looks == 0:
            lens.ingest(logs)
            assert lens.count() == sum(lines_a_day[:day])


def test_the_same_text_in_each_file_that_spark_rolls_counts(lens, logs):
    live = logs / "containers/application_1740801000000_0007/container_1740801000000_0007_01_000001/stdout"
    for day in range(1, 5):
        if live.exists():
            live.rename(f"{live}--2025-03-0{day}")
        write(live, "batch done\n", f"2025-03-0{day}")
        assert lens.ingest(logs).events == 1


def test_the_log_that_follows_a_rotation_is_read_in_the_same_zone(lens, logs):
    lens.ingest(write(logs / "app.log", numbered(1)), timezone="Asia/Tokyo")
    (logs / "app.log").rename(logs / "app.log.1")
    write(logs / "app.log", numbered(1, 1))
    lens.ingest(logs)
    assert stored(lens)["time"].sort().to_list() == [at("2025-02-28T19:00:00"), at("2025-02-28T19:00:01")]
