"""Numbers as logs write them, such as 1,500, 1.5GB or 250ms, made plain in the unit of their field."""

from fractions import Fraction
from functools import cache, partial

import polars as pl

from emrlens.query.fields import BUILT_IN
from emrlens.query.quantities import QUANTITY, UNITS, Unit


def in_own_unit(field: str, value: pl.Expr) -> pl.Expr:
    """Rewrites such values of a field as plain numbers, and leaves all others as they are.

    polars remembers the type that it first gave, so it must not be used on columns of two types.
    """
    rewrite = partial(_made_plain, unit=BUILT_IN.unit_of(field))
    return value.map_batches(rewrite, pl.self_dtype(), is_elementwise=True)


def as_number_in_own_unit(field: str, value: pl.Expr) -> pl.Expr:
    """Returns the nearest float, for a column of any type."""
    unit = BUILT_IN.unit_of(field)

    def convert(values: pl.Series) -> pl.Series:
        return _made_plain(values, unit).cast(pl.Float64, strict=False)

    return value.map_batches(convert, pl.Float64, is_elementwise=True)


def _made_plain(values: pl.Series, unit: Unit | None) -> pl.Series:
    if values.dtype != pl.String:
        return values
    rows = (values.is_not_null() & values.cast(pl.Float64, strict=False).is_null()).arg_true()
    rows = rows.filter(values.gather(rows).str.contains(f"(?i)^{QUANTITY}$"))
    if rows.is_empty():
        return values
    parts = values.gather(rows).str.to_lowercase().str.extract_groups(f"^{QUANTITY}$").struct.unnest()
    plain = parts.with_columns(pl.col("amount").str.replace_all("[,_]", "")).select(_converted(unit)).to_series()
    return values.clone().scatter(rows, plain.fill_null(values.gather(rows)))


def _converted(unit: Unit | None) -> pl.Expr:
    """It divides one whole number by another, so it is rounded once, as a query's bound is."""
    amount, written, ratios = pl.col("amount"), pl.col("unit"), _ratios(unit)
    digits = amount.str.replace("e.*", "").str.replace(".", "", literal=True).cast(pl.Float64)
    decimals = amount.str.extract(r"\.([0-9]*)").str.len_bytes().cast(pl.Int64).fill_null(0)
    power = amount.str.extract("e(.*)").cast(pl.Int64).fill_null(0) - decimals
    above, below = (
        written.replace_strict(list(ratios), [float(it) for it in side], default=None, return_dtype=pl.Float64)
        for side in ([it.numerator for it in ratios.values()], [it.denominator for it in ratios.values()])
    )
    ten = pl.lit(10.0)
    number = (digits * above * ten.pow(power.clip(0))) / (below * ten.pow((-power).clip(0)))
    return pl.when(written == "").then(amount).otherwise(number.cast(pl.String))


@cache
def _ratios(unit: Unit | None) -> dict[str, Fraction]:
    """Where the field's unit is not known, it is bytes or seconds, and 512m could be megabytes as well as minutes."""
    if unit is None:
        return {name: written.size for name, written in UNITS.items() if name != "m"}
    fitting = {name: written.size / unit.size for name, written in UNITS.items() if written.measures == unit.measures}
    return {"": Fraction(1)} | fitting
