"""Time stamps to UTC. A stamp's shape says which of its digits are the year, the month and so on."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from emrlens.events import DAY, HOUR
from emrlens.parsers.layouts.parts import MONTH
from emrlens.parsers.zone_names import REGION, ZONE_NAME, is_ambiguous, is_known_region, minutes_ahead_of_utc
from emrlens.shapes import ShapedTexts

Numbers = NDArray[np.int64]

SECOND = 1_000_000
# A stamp without a year may be this far ahead of its file's time, through zones and unset clocks.
_AHEAD_OF_FILE = 2 * DAY

_OUT_OF_ORDER = 60 * SECOND  # as far as threads write their lines out of order
_CLOCK = r"(?P<hour>00?):(?P<minute>00):(?P<second>00)(?:[.,](?P<fraction>0{1,6})0*)?"
_HALF = "(?:[ \u202f]?(?P<half>[APap])\\.?[Mm]\\.?)?"
_ZONE = (
    r"(?: ?(?P<utc>Z|UTC|GMT))?(?: ?(?P<sign>[+-])(?P<zone_hours>00?)(?::?(?P<zone_minutes>00))?)?"
    rf"(?: ?(?P<zone_name>{ZONE_NAME})| UTC| (?P<region>{REGION})|\[[A-Za-z_/]+\])?"
)
_MAY_BE_A_NUMBER = re.compile(" [+-]00$")  # as in "10:00:00 -12 degrees"
_NAMED_MONTH = f"(?P<month_name>{MONTH})"
_SYNTAXES = tuple(
    map(
        re.compile,
        (
            rf"(?P<year>0000)[-/](?P<month>00)[-/](?P<day>00)(?:,? |T){_CLOCK}{_HALF}{_ZONE}",
            rf"(?P<year>00)/(?P<month>00)/(?P<day>00) {_CLOCK}{_HALF}{_ZONE}",
            rf"(?P<year>0000)?(?P<month>00)(?P<day>00) {_CLOCK}",  # glog
            r"(?P<year>00)(?P<month>00)(?P<day>00) (?P<hour>00)(?P<minute>00)(?P<second>00)",
            rf"(?P<day>00?)/{_NAMED_MONTH}/(?P<year>0000)[ :]{_CLOCK}{_HALF}{_ZONE}",
            rf"{_NAMED_MONTH} (?P<day>00?), (?P<year>0000) {_CLOCK}{_HALF}{_ZONE}",
            rf"(?:... )?{_NAMED_MONTH} +(?P<day>00?) {_CLOCK}{_HALF}{_ZONE}(?: (?P<year>0000))?",
            r"(?P<epoch>0{10})(?:(?:\.|(?=(?:000)+$))(?P<fraction>0{1,6})0*)?",
        ),
    )
)
_MONTH_NAMES = MONTH.strip("(?:)").split("|")


class Stamps(NamedTuple):
    """The time stamps of some records."""

    shapes: pl.Series  # an Enum, null where a record has no stamp
    digits: NDArray[np.uint8]  # the records' digits, back to back
    starts: Numbers  # where each stamp's digits start among them
    file_times: Numbers


def stamps_in(texts: ShapedTexts, stamps: pl.Series, digits_before: pl.Series, file_times: pl.Series) -> Stamps:
    """Given for each shape its stamp, and how many digits come before that."""
    digits = texts.digits.to_arrow(compat_level=pl.CompatLevel.oldest())  # as large_string
    _, offsets, data = digits.buffers()
    starts = np.frombuffer(offsets, np.int64, len(digits)) + digits_before.gather(texts.shape_numbers).to_numpy()
    of_rows = stamps.cast(pl.Enum(stamps.drop_nulls().unique())).gather(texts.shape_numbers)
    return Stamps(of_rows, np.frombuffer(data, np.uint8), starts, file_times.to_numpy())


def dated_to_utc(stamps: pl.Series, zone: str) -> pl.Series:
    """Of stamps that stand alone, and state their year."""
    texts = ShapedTexts.of(distinct := stamps.drop_nulls().unique())
    zeros = pl.zeros(len(distinct), pl.Int64, eager=True)
    times = to_utc(stamps_in(texts, texts.shapes, zeros, zeros), zone)["time"]
    return stamps.replace_strict(distinct, times, default=None, return_dtype=pl.Int64).cast(pl.Int64)


def to_utc(stamps: Stamps, zone: str, own_syntax: str | None = None) -> pl.DataFrame:
    """`time` is in microseconds since 1970, or null. A stamp `is_local` if it names no zone, and is read in `zone`.

    It `is_unsure` if its zone's abbreviation has several meanings, or its offset may be the start of its message.
    """
    syntaxes = (re.compile(own_syntax),) if own_syntax else _SYNTAXES
    times = np.zeros(len(stamps.starts), np.int64)
    valid, local, unsure = np.zeros((3, len(times)), np.bool_)
    numbered = stamps.shapes.to_frame("shape").with_row_index("row").drop_nulls()
    for (shape,), group in numbered.group_by("shape"):
        if stamp := next(filter(None, (syntax.fullmatch(shape) for syntax in syntaxes)), None):
            rows = group["row"].to_numpy()
            number = _reader(stamp, stamps.digits, stamps.starts[rows])
            times[rows], valid[rows] = _read(stamp, number, stamps.file_times[rows], zone)
            local[rows] = not any(stamp.groupdict().get(part) for part in ("utc", "sign", "zone_name", "epoch"))
            if (name := stamp.groupdict().get("zone_name")) and not stamp.groupdict().get("sign"):
                unsure[rows] = is_ambiguous(name, zone)
            elif (region := stamp.groupdict().get("region")) and local[rows[0]] and is_known_region(region):
                times[rows], local[rows] = _from_zone(pl.Series(times[rows] * valid[rows]), region), False
            elif _MAY_BE_A_NUMBER.search(shape):
                unsure[rows] = True
    if zone != "UTC" and (local := local & valid).any():
        times[local] = _from_zone(pl.Series(times[local]), zone)
    time = pl.when(pl.Series(valid)).then(pl.Series(times))
    return pl.select(time=time, is_local=pl.Series(local & valid), is_unsure=pl.Series(unsure))


def _reader(stamp: re.Match[str], digits: NDArray[np.uint8], starts: Numbers) -> Callable[[str], Numbers]:
    def number(part: str) -> Numbers:
        value = np.zeros(len(starts), np.int64)
        if written := stamp.groupdict().get(part):
            first = stamp.string.count("0", 0, stamp.start(part))
            for place in range(first, first + len(written)):
                value *= 10
                value += digits[place:].take(starts) & 15
        return value

    return number


def _read(
    stamp: re.Match[str], number: Callable[[str], Numbers], file_times: Numbers, zone: str
) -> tuple[Numbers, NDArray[np.bool_]]:
    parts = stamp.groupdict()
    fraction = number("fraction") * 10 ** (6 - len(parts.get("fraction") or ""))
    if parts.get("epoch"):
        return number("epoch") * SECOND + fraction, np.ones(len(fraction), np.bool_)
    hour, minute, second, day = number("hour"), number("minute"), number("second"), number("day")
    if half := parts.get("half"):
        hour = np.where(hour > 12, hour, hour % 12 + 12 * (half in "Pp"))
    month = number("month") + (_MONTH_NAMES.index(name) + 1 if (name := parts.get("month_name")) else 0)
    ahead = (number("zone_hours") * 60 + number("zone_minutes")) * (-1 if parts.get("sign") == "-" else 1)
    if parts.get("zone_name") and not parts.get("sign"):
        ahead += minutes_ahead_of_utc(parts["zone_name"], zone)
    clock = ((hour * 60 + minute - ahead) * 60 + second) * SECOND + fraction
    if year := parts.get("year"):
        midnight, valid = _midnight(number("year") + (2000 if len(year) == 2 else 0), month, day)
    else:
        midnight, valid = _latest_midnight(month, day, file_times + _AHEAD_OF_FILE - clock)
    return midnight + clock, valid & (hour < 24) & (minute < 60) & (second <= 60)


_MONTH_STARTS = np.arange("1970-01", "2300-02", dtype="datetime64[M]").astype("datetime64[us]").astype(np.int64)


def _midnight(year: Numbers, month: Numbers, day: Numbers) -> tuple[Numbers, NDArray[np.bool_]]:
    months = (year - 1970) * 12 + month - 1
    midnight = _MONTH_STARTS.take(months, mode="clip") + (day - 1) * DAY
    in_month = (day > 0) & (midnight < _MONTH_STARTS.take(months + 1, mode="clip"))
    return midnight, in_month & (month > 0) & (month <= 12)


def _latest_midnight(month: Numbers, day: Numbers, limit: Numbers) -> tuple[Numbers, NDArray[np.bool_]]:
    year = 1970 + (np.searchsorted(_MONTH_STARTS, limit, side="right") - 1) // 12
    latest, found = np.zeros_like(limit), np.zeros(len(limit), np.bool_)
    for back in range(5):  # as far as the last 29 February
        midnight, valid = _midnight(year - back, month, day)
        latest = np.where(found, latest, midnight)
        found |= valid & (midnight <= limit)
        if found.all():
            break
    return latest, found


def _from_zone(times: pl.Series, zone: str) -> Numbers:
    def converted(local: pl.Series) -> pl.Series:
        zoned = local.cast(pl.Datetime("us")).dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        return zoned.cast(pl.Int64)

    # A time that the clocks skipped was written by one that had not been put forward yet.
    return converted(times).fill_null(converted(times - 2 * HOUR) + 2 * HOUR).to_numpy()


def in_the_right_hour(rows: pl.DataFrame, earlier: pl.Series, zone: str) -> pl.Series:
    """Where clocks go back, an hour occurs twice. A log is in the second once its `time` has stepped back in the first.

    `earlier` has, for each row, the last time that its `log` stated before these rows.
    """
    local = rows["time"].cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone).dt.replace_time_zone(None)
    second = local.dt.replace_time_zone(zone, ambiguous="latest").cast(pl.Int64)
    if not (second > rows["time"]).any():
        return rows["time"]
    time, is_twice = pl.col("time"), (second > rows["time"]).fill_null(False)
    before = pl.coalesce(time.forward_fill().shift().over("log"), earlier)
    rows = rows.with_columns(
        has_stepped=is_twice & (time < before - _OUT_OF_ORDER).fill_null(False), day=local.dt.date()
    )
    return rows.select(
        time=pl.when(is_twice, pl.col("has_stepped").cum_max().over("log", "day")).then(second).otherwise(time)
    )["time"]
