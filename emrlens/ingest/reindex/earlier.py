"""What an event that is derived again keeps of the stored event in which its first line was."""

import threading
from collections.abc import Sequence

import polars as pl

from emrlens.events import HOUR, MINUTE
from emrlens.index.logs import Log, for_rows
from emrlens.index.timing import NEARLY_A_YEAR

_LINE_BITS = 40
_KEY = pl.col("log").cast(pl.Int64) * (1 << _LINE_BITS) + pl.col("line")
_QUARTER_HOUR, _WIDEST_ZONE = 15 * MINUTE, 14 * HOUR


class EarlierEvents:
    """One thread adds the stored events as it reads them, while another takes the new ones from the parser."""

    def __init__(self) -> None:
        self._pages: list[pl.DataFrame] = []
        self._lock = threading.Lock()

    def add(self, page: pl.DataFrame) -> None:
        """Takes events with their `log`, in the order of that and of their lines."""
        stated = pl.when(~pl.col("time_inferred")).then("time")
        with self._lock:
            self._pages.append(page.select("line", "sequence", key=_KEY, stated=stated))

    def carry_over(self, rows: pl.DataFrame, logs: Sequence[Log]) -> pl.DataFrame:
        """Adds the `sequence` of the commit that first stored each row, so that no rule sees it a second time.

        A stamp keeps the time that it had where that took knowledge which is gone: its year, if it states none, and
        its zone, if the store did not record that.
        """
        keys = rows.select(_KEY).to_series()
        with self._lock:
            earlier = pl.concat(self._pages, rechunk=True)
            places = earlier["key"].search_sorted(keys, side="right") - 1
            self._pages = [earlier[places[0] :]]
        earlier = earlier[places]
        moved = (earlier["stated"] - rows["time"]).abs()
        if (moved > 0).any():
            has_no_zone = for_rows(rows, [int(log.generation.zone is None) for log in logs]) == 1
            # Earlier rules were twelve hours out on a stamp with PM.
            was_in_a_zone = (moved % _QUARTER_HOUR == 0) & (moved <= _WIDEST_ZONE) & (moved != 12 * HOUR)
            is_kept = (has_no_zone & rows["is_local"] & was_in_a_zone) | (moved > NEARLY_A_YEAR)
            is_same_stamp = earlier["line"] == rows["line"]
            rows = rows.with_columns(time=pl.when(is_kept & is_same_stamp).then(earlier["stated"]).otherwise("time"))
        return rows.with_columns(earlier["sequence"])
