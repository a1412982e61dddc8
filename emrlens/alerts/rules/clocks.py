"""Logs whose stamps are whole hours or half hours off the clock, as when local time is read as UTC.

A line that arrives live was written since its source was last read. If its stamp says otherwise by just the distance
between two zones, the stamp is in another zone.
"""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from emrlens.alerts.memory import Memory
from emrlens.alerts.rules.base import DAY, SECONDS, Turn

TOLERANCE_SECONDS = 60  # Clocks drift, and writers buffer their lines.
_EXACT_SECONDS = 10  # So close a fit is hardly chance.
_REMEMBERED_SECONDS, _MOST_REMEMBERED = 7 * DAY, 1000
_HOUR = 3600
_QUARTERS = (5.75, 8.75, 12.75, 13.75)  # Nepal, Eucla and the Chatham Islands are so many hours ahead of UTC.
_DISTANCES = sorted(
    round(hours * _HOUR) for hours in (*(half / 2 for half in range(-47, 48)), *(-hours for hours in _QUARTERS))
)
# Many zones have the same offset, so these are suggested first.
_BEST_KNOWN = (
    "UTC America/Los_Angeles America/Denver America/Chicago America/New_York America/Sao_Paulo Europe/London"
    " Europe/Berlin Europe/Athens Europe/Moscow Asia/Dubai Asia/Karachi Asia/Kolkata Asia/Kathmandu Asia/Dhaka"
    " Asia/Bangkok Asia/Shanghai Asia/Tokyo Australia/Sydney Australia/Brisbane Pacific/Auckland Pacific/Honolulu"
    " America/Anchorage"
)


class Offset(NamedTuple):
    behind: int  # This is in seconds, and negative for stamps that are ahead.
    newest: float  # This is the last stamp that showed it.
    is_sure: bool


class Clocks:
    """Remembers the offset of each file that has one."""

    def __init__(self, memory: Memory, late: float) -> None:
        self._memory, self._late = memory, late

    def offsets(self) -> dict[str, Offset]:
        return {path: Offset(*values) for path, values in (self._memory.get("offsets") or {}).items()}

    def observe(self, events: pl.DataFrame, turn: Turn) -> dict[str, Offset]:
        """Learns from events with `path`, `time`, `time_inferred` and `is_live`, and returns all the offsets."""
        before = self.offsets()
        offsets = {path: known for path, known in before.items() if known.newest > turn.now - _REMEMBERED_SECONDS}
        stated = events.filter("is_live", ~pl.col("time_inferred"))
        for path, oldest, newest in stated.group_by("path").agg(oldest=SECONDS.min(), newest=SECONDS.max()).iter_rows():
            if offset := self._fit(oldest, newest, offsets.pop(path, None), turn):
                offsets[path] = offset
        if offsets != before:
            self._memory.put("offsets", dict(list(offsets.items())[-_MOST_REMEMBERED:]))
        return offsets

    def correct(self, events: pl.DataFrame, turn: Turn) -> pl.DataFrame:
        """Moves the times that live events state to when they were written."""
        if not (offsets := self.observe(events, turn)):
            return events
        shifts = {path: offset.behind for path, offset in offsets.items()}
        shift = pl.col("path").replace_strict(shifts, default=0, return_dtype=pl.Int64)
        is_moved = pl.col("is_live") & ~pl.col("time_inferred")
        return events.with_columns(pl.col("time") + pl.duration(seconds=pl.when(is_moved).then(shift).otherwise(0)))

    def _fit(self, oldest: float, newest: float, known: Offset | None, turn: Turn) -> Offset | None:
        earliest, latest = turn.arrived_after - self._late - TOLERANCE_SECONDS, turn.now + TOLERANCE_SECONDS
        if not known and earliest <= oldest and newest <= latest:
            return None
        fitting = [behind for behind in _DISTANCES if earliest <= newest + behind <= latest]
        if known and known.behind in fitting:
            return Offset(known.behind, newest, known.is_sure or (len(fitting) == 1 and newest > known.newest))
        # After a long pause several fit the newest line. The oldest narrows them, unless its file has only just come.
        likely = [behind for behind in fitting if earliest <= oldest + behind] or fitting
        if not likely or 0 in likely:
            return None
        is_exact = abs(turn.now - newest - likely[-1]) < _EXACT_SECONDS
        return Offset(likely[-1], newest, is_exact and len(fitting) == 1)


def describe(path: str, behind: int, zone: str, now: float) -> str:
    """Says how far off a file's stamps are when they are read in `zone`, and which zone would fit."""
    hours = abs(behind) / _HOUR
    distance = f"{hours:g} hour{'' if hours == 1 else 's'} {'behind' if behind > 0 else 'ahead of'}"
    moment = datetime.fromtimestamp(now, UTC)
    wanted = (moment.astimezone(ZoneInfo(zone)).utcoffset() or timedelta()) - timedelta(seconds=behind)
    others = sorted(name for name in available_timezones() if "/" in name and not name.startswith("Etc/"))
    fitting = _first_with_offset([*_BEST_KNOWN.split(), *others], wanted, moment)
    advice = f"If it writes local time, set timezone: {fitting}" if fitting else "Check the clock of its writer"
    return f"its stamps are {distance} the clock, as in {path}. {advice}"


def _first_with_offset(zones: Sequence[str], offset: timedelta, moment: datetime) -> str | None:
    return next((zone for zone in zones if moment.astimezone(ZoneInfo(zone)).utcoffset() == offset), None)
