"""Which rows of a segment a filter matches.

Times, indexes and shapes settle what they can. The texts of the rows left in doubt are restored and asked.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from math import inf
from typing import NamedTuple

import polars as pl

from emrlens.events import ACCESS_LOG, EXTRA_PREFIX, LEVELS, REQUEST_KEYS
from emrlens.parsers.headers import INNER, INNER_DIGITS
from emrlens.query.fields import Derived, is_extra, root_of, value_of
from emrlens.query.filters import (
    Compare,
    Condition,
    Equals,
    Filter,
    Or,
    Regex,
    conditions,
    fields_in,
    required,
    rewritten,
)
from emrlens.query.predicates import expression_of, holds
from emrlens.query.values import OPERATORS
from emrlens.store.bounds import Bounds, both, bounds_of
from emrlens.store.cutting import HEADER_FIELDS, with_fields
from emrlens.store.fitting import Fit, OnText, digit_runs, fit_of
from emrlens.store.origins import ORIGIN_FIELDS, LogsByValue
from emrlens.store.segment import COLUMNS, NO_ROWS, OWN_ORIGINS, Segment
from emrlens.store.truths import LOGIC, Truth, all_of, any_of, as_expression, has_shape

_RESTORED_AT_ONCE = 50_000
_FEW_ROWS = 2000  # are restored sooner than the shapes are asked
_LEVELS = pl.DataFrame({"level": range(len(LEVELS))}, {"level": pl.UInt8})
_IN_DOUBT = Bounds[Truth](False, True)


class _LookUp(NamedTuple):
    """A condition holds only in rows that have one of these values."""

    column: str
    values: pl.Series
    is_enough: bool


class Matcher:
    def __init__(self, where: Filter, logs_by: Callable[[str], LogsByValue]) -> None:
        """`logs_by` gives one origin of every generation that it will be asked about."""
        self._where, self._required = where, list(required(where))
        self._conditions = set(conditions(where))
        self._fields = set(map(root_of, fields_in(of_inner_too(where))))
        self._origins = {field: logs_by(field) for field in ORIGIN_FIELDS if field in self._fields}
        self._logs = {
            it: self._origins[root].where(_met(it), _ending_of(it))
            for it in self._conditions
            if (root := root_of(it.field)) in self._origins
        }
        self._by_logs = {
            it: _LookUp("generation", logs, is_enough=True)
            for it, logs in self._logs.items()
            if root_of(it.field) not in OWN_ORIGINS
        }
        self._by_level: dict[Condition, _LookUp] = {
            it: _LookUp("level", _LEVELS.filter(_met(it))["level"], is_enough=True)
            for it in self._required
            if it.field == "level"
        }
        self._on_text = [
            it for it in self._conditions if isinstance(it, OnText) and it.field in ("text", *HEADER_FIELDS)
        ]
        self._exact = cache(self._exactly)

    @cached_property
    def only_logs(self) -> pl.Series | None:
        """The generations that every match is in, if the filter says."""
        return min((self._logs[it] for it in self._required if it in self._by_logs), key=len, default=None)

    def rows(self, segment: Segment, among: Truth = True) -> pl.Series:
        """In rising order, unless the segment has indexes."""
        surely, possibly = bounds_of(self._where, lambda condition: _by_time(condition, segment), LOGIC)
        all_count = among is True and not segment.replaced_from
        if surely is True and all_count:
            return segment.all_rows()
        if possibly is False or (self._period and not segment.has_days_in(*self._period)):
            return NO_ROWS
        if (few := segment.rows_with_digits(self._longest_run)) is not None and len(few) <= _FEW_ROWS:
            few = few if all_count else segment.rows_where(as_expression(among), among=few)["row"]
            return few.filter(segment.read(few, {*self._fields, "generation"}).select(self._predicate).to_series())

        shapes = segment.shapes(self._fields)
        fits: dict[Condition, Fit] = {it: fit_of(it, segment, shapes) for it in self._on_text}
        known = (
            self._by_logs
            | self._by_level
            | {it: _LookUp("shape", fit.possible, fit.is_settled) for it, fit in fits.items()}
        )
        look_ups = [known[it] for it in self._required if it in known]
        is_answer = all_count and look_ups and look_ups[0].is_enough and len(list(conditions(self._where))) == 1
        found = (segment.rows_with(it.column, it.values, only_if_few=not is_answer) for it in look_ups)
        few = next((rows for rows in found if rows is not None), None)
        if is_answer and few is not None:
            return few

        def of_condition(condition: Condition) -> Bounds[Truth]:
            return fits[condition].bounds() if condition in fits else self._without_text(condition, segment, shapes)

        surely, possibly = bounds_of(self._where, of_condition, LOGIC)
        if possibly is False:
            return NO_ROWS
        wanted = as_expression(all_of(among, possibly))
        if surely is possibly:
            return segment.rows_where(wanted, among=few)["row"]
        columns = segment.columns_for({*self._fields, "generation"})
        candidates = segment.rows_where(wanted, as_expression(surely).alias("sure"), *columns, among=few)
        matches = [
            with_fields(unsure, shapes, self._fields).filter(self._predicate)["row"]
            for unsure in candidates.filter(~pl.col("sure")).iter_slices(_RESTORED_AT_ONCE)
        ]
        return pl.concat([candidates.filter("sure")["row"], *matches]).sort()

    @cached_property
    def _period(self) -> tuple[float, float] | None:
        """The times that every match is between."""
        limits = [it for it in self._required if isinstance(it, Compare) and it.field == "time"]
        first = max((float(it.value) for it in limits if ">" in it.operator), default=-inf)
        last = min((float(it.value) for it in limits if "<" in it.operator), default=inf)
        return (first, last) if limits else None

    @cached_property
    def _longest_run(self) -> str:
        """Of the digits that every match has."""
        runs = (run for it in self._on_text if it.field == "text" and it in self._required for run in digit_runs(it))
        return max(runs, key=len, default="")

    @cached_property
    def _predicate(self) -> pl.Expr:
        return as_expression(bounds_of(self._where, lambda condition: both(self._exact(condition)), LOGIC).surely)

    def _exactly(self, condition: Condition) -> Truth:
        if condition not in self._logs:
            return expression_of(of_inner_too(condition), _met)
        generation, root = pl.col("generation"), root_of(condition.field)
        by_path = generation.is_in(self._logs[condition].implode())
        if root not in OWN_ORIGINS:
            return by_path
        return by_path | (
            generation.is_in(self._origins[root].where(pl.col(root).is_null()).implode()) & _met(condition)
        )

    def _without_text(self, condition: Condition, segment: Segment, shapes: pl.DataFrame) -> Bounds[Truth]:
        field, root = condition.field, root_of(condition.field)
        if root in (*COLUMNS, *ORIGIN_FIELDS):
            return both(self._exact(condition))
        if field == "mask":
            return both(has_shape(shapes.select(self._exact(condition)).to_series().arg_true(), shapes.height))
        if is_extra(root):
            return _by_key(condition, segment, shapes)
        if isinstance(field, Derived):
            return Bounds(False, fit_of(Regex(root, field.only_where or ""), segment, shapes).bounds().possibly)
        return _IN_DOUBT


def of_inner_too(where: Filter) -> Filter:
    """For events as they are fetched. A condition on `text` is also met by the inner text of a wrapped record."""

    def either(condition: Condition) -> Filter:
        return Or((condition, replace(condition, field=INNER))) if condition.field == "text" else condition

    return rewritten(where, either)


def _met(condition: Condition) -> pl.Expr:
    value = value_of(condition.field)
    is_number = isinstance(condition, Compare) and not isinstance(condition.value, str)
    return holds(condition, value.cast(pl.String) if is_extra(condition.field) and not is_number else value)


def _ending_of(condition: Condition) -> str:
    """What every value that meets it ends with, in any case."""
    if not isinstance(condition, Equals) or isinstance(condition.field, Derived):
        return ""
    return condition.parts[-1].removeprefix(condition.parts[-1].rstrip("0123456789_"))


def _by_time(condition: Condition, segment: Segment) -> Bounds[Truth]:
    if not isinstance(condition, Compare) or condition.field != "time":
        return _IN_DOUBT
    ends = [OPERATORS[condition.operator](time, condition.value) for time in (segment.first_time, segment.last_time)]
    return Bounds(all(ends), any(ends))


def _by_key(condition: Condition, segment: Segment, shapes: pl.DataFrame) -> Bounds[Truth]:
    key = root_of(condition.field).removeprefix(EXTRA_PREFIX)
    if condition.field == ACCESS_LOG:
        return both(bool(segment.has_requests) and holds(condition, pl.col(key)))
    is_request = bool(segment.has_requests) and key in ("fields", *REQUEST_KEYS) and pl.col("access_log").is_not_null()
    is_json = bool(segment.has_json) and has_shape(shapes["is_json"].arg_true(), shapes.height)
    is_wrapped = segment.has_wrapped and pl.col(INNER_DIGITS).is_not_null()
    return Bounds(False, any_of(pl.col("fields").is_not_null(), is_json, is_request, is_wrapped))
