"""Opening a search cluster as the store, and its writer."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from emrlens.events import Position
from emrlens.exceptions import EmrlensError, StoreError
from emrlens.query.plans import Plan
from emrlens.settings.store import Cluster
from emrlens.store import catalog
from emrlens.store.cluster import pruning
from emrlens.store.cluster.connection import location_of, says_it_is_opensearch
from emrlens.store.cluster.documents import events_of, install_templates
from emrlens.store.cluster.journal import Change, Journal, changes_of
from emrlens.store.cluster.losses import with_losses
from emrlens.store.cluster.replacing import ReplacingSink
from emrlens.store.cluster.sink import ClusterSink
from emrlens.store.cluster.snapshot import ClusterSnapshot
from emrlens.store.logs import Lookups
from emrlens.store.protocol import Checked, Pruned, SeenFile, Update
from emrlens.store.writer import sole_writer
from emrlens.wording import counted


class ClusterStore:
    def __init__(self, cluster: Cluster, home: Path) -> None:
        self.cluster = cluster
        self.folder = home / f"cluster-{xxh3_64_hexdigest(f'{location_of(cluster)} {cluster.prefix}'.encode())}"
        self._was_left_tidy = False

    @contextmanager
    def writing(self, on_wait: Callable[[], None] = lambda: None) -> Iterator["ClusterWriter"]:
        """Other machines may write meanwhile."""
        with self._explained(), sole_writer(self.folder, on_wait):
            journal = self._journal()
            if not (self._was_left_tidy and journal.sequence):
                install_templates(journal.connection)
                # What an earlier writer sent and never committed must be found, to be replaced.
                journal.connection.ask("POST", f"/{events_of(self.cluster)}/_refresh")
            self._was_left_tidy = False
            with closing(ClusterWriter(journal, self._sink())) as writer:
                yield writer
            self._was_left_tidy = True

    @contextmanager
    def reindexing(self, on_wait: Callable[[], None]) -> Iterator["ClusterWriter"]:
        with self._explained():
            pruning.finish(self._journal())  # or events that are in the totals already would be read
        with self.writing(on_wait) as writer:
            yield writer

    def erase_replaced(self) -> list[tuple[str, str]]:
        """A replaced document stays in the server's files until these are merged."""
        server, indices = self._sink().connection, events_of(self.cluster)
        server.ask("POST", f"/{indices}/_flush")
        server.ask("POST", f"/{indices}/_forcemerge", only_expunge_deletes="true")
        return []

    @contextmanager
    def reading(self) -> Iterator[ClusterSnapshot]:
        with self._explained():
            journal = self._journal()
            sql = catalog.open_to_read(journal.mirror)
        with closing(sql):
            yield ClusterSnapshot(journal, sql)

    def for_a_server(self, memory: int) -> "ClusterStore":
        return self

    def close(self) -> None:
        pass

    def compact(self, *, only_if_pressing: bool = False) -> bool:
        return False

    def check(self, *, repair: bool) -> Checked:
        """The server looks after its own files. What can be lost is an index, and with it some logs' events."""
        with self.writing() if repair else nullcontext() as writer, self.reading() as snapshot:
            known = snapshot.numbered([log.id for log in snapshot.logs()])
            with_gaps = with_losses(snapshot.reader.connection, known)
            lacking = [it for it in known.values() if it.has_gaps or it.id in with_gaps]
            if writer and lacking:
                again = [it._replace(position=Position(), has_gaps=True) for it in lacking]
                writer.commit(Update(generations=again, gone=[it.path for it in lacking]))
        lost = sum(not it.has_gaps for it in lacking)
        faults = [f"the cluster has lost events of {counted(lost, 'log')}"] * bool(lost)
        return Checked(faults, sorted({it.path for it in lacking}))

    def prune(self, before: int | None, most_bytes: int | None, keeping: Plan, *, dry_run: bool = False) -> Pruned:
        if most_bytes or before is None:
            raise EmrlensError(
                "a search cluster cannot be pruned to a size, since it frees space only later. Give an age."
            )
        with self._explained():
            return pruning.prune(self._journal(), before, keeping, dry_run=dry_run)

    def _sink(self) -> ClusterSink:
        return ClusterSink(self.cluster, says_it_is_opensearch(self.cluster))

    def _journal(self) -> Journal:
        (journal := Journal(self._sink().connection, self.folder)).catch_up()
        return journal

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise StoreError(
                f"the copy of the catalog in {self.folder} cannot be kept: {getattr(error, 'strerror', None) or error}"
            ) from error


class ClusterWriter(Lookups):
    def __init__(self, journal: Journal, sink: ClusterSink) -> None:
        super().__init__(catalog.open_to_read(journal.mirror))
        self._journal, self.sink = journal, sink

    def close(self) -> None:
        self._connection.close()

    def reindex_sink(self) -> ReplacingSink:
        return ReplacingSink(self.sink)

    def stream_named(self, stream: str) -> str:
        return f"{self.sink.cluster.machine}:{stream}" if stream.startswith("/") else stream

    def seen(self, path: str) -> SeenFile | None:
        return (seen := super().seen(self.stream_named(path))) and seen._replace(path=path)

    def commit(self, update: Update, *more: Change) -> None:
        if update.written:
            self._journal.connection.ask("POST", f"/{events_of(self.sink.cluster)}/_refresh")
        if update.is_derived_again:  # its documents are still in the batches of the commits that first had them
            update = replace(update, written=[])
        files = [it._replace(path=self.stream_named(it.path)) for it in update.files]
        changes = [*changes_of(replace(update, files=files, gone=list(map(self.stream_named, update.gone)))), *more]
        if not (changes or update.written):
            return
        with_events = {piece.generation for written in update.written for piece in written.pieces}
        about = {
            "batches": [int(it.name) for it in update.written],
            "events": sum(it.events for it in update.written),
            "last_time": max((it.last_time for it in update.written), default=0),
            "is_live": update.is_live,
            "clusters": list({it.origin.cluster for it in update.generations if it.id in with_events}),
        }
        self.close()
        try:
            self._journal.commit(changes, about)
        finally:
            self._connection = catalog.open_to_read(self._journal.mirror)
