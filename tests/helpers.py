"""What many tests need: files to ingest, the events of a text, and the command line."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import polars as pl
import pytest
import yaml

from emrlens import Lens
from emrlens.events import BLANKS
from emrlens.store import catalog
from emrlens.store.segment import stored_segments

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
CORPUS = SHARED / "corpus"
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the real logs in ../shared are absent")
EMRLENS = [sys.executable, "-m", "emrlens"]


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def write(path, content, modified=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    if modified:
        os.utime(path, (at(modified).timestamp(),) * 2)
    return path


def stored(lens, query="*"):
    return lens.search(query, limit=0).sort("path", "line")


def texts(lens, query="*"):
    return stored(lens, query)["text"].to_list()


def comparable(lens, query="*", without=()):
    """Events without their paths and inferred times."""
    events = (
        lens.search(query, limit=0).drop("path", *without).with_columns(pl.when(~pl.col("time_inferred")).then("time"))
    )
    return events.sort(pl.all()).rows()


def ingested(home, *sources, **options):
    lens = Lens(home)
    assert lens.ingest(*sources, **options).problems == []
    return lens


def events_of(content, name="app.log", modified="2025-03-02", **options):
    with TemporaryDirectory() as folder:
        lens = Lens(f"{folder}/home")
        assert lens.ingest(write(Path(folder, "logs", name), content, modified), **options).problems == []
        return stored(lens).to_dicts()


def non_blank_lines(text):
    return [line for line in text.replace("\r\n", "\n").split("\n") if line.strip(BLANKS)]


def numbered(count, start=0):
    return "".join(
        f"2025-03-01 04:00:{n % 60:02},000 INFO [main] app.Job: row {n}\n" for n in range(start, start + count)
    )


def run(*arguments, **options):
    options = {"capture_output": True, "text": True, "timeout": 120} | options
    result = subprocess.run([*EMRLENS, *map(str, arguments)], **options)
    assert "Traceback (most recent call last):\n  File" not in str(result.stderr)
    return result


def found_in_store(lens, *texts):
    """Returns the texts that are in the store's files, as these lie on disk or once decoded.

    A segment keeps a text's digits apart from the rest, where it has a 0 for each.
    """
    files = [path for path in lens.home.rglob("*") if path.is_file()]
    decoded = [pl.read_parquet(path).write_ndjson().encode() for path in files if path.suffix == ".parquet"]
    content = b"".join([*map(Path.read_bytes, files), *decoded])

    def is_there(text):
        shape, digits = re.sub(rb"[0-9]", b"0", text), re.sub(rb"[^0-9]", b"", text)
        return text in content or (shape in content and digits in content)

    return [text for text in texts if is_there(text.encode())]


def segments_of(lens):
    """The catalog knows them all. A small one has no files."""
    with closing(catalog.open_to_read(lens.store.folder)) as sql:
        return list(stored_segments(lens.store.folder, sql).values())


def eventually(check, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)
    return result


def append(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)


def stamp(seconds=None):
    return f"{datetime.fromtimestamp(time.time() if seconds is None else seconds, UTC):%Y-%m-%d %H:%M:%S,%f}"[:-3]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def configure(lens, **settings):
    """The store stays as it was."""
    before = yaml.safe_load(lens.settings_file.read_text()) if lens.settings_file.exists() else {}
    write(lens.settings_file, yaml.safe_dump({"store": before.get("store")} | settings))


def request(url="/acme/a.png", size=100, time="2025-03-01T04:00", status=200, referrer="-", agent="curl"):
    """A line of Apache's combined format."""
    return f'203.0.113.9 - - [{at(time):%d/%b/%Y:%H:%M:%S} +0000] "GET {url} HTTP/1.1" {status} {size} "{referrer}" "{agent}"\n'


def rows_of(*arguments):
    result = run(*arguments, "--json")
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


@contextmanager
def always_in_files():
    """Within it, this process writes even a small segment as files, with a tally."""
    with patch("emrlens.store.sink._SMALL_BYTES", 0), patch("emrlens.store.filing._WORTH_A_TALLY", 0):
        yield
