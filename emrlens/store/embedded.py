"""The store that needs no server: Parquet segments and a SQLite catalog in a folder private to its user."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from emrlens.events import Depth
from emrlens.exceptions import StoreError
from emrlens.store import catalog
from emrlens.store.lending import Lender
from emrlens.store.protocol import Checked, Generation, Pruned, Snapshot, Written

if TYPE_CHECKING:
    import polars as pl

    from emrlens.query.plans import Plan
    from emrlens.shapes import ShapedTexts
    from emrlens.store.resident import Residence
    from emrlens.store.writer import EmbeddedWriter

_SMALL_EVENTS, _MANY_SEGMENTS = 20_000, 40


@dataclass(frozen=True)
class EmbeddedStore:
    """It is its own sink. Imports wait until they are needed, since a command uses only one side of the store."""

    folder: Path
    is_durable: bool = True  # a temporary store need not wait for the disk
    residence: Residence | None = None
    lender: Lender | None = None
    depth: ClassVar[Depth] = Depth.ALL

    @contextmanager
    def writing(self, on_wait: Callable[[], None] = lambda: None) -> Iterator[EmbeddedWriter]:
        from emrlens.store.writer import open_writer

        with self._explained("written"), open_writer(self.folder, self, on_wait, self.is_durable) as writer:
            yield writer

    @contextmanager
    def reindexing(self, on_wait: Callable[[], None]) -> Iterator[EmbeddedWriter]:
        from emrlens.store.upkeep import lock_upkeep

        with self._explained("written"), lock_upkeep(self.folder), self.writing(on_wait) as writer:
            yield writer

    def erase_replaced(self) -> list[tuple[str, str]]:
        from emrlens.store.stored_text import erase_replaced

        with self._explained("written"):
            return erase_replaced(self.folder, self._opener)

    @contextmanager
    def reading(self) -> Iterator[Snapshot]:
        from emrlens.store.snapshot import EmbeddedSnapshot

        with ExitStack() as stack:
            with self._explained("read"):
                opened = self.lender.lent() if self.lender else closing(catalog.open_to_read(self.folder))
                connection = stack.enter_context(opened)
            with self._explained("read", (sqlite3.Error,)):
                yield EmbeddedSnapshot(self.folder, connection, self.residence)

    def for_a_server(self, memory: int) -> EmbeddedStore:
        from emrlens.store.resident import Residence

        return replace(self, residence=Residence(memory), lender=Lender(self.folder))

    def close(self) -> None:
        if self.lender:
            self.lender.close()

    def compact(self, *, only_if_pressing: bool = False) -> bool:
        with self._explained("compacted"):
            with closing(catalog.open_to_read(self.folder)) as connection:
                [[small]] = connection.execute("SELECT count(*) FROM segments WHERE events < ?", [_SMALL_EVENTS])
            if only_if_pressing and small < _MANY_SEGMENTS:
                return False
            from emrlens.store.upkeep import compact

            return compact(self.folder, self._opener)

    def check(self, *, repair: bool) -> Checked:
        from emrlens.store.checking import check

        with self._explained("checked"):
            return check(self.folder, self._opener, repair=repair)

    def prune(self, before: int | None, most_bytes: int | None, keeping: Plan, *, dry_run: bool = False) -> Pruned:
        from emrlens.store.upkeep import prune

        with self._explained("pruned"):
            return prune(self.folder, self._opener, before, most_bytes, keeping, dry_run=dry_run)

    def _opener(self) -> AbstractContextManager[EmbeddedWriter]:
        from emrlens.store.writer import open_writer

        return open_writer(self.folder, self, lambda: None, self.is_durable)

    def write(self, texts: ShapedTexts, spans: pl.DataFrame, rows: pl.DataFrame, logs: Sequence[Generation]) -> Written:
        from emrlens.store.sink import write_segment

        with self._explained("written"):
            return write_segment(self.folder / catalog.SEGMENTS, texts, spans, rows, self.is_durable)

    def stored(self, generation: int) -> Iterator[tuple[int, str]]:
        for page in self.stored_events([generation]):
            yield from page.select("line", "text").iter_rows()

    def stored_events(self, generations: Sequence[int]) -> Iterator[pl.DataFrame]:
        from emrlens.store.stored_text import stored_events

        with self._explained("read"):
            yield from stored_events(self.folder, generations)

    def finish(self) -> None:
        """Segments are whole once they are written."""

    @contextmanager
    def _explained(self, verb: str, failures: tuple[type[Exception], ...] = (OSError, sqlite3.Error)) -> Iterator[None]:
        try:
            yield
        except failures as error:
            reason = getattr(error, "strerror", None) or error
            is_damage = getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
            advice = ". Run: emrlens check" * is_damage
            raise StoreError(f"the store in {self.folder} cannot be {verb}: {reason}{advice}") from error
