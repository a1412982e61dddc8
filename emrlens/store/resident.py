"""For a server: the newest segments as one, in memory and with indexes. It holds events, and never an answer."""

import logging
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import ClassVar

import polars as pl

from emrlens.exceptions import StoreError
from emrlens.parsers.headers import INNER, INNER_DIGITS
from emrlens.query.filters import EVERYTHING
from emrlens.query.plans import Plan, counted
from emrlens.store.indexes import Digits, Postings, Words
from emrlens.store.segment import Segment, whole

RESIDENT_ID = 0  # no stored segment has it
_BYTES_PER_STORED_BYTE = 18
_SHARE_OUTSIDE = 0.05  # of the events, before it is made again
_REST = 10  # times as long as making it took
_FEW = 8  # to put another condition to rows that an index gave is worth it for less than an eighth of all
_SPARSE = ["host", "attempt", "fields", "exception", "fingerprint"]  # as text, even a null takes 16 bytes
_MINUTE = 60_000_000


@dataclass(frozen=True, eq=False)
class Resident(Segment):
    covers: dict[int, Segment]
    rows: pl.DataFrame
    distinct: pl.DataFrame  # its shapes
    words: Words
    digits: Digits
    indexes: dict[str, Postings]
    tally: pl.DataFrame
    is_in_order: ClassVar[bool] = True
    tallied: ClassVar[Plan] = Plan(EVERYTHING, ("level",), _MINUTE)

    @cached_property
    def has_wrapped(self) -> bool:
        return INNER in self.distinct

    def shapes_that_may_have(self, text: str) -> tuple[pl.Series, bool] | None:
        return self.words.shapes_with(text)

    def rows_with_digits(self, run: str) -> pl.Series | None:
        rows = self.digits.rows_with(run)
        return (
            None
            if rows is None
            else rows.filter(_searched(self.rows, "digits", INNER_DIGITS, rows).str.contains(run, literal=True))
        )

    def rows_with(self, column: str, values: pl.Series, *, only_if_few: bool) -> pl.Series | None:
        places = (index := self.indexes[column]).places_of(values)
        return None if only_if_few and index.size_at(places) * _FEW >= self.events else index.at(places)

    def has_days_in(self, first: float, last: float) -> bool:
        return any(it.has_days_in(first, last) for it in self.covers.values())

    def all_rows(self) -> pl.Series:
        return self.rows["row"]

    def _tally(self) -> pl.DataFrame:
        return self.tally

    def _shapes(self, columns: list[str]) -> pl.DataFrame:
        return pl.DataFrame(list(map(self.distinct.get_column, columns)))

    def _filtered(self, wanted: pl.Expr, more: Sequence[pl.Expr | str], among: pl.Series | None) -> pl.DataFrame:
        rows = self._rows(self.rows["row"] if among is None else among, list({"row", *wanted.meta.root_names()}))
        found = rows.lazy().filter(wanted).select("row").collect(engine="in-memory")["row"]
        names = (name for it in more for name in ([it] if isinstance(it, str) else it.meta.root_names()))
        return self._rows(found, list({"row", *names})).select("row", *more) if more else found.to_frame()

    def _rows(self, rows: pl.Series, columns: list[str]) -> pl.DataFrame:
        events = pl.DataFrame(list(map(self.rows.get_column, columns)))
        events = events if len(rows) == events.height and rows.is_sorted() else events[rows]
        return pl.DataFrame([it.cast(pl.String) if it.name in _SPARSE else it for it in events.get_columns()])


class Residence:
    """Keeps the resident up to date, in the background. Until it is, queries read the files."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes, self._making = most_bytes, threading.Lock()
        self._resident: Resident | None = None
        self._rests_until, self._made_of = 0.0, frozenset[str]()

    def among(self, segments: dict[int, Segment]) -> Resident | None:
        """What stands for some of these segments."""
        resident = self._resident and _as_of(self._resident, segments)
        outside = sum(it.events for it in segments.values()) - sum(
            it.events for it in (resident.covers.values() if resident else ())
        )
        is_due = (
            outside > _SHARE_OUTSIDE * (resident.events if resident else 0) and time.monotonic() > self._rests_until
        )
        if is_due and self._made_of != {it.stem for it in segments.values()} and self._making.acquire(blocking=False):
            threading.Thread(target=self._make, args=[list(segments.values())], daemon=True).start()
        return resident

    def _make(self, segments: list[Segment]) -> None:
        started = time.monotonic()
        try:
            sizes = accumulate(_BYTES_PER_STORED_BYTE * it.size() for it in segments)
            fitting = [it for it, size in zip(segments, sizes, strict=True) if size <= self._most_bytes]
            if not self._resident or {it.stem for it in fitting} != {it.stem for it in self._resident.covers.values()}:
                self._resident = None  # two need not be held at once
                self._resident = resident_of(fitting) if fitting else None
            self._made_of = frozenset(it.stem for it in segments)
        except (OSError, StoreError) as error:  # they were merged or pruned meanwhile
            logging.getLogger(__name__).info("the events were not loaded: %s", error)
        finally:
            self._rests_until = time.monotonic() + _REST * (time.monotonic() - started)
            self._making.release()


def resident_of(segments: Sequence[Segment]) -> Resident:
    """A little at a time, so that it takes little more memory to make than to hold."""
    parts, distinct, coded = [], pl.DataFrame(), pl.Categorical(pl.Categories.random())
    for events, own in (whole([it]) for it in segments):
        both = pl.concat([distinct, own], how="diagonal")
        # By all columns, since under two layouts one shape has two sets of spans.
        first = both.with_row_index("first").select(pl.col("first").first().over(both.columns)).to_series()
        numbers = first.unique().sort().search_sorted(first)[distinct.height :]
        added = both[first.unique().sort()[distinct.height :]].with_columns(
            pl.col("shape", "mask", f"^{INNER}$") + ""
        )  # a copy
        distinct = pl.concat([distinct, added], how="diagonal")
        parts.append(
            events.drop("sequence").with_columns(pl.col(_SPARSE).cast(coded), shape=numbers.gather(events["shape"]))
        )
    rows, distinct = pl.concat(parts, how="diagonal"), distinct.rechunk()
    del parts
    order = rows.select(pl.arg_sort_by("time", "generation", "line")).to_series()
    rows = pl.DataFrame([rows.drop_in_place(column).rechunk().gather(order) for column in rows.columns]).with_row_index(
        "row"
    )
    return Resident(
        id=RESIDENT_ID,
        stem=f"resident-{time.time_ns()}",
        events=rows.height,
        first_time=rows["time"][0],
        last_time=rows["time"][-1],
        has_requests=any(it.has_requests for it in segments),
        has_json=any(it.has_json for it in segments),
        digest="",
        first_sequence=0,
        last_sequence=0,
        days="[]",
        has_tally=True,
        has_time_bounds=True,
        replaced_from={},
        covers={it.id: it for it in segments},
        rows=rows,
        distinct=distinct,
        words=Words(_searched(distinct, "shape", INNER)),
        digits=Digits(_searched(rows, "digits", INNER_DIGITS)),
        indexes={column: Postings.of(rows.select(column, "row")) for column in ("shape", "generation", "level")},
        tally=counted(rows, Resident.tallied),
    )


def _searched(table: pl.DataFrame, column: str, inner: str, rows: pl.Series | slice = slice(None)) -> pl.Series:
    """A column of shapes or digits, followed by those of the inner text where a record is wrapped."""
    own = table[column][rows]
    return (own + " " + table[inner][rows]).fill_null(own) if inner in table else own


def _as_of(resident: Resident, segments: dict[int, Segment]) -> Resident | None:
    """Without the events that were written again since it was made."""
    replaced: dict[int, int] = {}
    for number, then in resident.covers.items():
        if number not in segments or segments[number].stem != then.stem:
            return None
        for generation, line in segments[number].replaced_from.items() - then.replaced_from.items():
            replaced[generation] = min(line, replaced.get(generation, line))
    return replace(resident, replaced_from=replaced) if replaced else resident
