"""What a catalog knows of files and logs. The embedded store has one, and a cluster's is mirrored in one."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from emrlens.events import Origin, Position
from emrlens.store.catalog import FIRST_RELEASED_FORMAT, without_cluster
from emrlens.store.protocol import Content, Derivation, Generation, Holdings, SeenFile, Sighting, StoredLog, Update

if TYPE_CHECKING:  # an ingest with nothing to do need not import it
    import polars as pl


_STORED_LOG = f"id, stream, path, lines_before, {', '.join(Origin._fields)}"
_COLUMNS_OF_A_GENERATION = 38
_AFTER_ANY_MARK = b"\xff" * 9


class Lookups:
    _NOT_ALL_PRUNED = "(pruned_at IS NULL OR pruned_line < last_line)"

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def seen(self, path: str) -> SeenFile | None:
        row = self._connection.execute("SELECT * FROM files WHERE path = ?", [path]).fetchone()
        return SeenFile(*row) if row else None

    def generations(self, stream: str) -> list[Generation]:
        rows = self._connection.execute("SELECT * FROM generations WHERE stream = ?", [stream])
        return [generation_from(row) for row in rows]

    def numbered(self, numbers: Collection[int]) -> dict[int, Generation]:
        query = "SELECT generations.* FROM json_each(?) JOIN generations ON generations.id = value"
        return {row[0]: generation_from(row) for row in self._connection.execute(query, [json.dumps(list(numbers))])}

    def has_generations(self) -> bool:
        return bool(self._connection.execute("SELECT 1 FROM generations LIMIT 1").fetchall())

    def generations_of(self, owner: str) -> list[Generation]:
        query = "SELECT * FROM generations WHERE stream >= ?1 AND stream < ?1 || char(1114111)"
        return [generation_from(row) for row in self._connection.execute(query, [owner])]

    def generations_at(self, paths: Iterable[str]) -> list[Generation]:
        query = "SELECT generations.* FROM json_each(?) JOIN generations ON generations.path = value"
        return [generation_from(row) for row in self._connection.execute(query, [json.dumps(list(paths))])]

    def contents_marked(self, marks: bytes, *, or_more: bool) -> list[tuple[int, int, bytes]]:
        query = "SELECT id, length, digest FROM generations WHERE marks BETWEEN ? AND ?"
        return self._connection.execute(query, [marks, marks + _AFTER_ANY_MARK if or_more else marks]).fetchall()

    def open_lines(self, generations: Collection[int] | None) -> dict[int, range]:
        query = "SELECT id, resume_line, last_line FROM generations"
        if generations is None:
            rows = self._connection.execute(query)
        else:
            wanted = json.dumps(list(generations))
            rows = self._connection.execute(f"{query} WHERE id IN (SELECT value FROM json_each(?))", [wanted])
        return {generation: range(first, last + 1) for generation, first, last in rows}

    def totals(self) -> "pl.DataFrame | None":
        import polars as pl

        from emrlens.store.segment import as_shown

        parts = [pl.read_parquet(part) for [part] in self._connection.execute("SELECT parquet FROM totals")]
        return as_shown(pl.concat(parts, how="diagonal")) if parts else None

    def logs(self, clusters: Collection[str | None] | None = None) -> list[StoredLog]:
        among = "true" if clusters is None else " OR ".join(["cluster IS ?"] * len(clusters))
        query = f"SELECT {_STORED_LOG} FROM generations WHERE ({among}) AND {self._NOT_ALL_PRUNED}"
        rows = self._connection.execute(query, list(clusters or ()))
        return list(map(_stored_log, rows))

    def derivations(self) -> Iterator[Derivation]:
        [[found]] = self._connection.execute("PRAGMA user_version")
        versions = "rules, zone" if found > FIRST_RELEASED_FORMAT else "'', NULL"  # a reader does not migrate
        query = f"SELECT id, stream, path, length, {versions} FROM generations WHERE {self._NOT_ALL_PRUNED}"
        return map(Derivation._make, self._connection.execute(query))

    def log(self, number: int) -> StoredLog | None:
        query = f"SELECT {_STORED_LOG} FROM generations WHERE id = ?"
        return next(map(_stored_log, self._connection.execute(query, [number])), None)

    def logs_at(self, path: str) -> list[StoredLog]:
        query = (
            f"SELECT {_STORED_LOG} FROM generations WHERE path = ? AND {self._NOT_ALL_PRUNED} ORDER BY stream,"
            f" first_seen DESC"
        )
        return list(map(_stored_log, self._connection.execute(query, [path])))

    def step_of(self, application: str, cluster: str | None) -> str | None:
        query = (
            "SELECT min(step) FROM started JOIN generations ON id = generation"
            " WHERE started.application = ? AND coalesce(cluster = ?, true)"
        )
        step: str | None = self._connection.execute(query, [application, cluster]).fetchone()[0]
        return step

    def _holdings(self, location: str, stored_bytes: int, first: int | None, last: int | None) -> Holdings:
        text_bytes, logs, clusters, steps, applications = self._connection.execute(
            "SELECT coalesce(sum(length), 0), count(DISTINCT stream), count(DISTINCT cluster),"
            " count(DISTINCT coalesce(cluster, '') || step), count(DISTINCT application) FROM generations"
            f" WHERE {self._NOT_ALL_PRUNED}"
        ).fetchone()
        [files] = self._connection.execute("SELECT count(*) FROM files").fetchone()
        damaged = [SeenFile(*row) for row in self._connection.execute("SELECT * FROM files WHERE problem IS NOT NULL")]
        return Holdings(
            location, stored_bytes, text_bytes, files, logs, clusters, steps, applications, first, last, damaged
        )


def _stored_log(row: Sequence[Any]) -> StoredLog:
    return StoredLog(row[0], row[1], row[2], Origin._make(row[4:]), row[3])


def note(sql: sqlite3.Connection, update: Update) -> None:
    sql.executemany(
        f"REPLACE INTO generations VALUES ({', '.join('?' * _COLUMNS_OF_A_GENERATION)})",
        map(row_of, update.generations),
    )
    sql.executemany("REPLACE INTO started VALUES (?, ?)", update.started)
    sql.executemany("REPLACE INTO files VALUES (?, ?, ?, ?)", update.files)
    sql.executemany("DELETE FROM files WHERE path = ?", zip(update.gone))


def note_pruned(sql: sqlite3.Connection, last_lines: Sequence[Sequence[int]], at: int) -> None:
    update = "UPDATE generations SET pruned_line = max(pruned_line, ?2), pruned_at = ?3 WHERE id = ?1"
    sql.executemany(update, [(*last, at) for last in last_lines])


def row_of(it: Generation) -> tuple[object, ...]:
    return (
        it.id,
        it.stream,
        it.path,
        *it.origin,
        *it.content,
        it.first_seen,
        *it.position,
        it.last_line,
        it.first_time,
        it.lines_before,
        it.pruned_line,
        it.pruned_at,
        it.has_gaps,
        it.last_time,
        it.rules,
        it.zone,
        it.appended_from,
        it.open_guesses,
        *it.sighting,
    )


def generation_from(row: Sequence[Any]) -> Generation:
    origin, content, position = Origin(*row[3:11]), Content(*row[11:15]), Position(*row[16:21])
    generation = Generation(row[0], row[1], row[2], origin, content, row[15], position, *row[21:32])
    if len(row) < _COLUMNS_OF_A_GENERATION:  # it was written in format 4
        return generation._replace(stream=without_cluster(generation.stream))
    return generation._replace(sighting=Sighting(*row[32:]))
