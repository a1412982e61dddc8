"""What a value means for each field."""

import math
import operator as operators
import re
from difflib import get_close_matches

import polars as pl

from emrlens.events import EXTRA_PREFIX, LEVEL_NAMES, LEVELS
from emrlens.exceptions import QueryError
from emrlens.query.fields import DERIVED_PREFIX, FLAGS, NOT_TEXT, shown
from emrlens.query.filters import And, Compare, Contains, Equals, Filter, OneOf, Operator, Or, Regex
from emrlens.query.moments import parse_moment, span_of
from emrlens.query.quantities import BYTES, PLAIN, SECONDS, Unit, parse_quantity

OPERATORS = {"<": operators.lt, "<=": operators.le, ">": operators.gt, ">=": operators.ge}
PROSE = ("text", "message", "fields")
_IDS = tuple(EXTRA_PREFIX + key for key in ("pid", "job", "stage", "task", "executor", "status"))
_DOTTED = ("logger", "exception")
VERSION = re.compile(r"[vV]?[0-9]+(?:\.[0-9]+){2,}(?:[-+_.][\w.+-]+)?|[vV][0-9]+(?:\.[0-9]+)?")
_DATE_OR_TIME = re.compile(
    r"[0-9]{4}[-/][0-9W]{2}|[0-9]{1,2}([-/])\w{1,3}\1[0-9]|[0-9]{1,2}:[0-9]{2}|[0-9]{8}[Tt_-][0-9]"
)
_STARTS_AS_A_NUMBER = re.compile(r"[+-]?\.?[0-9]")
# A number in this form has commas, an exponent or a unit of size. 007, 1.10 and 1b are more likely to be names.
_SPELLED_OUT = r"[0-9](?:,[0-9]{3}|e[+-]?[0-9]| ?[kmgtp]i?b$)"
_EXAMPLES = {BYTES.measures: "1500, 1e9 or 1.5GB", SECONDS.measures: "1.5, 500ms or 2m"}


def matching(field: str, value: str, unit: Unit | None = None, *, wildcards: bool) -> Filter:
    if field in PROSE:
        return Contains(field, value)
    if field == "level":
        return OneOf(field, (_level(value),))
    if field in FLAGS:
        if value.lower() not in ("true", "false"):
            raise QueryError(f"{field} is true or false")
        return OneOf(field, (value.lower() == "true",))
    # A whole number in a stored field is found sooner as text.
    is_plain = value.isdecimal() and unit in (PLAIN, BYTES) and field.startswith(EXTRA_PREFIX)
    if field in NOT_TEXT or (unit and not is_plain and parse_quantity(value, shown(field), unit) is not None):
        return And((compared(field, ">=", value, unit), compared(field, "<=", value, unit)))
    as_text = Equals(field, tuple(value.split("*")) if wildcards else (value,), after_dot=field in _DOTTED)
    may_be_number = wildcards and field.startswith((EXTRA_PREFIX, DERIVED_PREFIX)) and field not in _IDS
    others = _other_spellings(field, value) if may_be_number and (is_plain or not unit) else []
    return Or((as_text, *others)) if others else as_text


def _other_spellings(field: str, value: str) -> list[Filter]:
    """Finds the same number written in another way. One that is not round may be an id, and needs to be found fast."""
    if re.fullmatch("[1-9][0-9]{3,30}", value):
        with_commas = Equals(field, (f"{int(value):,}",))
        is_round = int(value) % 100 == 0 or int(value) % 1024 == 0
        return (
            [with_commas, And((Regex(field, _SPELLED_OUT), *_exactly(field, int(value))))]
            if is_round
            else [with_commas]
        )
    is_number = re.search(_SPELLED_OUT, value.lower()) and re.fullmatch(r"[0-9.,e+ -]+(?:[kmgtp]i?b)?", value.lower())
    number = parse_quantity(value, shown(field), None) if is_number else None
    return [] if number is None else [And(_exactly(field, number))]


def _exactly(field: str, number: float) -> tuple[Filter, Filter]:
    return Compare(field, ">=", number), Compare(field, "<=", number)


def compared(
    field: str, operator: Operator, value: str, unit: Unit | None = None, *, is_quoted: bool = False
) -> Filter:
    """A field with a `unit` holds numbers. Any other key of a record, or extracted field, can hold anything."""
    if field == "level":
        rank = LEVELS.index(_level(value))
        return OneOf(field, tuple(level for other, level in enumerate(LEVELS) if OPERATORS[operator](other, rank)))
    if field == "time":
        # A day or minute is a span: > and <= go by its end.
        return Compare(field, operator, parse_moment(value) + (span_of(value) - 1) * (operator in (">", "<=")))
    if field in FLAGS:
        raise QueryError(f"{field} is true or false, and has no order")
    if not (unit or field.startswith((EXTRA_PREFIX, DERIVED_PREFIX))):
        return Compare(field, operator, value)
    if (number := parse_quantity(value, shown(field), unit)) is not None:
        return Compare(field, operator, _as_line(number, operator) if field == "line" else number)
    advice = f"Write it like {_EXAMPLES.get((unit or BYTES).measures, '1500, 1,500 or 1.5e3')}."
    if unit:
        raise QueryError(f"{shown(field)} is a number, and {value} is not. {advice}")
    if _STARTS_AS_A_NUMBER.match(value) and not (is_quoted or VERSION.fullmatch(value) or _DATE_OR_TIME.match(value)):
        raise QueryError(f"{value} is not a number, a date or a version. {advice} To compare text, put it in quotes.")
    return Compare(field, operator, value)


def _as_line(bound: float, operator: Operator) -> int:
    """Returns a bound that fits in 64 bits and lets the same lines through."""
    whole = math.floor(bound) if operator in (">", "<=") else math.ceil(bound)
    return max(-1, min(whole, 2**62))


def groups_of(regex: str) -> list[str]:
    """The name of each group, or its number. Raises QueryError if this is no regex."""
    try:
        pl.Series([""]).str.contains(regex)
        return pl.Series([""]).str.extract_groups(f"{regex}()").struct.fields[:-1]
    except pl.exceptions.PolarsError as error:
        stated = re.findall(r"(?m)error: (.+)$", str(error))
        raise QueryError(f"bad regex: {stated[-1] if stated else error}") from None


def _level(word: str) -> str:
    if word.upper() not in LEVEL_NAMES:
        close = get_close_matches(word.upper(), LEVELS, 1)
        raise QueryError(
            f"{word} is not a level. " + (f"Did you mean {close[0]}?" if close else f"Use {', '.join(LEVELS)}.")
        )
    return LEVEL_NAMES[word.upper()]
