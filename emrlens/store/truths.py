"""Whether a segment's rows meet a condition: an expression, or a bool where it is the same for all of them."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import and_, or_

import polars as pl

from emrlens.store.bounds import Logic

Truth = pl.Expr | bool


def all_of(*truths: Truth) -> Truth:
    return _combined(truths, and_, decisive=False)


def any_of(*truths: Truth) -> Truth:
    return _combined(truths, or_, decisive=True)


def negated(truth: Truth) -> Truth:
    return not truth if isinstance(truth, bool) else ~truth


def as_expression(truth: Truth) -> pl.Expr:
    return pl.lit(truth) if isinstance(truth, bool) else truth


def has_shape(numbers: pl.Series, among: int) -> Truth:
    """`among` is how many shapes there are."""
    if len(numbers) in (0, among):
        return bool(len(numbers))
    shape = pl.col("shape")
    return (shape >= numbers.min()) & shape.is_in(numbers.implode())  # statistics can answer the first


def _combined(truths: Sequence[Truth], operator: Callable[[pl.Expr, pl.Expr], pl.Expr], *, decisive: bool) -> Truth:
    if any(truth is decisive for truth in truths):
        return decisive
    open_ones = [truth for truth in truths if isinstance(truth, pl.Expr)]
    return reduce(operator, open_ones) if open_ones else not decisive


LOGIC = Logic[Truth](all_of, any_of, negated)
