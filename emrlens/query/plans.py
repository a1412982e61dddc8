"""The aggregation plan, with its one map and its one reduce. Every command and job that counts is a preset of it."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from emrlens.query.filters import Filter
from emrlens.query.measures import in_own_unit
from emrlens.query.numbers import join_numbers, split_number


class Plan(NamedTuple):
    """Count the events that match, for each combination of these fields' values."""

    where: Filter
    by: tuple[str, ...] = ()
    every: int | None = None  # microseconds; also groups by `interval`, the start of each such span of time
    sums: tuple[str, ...] = ()  # of fields that are no origins; `sum_in` reads each from the result
    examples: bool = False  # adds first_seen, last_seen, and `example`: a reference to the newest event

    @property
    def keys(self) -> list[str]:
        return [*self.by, *["interval"] * bool(self.every)]

    @property
    def fields(self) -> list[str]:
        """What the map needs of each event."""
        return list(dict.fromkeys((*self.by, *self.sums, *["time"] * bool(self.every or self.examples))))


def sum_columns(field: str) -> tuple[str, str]:
    """Names the exact sum of a field's whole numbers, and the sum of the rest as a float."""
    return f"whole sum {field}", f"sum {field}"


def parts_of_sum(field: str, value: pl.Expr) -> list[pl.Expr]:
    """Returns what a value adds to each of the `sum_columns`."""
    return [part.alias(column) for part, column in zip(split_number(value), sum_columns(field), strict=True)]


def sum_in(counts: pl.DataFrame, field: str) -> pl.Series:
    """Returns a field's sum in each row that the map or the reduce gave."""
    return join_numbers(*counts.select(sum_columns(field)))


def counted(events: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """The map, of events that match. Their times are in microseconds."""
    time = pl.col("time")
    keys = [*map(pl.col, plan.by), *([(time // plan.every * plan.every).alias("interval")] if plan.every else [])]
    measures = [pl.len().cast(pl.Int64).alias("count")]
    for field in plan.sums:
        events = events.with_columns(in_own_unit(field, pl.col(field)).alias(f"plain {field}"))
        whole, rest = parts_of_sum(field, pl.col(f"plain {field}"))
        measures += [whole.sum(), rest.sum()]
    if plan.examples:
        newest = pl.col("event").max_by(time).alias("example")
        measures += [time.min().alias("first_seen"), time.max().alias("last_seen"), newest]
    return _grouped(events, keys, measures)


def merged(counts: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """The reduce. It takes what the map or another reduce gave, by the plan's keys or by finer ones."""
    return _grouped(counts, list(map(pl.col, plan.keys)), merging(plan))


def merging(plan: Plan) -> list[pl.Expr]:
    last = pl.col("last_seen")
    examples = [pl.col("first_seen").min(), last.max(), pl.col("example").max_by(last)]
    sums = [column for field in plan.sums for column in sum_columns(field)]
    return [*(pl.col(column).sum() for column in ("count", *sums)), *examples * plan.examples]


def _grouped(rows: pl.DataFrame, keys: Sequence[pl.Expr], measures: Sequence[pl.Expr]) -> pl.DataFrame:
    if keys:
        return rows.group_by(keys).agg(measures)
    return rows.group_by(pl.lit(0).alias("all")).agg(measures).drop("all").head(rows.height)
