from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest
from helpers import append, comparable, ingested, numbered, write
from hypothesis import given, settings
from hypothesis import strategies as st

from emrlens.dialects import Dialects
from emrlens.ingest import identity, tails
from emrlens.ingest.following.intake import Intake
from emrlens.ingest.run import Options
from emrlens.sources.aws import Aws
from emrlens.sources.listing import list_files
from emrlens.sources.selection import Selection
from emrlens.store import upkeep

pytestmark = pytest.mark.every_store

PIECES = [numbered(3), numbered(90, 7), "java.io.IOException: no\n", "\tat a.B.c(B.java:1)\n", "cut ", "é\r\n", "\n"]


def take(intake, logs):
    assert intake.take(list(list_files([str(logs)])), Options(Dialects(), 1, Selection(), Aws())).problems == []


def check_following(lens, folder, rounds):
    logs = folder / "logs"
    intake = Intake(lens.store, lambda: None)
    for number, steps in enumerate([[numbered(100)], *rounds]):
        for step in steps:
            if step == "rename":
                (logs / "a.log").rename(logs / f"a.log.{number}")
            if step in ("rename", "truncate"):
                write(logs / "a.log", numbered(100, number * (step == "rename")))
            elif step == "compact":
                lens.store.compact()
            else:
                append(logs / "a.log", step)
        take(intake, logs)
        plain = ingested(folder / "ingested", logs)
    assert comparable(lens) == comparable(plain)


def test_a_growing_file_is_not_read_again_from_its_start(lens, logs):
    intake = Intake(lens.store, lambda: None)
    append(logs / "a.log", numbered(1000))
    take(intake, logs)
    with patch.object(identity, "survey", side_effect=AssertionError), patch.object(tails, "_READ_BYTES", 20_000):
        for start in (1000, 2000):
            append(logs / "a.log", numbered(1000, start))
            take(intake, logs)
    assert lens.count() == 3000


def test_following_a_log_that_is_cut_rotated_and_emptied(lens, tmp_path):
    rounds = [["cut "], [*PIECES[2:4]], [PIECES[3], "rename"], ["é\r\n", "\n"], ["truncate"], [PIECES[1]]]
    check_following(lens, tmp_path, rounds)


@pytest.mark.every_store("embedded", "in-files")
@settings(max_examples=25)
@given(st.lists(st.lists(st.sampled_from([*PIECES, *PIECES, "truncate", "rename", "compact"]), max_size=4), max_size=9))
def test_following_equals_ingesting_at_the_same_moments(new_lens, monkeypatch, rounds):
    monkeypatch.setattr(upkeep, "_FEWEST_MERGED", 2)  # Otherwise these few commits would never be compacted.
    with TemporaryDirectory() as folder:
        check_following(new_lens(), Path(folder), rounds)
