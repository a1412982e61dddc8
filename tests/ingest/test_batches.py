import zipfile
from pathlib import Path

import pytest
from helpers import comparable, ingested, numbered, write

from emrlens.dialects import Dialects
from emrlens.ingest import run
from emrlens.ingest.batches import Batches
from emrlens.sources.aws import Aws
from emrlens.sources.listing import list_files
from emrlens.sources.selection import Selection


def container(logs, place, number):
    return logs / place / f"container_1740801000000_0007_01_{number:06}" / "syslog"


@pytest.mark.parametrize("workers", [1, 2])
def test_copies_of_a_log_in_other_batches_are_stored_once(tmp_path, logs, lens, workers, monkeypatch):
    monkeypatch.setattr(run, "_WORTH_PROCESSES", 0)
    for number in range(4):
        for place, lines in (("a", 30), ("b", 10), ("c", 30 + number)):
            write(container(logs / str(number), place, number), numbered(lines, 100 * number))
    options = run.Options(Dialects(), workers, Selection(), Aws(), files_in_a_batch=1)
    with lens.store.writing() as writer:
        summary = run.ingest(list_files([str(logs)]), writer, options, run.Observer())
    assert (summary.files, summary.events, summary.problems) == (12, 126, [])
    assert comparable(lens) == comparable(ingested(tmp_path / "at-once", logs))


def test_a_batch_ends_with_its_folder(logs):
    for name in ("a/1", "a/2", "a/3", "b/1", "c/1", "d/1"):
        write(logs / name, "x")
    files = list(list_files([str(logs)]))
    assert list(Batches(2, files)) == [files[:3], files[3:5], files[5:]]


def test_a_job_counts_a_short_copy_once_wherever_a_wave_of_objects_ends(lens, aws, bucket, monkeypatch):
    monkeypatch.setattr(run, "_OBJECTS_IN_A_WAVE", 1)
    for place, lines in (("a", 30), ("b", 10)):
        aws.client("s3").put_object(Bucket=bucket, Key=str(container(Path(), place, 1)), Body=numbered(lines).encode())
    assert lens.mapreduce("per-second", f"s3://{bucket}").pairs["value"].sum() == 30


def test_a_job_counts_once_a_short_copy_that_an_archive_holds(lens, logs):
    write(container(logs, "whole", 1), numbered(30))
    with zipfile.ZipFile(logs / "earlier.zip", "w") as archive:
        archive.writestr(str(container(Path(), "part", 1)), numbered(10))
    assert lens.mapreduce("per-second", logs).pairs["value"].sum() == 30
