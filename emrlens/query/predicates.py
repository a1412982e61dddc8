"""What each condition means, as a polars expression over the field's values."""

from collections.abc import Callable

import polars as pl

from emrlens.events import LEVELS
from emrlens.query.fields import NOT_TEXT
from emrlens.query.filters import And, Compare, Condition, Contains, Equals, Exists, Filter, Not, OneOf, Or, Regex
from emrlens.query.measures import as_number_in_own_unit, in_own_unit
from emrlens.query.numbers import EXACT_IN_A_FLOAT, LARGEST_WHOLE, as_number, as_whole
from emrlens.query.values import OPERATORS, VERSION


def regex_of(condition: Contains | Equals | Regex) -> str:
    if isinstance(condition, Regex):
        return f"(?im){condition.pattern}"
    if isinstance(condition, Contains):
        return f"(?i){pl.escape_regex(condition.text)}"
    start = r"(?:^|[.$])" if condition.after_dot else "^"
    return f"(?is){start}{'.*'.join(map(pl.escape_regex, condition.parts))}$"


def expression_of(where: Filter, of_condition: Callable[[Condition], pl.Expr] | None = None) -> pl.Expr:
    """For events as they are fetched, with the fields that the filter names. A condition that is null is undecided."""
    if isinstance(where, Not):
        return ~expression_of(where.part, of_condition)
    if isinstance(where, And | Or):
        parts = (expression_of(part, of_condition) for part in where.parts)
        return pl.all_horizontal(True, *parts) if isinstance(where, And) else pl.any_horizontal(False, *parts)
    if of_condition:
        return of_condition(where)
    value = pl.col(where.field)
    return holds(where, value.to_physical() if where.field in (*NOT_TEXT, "generation") else value.cast(pl.String))


def holds(condition: Condition, value: pl.Expr) -> pl.Expr:
    """Never null. A level is given as its place in LEVELS, and a time in microseconds."""
    if isinstance(condition, Exists):
        return value.is_not_null()
    if isinstance(condition, OneOf):
        if condition.field == "level":
            return value.is_in([LEVELS.index(str(level)) for level in condition.values], nulls_equal=True)
        return value.is_in(condition.values, nulls_equal=True) if condition.values else value.is_null() & False
    if not isinstance(condition, Compare):
        return value.str.contains(regex_of(condition)).fill_null(False)
    compare, bound = OPERATORS[condition.operator], condition.value
    if condition.field in ("time", "line", "generation"):
        result: pl.Expr = compare(value, bound)
        return result
    if isinstance(bound, str):
        sides = [value.str.to_lowercase(), pl.lit(bound.lower())]
        result = compare(*map(_pad_version, sides)) if VERSION.fullmatch(bound) else compare(*sides)
    else:
        result = compare(as_number(as_number_in_own_unit(condition.field, value)), float(bound))
        if EXACT_IN_A_FLOAT <= abs(bound) <= LARGEST_WHOLE:
            whole = as_whole(in_own_unit(condition.field, value.cast(pl.String)))
            result = pl.coalesce(compare(whole, pl.lit(int(bound), pl.Int128)), result)
    return result.fill_null(False)


def _pad_version(version: pl.Expr) -> pl.Expr:
    """Gives each of its numbers ten digits, so that 3.10.0 comes after 3.9.1 as text."""
    padded = version.str.strip_prefix("v").str.replace_all("[0-9]+", "000000000$0")
    return padded.str.replace_all("0*([0-9]{10,})", "$1")
