"""Commits, and the catalog that they add up to.

A commit is one document, created under the next free number. So all writers agree on one order, and a crash leaves all
of a commit or none. Each machine mirrors the catalog in SQLite by reading the commits that are new to it. Their changes
are later folded into an index with one document for each entry, so that a new machine need not read all of history.
"""

import sqlite3
import uuid
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import orjson
import polars as pl
from filelock import FileLock
from xxhash import xxh3_64_intdigest, xxh3_128_hexdigest

from emrlens.exceptions import StoreError
from emrlens.store import catalog
from emrlens.store.cluster import bulk, paging, replicas
from emrlens.store.cluster.connection import Connection, Json
from emrlens.store.cluster.documents import FORMAT
from emrlens.store.cluster.dsl import Query, all_of, among, between, spelt_out
from emrlens.store.logs import generation_from, note, note_pruned, row_of
from emrlens.store.protocol import SeenFile, Update

_COMMITS_BETWEEN_FOLDS = 100
_RISING = {"sequence": "asc"}
_BINARY = (12, 13)  # the places of a generation's digest and marks in its row


class Change(NamedTuple):
    """The new value of an entry in the catalog."""

    kind: str  # generation, started, file, pruned, totals or pruning
    name: str
    value: Any


def changes_of(update: Update) -> Iterator[Change]:
    for it in update.generations:
        yield Change("generation", str(it.id), [part.hex() if isinstance(part, bytes) else part for part in row_of(it)])
    yield from (Change("started", f"{application} {log}", [application, log]) for application, log in update.started)
    yield from (Change("file", it.path, list(it)) for it in update.files)
    yield from (Change("file", path, None) for path in update.gone)


def totals_change(parquet: bytes, name: str) -> Change:
    return Change("totals", name, b64encode(parquet).decode())


class Journal:
    def __init__(self, connection: Connection, folder: Path) -> None:
        self.connection, self._folder = connection, folder
        self.commits, self._catalog = (f"{connection.cluster.prefix}-{name}" for name in ("commits", "catalog"))
        self.sequence, self._lineage = 0, ""

    @property
    def mirror(self) -> Path:
        """If the indices are deleted and begun again, it is another."""
        return self._folder / f"mirror-{self._lineage}"

    def catch_up(self) -> None:
        newest = paging.search(
            self.connection,
            self.commits,
            True,
            size=1,
            sort=[{"sequence": "desc"}],
            _source=["sequence", "lineage", "format"],
        )
        head: Json = next(
            (hit["_source"] for hit in newest["hits"]["hits"]), {"sequence": 0, "lineage": "", "format": FORMAT}
        )
        if head["format"] > FORMAT:
            raise StoreError(
                f"the store at {self.connection.location} was written by a newer emrlens. Upgrade this one."
            )
        self._lineage = head["lineage"]
        self._advance(head["sequence"])

    def commit(self, changes: Sequence[Change], about: Json, *, if_next: bool = False) -> bool:
        """With `if_next`, only if no other commit has come since the last look."""
        token = uuid.uuid4().hex
        document = about | {
            "format": FORMAT,
            "token": token,
            "is_folded": False,
            "changes": orjson.dumps(list(map(tuple, changes))).decode(),
        }
        sequence = self.sequence + 1
        while True:
            document |= {"sequence": sequence, "lineage": self._lineage or token}
            if self._create(document):
                break
            taken = self.connection.ask("GET", f"/{self.commits}/_doc/{sequence}", _source_includes="token,lineage")[
                "_source"
            ]
            if taken["token"] == token:  # the answer to an earlier try was lost
                break
            if if_next:
                return False
            sequence, self._lineage = sequence + 1, taken["lineage"]
        self._lineage = self._lineage or token
        self._advance(sequence, changes)
        if sequence % _COMMITS_BETWEEN_FOLDS == 0:
            with suppress(StoreError):  # the next fold does it
                self.fold()
        return True

    def fold(self) -> None:
        """The newest version of an entry wins, in whatever order they arrive."""
        for hits in paging.pages(self.connection, self.commits, among("is_folded", [False]), _RISING, True, 20):
            commits = [hit["_source"] for hit in hits]
            items = [
                _item(
                    {
                        "index": {
                            "_index": self._catalog,
                            "_id": key,
                            "version": commit["sequence"],
                            "version_type": "external_gte",
                        }
                    },
                    {"sequence": commit["sequence"], "key": key, "change": orjson.dumps(change).decode()},
                )
                for commit in commits
                for change in orjson.loads(commit["changes"])
                for key in [xxh3_128_hexdigest(orjson.dumps(change[:2]))]
            ]
            if refused := bulk.send(self.connection, pl.Series(items, dtype=pl.String), also_fine=(409,)):
                raise StoreError(f"the catalog was refused: {min(refused.values())}")
            self.connection.ask("POST", f"/{self._catalog}/_refresh", ignore_unavailable="true")
            folded = [
                _item(
                    {"index": {"_index": self.commits, "_id": str(it["sequence"])}},
                    it | {"is_folded": True, "changes": "[]"},
                )
                for it in commits
            ]
            bulk.send(self.connection, pl.Series(folded))

    def forget_commits(self, before: int) -> None:
        """Those whose events are all older. The last folded one stays, since it tells how far the catalog goes."""
        old = all_of(between("last_time", lt=before), between("sequence", lt=self._last_folded(True)))
        self.connection.ask("POST", f"/{self.commits}/_delete_by_query", {"query": spelt_out(old)}, conflicts="proceed")

    def _create(self, commit: Json) -> bool:
        """Returns False if its number is taken."""
        path = f"/{self.commits}/_create/{commit['sequence']}"
        put = partial(self.connection.ask, "PUT", path, commit, allow=(409,), refresh="true")
        try:
            answer = put()
        except StoreError as error:
            if not replicas.zones_in(str(error)):
                raise
            replicas.create_index(self.connection, self.commits)
            answer = put()
        return not answer.get("status")

    def _last_folded(self, among_these: Query) -> int:
        query = all_of(among_these, among("is_folded", [True]))
        found = paging.search(self.connection, self.commits, query, size=1, sort=[{"sequence": "desc"}], _source=False)
        return max([0, *(hit["sort"][0] for hit in found["hits"]["hits"])])

    def _advance(self, through: int, last_changes: Sequence[Change] | None = None) -> None:
        with closing(catalog.open_to_read(self.mirror)) as sql:
            [[self.sequence]] = sql.execute("SELECT sequence FROM commits")
            [[mirror_format]] = sql.execute("PRAGMA user_version")
        if self.sequence >= through and mirror_format == catalog.FORMAT:
            return
        for private in (self._folder.parent, self._folder, self.mirror):
            private.mkdir(0o700, parents=True, exist_ok=True)
        with (
            FileLock(self.mirror / "lock", mode=0o600),
            closing(catalog.open_to_write(self.mirror, is_durable=False)) as sql,
            sql,
        ):
            sql.execute("PRAGMA synchronous = NORMAL")
            [[known]] = sql.execute("SELECT sequence FROM commits")
            is_next = last_changes is not None and known + 1 == through
            self.sequence, changes = (through, last_changes or ()) if is_next else self._changes_after(known, through)
            _apply(sql, changes)
            sql.execute("UPDATE commits SET sequence = ?", [self.sequence])

    def _changes_after(self, known: int, through: int) -> tuple[int, Sequence[Change]]:
        """And how far they go, which is less if a replica lacks a commit as yet."""
        later = between("sequence", gt=known, lte=through)
        query = all_of(later, among("is_folded", [False]))
        commits = {
            hit["_source"]["sequence"]: hit["_source"]["changes"]
            for hits in paging.pages(self.connection, self.commits, query, _RISING, ["sequence", "changes"], 50)
            for hit in hits
        }
        changes: list[Change] = []
        if len(commits) < through - known:
            folded = self._last_folded(later)
            order = _RISING | {"key": "asc"}
            for hits in paging.pages(self.connection, self._catalog, between("sequence", gt=known), order, ["change"]):
                changes += (Change(*orjson.loads(hit["_source"]["change"])) for hit in hits)
            known = max(known, folded)
        while known + 1 in commits:
            changes += map(Change._make, orjson.loads(commits[known := known + 1]))
        return known, changes


def unfinished_pruning(sql: sqlite3.Connection) -> Json | None:
    """The `query` for events from `before` a time that are in the totals, and may not all be deleted yet."""
    return next((orjson.loads(query) for [query] in sql.execute("SELECT name FROM retired")), None)


def _item(action: Json, document: Json) -> str:
    return f"{orjson.dumps(action).decode()}\n{orjson.dumps(document).decode()}"


def _apply(sql: sqlite3.Connection, changes: Iterable[Change]) -> None:
    update, pruned = Update(), []
    for kind, name, value in {change[:2]: change for change in changes}.values():
        if kind == "generation":
            update.generations.append(
                generation_from([bytes.fromhex(it) if at in _BINARY else it for at, it in enumerate(value)])
            )
        elif kind == "started":
            update.started.add((value[0], value[1]))
        elif kind == "file":
            update.files += [SeenFile(*value)] if value else []
            update.gone += [] if value else [name]
        elif kind == "pruned":
            pruned.append((int(name), *value))
        elif kind == "totals":
            sql.execute("REPLACE INTO totals VALUES (?, ?)", [xxh3_64_intdigest(name.encode()) >> 1, b64decode(value)])
        else:
            sql.execute("DELETE FROM retired")
            sql.executemany("INSERT INTO retired VALUES (?)", [[orjson.dumps(value).decode()]] if value else [])
    note(sql, update)
    for generation, line, time in pruned:
        note_pruned(sql, [(generation, line)], time)
