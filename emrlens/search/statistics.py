"""`stats` and `top`. Every measure is exact: it is worked out from how often each value occurs."""

from collections.abc import Callable
from functools import reduce

import polars as pl

from emrlens.query.fields import NOT_TEXT
from emrlens.query.filters import EVERYTHING
from emrlens.query.measures import in_own_unit
from emrlens.query.numbers import as_number, as_whole, join_numbers, split_number
from emrlens.query.pipes import COUNT, PERCENT
from emrlens.query.plans import Plan, sum_columns
from emrlens.query.stages import Measure, Stats, Top
from emrlens.search.tables import ordered

Counter = Callable[[Plan], pl.DataFrame]  # it has its own filter
_TIMES, _PLAIN = pl.col("count"), pl.col("plain")


def stats(stage: Stats, count: Counter) -> pl.DataFrame:
    plan = Plan(EVERYTHING, stage.by, stage.every)
    plain = [it for it in stage.measures if not it.field or (it.function == "sum" and it.field.startswith("fields."))]
    sums = tuple(dict.fromkeys(it.field for it in plain if it.field))
    parts = []
    for field in dict.fromkeys(it.field for it in stage.measures if it.field and it not in plain):
        values = count(plan._replace(by=tuple(dict.fromkeys((*stage.by, field)))))
        values = values.with_columns(plain=in_own_unit(field, pl.col(field).cast(pl.String)))
        values = values.with_columns(number=as_number(_PLAIN), whole=as_whole(_PLAIN))
        values = values.sort("number", "whole", nulls_last=True)
        measures = [
            _measured(it, values).alias(it.column) for it in stage.measures if it.field == field and it not in plain
        ]
        parts.append(values.group_by(plan.keys).agg(measures) if plan.keys else values.select(measures))
    if plain:
        totals = count(plan._replace(sums=sums))
        totals = totals if plan.keys else totals.sum()
        columns = [
            (pl.struct(sum_columns(measure.field)) if measure.field else _TIMES).alias(measure.column)
            for measure in plain
        ]
        parts.append(totals.select(*plan.keys, *columns))
    rows = reduce(
        lambda left, right: left.join(right, plan.keys, nulls_equal=True) if plan.keys else left.hstack(right), parts
    )
    in_parts = [column for column in rows if column.dtype == pl.Struct]
    rows = rows.with_columns(join_numbers(*column.struct.unnest()).alias(column.name) for column in in_parts)
    keys = [*["interval"] * bool(stage.every), *stage.by]
    rows = ordered(rows, keys, [False] * len(keys)).select(*keys, *(it.column for it in stage.measures))
    return rows.rename({"interval": "time"}, strict=False)


def top(stage: Top, count: Counter) -> pl.DataFrame:
    """Of the events that have these fields."""
    rows = count(Plan(EVERYTHING, stage.by)).drop_nulls(stage.by)
    rows = rows.select(*stage.by, _TIMES.alias(COUNT), (_TIMES * 100 / _TIMES.sum()).round(2).alias(PERCENT))
    rows = rows.filter(pl.col(COUNT) >= pl.col(COUNT).top_k(stage.count).min()) if stage.count else rows
    return ordered(rows, [COUNT, *stage.by], [True, *[False] * len(stage.by)]).head(stage.count or rows.height)


def _measured(measure: Measure, values: pl.DataFrame) -> pl.Expr:
    """Of rows in the order of their `number`. Values that are no numbers count only where none is.

    A measure that can be a large whole number is a struct of the two parts that `join_numbers` takes.
    """
    value, number, whole = pl.col(str(measure.field)), pl.col("number"), pl.col("whole")
    times = _TIMES.filter(number.is_not_null())
    if measure.function == "count":
        return _TIMES.filter(value.is_not_null()).sum()
    if measure.function == "distinct":
        return value.drop_nulls().n_unique().cast(pl.Int64)
    if measure.function == "mean":
        return ((number * _TIMES).sum() / times.sum()).fill_nan(None)
    if measure.function == "sum":
        exact, rest = split_number(_PLAIN)
        return pl.struct(whole=(exact * _TIMES).sum(), rest=(rest * _TIMES).sum())
    if measure.function in ("min", "max") and (measure.field in NOT_TEXT or values["number"].is_null().all()):
        return value.min() if measure.function == "min" else value.max()
    # A percentile goes by the nearest rank, so it is always a value that occurred.
    share = {"min": 0, "max": 1}.get(measure.function, measure.share)
    is_reached = times.cum_sum() >= (times.sum() * share).round(6)
    parts = {"whole": whole, "rest": pl.when(whole.is_null()).then(number)}
    return pl.struct(
        part.filter(number.is_not_null()).filter(is_reached).first().alias(name) for name, part in parts.items()
    )
