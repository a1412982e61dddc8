"""The numbers in a column of any type.

A float holds whole numbers exactly only up to 2^53, so whole numbers are also kept as 128-bit integers.
"""

import polars as pl

EXACT_IN_A_FLOAT = 2**53
LARGEST_WHOLE = 10**38 - 1
_LARGEST_SUMMED = 1e27  # A hundred billion of these still fit in 38 digits.
_MOST_DECIMALS = 9


def as_number(value: pl.Expr) -> pl.Expr:
    """Returns the nearest float, or null for what is not a number."""
    number = value.cast(pl.Float64, strict=False)
    return pl.when(number.is_finite()).then(number)


def as_whole(value: pl.Expr) -> pl.Expr:
    """Returns the exact value of a whole number, or null for anything else."""
    rounded = value.cast(pl.Decimal(38, 0), strict=False).cast(pl.Int128)
    return pl.when(as_number(value) % 1 == 0).then(rounded)


def split_number(value: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """Returns a whole number's exact value, and any other number's float. The two are summed apart."""
    number = as_number(value)
    whole = pl.when(number.abs() < _LARGEST_SUMMED).then(as_whole(value))
    return whole, pl.when(whole.is_null()).then(number)


def join_numbers(wholes: pl.Series, floats: pl.Series) -> pl.Series:
    """Adds the two parts of each number, in the plainest type that keeps every whole number exact."""
    parts = pl.DataFrame({"whole": wholes.cast(pl.Int128), "rest": floats.cast(pl.Float64)})
    whole, rest = pl.col("whole").fill_null(0), pl.col("rest").fill_null(0)

    def total(kind: pl.DataType) -> pl.Series:
        is_known = pl.col("whole").is_not_null() | pl.col("rest").is_not_null()
        return parts.select(pl.when(is_known).then(whole.cast(kind) + rest.cast(kind)).alias(wholes.name)).to_series()

    nearest, rests = total(pl.Float64()), parts["rest"]
    if (rests.abs() >= _LARGEST_SUMMED).any():
        return nearest
    if (rests % 1 == 0).all():
        return narrow(total(pl.Int128()))
    if (nearest.abs() < EXACT_IN_A_FLOAT).all() or (nearest.abs() >= _LARGEST_SUMMED).any():
        return nearest
    decimals = next((count for count in range(1, _MOST_DECIMALS) if (rests.round(count) == rests).all()), None)
    return total(pl.Decimal(38, decimals or _MOST_DECIMALS))


def narrow(wholes: pl.Series) -> pl.Series:
    """Returns 64-bit integers if all of them fit, and otherwise decimals, which every export can hold."""
    small = wholes.cast(pl.Int64, strict=False)
    return small if small.null_count() == wholes.null_count() else wholes.cast(pl.Decimal(38, 0))
