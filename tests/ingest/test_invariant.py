"""After any history, the store holds what one ingest of every version that it saw would give."""

import gzip
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from helpers import non_blank_lines, write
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
COMPARED = ("log", "line", "text", "level", "exception", "fingerprint", "pattern", "noise", "time_inferred")


class KilledError(Exception):
    pass


def contents(lens):
    events = lens.search(limit=0)
    stated = events["time"].set(events["time_inferred"], None)
    return sorted(map(repr, events.select(*COMPARED, stated).rows()))


class History:
    """A program that writes one log, and what happens to its files."""

    def __init__(self, folder):
        self.logs, self.lens = folder / "logs", Lens(folder / "home")
        self.logs.mkdir()
        self.written, self.unwritten, self.rotations, self.seen = b"", b"", 0, set()

    def append(self, text, length):
        self.unwritten += text
        self.written, self.unwritten = self.written + self.unwritten[:length], self.unwritten[length:]
        write(self.logs / "app.log", self.written)

    def upload(self, length):
        write(self.logs / "app.log.gz", gzip.compress(self.written[:length]))

    def rotate(self, compressed):
        self.rotations += 1
        write(self.logs / f"app.log.{self.rotations}{'.gz' * compressed}", gzip.compress(self.written) if compressed else self.written)  # fmt: skip
        self.truncate()

    def truncate(self):
        self.written = b""
        write(self.logs / "app.log", b"")

    def ingest(self):
        self.lens.ingest(self.logs)
        self.seen |= {gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in self.logs.iterdir()}  # fmt: skip

    def kill(self):
        with patch.object(EmbeddedWriter, "commit", side_effect=KilledError), suppress(KilledError):
            self.ingest()


APPEND = st.tuples(st.just("append"), TEXT, st.integers(1, 300))
OPERATION = st.one_of(
    APPEND,
    APPEND.map(tuple),
    st.tuples(st.just("upload"), st.integers(1, 400)),
    st.tuples(st.just("rotate"), st.booleans()),
    st.tuples(st.sampled_from(["truncate", "kill"])),
)


@settings(max_examples=60)
@given(st.lists(st.lists(OPERATION, min_size=1, max_size=3), min_size=2, max_size=6))
def test_any_history_equals_one_ingest_of_every_version(rounds):
    with TemporaryDirectory() as folder:
        history = History(Path(folder))
        for operations in rounds:
            for name, *arguments in operations:
                getattr(history, name)(*arguments)
            history.ingest()

        at_once = Lens(f"{folder}/at-once")
        for number, version in enumerate(sorted(history.seen)):
            write(Path(folder, "versions", f"app.log.{number}"), version)
        at_once.ingest(write(Path(folder, "versions", "app.log"), b"").parent)
        assert contents(history.lens) == contents(at_once)

        longest = [
            one for one in history.seen if not any(other != one and other.startswith(one) for other in history.seen)
        ]
        stored_lines = [line for text in history.lens.search(limit=0)["text"] for line in non_blank_lines(text)]
        assert len(stored_lines) == sum(len(non_blank_lines(version.decode(errors="replace"))) for version in longest)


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
