"""Queries on the embedded store: each segment answers for itself, and the answers are merged."""

import json
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from itertools import accumulate, chain
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

import polars as pl

from emrlens import deadlines
from emrlens.events import FIELDS_BUT_PATTERN
from emrlens.parsers.limits import MAX_RECORD_LINES
from emrlens.parsers.patterns import Patterns, patterns_of
from emrlens.query.fields import Derived, value_of
from emrlens.query.filters import Filter, fields_in
from emrlens.query.plans import Plan
from emrlens.store.counting import counted_in, reduced, stored_root
from emrlens.store.logs import Lookups
from emrlens.store.matching import Matcher
from emrlens.store.neighbours import neighbours
from emrlens.store.origins import ORIGIN_FIELDS, LogsByValue, with_origins
from emrlens.store.protocol import Added, Holdings
from emrlens.store.segment import COLUMNS, NO_ROWS, Segment, as_shown, by_segment, empty, stored_segments, type_of

if TYPE_CHECKING:
    from emrlens.store.resident import Residence

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")
_ORDER = ["time", "generation", "line", "event"]
_FEW_LOGS = 5000
_NEAR = 100_000  # rows
_ADDED_AT_ONCE = 500_000  # events
_REMEMBERED_SEGMENTS, _REMEMBERED_ROWS, _REMEMBERED_THINGS = 2000, 10_000_000, 16
_OF_THREAD = threading.local()
_LATELY: dict[str, tuple[object, object]] = {}
_KNOWN_MASKS: dict[object, pl.Series] = {}


class EmbeddedSnapshot(Lookups):
    _NOT_ALL_PRUNED = "(pruned_at IS NULL OR EXISTS (SELECT 1 FROM pieces WHERE generation = id))"

    def __init__(self, folder: Path, connection: sqlite3.Connection, residence: "Residence | None" = None) -> None:
        super().__init__(connection)
        self._folder = folder
        self._segments = stored_segments(folder, connection)
        resident = residence.among(self._segments) if residence else None
        self._covered = dict.fromkeys(resident.covers, resident) if resident else {}
        self._referred = self._segments | ({resident.id: resident} if resident else {})
        self._searched = sorted(
            (it for it in self._referred.values() if it.id not in self._covered), key=lambda it: -it.last_time
        )
        self._patterns: Patterns | None = None
        self._matches: dict[Filter, Callable[[Segment], pl.Series]] = {}
        [[self.sequence]] = connection.execute("SELECT sequence FROM commits")

    def is_empty(self) -> bool:
        return not self._segments

    def added(self, after: int, where: Filter, through: int | None = None) -> Added:
        later = [segment for segment in self._segments.values() if segment.last_sequence > after]
        later.sort(key=lambda segment: segment.last_sequence)
        if through is None:
            totals = zip(later, accumulate(segment.events for segment in later), strict=True)
            through = next((it.last_sequence for it, total in totals if total >= _ADDED_AT_ONCE), self.sequence)
        segments = [segment for segment in later if segment.first_sequence <= through]
        logs = self._connection.execute(
            "SELECT id, cluster FROM generations WHERE id IN"
            " (SELECT generation FROM json_each(?) JOIN pieces ON segment = value)",
            [json.dumps([segment.id for segment in segments])],
        ).fetchall()
        matcher = self._matcher(where, pl.Series([number for number, _ in logs], dtype=pl.Int64))

        query = "SELECT sequence FROM backlog WHERE sequence > ? AND sequence <= ?"
        backlog = [sequence for [sequence] in self._connection.execute(query, [after, through])]
        events = _concat_as(_each(segments, lambda it: it.commits(matcher.rows(it))), ("event", "sequence"))
        events = events.filter(pl.col("sequence").is_between(after, through, closed="right"))
        return Added(through, events.with_columns(is_live=~pl.col("sequence").is_in(backlog)), {it for _, it in logs})

    def count(self, where: Filter) -> int:
        return sum(map(len, _each(self._searched, self._rows_that(where))))

    def find(self, where: Filter, limit: int | None) -> pl.Series:
        matching = self._rows_that(where)

        def newest_in(segment: Segment) -> pl.Series:
            rows = matching(segment)
            return _highest(rows, limit) if limit and len(rows) > limit and segment.is_in_order else rows

        def of_segment(segment: Segment) -> list[pl.DataFrame]:
            return [_newest(segment.read(rows, _ORDER), limit)] if len(rows := newest_in(segment)) else []

        if len(self._searched) == 1 and (only := self._searched[0]).is_in_order:
            return only.references(newest_in(only).sort())
        waiting, newest = list(self._searched), _concat([], _ORDER)
        at_once = pl.thread_pool_size() if limit else len(waiting)
        while waiting and not (newest.height == limit and waiting[0].last_time < newest["time"][0]):
            if parts := list(chain(*_each(waiting[:at_once], of_segment))):
                newest = _newest(_concat([newest, *parts] if newest.height else parts, _ORDER), limit).sort(_ORDER)
            del waiting[:at_once]
            at_once *= 2  # a search that has not ended yet is for something rare
        return newest["event"]

    def around(self, events: pl.Series, count: int) -> pl.DataFrame:
        centres = self._read(events, _ORDER)
        reach = count * MAX_RECORD_LINES
        spans = centres.group_by("generation").agg(low=pl.col("line").min() - reach, high=pl.col("line").max() + reach)
        segments = self._connection.execute(
            "SELECT DISTINCT segment FROM json_each(?) JOIN pieces ON generation = json_extract(value, '$[0]')"
            " WHERE last_line >= json_extract(value, '$[1]') AND first_line <= json_extract(value, '$[2]')",
            [json.dumps(spans.rows())],
        )
        in_logs = pl.col("generation").is_in(spans["generation"].implode())
        parts = _each(
            {self._covered.get(number) or self._segments[number] for [number] in segments},
            lambda segment: segment.read(segment.rows_where(in_logs)["row"], _ORDER),
        )
        return neighbours(events, _concat(parts, _ORDER), count)

    def fetch(self, events: pl.Series, fields: Sequence[str] = FIELDS_BUT_PATTERN) -> pl.DataFrame:
        roots = list(dict.fromkeys(map(stored_root, fields)))
        found = self._read(events, roots)
        if not found["event"].equals(events):
            found = found[found["event"].search_sorted(events)]
        found = with_origins(found, self._connection, roots)
        if "pattern" in fields:
            found = found.hstack([self.patterns().ids_of(found["mask"])])
        if derived := [value_of(it) for it in fields if isinstance(it, Derived)]:
            found = found.with_columns(derived)
        return as_shown(pl.DataFrame([found[field] for field in fields]))

    def aggregate(self, plan: Plan) -> pl.DataFrame:
        matching = self._rows_that(plan.where)

        def of_segment(segment: Segment) -> list[pl.DataFrame]:
            return [counted_in(segment, rows, plan)] if len(rows := matching(segment)) else []

        with ThreadPoolExecutor(1) as beside:  # merging masks uses one core
            patterns = beside.submit(copy_context().run, self.patterns) if "pattern" in plan.by else None
            parts = list(chain(*_each(self._searched, of_segment)))
        return as_shown(reduced(parts, plan, self._connection, patterns.result() if patterns else None))

    def span(self, where: Filter) -> tuple[int, int] | None:
        matching = self._rows_that(where)

        def of_segment(segment: Segment) -> tuple[int, ...]:
            if len(rows := matching(segment)) in (0, segment.events):
                return (segment.first_time, segment.last_time) if len(rows) else ()
            rows = pl.Series([rows.min(), rows.max()], dtype=pl.UInt32) if segment.is_in_order else rows
            return segment.read(rows, ["time"]).select(first=pl.min("time"), last=pl.max("time")).row(0)

        return (min(ends), max(ends)) if (ends := list(chain(*_each(self._searched, of_segment)))) else None

    def patterns(self) -> Patterns:
        version = [(it.stem, it.replaced_from) for it in self._searched]
        self._patterns = self._patterns or _lately(
            "patterns", version, lambda: patterns_of(_each(self._searched, _masks_in))
        )
        return self._patterns

    def holdings(self) -> Holdings:
        first = min((segment.first_time for segment in self._segments.values()), default=None)
        last = max((segment.last_time for segment in self._segments.values()), default=None)
        return self._holdings(str(self._folder), _bytes_under(self._folder), first, last)

    def within(self, logs: Collection[int], where: Filter, fields: Sequence[str], last_lines: int = 0) -> pl.DataFrame:
        matcher, fields = self._matcher(where, pl.Series(list(logs), dtype=pl.Int64)), [*_ORDER, *fields]
        ends: dict[int, dict[int, int]] = defaultdict(dict)
        has_an_end = set[int]()
        for number, generation, last_line, last_here in self._connection.execute(
            "SELECT segment, generation, generations.last_line, pieces.last_line FROM json_each(?)"
            " JOIN generations ON generations.id = value JOIN pieces ON generation = value",
            [json.dumps(list(logs))],
        ):
            ends[number][generation] = last_line
            has_an_end.update([number] * (last_here > last_line - last_lines))

        def of_segment(number: int) -> pl.DataFrame:
            segment, in_logs = self._segments[number], pl.col("generation").is_in(list(ends[number]))
            end = pl.col("generation").replace_strict(ends[number], default=None, return_dtype=pl.Int64)
            rows = matcher.rows(segment, in_logs)
            if number in has_an_end:
                last = segment.rows_where(in_logs & (pl.col("line") > end - last_lines))["row"]
                rows = pl.concat([rows, last]).unique().sort()
            return segment.read(rows, fields) if len(rows) else _concat([], fields)

        return as_shown(_concat(_each(ends, of_segment), fields), with_times=False).sort("generation", "line")

    def _rows_that(self, where: Filter) -> Callable[[Segment], pl.Series]:
        """A page asks several things of one query, so the last query's rows are kept."""
        if where not in self._matches:
            matcher, found = self._matcher(where), dict[Segment, pl.Series]()
            if self._searched[1:] and matcher.only_logs is not None and len(matcher.only_logs) <= _FEW_LOGS:
                query = "SELECT DISTINCT segment FROM json_each(?) JOIN pieces ON generation = value"
                numbers = self._connection.execute(query, [json.dumps(matcher.only_logs.to_list())])
                holding = {self._covered.get(number) or self._segments[number] for [number] in numbers}
                found |= dict.fromkeys(set(self._searched) - holding, NO_ROWS)

            def rows_in(segment: Segment) -> pl.Series:
                if (rows := found.get(segment)) is None:
                    rows = matcher.rows(segment)
                    if sum(map(len, list(found.values()))) < _REMEMBERED_ROWS:
                        found[segment] = rows
                return rows

            self._matches = {where: rows_in}
        return self._matches[where]

    def _matcher(self, where: Filter, generations: pl.Series | None = None) -> Matcher:
        def logs_by(field: str) -> LogsByValue:
            read = partial(LogsByValue, self._connection, field, generations)
            version = (self.sequence, [it.stem for it in self._segments.values()])
            return _lately(field, version, read) if generations is None else read()

        return Matcher(self.patterns().resolved(where) if "pattern" in fields_in(where) else where, logs_by)

    def _read(self, events: pl.Series, fields: Collection[str]) -> pl.DataFrame:
        """In the rising order of their references."""
        fields = list(dict.fromkeys(("event", "generation", *fields)))
        parts = _each(by_segment(events).items(), lambda part: self._referred[part[0]].read(part[1], fields))
        return _concat(parts, fields)


def _each(items: Iterable[_Item], answer: Callable[[_Item], _Answer]) -> list[_Answer]:
    def in_time(item: _Item) -> _Answer:
        deadlines.check()
        return answer(item)

    if len(items := list(items)) < 2 or deadlines.CAN_WAIT.get():
        return list(map(in_time, items))
    # polars keeps its compiled regexes for as long as a thread lives. Each caller has its own, and holds up no other.
    if not hasattr(_OF_THREAD, "helpers"):
        _OF_THREAD.helpers = ThreadPoolExecutor(pl.thread_pool_size())
    futures = [_OF_THREAD.helpers.submit(copy_context().run, in_time, item) for item in items]
    try:
        return [it.result() for it in futures]
    finally:
        wait([it for it in futures if not it.cancel()])


def _lately(name: str, version: object, make: Callable[[], _Answer]) -> _Answer:
    """For what a long-lived process would work out again from the same stored data."""
    if (last := _LATELY.get(name)) is None or last[0] != version:
        if len(_LATELY) > _REMEMBERED_THINGS:
            _LATELY.clear()
        last = _LATELY[name] = version, make()
    return cast(_Answer, last[1])


def _highest(rows: pl.Series, count: int) -> pl.Series:
    """Of many, enough are usually near the top."""
    near = rows.filter(rows >= max(0, cast(int, rows.max()) - _NEAR))
    return (near if len(near) >= count else rows).top_k(count)


def _newest(events: pl.DataFrame, limit: int | None) -> pl.DataFrame:
    if not limit or events.height <= limit:
        return events
    return events.filter(pl.col("time") >= pl.col("time").top_k(limit).min()).sort(_ORDER).tail(limit)


def _concat(parts: list[pl.DataFrame], fields: Collection[str]) -> pl.DataFrame:
    """What `Segment.read` gave, with the same columns when it gave nothing."""
    held = (field for field in fields if field in COLUMNS or field not in ORIGIN_FIELDS)
    return _concat_as(parts, ("event", "generation", *held))


def _concat_as(parts: list[pl.DataFrame], columns: Iterable[str]) -> pl.DataFrame:
    types = {column: type_of(column) for column in columns}
    typed = [
        pl.DataFrame([part[it] if part[it].dtype == kind else part[it].cast(kind) for it, kind in types.items()])
        for part in parts
    ]
    return pl.concat(typed) if typed[1:] else typed[0] if typed else empty(types)


def _masks_in(segment: Segment) -> pl.Series:
    """Segments never change, so a daemon reads each one's once."""
    key = (segment.stem, *segment.replaced_from.items())
    if (masks := _KNOWN_MASKS.get(key)) is None:
        if len(_KNOWN_MASKS) > _REMEMBERED_SEGMENTS:
            _KNOWN_MASKS.clear()
        masks = _KNOWN_MASKS[key] = segment.masks()
    return masks


def _bytes_under(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*.*"):
        with suppress(FileNotFoundError):  # the writer may be clearing up
            total += path.stat().st_size
    return total
