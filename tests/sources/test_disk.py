import gzip
import os

import pytest
from helpers import run, stored, texts, write

from emrlens import EmrlensError, Lens


def test_links_are_followed_and_loops_survived(lens, logs, tmp_path):
    write(logs / "a/app.log", "inside\n")
    write(tmp_path / "elsewhere/app.log", "outside\n")
    (logs / "a/loop").symlink_to(logs)
    (logs / "again").symlink_to(logs / "a")
    (logs / "out").symlink_to(tmp_path / "elsewhere")
    (logs / "self").symlink_to(logs / "self")
    (logs / "broken").symlink_to(logs / "gone")
    problems = lens.ingest(logs).problems
    assert texts(lens) == ["inside", "outside"]
    assert [os.path.basename(problem.path) for problem in problems] == ["broken", "self"]


def test_globs_and_names_that_look_like_globs(lens, logs):
    for name in ("a/x.log", "a/b/y.log", "a/z.txt", "run [1].txt"):
        write(logs / name, name)
    lens.ingest(f"{logs}/**/*.log", logs / "run [1].txt")
    assert sorted(texts(lens)) == ["a/b/y.log", "a/x.log", "run [1].txt"]


def test_names_with_accents_and_undecodable_bytes(lens, logs):
    write(logs / "café 1.log", "one\n")
    write(logs / os.fsdecode(b"caf\xe9.log"), "two\n")
    assert lens.ingest(logs).problems == []
    assert sorted(texts(lens)) == ["one", "two"]


def test_a_missing_source_is_named_and_fails_only_when_it_is_all(lens, logs):
    good = write(logs / "app.log", "good\n")
    assert [problem.reason for problem in lens.ingest(logs / "gone", good).problems] == ["no such file or folder"]
    with pytest.raises(EmrlensError, match="nothing matches"):
        lens.ingest(logs / "*.gz")


def test_a_named_pipe_in_a_folder_is_not_waited_for(lens, logs):
    os.mkfifo(logs / "pipe")
    assert [problem.reason for problem in lens.ingest(logs).problems] == ["not a regular file"]


def test_the_store_does_not_ingest_itself(logs):
    lens = Lens(logs / "home")
    write(logs / "app.log", "one\n")
    assert [lens.ingest(logs).problems for _ in range(2)] == [[], []]
    assert texts(lens) == ["one"]


def test_stdin_is_decompressed_and_never_deduplicated(lens):
    for content in (b"piped\n", gzip.compress(b"piped\n")):
        assert run("ingest", "-", input=content, text=False).returncode == 0
    assert stored(lens).select("path", "log", "text").rows() == [("-", "stdin", "piped")] * 2
