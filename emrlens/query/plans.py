"""The aggregation plan, of which `errors` and `status` are presets."""

from typing import NamedTuple

import polars as pl

from emrlens.query.filters import Filter


class Plan(NamedTuple):
    """Count the events that match, for each combination of these fields' values."""

    where: Filter
    by: tuple[str, ...]
    every: int | None = None  # microseconds; also groups by `interval`, the start of each such span of time


# How the rows that a plan gives merge into coarser groups.
MERGED_COUNTS = (
    pl.col("count").sum(),
    pl.col("first_seen").min(),
    pl.col("last_seen").max(),
    pl.col("example").get(pl.col("last_seen").arg_max()),
)
