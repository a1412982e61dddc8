"""The logs that a diagnosis can ask for, and the lines in them that tell something."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from emrlens.diagnose.sayings import unpacked, with_inner_texts
from emrlens.diagnose.signals import Signal, any_signal
from emrlens.events import COLOUR_CODE, HARD_SPACE, Origin
from emrlens.parsers.headers import INNER
from emrlens.query.filters import Exists, Filter, OneOf, Or, Regex
from emrlens.store.protocol import Snapshot, StoredLog

_LAST_LINES = 30
_COLOUR_CODE = re.compile(COLOUR_CODE)
_FIELDS = ("time_inferred", "level", "noise", "exception", "text", INNER, "fields")


class Log(NamedTuple):
    stream: str
    path: str
    origin: Origin

    @classmethod
    def of(cls, stored: StoredLog) -> "Log":
        return cls(stored.stream, stored.path, stored.origin)

    @property
    def name(self) -> str:
        return self.origin.log or ""

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0].rpartition("/")[2]


class Line(NamedTuple):
    log: Log
    number: int  # in the file at the log's path, if that is text
    time: int
    is_timed: bool  # it states its time
    level: str | None
    noise: bool
    exception: str | None
    text: str  # of a structured record, its message and trace
    is_as_written: bool  # so that the rows of its text are lines of the file
    record: dict[str, Any] | None  # the fields of a record of history
    lines_below: Sequence[int] = ()  # where it is wrapped, how far below `number` each row of its text is written

    def number_of(self, row: int) -> int:
        """The line of the file that holds a row of its text."""
        if self.lines_below:
            return self.number + self.lines_below[min(row, len(self.lines_below) - 1)]
        return self.number + (row if self.is_as_written else 0)


def found(lines: Iterable[Line], signal: Signal) -> Iterator[tuple[Line, re.Match[str]]]:
    search = signal.compiled.search
    return ((line, match) for line in lines if (match := search(line.text)))


def last(lines: Sequence[Line], signal: Signal) -> tuple[Line, re.Match[str]] | None:
    return next(found(reversed(lines), signal), None)


def stated(match: re.Match[str]) -> list[str]:
    """The groups of whichever alternative matched."""
    return [group for group in match.groups() if group is not None]


class Evidence:
    """What a store holds, or holds of some clusters."""

    def __init__(
        self,
        snapshot: Snapshot | None,
        also_telling: Sequence[str] = (),
        clusters: Collection[str | None] | None = None,
    ) -> None:
        self._clusters = clusters
        regex = "|".join((any_signal(), *also_telling))
        levels = OneOf("level", ("WARN", "ERROR", "FATAL"))
        self._telling = Or((levels, Exists("exception"), Regex("text", f"(?-i){regex}")))
        self._lines: dict[int, list[Line]] = {}
        self.problems: list[tuple[str, str]] = []
        self._see(snapshot)

    def logs(self) -> list[Log]:
        return in_order(Log.of(stored) for generations in self._streams.values() for stored in generations)

    def load(self, logs: Collection[Log]) -> list[Log]:
        """The logs that these turn out to be: a bundle is several, and a loose file may say whose it is."""
        return list(logs)

    def read(self, logs: Collection[Log]) -> list[Line]:
        """The telling lines and the last ones, log by log."""
        wanted = self._stored(self.load(logs))
        self._remember(wanted)
        return _joined(self._lines[stored.id] for stored in wanted)

    def search(self, logs: Collection[Log], signal: Signal) -> list[Line]:
        matching = Regex("text", f"(?-i){signal.regex}")
        return _joined(self._fetch(self._stored(self.load(logs)), matching, 0).values())

    def events(self, logs: Collection[Log], where: Filter, fields: Sequence[str]) -> pl.DataFrame:
        """As a frame, with `path` and `line`."""
        paths = {stored.id: stored.path for stored in self._stored(self.load(logs))}
        assert self.snapshot
        events = self.snapshot.within(paths, where, fields)
        return events.with_columns(path=pl.col("generation").replace_strict(paths, return_dtype=pl.String))

    def _remember(self, logs: list[StoredLog]) -> None:
        if new := [stored for stored in logs if stored.id not in self._lines]:
            self._lines |= self._fetch(new, self._telling, _LAST_LINES)

    def _see(self, snapshot: Snapshot | None) -> None:
        self.snapshot = snapshot
        self._streams: dict[str, list[StoredLog]] = defaultdict(list)
        for stored in snapshot.logs(self._clusters) if snapshot else ():
            self._streams[stored.stream].append(stored)

    def _stored(self, logs: Iterable[Log]) -> list[StoredLog]:
        wanted: dict[int, StoredLog] = {}
        for log in logs:
            generations = self._streams.get(log.stream, [])
            wanted |= {it.id: it for it in [it for it in generations if it.path == log.path] or generations}
        return list(wanted.values())

    def _fetch(self, logs: list[StoredLog], where: Filter, last_lines: int) -> dict[int, list[Line]]:
        lines: dict[int, list[Line]] = {stored.id: [] for stored in logs}
        if not (logs and self.snapshot):
            return lines
        about = {stored.id: (Log.of(stored), stored.lines_before) for stored in logs}
        events = self.snapshot.within(lines, where, _FIELDS, last_lines).select("generation", "line", "time", *_FIELDS)
        for event in with_inner_texts(events).iter_rows(named=True):
            log, before = about[event["generation"]]
            lines[event["generation"]].append(line_of(event, log, before + event["line"]))
        return lines


def line_of(event: Mapping[str, Any], log: Log, number: int) -> Line:
    """Of a row that `with_inner_texts` gave."""
    text = event["text"]
    text = (_COLOUR_CODE.sub("", text) if "\x1b" in text else text).replace(HARD_SPACE, " ")
    said, record = unpacked(text, event["fields"])
    below = event["lines_below"] if said is text else None
    is_as_written = said is text and (not below or below == list(range(len(below))))
    about = (event["time"], not event["time_inferred"], event["level"], event["noise"], event["exception"])
    return Line(log, number, *about, said, is_as_written, record, () if is_as_written else below or ())


def in_order(logs: Iterable[Log]) -> list[Log]:
    return sorted(logs, key=lambda log: (log.stream, log.path))


def _joined(logs: Iterable[list[Line]]) -> list[Line]:
    """The rotated parts of a log come oldest first."""
    parts = sorted(filter(None, logs), key=lambda part: (part[0].log.stream, part[0].time, part[0].log.path))
    return [line for part in parts for line in part]
