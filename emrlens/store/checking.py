"""Finding damage in an embedded store. What is damaged is moved to the folder `damaged`, and never deleted."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from emrlens.events import Position
from emrlens.store import catalog
from emrlens.store.logs import generation_from, note
from emrlens.store.protocol import Checked, Update
from emrlens.store.rewriting import Opener, retire
from emrlens.store.segment import Segment, SmallSegment, stored_segments
from emrlens.store.upkeep import lock_upkeep
from emrlens.store.writer import sole_writer

_TABLES = ("commits", "backlog", "files", "generations", "started", "segments", "retired", "pieces", "totals")


def check(folder: Path, opener: Opener, *, repair: bool) -> Checked:
    faults, wanted = [], set[str]()
    if fault := _fault_in_catalog(folder):
        if not repair:
            return Checked([fault], [])
        with sole_writer(folder, lambda: None):
            outcome, wanted = _salvage(folder)
        faults.append(f"{fault}. {outcome}")
    with closing(catalog.open_to_read(folder)) as sql:
        damaged = [it for it in stored_segments(folder, sql).values() if not _is_whole(it)]
        wanted |= _with_gaps(sql, damaged)
    faults += (f"{it.events:,} events cannot be read from {it.stem}" for it in damaged)
    if damaged and repair:
        with lock_upkeep(folder):
            _set_aside(folder, opener, damaged)
    return Checked(faults, sorted(wanted))


def _fault_in_catalog(folder: Path) -> str | None:
    path = folder / catalog.CATALOG
    if not (path.exists() and path.stat().st_size):
        return f"{path} is missing or empty" if path.exists() or any(folder.glob(f"{catalog.SEGMENTS}/*")) else None
    try:
        with closing(catalog.open_to_read(folder)) as sql:
            [[verdict]] = sql.execute("PRAGMA integrity_check(1)")
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise
        verdict = str(error)
    return None if verdict == "ok" else f"{path} is damaged: {verdict.splitlines()[-1]}"


def _salvage(folder: Path) -> tuple[str, set[str]]:
    """If every row can be read, the catalog is written again. Otherwise the store starts anew from its files."""
    aside, tables, paths = _new_folder(folder), {}, set[str]()
    for file in folder.glob(f"{catalog.CATALOG}*"):
        file.rename(aside / file.name)
    with closing(sqlite3.connect(aside / catalog.CATALOG)) as old:
        for table in _TABLES:
            with suppress(sqlite3.DatabaseError):
                rows = old.execute(f"SELECT * FROM {table} NOT INDEXED")
                tables[table] = ", ".join(column[0] for column in rows.description), rows.fetchall()
        paths.update(_paths_in(old, "files"), _paths_in(old, "generations"))
    with closing(catalog.open_to_write(folder, is_durable=True)) as sql, suppress(sqlite3.DatabaseError, KeyError), sql:
        sql.execute("DELETE FROM commits")
        for table in _TABLES:
            columns, kept = tables[table]  # an earlier format has fewer
            for row in kept:
                sql.execute(f"INSERT INTO {table} ({columns}) VALUES ({', '.join('?' * len(row))})", row)
        sql.execute(catalog.RENAME_STEPS)
        return "It was written again, whole", set()
    with suppress(FileNotFoundError):
        (folder / catalog.SEGMENTS).rename(aside / catalog.SEGMENTS)
    return f"The store was moved to {aside}, and begun again. Ingest any sources that it no longer named", paths


def _paths_in(old: sqlite3.Connection, table: str) -> Iterator[str]:
    with suppress(sqlite3.DatabaseError):
        yield from (str(path) for [path] in old.execute(f"SELECT path FROM {table}"))


def _is_whole(segment: Segment) -> bool:
    try:
        return segment.is_whole()
    except PermissionError:
        raise
    except OSError:
        return False


def _with_gaps(sql: sqlite3.Connection, damaged: list[Segment]) -> set[str]:
    numbers = ", ".join(str(it.id) for it in damaged)
    query = (
        f"SELECT path FROM generations WHERE has_gaps OR id IN (SELECT generation FROM pieces WHERE segment IN"
        f" ({numbers}))"
    )
    return {path for [path] in sql.execute(query)}


def _set_aside(folder: Path, opener: Opener, damaged: list[Segment]) -> None:
    aside = _new_folder(folder)
    query = "SELECT generations.* FROM pieces JOIN generations ON id = generation WHERE segment = ?"
    with opener() as writer, writer.transaction() as sql:
        logs = [generation_from(row) for segment in damaged for row in sql.execute(query, [segment.id])]
        # An archive is remembered in place of its parts.
        files = {log.path[:end] for log in logs for end, it in enumerate(f"{log.path}/") if it == "/"}
        note(
            sql, Update(generations=[it._replace(position=Position(), has_gaps=True) for it in logs], gone=list(files))
        )
        retire(sql, damaged, None)
        for file in (file for segment in damaged for file in segment.files if file.exists()):
            file.rename(aside / file.name)
        for small in (it for it in damaged if isinstance(it, SmallSegment)):
            (aside / f"{Path(small.stem).name}.arrows").write_bytes(b"".join(small.streams))


def _new_folder(folder: Path) -> Path:
    (aside := folder / "damaged" / str(time.time_ns())).mkdir(0o700, parents=True)
    return aside
