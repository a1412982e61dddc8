"""Windows of event time, made of buckets, and the measure of each."""

import math
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from emrlens.events import TIME_BOUND
from emrlens.query.moments import as_time, spoken

_BUCKETS = 60
_LONGEST_MONTH = 31 * 86_400


class Window(NamedTuple):
    """It slides, or is a calendar month in UTC, which is one bucket."""

    within: float | str

    def __str__(self) -> str:
        return "the month" if isinstance(self.within, str) else spoken(self.within)

    @property
    def is_month(self) -> bool:
        return isinstance(self.within, str)

    @property
    def seconds(self) -> float:
        return _LONGEST_MONTH if isinstance(self.within, str) else self.within

    @property
    def width(self) -> int:
        return max(1, int(self.seconds // _BUCKETS))

    @property
    def bucket(self) -> pl.Expr:
        if self.is_month:
            return pl.col("time").dt.truncate("1mo").dt.epoch("s")
        return pl.col("time").dt.epoch("s") // self.width * self.width

    def first_with(self, bucket: float) -> float:
        """The earliest bucket that shares a window with this one."""
        return bucket if self.is_month else bucket - self.seconds + 1

    def leaves(self, bucket: float) -> float:
        """When a bucket is no longer in the window."""
        return month_of(bucket + _LONGEST_MONTH) if self.is_month else bucket + self.seconds

    def measures(self, tallies: Sequence[tuple[int, str, float]], *, distinct: bool) -> Iterator[tuple[float, float]]:
        """Each time at which the window's measure changes, and the measure from then on."""
        arriving = deque(tallies)
        inside: deque[tuple[int, str, float]] = deque()
        values: Counter[str] = Counter()
        total: float = 0
        while arriving or inside:
            time = min(arriving[0][0] if arriving else math.inf, self.leaves(inside[0][0]) if inside else math.inf)
            while inside and self.leaves(inside[0][0]) <= time:
                _, value, amount = inside.popleft()
                values[value] -= 1
                total -= amount
                if not values[value]:
                    del values[value]
            while arriving and arriving[0][0] == time:
                inside.append(arriving.popleft())
                _, value, amount = inside[-1]
                values[value] += 1
                total += amount
            yield time, len(values) if distinct else total if inside else 0


def spread_guesses(matches: pl.DataFrame) -> pl.DataFrame:
    """Spreads the records that share one guessed time evenly over the span in which they were written.

    Some window in that span surely had as many as this puts in each, so a guess alone makes no burst and no gap.
    """
    if matches[TIME_BOUND].is_null().all():
        return matches
    ends = pl.col("time").dt.epoch("us"), pl.col(TIME_BOUND)
    first, last, alike = pl.min_horizontal(ends), pl.max_horizontal(ends), ("generation", "time", TIME_BOUND)
    share = (pl.col("line").rank("ordinal") / pl.len()).over(alike)
    return matches.with_columns(time=(first + ((last - first) * share).cast(pl.Int64)).cast(matches["time"].dtype))


def month_of(time: float) -> float:
    return as_time(round(time * 1e6)).replace(day=1, hour=0, minute=0, second=0, microsecond=0).timestamp()
