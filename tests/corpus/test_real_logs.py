"""Real logs, which are kept outside the project."""

import csv
import gzip
import os
import random
import re
import subprocess
from bisect import bisect_right
from collections import defaultdict
from datetime import UTC, datetime

import pytest
from helpers import CORPUS, found_in_store, needs_corpus, non_blank_lines, stored, write

from emrlens import Lens
from emrlens.parsers.secrets import MASK

pytestmark = needs_corpus
HAS_OWN_TEST = re.compile(
    "/(?:yarn-aggregated/hadoop-|tfile/|yarn-logs-dump/|avro-binary/)"
)  # bundles and binary history


def content_of(path):
    content = path.read_bytes()
    return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content


@pytest.fixture(scope="module")
def every_text_file(tmp_path_factory):
    """The events of each text file. Each is copied to a folder of its own, so that no two are one stream."""
    folder = tmp_path_factory.mktemp("corpus")
    contents = (content_of(path) for path in sorted(CORPUS.rglob("*")) if path.is_file() and not HAS_OWN_TEST.search(str(path)))  # fmt: skip
    copies = [write(folder / "logs" / str(number) / "log", content) for number, content in enumerate(contents)]
    lens = Lens(folder / "home")
    problems = lens.ingest(folder / "logs").problems
    assert all(problem.reason.startswith("not text") for problem in problems)
    binary = {problem.path for problem in problems}
    events = defaultdict(list)
    for path, line, text in stored(lens).select("path", "line", "text").iter_rows():
        events[path].append((line, text))
    return lens, folder / "logs", {copy: events[str(copy)] for copy in copies if str(copy) not in binary}


def test_events_give_back_every_non_blank_line(every_text_file):
    _, _, files = every_text_file
    assert len(files) > 1500
    for path, events in files.items():
        found = [line for _, text in events for line in non_blank_lines(text)]
        written = non_blank_lines(path.read_bytes().decode("utf-8-sig", "replace"))
        assert len(found) == len(written), path
        for kept, line in zip(found, written, strict=True):
            assert kept == line or re.fullmatch(".+".join(map(re.escape, kept.split(MASK))), line, re.DOTALL), path


def test_search_finds_the_events_that_hold_the_lines_grep_finds(every_text_file):
    lens, folder, files = every_text_file
    chance = random.Random(2)
    starts = {str(path): [line for line, _ in events] for path, events in files.items()}
    masked = {(str(path), line) for path, events in files.items() for line, text in events if MASK in text}
    sources = [events for events in files.values() if events]
    for _ in range(25):
        line = chance.choice(non_blank_lines(chance.choice(chance.choice(sources))[1]))
        start = chance.randrange(len(line))
        phrase = line[start : start + chance.randint(6, 30)].swapcase()
        if len(phrase) < 4 or not (phrase.isascii() and phrase.isprintable()):
            continue
        grep = subprocess.run(["grep", "-rinaoF", "--", phrase, folder], capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"})  # fmt: skip
        hits = (hit.split(":")[:2] for hit in grep.stdout.splitlines())
        expected = {
            (path, starts[path][bisect_right(starts[path], int(number)) - 1]) for path, number in hits if path in starts
        }
        quoted = phrase.replace("\\", "\\\\").replace('"', '\\"')
        assert set(lens.search(f'"{quoted}"', limit=0).select("path", "line").rows()) - masked == expected - masked, (
            phrase
        )


def test_secrets_planted_in_real_logs_are_nowhere_in_the_store(lens, logs):
    forms = ["export AWS_SECRET_ACCESS_KEY={}", "https://b.s3.amazonaws.com/k?X-Amz-Signature={}&a=b", "jdbc:mysql://etl:{}@db/shop", "--password {}", "aws_session_token: {}"]  # fmt: skip
    chance, secrets = random.Random(3), []
    for path in sorted((CORPUS / "emr-clusters").rglob("steps/*/*.gz")):
        lines = content_of(path).decode(errors="replace").split("\n")
        secrets.append("".join(chance.choices("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", k=40)))
        lines[chance.randrange(len(lines))] += " " + chance.choice(forms).format(secrets[-1])
        write(logs / str(len(secrets)) / path.stem, "\n".join(lines))
    lens.ingest(logs)
    assert len(secrets) > 20
    assert found_in_store(lens, *secrets) == []


@pytest.mark.parametrize(
    ("system", "stamp"),
    [("Hadoop", "%Y-%m-%d %H:%M:%S,%f"), ("Spark", "%y/%m/%d %H:%M:%S"), ("HDFS", "%y%m%d %H%M%S"), ("Zookeeper", "%Y-%m-%d %H:%M:%S,%f")],
)  # fmt: skip
def test_time_level_and_message_agree_with_loghub(lens, system, stamp):
    log = CORPUS / "loghub/2k" / system / f"{system}_2k.log"
    lens.ingest(log)
    with open(f"{log}_structured_corrected.csv", newline="") as labels:
        expected = [
            (datetime.strptime(f"{row['Date']:0>6} {row['Time']:0>6}", stamp).replace(tzinfo=UTC), row["Level"], row["Content"].strip())
            for row in csv.DictReader(labels)
        ]  # fmt: skip
    assert [(time, level, message.strip()) for time, level, message in stored(lens).select("time", "level", "message").rows()] == expected  # fmt: skip


def test_real_clusters(lens):
    summary = lens.ingest(CORPUS / "emr-clusters")
    assert summary.problems == []
    assert lens.count("NOT cluster:*") == lens.count("path:*/containers/* NOT step:*") == 0
    steps = lens.search("log:controller step:* startExec", limit=0)
    assert steps["step"].is_unique().all()
    assert steps.height == len(list(CORPUS.glob("emr-clusters/*/steps/*/controller.gz")))
