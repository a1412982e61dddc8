"""The embedded store's one writer.

A segment's files are on disk before the commit that names it. A crash between the two leaves files that no reader
opens, and the next writer removes them.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from emrlens.exceptions import StoreError
from emrlens.store import catalog
from emrlens.store.logs import Lookups, note
from emrlens.store.protocol import ReindexSink, Update, Written

_LOCK_POLL_SECONDS = 0.005  # a busy daemon lets go only for moments
_WHOLLY_REPLACED = (
    "SELECT DISTINCT segment FROM pieces AS replaced WHERE replaced_from IS NOT NULL AND NOT EXISTS"
    " (SELECT 1 FROM pieces WHERE segment = replaced.segment AND coalesce(first_line < replaced_from, true))"
)


@contextmanager
def sole_writer(folder: Path, on_wait: Callable[[], None]) -> Iterator[None]:
    for private in (folder.parent, folder):
        private.mkdir(0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    lock = FileLock(folder / "writer.lock", mode=0o600)
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        on_wait()
        held = lock.acquire(poll_interval=_LOCK_POLL_SECONDS)
    with held:
        yield


@contextmanager
def open_writer(
    folder: Path, sink: ReindexSink, on_wait: Callable[[], None], is_durable: bool
) -> Iterator["EmbeddedWriter"]:
    with sole_writer(folder, on_wait):
        segments = folder / catalog.SEGMENTS
        segments.mkdir(0o700, exist_ok=True)
        if not (folder / catalog.CATALOG).exists() and any(segments.iterdir()):
            raise StoreError(f"the store in {folder} has lost its {catalog.CATALOG}. Restore it, or run: emrlens check")
        with closing(catalog.open_to_write(folder, is_durable)) as connection:
            _remove_unused(segments, connection)
            try:
                yield EmbeddedWriter(connection, sink)
            finally:
                with suppress(OSError, sqlite3.Error):  # the failure that led here is the one to report
                    connection.rollback()
                    _remove_unused(segments, connection)


def _remove_unused(segments: Path, connection: sqlite3.Connection) -> None:
    if connection.execute("SELECT name FROM retired").fetchall() and _has_no_earlier_reader(connection):
        with connection:
            connection.execute("DELETE FROM retired")
    used = {name for [name] in connection.execute("SELECT name FROM segments UNION ALL SELECT name FROM retired")}
    for name in os.listdir(segments):
        if name.endswith(".parquet") and name.partition(".")[0] not in used:
            (segments / name).unlink(missing_ok=True)


def _has_no_earlier_reader(connection: sqlite3.Connection) -> bool:
    """A checkpoint stops at the oldest commit that any process is reading."""
    busy, logged, copied = connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    return bool(not busy and logged == copied)


class EmbeddedWriter(Lookups):
    def __init__(self, connection: sqlite3.Connection, sink: ReindexSink) -> None:
        super().__init__(connection)
        self.sink = sink
        # One long read makes each look-up several times cheaper than a transaction of its own would.
        connection.execute("BEGIN")

    def reindex_sink(self) -> ReindexSink:
        return self.sink

    def stream_named(self, stream: str) -> str:
        return stream

    def commit(self, update: Update) -> None:
        with self.transaction() as sql:
            sql.execute("UPDATE commits SET sequence = sequence + 1")
            [[sequence]] = sql.execute("SELECT sequence FROM commits")
            sql.executemany(
                "INSERT INTO backlog VALUES (?)", [[sequence]] * bool(update.written and not update.is_live)
            )
            sql.executemany(
                "UPDATE pieces SET replaced_from = min(?2, coalesce(replaced_from, ?2))"
                " WHERE generation = ?1 AND last_line >= ?2",
                update.replaced_from.items(),
            )
            for written in update.written:
                add_segment(sql, written, *written.sequences or (sequence, sequence))
            note(sql, update)
            if update.is_derived_again:
                retire_segments(sql, [number for [number] in sql.execute(_WHOLLY_REPLACED)])

    def erase_retired(self) -> bool:
        """Waits a while for earlier readers, and empties the write-ahead log. Returns whether that was done."""
        self._connection.rollback()
        [[is_busy, _, _]] = self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return not is_busy

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._connection as sql:
            yield sql
        self._connection.execute("BEGIN")


def retire_segments(sql: sqlite3.Connection, numbers: list[int]) -> None:
    """Their files stay until no earlier reader needs them."""
    rows = [[number] for number in numbers]
    sql.executemany("INSERT INTO retired SELECT name FROM segments WHERE id = ? AND event_stream IS NULL", rows)
    sql.executemany("DELETE FROM segments WHERE id = ?", rows)
    sql.executemany("DELETE FROM pieces WHERE segment = ?", rows)


def add_segment(sql: sqlite3.Connection, written: Written, first_sequence: int, last_sequence: int) -> int | None:
    row = [
        *written[:7],
        first_sequence,
        last_sequence,
        written.days,
        written.has_tally,
        *(written.streams or (None, None)),
        written.has_time_bounds,
    ]
    segment = sql.execute(f"INSERT INTO segments VALUES (NULL{', ?' * len(row)})", row).lastrowid
    sql.executemany(f"INSERT INTO pieces VALUES (?, {segment}, ?, ?, NULL)", written.pieces)
    return segment
