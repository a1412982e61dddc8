"""What the results that are tables share."""

import polars as pl

from emrlens.events import EXTRA_PREFIX, REQUEST_KEYS
from emrlens.query.fields import shown
from emrlens.query.measures import in_own_unit
from emrlens.query.numbers import as_number, as_whole

TREND_POINTS = 16
_NUMBERS = {EXTRA_PREFIX + key: kind for key, kind in (REQUEST_KEYS | {"pid": int}).items() if kind is not str}


def trend_of(point: pl.Expr) -> pl.Expr:
    """Within a group, the counts at each of the TREND_POINTS."""
    return (
        pl.concat_list((pl.col("count") * (point == number)).sum() for number in range(TREND_POINTS))
        .list.explode(empty_as_null=False)
        .alias("trend")
    )


def may_be_numbers(fields: list[str]) -> list[str]:
    return [field for field in fields if field in _NUMBERS]


def number_types(rows: pl.DataFrame) -> dict[str, type]:
    """Stores give these fields as text, since a JSON record can have anything under the same key."""
    return {
        field: _NUMBERS[field]
        for field in may_be_numbers(rows.columns)
        if rows[field].cast(_NUMBERS[field], strict=False).null_count() == rows[field].null_count()
    }


def presented(rows: pl.DataFrame, types: dict[str, type] | None = None) -> pl.DataFrame:
    """Under the names that users write."""
    casts = (pl.col(field).cast(kind) for field, kind in (number_types(rows) if types is None else types).items())
    return rows.with_columns(casts).rename(shown)


def ordered(rows: pl.DataFrame, by: list[str], descending: list[bool]) -> pl.DataFrame:
    """Text that is a number sorts as one, and what is missing comes last."""
    keys: list[tuple[pl.Expr, bool]] = []
    for field, is_descending in zip(by, descending, strict=True):
        value = pl.col(field)
        plain = in_own_unit(field, value)
        numbers = [as_number(plain), as_whole(plain)] if rows.schema[field] == pl.String else []
        keys += [(key, is_descending) for key in (*numbers, value)]
    if not keys:
        return rows
    return rows.sort([key for key, _ in keys], descending=[it for _, it in keys], nulls_last=True, maintain_order=True)
