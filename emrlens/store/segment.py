"""Reading one segment: its shapes, and any fields of any of its rows."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

import polars as pl
import polars.selectors as cs
from xxhash import xxh3_64_hexdigest

from emrlens.events import DAY, EXTRA_PREFIX, HOUR, LEVELS, REQUEST_KEYS, TIME_BOUND
from emrlens.exceptions import StoreError
from emrlens.parsers.headers import INNER, INNER_DIGITS
from emrlens.query.fields import is_extra
from emrlens.query.filters import EVERYTHING
from emrlens.query.plans import Plan
from emrlens.store.catalog import SEGMENTS
from emrlens.store.cutting import HEADER_FIELDS, with_fields

OWN_ORIGINS = ("host", "attempt")  # a record can state these where its log's path does not
COLUMNS = (
    "generation",
    "line",
    "time",
    "time_inferred",
    "level",
    *OWN_ORIGINS,
    "exception",
    "fingerprint",
    "noise",
    INNER_DIGITS,
)
NO_ROWS = pl.Series("row", [], pl.UInt32)
_PARTS = ("events", "shapes")
_SKIPPED_ROWS = 50_000
_ROW_BITS = 32
_REMEMBERED_FILES = 10_000
_TEXT, _TIME = pl.String(), pl.Datetime("us", "UTC")
_TIMES = ("time", "first_seen", "last_seen", "interval")
_LEVELS = pl.Series("level", LEVELS, pl.Enum(LEVELS))
_TYPES: dict[str, pl.DataType] = {
    **dict.fromkeys(("generation", "line", "time", TIME_BOUND, "sequence"), pl.Int64()),
    **dict.fromkeys(("time_inferred", "noise"), pl.Boolean()),
    "event": pl.UInt64(),
    "level": pl.UInt8(),
}


@dataclass(frozen=True, eq=False)
class Segment:
    id: int
    stem: str  # the path of its files, less their endings
    events: int
    first_time: int
    last_time: int
    has_requests: bool  # and so their columns
    has_json: bool
    digest: str
    first_sequence: int
    last_sequence: int
    days: str
    has_tally: bool
    has_time_bounds: bool
    replaced_from: dict[int, int]  # generation -> the first of its lines here that no longer counts
    is_in_order: ClassVar[bool] = False  # of time, generation and line
    tallied: ClassVar[Plan] = Plan(EVERYTHING, ("mask", "level"), HOUR, examples=True)

    @property
    def files(self) -> list[Path]:
        return files_of(self.stem, has_tally=self.has_tally)

    @cached_property
    def has_wrapped(self) -> bool:
        """Whether it has the columns of wrapped records."""
        with self._reading():
            return _has_inner_column(f"{self.stem}.shapes.parquet")

    def size(self) -> int:
        """In bytes, as stored."""
        return sum(file.stat().st_size for file in self.files)

    def is_whole(self) -> bool:
        return digest_of(map(Path.read_bytes, self.files)) == self.digest

    def has_days_in(self, first: float, last: float) -> bool:
        """Whether it has events on any day from the one time's to the other's."""
        return any(first < (day + 1) * DAY and day * DAY <= last for day in json.loads(self.days))

    def as_stored(self, part: str) -> pl.DataFrame:
        """Its "events", even those that no longer count, its "shapes" or its "tally"."""
        with self._reading():
            return self._scan_stored(part).collect(engine="in-memory")

    def shapes(self, fields: Collection[str]) -> pl.DataFrame:
        """As much of the shapes as these stored fields need."""
        spans = [f"{field}_{edge}" for field in HEADER_FIELDS if field in fields for edge in ("start", "length")]
        columns = [*["shape", "is_json"] * self._needs_text(fields), *spans, *["mask"] * ("mask" in fields)]
        if not columns:
            return pl.DataFrame()
        if "shape" in columns and self.has_wrapped:
            columns.append(INNER)
        return self._shapes(columns)

    def all_rows(self) -> pl.Series:
        return pl.int_range(self.events, dtype=pl.UInt32, eager=True).alias("row")

    def shapes_that_may_have(self, text: str) -> tuple[pl.Series, bool] | None:
        """Their numbers, and whether they surely do. This and the next two give None if no index can tell."""
        return None

    def rows_with_digits(self, run: str) -> pl.Series | None:
        return None

    def rows_with(self, column: str, values: pl.Series, *, only_if_few: bool) -> pl.Series | None:
        """Of some shapes, generations or levels."""
        return None

    def counts_for(self, plan: Plan) -> pl.DataFrame | None:
        """What the plan's map gives for all its events, or finer, if its tally tells."""
        own = self.tallied
        is_finer = set(plan.by) <= set(own.by) and not (plan.every or 0) % (own.every or 1)
        if not (self.has_tally and is_finer) or plan.sums or plan.examples > own.examples:
            return None
        tally = self._tally()
        return tally.with_columns(pl.col("interval") // plan.every * plan.every) if plan.every else tally

    def masks(self) -> pl.Series:
        """Of the events that still count."""
        masks = self.shapes(["mask"])["mask"]
        if self.replaced_from:
            masks = masks.gather(self.rows_where(pl.lit(True), "shape")["shape"].unique())
        return masks.unique()

    def columns_for(self, fields: Collection[str]) -> list[str]:
        """The columns that these stored fields are, or are made from."""
        columns = [column for column in (*COLUMNS, TIME_BOUND, "shape", "digits") if column in fields]
        columns += ["shape", "digits"] * self._needs_text(fields) + ["shape"] * ("mask" in fields)
        if "digits" in columns and self.has_wrapped:
            columns.append(INNER_DIGITS)
        columns += ["fields"] * any(map(is_extra, fields))
        if self.has_requests:
            columns += [key for key in REQUEST_KEYS if "fields" in fields or EXTRA_PREFIX + key in fields]
        return list(dict.fromkeys(columns)) or ["noise"]  # a frame needs one to have a height

    def _needs_text(self, fields: Collection[str]) -> bool:
        if any(field in ("text", INNER, *HEADER_FIELDS) for field in fields):
            return True
        return any(map(is_extra, fields)) and (self.has_json or self.has_wrapped)

    def rows_where(self, wanted: pl.Expr, *more: pl.Expr | str, among: pl.Series | None = None) -> pl.DataFrame:
        """The `row` of each event that still counts and is wanted. `among` is from an index."""
        if self.replaced_from:
            end = pl.col("generation").replace_strict(self.replaced_from, default=None, return_dtype=pl.Int64)
            wanted &= (pl.col("line") < end).fill_null(True)
        return self._filtered(wanted, more, among)

    def read(self, rows: pl.Series, fields: Collection[str]) -> pl.DataFrame:
        """Those of these stored fields that the segment holds, and `event` if asked for."""
        with self._reading():
            events = with_fields(self._rows(rows, self.columns_for(fields)), self.shapes(fields), fields)
        return events.hstack([self.references(rows)]) if "event" in fields else events

    def references(self, rows: pl.Series) -> pl.Series:
        return (rows.cast(pl.UInt64) + (self.id << _ROW_BITS)).alias("event")

    def commits(self, rows: pl.Series) -> pl.DataFrame:
        """`event` and `sequence`. Only a segment that was merged from several has a column for that."""
        found = self.references(rows).to_frame()
        if self.first_sequence == self.last_sequence:
            return found.with_columns(sequence=pl.lit(self.last_sequence, pl.Int64))
        with self._reading():
            return found.hstack(self._scan("events").select("sequence").collect()[rows])

    def _tally(self) -> pl.DataFrame:
        tally = self.as_stored("tally")
        return tally.with_columns(example=self.references(tally["example"]))

    def _shapes(self, columns: list[str]) -> pl.DataFrame:
        with self._reading():
            return self._scan("shapes").select(columns).collect(engine="in-memory")

    def _filtered(self, wanted: pl.Expr, more: Sequence[pl.Expr | str], among: pl.Series | None) -> pl.DataFrame:
        with self._reading():
            return self._scan("events").with_row_index("row").filter(wanted).select("row", *more).collect()

    def _rows(self, rows: pl.Series, columns: list[str]) -> pl.DataFrame:
        """They are in rising order. Long stretches between them are not read."""
        edges = [0, *(rows.diff() > _SKIPPED_ROWS).arg_true(), len(rows)]
        return pl.concat(self._near_rows(rows[start:end], columns) for start, end in pairwise(edges))

    def _near_rows(self, rows: pl.Series, columns: list[str]) -> pl.DataFrame:
        first, last = (rows[0], rows[-1]) if len(rows) else (0, -1)
        with self._reading():
            events = self._scan("events").select(columns).slice(first, last - first + 1).collect(engine="in-memory")
        return events if events.height == len(rows) else events[rows - first]

    def _scan(self, part: str) -> pl.LazyFrame:
        table = self._scan_stored(part)
        if part == "events" and not self.has_time_bounds:
            return table.with_columns(pl.lit(None, pl.Int64).alias(TIME_BOUND))
        return table

    def _scan_stored(self, part: str) -> pl.LazyFrame:
        return pl.scan_parquet(f"{self.stem}.{part}.parquet", glob=False, hive_partitioning=False)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise self._unreadable(str(error).partition("\n")[0]) from error

    def _unreadable(self, reason: str) -> StoreError:
        return StoreError(f"the segment {self.stem} cannot be read: {reason}. Run: emrlens check")


@dataclass(frozen=True, eq=False, kw_only=True)
class SmallSegment(Segment):
    """One that is kept in the catalog."""

    streams: Sequence[bytes]

    @property
    def files(self) -> list[Path]:
        return []

    @cached_property
    def has_wrapped(self) -> bool:
        return INNER in self._parts["shapes"]

    def size(self) -> int:
        return sum(map(len, self.streams))

    def is_whole(self) -> bool:
        return digest_of(self.streams) == self.digest

    def as_stored(self, part: str) -> pl.DataFrame:
        return self._parts[part]

    def _scan_stored(self, part: str) -> pl.LazyFrame:
        return self._parts[part].lazy()

    @cached_property
    def _parts(self) -> dict[str, pl.DataFrame]:
        if not self.is_whole():  # Arrow's reader trusts what it is given
            raise self._unreadable("it is damaged in the catalog")
        return dict(zip(_PARTS, map(pl.read_ipc_stream, self.streams), strict=True))


@lru_cache(_REMEMBERED_FILES)
def _has_inner_column(path: str) -> bool:
    """A segment's files never change."""
    return INNER in pl.scan_parquet(path, glob=False, hive_partitioning=False).collect_schema()


def files_of(stem: str, *, has_tally: bool) -> list[Path]:
    return [Path(f"{stem}.{part}.parquet") for part in (*_PARTS, *["tally"] * has_tally)]


def digest_of(parts: Iterable[bytes]) -> str:
    return xxh3_64_hexdigest(b"".join(parts))


def whole(segments: Sequence[Segment]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The events that still count, as stored and with their `sequence`; and the shapes that they are numbered among."""
    events, shapes = ([it.as_stored(part) for it in segments] for part in _PARTS)
    no_bound = pl.lit(None, pl.Int64).alias(TIME_BOUND)
    events = [rows if TIME_BOUND in rows else rows.with_columns(no_bound) for rows in events]
    own = pl.DataFrame({"sequence": [it.last_sequence for it in segments], "shapes": [it.height for it in shapes]})
    own = own.with_row_index("segment").with_columns(before=pl.col("shapes").cum_sum() - pl.col("shapes"))
    own = own[own["segment"].repeat_by(pl.Series([it.height for it in events])).explode()]
    rows = pl.concat(events, how="diagonal")
    rows = rows.with_columns(
        pl.col("shape") + own["before"].cast(pl.UInt32),
        sequence=pl.coalesce(*rows.select(cs.by_name("sequence", require_all=False)), own["sequence"]),
    )
    if ends := [(number, *end) for number, it in enumerate(segments) for end in it.replaced_from.items()]:
        replaced = pl.DataFrame(ends, {"segment": pl.UInt32, "generation": pl.Int64, "end": pl.Int64}, orient="row")
        places = rows.select(own["segment"], "generation", "line")
        places = places.join(replaced, ["segment", "generation"], how="left", maintain_order="left")
        rows = rows.filter((places["line"] < places["end"]).fill_null(True))
    return rows, pl.concat(shapes, how="diagonal")


def stored_segments(folder: Path, connection: sqlite3.Connection) -> dict[int, Segment]:
    """By id, the newest first."""
    replaced: dict[int, dict[int, int]] = defaultdict(dict)
    # As one row for each segment: between two rows, a thread must wait its turn among the others.
    query = "SELECT segment, json_group_array(json_array(generation, replaced_from)) FROM pieces"
    for segment, pairs in connection.execute(f"{query} WHERE replaced_from IS NOT NULL GROUP BY segment"):
        replaced[segment] = dict(json.loads(pairs))
    start, found = str(folder / SEGMENTS), {}
    rows = connection.execute("SELECT * FROM segments ORDER BY last_time DESC")
    columns = [description[0] for description in rows.description]
    for row in rows:
        fields: dict[str, Any] = {"has_time_bounds": False, **dict(zip(columns, row, strict=True))}  # format 4 has none
        streams = fields.pop("event_stream"), fields.pop("shape_stream")
        fields |= {"stem": f"{start}/{fields.pop('name')}", "replaced_from": replaced[fields["id"]]}
        found[fields["id"]] = SmallSegment(**fields, streams=streams) if any(streams) else Segment(**fields)
    return found


def type_of(field: str) -> pl.DataType:
    return _TYPES.get(field, _TEXT)


def empty(fields: Iterable[str]) -> pl.DataFrame:
    return pl.DataFrame(schema={field: type_of(field) for field in fields})


def by_segment(events: pl.Series) -> dict[int, pl.Series]:
    """The rows that references stand for, in rising order."""
    if events.n_unique() < len(events):
        events = events.unique()
    events, found = events.sort(), {}
    while len(events):
        start = events[0] >> _ROW_BITS << _ROW_BITS
        is_last = events[-1] - start < 1 << _ROW_BITS
        end = len(events) if is_last else events.search_sorted(start + (1 << _ROW_BITS))
        found[start >> _ROW_BITS], events = (events[:end] - start).cast(pl.UInt32), events[end:]
    return found


def as_shown(events: pl.DataFrame, *, with_times: bool = True) -> pl.DataFrame:
    """With times and levels in their own types, where the files hold numbers."""

    def shown(column: pl.Series) -> pl.Series:
        if column.name == "level":
            return _LEVELS[column.cast(pl.UInt32)]
        return column.cast(_TIME) if with_times and column.name in _TIMES else column

    return pl.DataFrame(list(map(shown, events.get_columns())))
