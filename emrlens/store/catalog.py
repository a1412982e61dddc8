"""The embedded store's SQLite catalog: its schema, its version, and opening it."""

import re
import sqlite3
from pathlib import Path

from emrlens.exceptions import StoreError

FORMAT = 5
FIRST_RELEASED_FORMAT = 4
CATALOG = "catalog.sqlite"
SEGMENTS = "segments"
DRAFTS = "drafts"
_WRITER_CACHE_KIB = 32_000  # ids are hashes, so each commit touches pages all over the tables
_BUSY_SECONDS = 30  # only WAL recovery and checkpoints ever hold a lock

# A new catalog is made in the first released format, and then migrated as any other is.
_SCHEMA = f"""
BEGIN;
CREATE TABLE commits (sequence INTEGER NOT NULL);
INSERT INTO commits VALUES (0);
CREATE TABLE backlog (sequence INTEGER PRIMARY KEY);  -- the commits that were not live
CREATE TABLE files (path TEXT PRIMARY KEY, version TEXT NOT NULL, problem TEXT) WITHOUT ROWID;
CREATE TABLE generations (
    id INTEGER PRIMARY KEY, stream TEXT NOT NULL, path TEXT NOT NULL,
    cluster TEXT, node TEXT, step TEXT, application TEXT, container TEXT, attempt TEXT, log TEXT, host TEXT,
    length INTEGER NOT NULL, digest BLOB NOT NULL, marks BLOB NOT NULL, corrupt INTEGER NOT NULL,
    first_seen INTEGER NOT NULL,
    resume_offset INTEGER NOT NULL, resume_line INTEGER NOT NULL, resume_state INTEGER NOT NULL, resume_time INTEGER,
    resume_columns TEXT,
    last_line INTEGER NOT NULL, first_time INTEGER, lines_before INTEGER NOT NULL,
    pruned_line INTEGER NOT NULL, pruned_at INTEGER, has_gaps INTEGER NOT NULL
);
CREATE INDEX generations_by_stream ON generations (stream);
CREATE INDEX generations_by_cluster ON generations (cluster);
CREATE TABLE started (application TEXT, generation INTEGER, PRIMARY KEY (application, generation)) WITHOUT ROWID;
CREATE TABLE segments (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL,
    events INTEGER NOT NULL, first_time INTEGER NOT NULL, last_time INTEGER NOT NULL,
    has_requests INTEGER NOT NULL, has_json INTEGER NOT NULL, digest TEXT NOT NULL,
    first_sequence INTEGER NOT NULL, last_sequence INTEGER NOT NULL,
    days TEXT NOT NULL,  -- a JSON list of those that have events, counted from 1970. One stray date widens no search
    has_tally INTEGER NOT NULL DEFAULT 0,
    event_stream BLOB, shape_stream BLOB  -- Arrow, in place of a small segment's files
);
CREATE TABLE retired (name TEXT PRIMARY KEY) WITHOUT ROWID;  -- segments that only earlier snapshots still read
-- Segments never change. A piece's events from the line `replaced_from` on were written again in a later one.
CREATE TABLE pieces (
    generation INTEGER, segment INTEGER, first_line INTEGER NOT NULL, last_line INTEGER NOT NULL, replaced_from INTEGER,
    PRIMARY KEY (segment, generation)
) WITHOUT ROWID;
CREATE INDEX pieces_by_generation ON pieces (generation, last_line);
CREATE INDEX replaced_pieces ON pieces (segment, replaced_from) WHERE replaced_from IS NOT NULL;
CREATE TABLE totals (id INTEGER PRIMARY KEY, parquet BLOB NOT NULL);  -- what was counted of events as they were pruned
PRAGMA user_version = {FIRST_RELEASED_FORMAT};
COMMIT;
"""
RENAME_STEPS = "UPDATE generations SET stream = without_cluster(stream) WHERE step IS NOT NULL"
# From each earlier format to the next. The first writer makes the change, and readers take either.
_MIGRATIONS = {
    4: f"""
ALTER TABLE files ADD length INTEGER;
ALTER TABLE segments ADD has_time_bounds INTEGER NOT NULL DEFAULT 0;
ALTER TABLE generations ADD last_time INTEGER;
ALTER TABLE generations ADD rules TEXT NOT NULL DEFAULT '';
ALTER TABLE generations ADD zone TEXT;
ALTER TABLE generations ADD appended_from INTEGER;
ALTER TABLE generations ADD open_guesses TEXT;
ALTER TABLE generations ADD version TEXT;
ALTER TABLE generations ADD inode INTEGER;
ALTER TABLE generations ADD modified INTEGER;
ALTER TABLE generations ADD seen_at INTEGER;
ALTER TABLE generations ADD left_at INTEGER;
ALTER TABLE generations ADD copy_at TEXT;
{RENAME_STEPS};
CREATE INDEX generations_by_path ON generations (path);
CREATE INDEX generations_by_start ON generations (marks, length, digest);
"""
}
_CLUSTER_BEFORE_STEP = re.compile(r"^(?:j-[0-9A-Z]+|-)/(?=steps/s-)")


def without_cluster(stream: str) -> str:
    """Returns the present name of a stream of format 4, in which a step's began with its cluster."""
    return _CLUSTER_BEFORE_STEP.sub("", stream)


def open_to_write(folder: Path, is_durable: bool) -> sqlite3.Connection:
    """The caller holds the writer's lock."""
    path = folder / CATALOG
    waiting = f"PRAGMA synchronous = {'FULL' if is_durable else 'OFF'};"
    if not path.exists():
        # Readers must never meet a half-made catalog. SQLite gives its side files the mode of this one.
        draft = path.with_suffix(".new")
        for leftover in folder.glob(f"{draft.name}*"):
            leftover.unlink()
        draft.touch(0o600)
        connection = sqlite3.connect(draft)
        connection.executescript(f"{waiting} {_SCHEMA}")
        _migrate(connection, FIRST_RELEASED_FORMAT)
        connection.execute("PRAGMA journal_mode = WAL")
        connection.close()
        draft.rename(path)
    connection = sqlite3.connect(path, timeout=_BUSY_SECONDS)
    found = _format_of(connection, folder)
    connection.execute(waiting)
    _migrate(connection, found)
    connection.execute("PRAGMA secure_delete = ON")  # or pruned events would stay in its free pages
    connection.execute(f"PRAGMA cache_size = -{_WRITER_CACHE_KIB}")
    connection.execute(f"PRAGMA wal_autocheckpoint = {_WRITER_CACHE_KIB // 4}")
    return connection


def _migrate(connection: sqlite3.Connection, found: int) -> None:
    connection.create_function("without_cluster", 1, without_cluster)
    for earlier in range(found, FORMAT):
        connection.executescript(f"BEGIN; {_MIGRATIONS[earlier]} PRAGMA user_version = {earlier + 1}; COMMIT;")


def open_in_memory() -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:")
    connection.executescript(_SCHEMA)
    _migrate(connection, FIRST_RELEASED_FORMAT)
    return connection


def open_to_read(folder: Path) -> sqlite3.Connection:
    """A connection that sees one commit for as long as it is open. A store that does not exist is empty."""
    path = folder.absolute() / CATALOG
    if not path.exists():
        return open_in_memory()
    try:
        return begin(sqlite3.connect(path, timeout=_BUSY_SECONDS, check_same_thread=False), folder)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF not in (
            sqlite3.SQLITE_IOERR,
            sqlite3.SQLITE_CANTOPEN,
            sqlite3.SQLITE_READONLY,
        ):
            raise
    # A full or read-only disk has no room for the WAL's shared index, so no writer has one either. Keep ours in memory.
    has_log = path.with_name(f"{CATALOG}-wal").exists()
    options = "mode=ro&vfs=unix-none" if has_log else "immutable=1"
    connection = sqlite3.connect(f"{path.as_uri()}?{options}", uri=True, check_same_thread=False)
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    return begin(connection, folder)


def begin(connection: sqlite3.Connection, folder: Path) -> sqlite3.Connection:
    connection.execute("BEGIN")
    _format_of(connection, folder)
    return connection


def sees_commits(connection: sqlite3.Connection) -> bool:
    """In its next transaction. One that was opened on a full or read-only disk does not."""
    [[mode]] = connection.execute("PRAGMA locking_mode")
    return bool(mode == "normal")


def _format_of(connection: sqlite3.Connection, folder: Path) -> int:
    try:
        [found] = connection.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise StoreError(
                f"the store in {folder} has format version {found}, which is newer than this emrlens reads ({FORMAT})."
                " Upgrade emrlens, or point EMRLENS_HOME at another folder."
            )
        if 0 < found < FIRST_RELEASED_FORMAT:
            raise StoreError(f"the store in {folder} has the unreleased format {found}. Remove it, and ingest again.")
        if found <= 0:
            raise StoreError(
                f"{folder / CATALOG} is empty, or is no catalog that this emrlens reads. Run: emrlens check"
            )
    except BaseException:
        connection.close()
        raise
    return int(found)
