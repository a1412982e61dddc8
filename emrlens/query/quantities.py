"""Numbers as users write them: 1,000, 1e9, 1.5GB or 500ms."""

import re
from fractions import Fraction
from typing import NamedTuple

from emrlens.exceptions import QueryError


class Unit(NamedTuple):
    measures: str
    size: Fraction = Fraction(1)  # This is in bytes or seconds.


PLAIN, BYTES, SECONDS = Unit("a plain number"), Unit("a size"), Unit("a duration")
_SIZES = {"b": 1, "byte": 1, "bytes": 1}
_SIZES |= {f"{prefix}b": 1000**power for power, prefix in enumerate("kmgtp", 1)}
_SIZES |= {f"{prefix}ib": 1024**power for power, prefix in enumerate("kmgtp", 1)}
_DURATIONS = {
    "ns nanos": "1e-9",
    "us µs micros": "1e-6",
    "ms millis msec": "1e-3",
    "s sec secs second seconds": "1",
    "m min mins minute minutes": "60",
    "h hour hours": "3600",
    "d day days": "86400",
}
UNITS = {name: BYTES._replace(size=Fraction(size)) for name, size in _SIZES.items()} | {
    name: SECONDS._replace(size=Fraction(size)) for names, size in _DURATIONS.items() for name in names.split()
}
QUANTITY = (
    r"(?P<amount>[+-]?(?:(?:[1-9][0-9]{0,2}(?:[,_][0-9]{3}){1,20}|[0-9]{1,60})(?:\.[0-9]{0,60})?|\.[0-9]{1,60})"
    r"(?:e[+-]?[0-9]{1,2})?) ?(?P<unit>[a-zµ]*)"
)
_LAST_WORD = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z]+|[KMGTP]iB)$")


def unit_in_name(field: str) -> Unit | None:
    """Returns the unit that a name such as `duration_ms` or `sizeBytes` ends with."""
    found = _LAST_WORD.search(field[-40:])
    word = found[0].lower() if found else ""
    is_ambiguous = len(word) < 2 or word in ("min", "us", "second", "minute", "hour", "day")
    return None if is_ambiguous else UNITS.get(word)


def parse_quantity(text: str, name: str, unit: Unit | None) -> int | float | None:
    """Returns the number in the unit of the field `name`, or None if the text is not a number.

    A size is taken to be in bytes if the field's unit is not known. A duration has no such usual unit.
    """
    found = re.fullmatch(QUANTITY, text.strip().lower())
    if not found or (found["unit"] and found["unit"] not in UNITS):
        return None
    amount = Fraction(re.sub("[,_]", "", found["amount"]))
    if written := UNITS.get(found["unit"]):
        if unit is None and written.measures != BYTES.measures:
            raise QueryError(f"the unit of {name} is not known, so write {text} as a plain number in that unit")
        unit = unit or BYTES
        if written.measures != unit.measures:
            raise QueryError(f"{name} is {unit.measures}, and {text} is {written.measures}")
        amount *= written.size / unit.size
    return int(amount) if amount.denominator == 1 else float(amount)
