"""The thread that notices a source whose stamps are in another zone than its settings say."""

import logging
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path

import polars as pl

from emrlens.alerts import state
from emrlens.alerts.memory import Memory
from emrlens.alerts.rules.base import DAY, Timing, Turn
from emrlens.alerts.rules.clocks import TOLERANCE_SECONDS, Clocks, describe
from emrlens.daemon.workers import Worker
from emrlens.diagnose.catalogue import Catalogue
from emrlens.events import ACCESS_LOG
from emrlens.query.filters import And, Compare, Exists, Filter, Not, OneOf, Or
from emrlens.settings import Settings, Source
from emrlens.store.protocol import Store

_log = logging.getLogger(__name__)
_PAUSE_SECONDS = 1
# A request names its zone, and CloudFront can deliver it an hour late.
_STATES_ITS_TIME = And((OneOf("time_inferred", (False,)), Not(Exists(ACCESS_LOG))))


class ClockWatcher(Worker):
    def __init__(
        self, store: Store, folder: Path, settings: Settings, read_until: Callable[[], float | None], since: float
    ) -> None:
        """Make it before the followers start. `read_until` and `since` are as for an Alerter."""
        super().__init__("clocks")
        self._store, self._folder, self._read_until, self._arrived_after = store, folder, read_until, since
        self.settings = settings
        self.remarks: dict[str, str] = {}  # These are by the source's path.
        self._told: dict[str, int] = {}
        with store.reading() as snapshot:
            self._cursor = snapshot.sequence

    def _work(self) -> None:
        catalogue = Catalogue((), ())
        with state.opened(self._folder) as sql:
            while True:
                is_stopping, read_until = self._stopping.is_set(), self._read_until()
                clocks = [(source, self._clocks_of(source, sql)) for source in self.settings.sources]
                with self._store.reading() as snapshot:
                    turn = Turn(snapshot, catalogue, time.time(), arrived_after=self._arrived_after)
                    while self._cursor < snapshot.sequence:
                        with sql:
                            self._observe(clocks, turn)
                self._arrived_after, self.error = read_until or self._arrived_after, None
                self.remarks = {source.path: said for source, own in clocks if (said := self._remark_on(source, own))}
                if is_stopping:
                    return
                self._stopping.wait(_PAUSE_SECONDS)

    def _clocks_of(self, source: Source, sql: sqlite3.Connection) -> Clocks:
        """They start afresh when the source is given another zone."""
        late = Timing(self.settings.alerts, [source]).late
        return Clocks(Memory(sql, f"clocks of {source.path} in {source.timezone}"), late)

    def _observe(self, clocks: list[tuple[Source, Clocks]], turn: Turn) -> None:
        """Reads the next commits, but only if something in them is off the clock or may be on it again."""
        through, odd, _ = turn.snapshot.added(self._cursor, And((_is_off_the_clock(turn), _STATES_ITS_TIME)))
        if odd["is_live"].any() or any(own.offsets() for _, own in clocks):
            live = turn.snapshot.added(self._cursor, _STATES_ITS_TIME, through).events.filter("is_live")
            events = turn.snapshot.fetch(live["event"], ("path", "time", "time_inferred")).hstack(live)
            for source, own in clocks:
                own.observe(events.filter(pl.col("path").str.contains(source.regex)), turn)
        self._cursor = through

    def _remark_on(self, source: Source, clocks: Clocks) -> str | None:
        sure = {path: offset.behind for path, offset in clocks.offsets().items() if offset.is_sure}
        if not sure:
            return None
        if source.path in self.remarks and self._told[source.path] in sure.values():
            return self.remarks[source.path]
        path, behind = min(sure.items())
        remark = describe(path, behind, source.timezone, time.time())
        if self._told.get(source.path) != behind:
            _log.warning("%s: %s", source.path, remark)
        self._told[source.path] = behind
        return remark


def _is_off_the_clock(turn: Turn) -> Filter:
    def between(first: float, last: float) -> Filter:
        return And((Compare("time", ">", int(first * 1e6)), Compare("time", "<", int(last * 1e6))))

    earliest = max(turn.now - DAY, turn.arrived_after - TOLERANCE_SECONDS)
    return Or((between(earliest - DAY, earliest), between(turn.now + TOLERANCE_SECONDS, turn.now + DAY)))
