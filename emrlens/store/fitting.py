"""What a segment's shapes say about a condition on text.

Where it names no digit, a shape's answer is the answer for all its texts. Otherwise they only rule rows out.
"""

import re
from typing import NamedTuple

import polars as pl

from emrlens.parsers import headers
from emrlens.parsers.headers import INNER, INNER_DIGITS
from emrlens.query.filters import Contains, Equals, Exists, Regex
from emrlens.query.predicates import regex_of
from emrlens.shapes import blind
from emrlens.store.bounds import Bounds, both
from emrlens.store.cutting import inner_shapes
from emrlens.store.segment import Segment
from emrlens.store.truths import Truth, all_of, any_of, has_shape

OnText = Contains | Equals | Regex | Exists
_SHAPE = pl.col("shape")
_NONE = pl.Series([], dtype=pl.UInt32)


class Fit(NamedTuple):
    condition: OnText
    fitting: pl.Series  # the numbers of shapes, like the next
    unknown: pl.Series
    is_exact: bool  # every text of a fitting shape meets it
    shape_count: int
    digit_columns: tuple[str, ...]

    @property
    def is_settled(self) -> bool:
        return self.is_exact and self.unknown.is_empty()

    @property
    def possible(self) -> pl.Series:
        return pl.concat([self.fitting, self.unknown]) if len(self.unknown) else self.fitting

    def bounds(self) -> Bounds[Truth]:
        fits = has_shape(self.fitting, self.shape_count)
        if self.is_settled:
            return both(fits)
        has_digits = (
            any_of(*(pl.col(column).str.contains(run, literal=True).fill_null(False) for column in self.digit_columns))
            for run in digit_runs(self.condition)
        )
        return Bounds(
            self.is_exact and fits, any_of(all_of(fits, *has_digits), has_shape(self.unknown, self.shape_count))
        )


def fit_of(condition: OnText, segment: Segment, shapes: pl.DataFrame) -> Fit:
    regex, is_exact = blind("" if isinstance(condition, Exists) else regex_of(condition))
    digit_columns = ("digits", INNER_DIGITS) if INNER in shapes else ("digits",)
    if condition.field != "text":
        # The digits of a JSON escape make other characters, so its shape says nothing.
        value, escaped = (
            headers.value_of(condition.field, _SHAPE),
            headers.is_escaped(headers.cut(condition.field, _SHAPE)),
        )
        fits, unknown = shapes.with_columns(inner_shapes(shapes)).select(
            fits=value.str.contains(regex) & ~escaped, unknown=escaped
        )
        return Fit(condition, fits.arg_true(), unknown.arg_true(), is_exact, shapes.height, digit_columns)
    if isinstance(condition, Contains) and (found := segment.shapes_that_may_have(condition.text)):
        likely, all_fit = found
        fitting = likely if all_fit else likely.filter(_has(shapes, regex, likely))
    else:
        fitting = _has(shapes, regex).arg_true()
    return Fit(condition, fitting, _NONE, is_exact, shapes.height, digit_columns)


def _has(shapes: pl.DataFrame, regex: str, numbers: pl.Series | slice = slice(None)) -> pl.Series:
    """A wrapped record has what its own lines have, and what its inner text has."""
    fits = shapes["shape"][numbers].str.contains(regex)
    return fits | shapes[INNER][numbers].str.contains(regex).fill_null(False) if INNER in shapes else fits


def digit_runs(condition: OnText) -> list[str]:
    """Each is among the digits of every text that meets it, unless JSON's escapes hide it."""
    literals = [condition.text] if isinstance(condition, Contains) else getattr(condition, "parts", ())
    return [digits for literal in literals if (digits := re.sub("[^0-9]", "", literal))]
