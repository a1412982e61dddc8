"""After any history, the store holds each line that was written, and that it could see, once."""

import gzip
import os
import re
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from helpers import ingested, non_blank_lines, write
from hypothesis import given, settings
from hypothesis import strategies as st

from emrlens import Lens
from emrlens.index import mapper
from emrlens.sources import cursor
from emrlens.store.writer import EmbeddedWriter

LINES = [
    "2025-03-01 04:00:07,120 INFO [main] app.Job: open\n",
    "25/03/01 04:00:08 INFO Job: café 12\n",
    "25/03/01 04:00:09 ERROR Job: failed\r\n",
    "Mar 01, 2025 4:00:10 AM a.B c\n",
    "WARNING: second line\n",
    "java.io.IOException: no\n",
    "\tat a.B.c(B.java:1)\n",
    "Caused by: java.lang.Error\n",
    "Traceback (most recent call last):\n",
    '  File "job.py", line 1\n',
    "KeyError: 1\n",
    "printed\n",
    "  indented\n",
    "\n",
    "db.password=hunter2 set\n",
    '{"level":"WARN","msg":"json"}\n',
]
TEXT = st.lists(st.sampled_from(LINES), min_size=1, max_size=14).map(lambda lines: "".join(lines).encode())
COMPARED = ("line", "text", "level", "exception", "fingerprint", "pattern", "noise", "time_inferred")
UNSTAMPED = [line for line in LINES if not re.search(r"\d:\d\d:\d\d", line)]
USUAL_NAMES = ["app.log.{}", "app-{}.log", "app.{}.log", "app.log-2025030{}", "app.log.old{}", "old/app.log.{}"]
NAME = st.one_of(
    st.sampled_from(USUAL_NAMES),
    st.from_regex(r"([a-z0-9]{1,4}/){0,2}[a-zA-Z0-9._ -]{1,8}\{\}[a-z.]{0,4}x", fullmatch=True),
)


class KilledError(Exception):
    pass


def contents(lens):
    events = lens.search(limit=0)
    stated = events["time"].set(events["time_inferred"], None)
    return sorted(map(repr, events.select(*COMPARED, stated).rows()))


class Writing:
    """What the program wrote between two rotations."""

    def __init__(self, text, *, is_repeat=False):
        self.text, self.seen, self.path, self.is_repeat = text, 0, None, is_repeat


class History:
    """A program that writes one log, and what happens to its files."""

    def __init__(self, folder, lines):
        self.logs, self.lens, self.lines = folder / "logs", Lens(folder / "home"), lines
        self.live, self.twin = self.logs / "app.log", self.logs / "app.log.gz"
        self.writings, self.unwritten, self.numbers, self.clock = [], b"", count(1), 0
        self.begin()

    def begin(self, text=None):
        self.writings.append(Writing(text or f"run {next(self.numbers)}\n".encode(), is_repeat=bool(text)))
        self.writings[-1].path = self.live
        self.save(self.live, self.writings[-1].text)

    def save(self, path, content):
        """Each write is later than the one before, however coarse the file system's clock is."""
        self.clock = max(time.time_ns(), self.clock + 1_000_000)
        os.utime(write(path, content), ns=(self.clock, self.clock))

    def append(self, choices, length):
        if (writing := self.writings[-1]).is_repeat and not writing.seen:
            self.ingest()  # or nothing could tell the rotated file from an early copy of this one
        self.unwritten += "".join(self.lines[choice % len(self.lines)] for choice in choices).encode()
        writing.text, self.unwritten = writing.text + self.unwritten[:length], self.unwritten[length:]
        self.save(self.live, writing.text)

    def upload(self, length):
        if not (writing := self.writings[-1]).is_repeat:
            self.save(self.twin, gzip.compress(writing.text[:length]))

    def rotate(self, name, way, repeats):
        writing = self.writings[-1]
        self.move_file(writing, name, way)
        if repeats or name not in USUAL_NAMES[:1] or not writing.seen:
            self.twin.unlink(missing_ok=True)  # a stale upload is a copy only of a file with a related name
        self.begin(writing.text if repeats and self.lines is UNSTAMPED else None)

    def move(self, choice, name, way):
        if rotated := [writing for writing in self.writings[:-1] if writing.path]:
            self.move_file(rotated[choice % len(rotated)], name, "compress" if way == "copy" else way)

    def move_file(self, writing, name, way):
        old, new = writing.path, self.logs / name.format(next(self.numbers))
        new.parent.mkdir(parents=True, exist_ok=True)
        if way == "rename":
            old.rename(new)
        elif way == "copy":
            self.save(new, writing.text)
        else:
            times = (old.stat().st_mtime_ns,) * 2
            os.utime(new := write(new.with_name(new.name + ".gz"), gzip.compress(writing.text)), ns=times)
            old.unlink()
        writing.path = new

    def truncate(self):
        self.writings[-1].path = None
        self.twin.unlink(missing_ok=True)
        self.begin()

    def ingest(self):
        assert self.lens.ingest(self.logs).problems == []
        for writing in self.writings:
            writing.seen = len(writing.text) if writing.path else writing.seen

    def kill(self):
        with patch.object(EmbeddedWriter, "commit", side_effect=KilledError), suppress(KilledError):
            self.lens.ingest(self.logs)


WAY = st.sampled_from(["rename", "compress", "copy"])
APPEND = st.tuples(st.just("append"), st.lists(st.integers(0, 15), min_size=1, max_size=14), st.integers(1, 300))
OPERATION = st.one_of(
    APPEND,
    APPEND.map(tuple),
    st.tuples(st.just("upload"), st.integers(8, 400)),
    st.tuples(st.just("rotate"), NAME, WAY, st.booleans()),
    st.tuples(st.just("move"), st.integers(0, 9), NAME, WAY),
    st.tuples(st.sampled_from(["truncate", "kill"])),
)


@settings(max_examples=int(os.environ.get("EMRLENS_HISTORIES", "80")))
@given(
    st.sampled_from([LINES, UNSTAMPED]), st.lists(st.lists(OPERATION, min_size=1, max_size=3), min_size=2, max_size=6)
)
def test_any_history_stores_each_written_line_once(lines, rounds):
    with TemporaryDirectory() as folder:
        history = History(Path(folder), lines)
        for operations in rounds:
            for name, *arguments in operations:
                getattr(history, name)(*arguments)
            history.ingest()

        seen = [writing.text[: writing.seen] for writing in history.writings]
        for number, text in enumerate(seen):
            write(Path(folder, "apart", str(number), "app.log"), text)
        assert contents(history.lens) == contents(ingested(f"{folder}/at-once", f"{folder}/apart"))
        stored_lines = [line for text in history.lens.search(limit=0)["text"] for line in non_blank_lines(text)]
        assert len(stored_lines) == sum(len(non_blank_lines(text.decode(errors="replace"))) for text in seen)


@settings(max_examples=40)
@given(TEXT, TEXT, st.integers(30, 200))
def test_events_do_not_depend_on_batching(one, other, block_bytes):
    with TemporaryDirectory() as folder:
        for name, text in (("a.log", one + other), ("b.log", other + one)):
            write(Path(folder, "logs", name), text)
        whole, in_pieces = Lens(f"{folder}/whole"), Lens(f"{folder}/pieces")
        whole.ingest(f"{folder}/logs")
        with (
            patch.object(cursor, "READ_BYTES", block_bytes),
            patch.multiple(mapper, _BATCH_WEIGHT=1, _SEGMENT_WEIGHT=400),
        ):
            in_pieces.ingest(f"{folder}/logs")
        assert (
            in_pieces.search(limit=0).sort("path", "line").rows() == whole.search(limit=0).sort("path", "line").rows()
        )
