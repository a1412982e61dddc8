"""The time, level, host and process id that the headers of some texts state.

`shapes` has a row for each shape of the texts: the `shape` itself, and its spans from `headers`.
"""

import polars as pl

from emrlens.columns import spread
from emrlens.dialects import Dialect
from emrlens.events import LEVEL_WORDS, LEVELS
from emrlens.parsers import headers
from emrlens.parsers.layouts import json_lines
from emrlens.parsers.times import stamps_in, to_utc
from emrlens.shapes import ShapedTexts

LEVEL = pl.Enum(LEVELS)
_SYSLOG_SEVERITIES = ("FATAL", "FATAL", "FATAL", "ERROR", "WARN", "INFO", "INFO", "DEBUG")
_NUMBERED_LEVELS = dict(zip(("10", "20", "30", "40", "50", "60"), LEVELS, strict=True))  # as bunyan and pino write them
_LETTERED_LEVELS = {"I": "INFO", "W": "WARN", "E": "ERROR", "F": "FATAL"}  # as glog writes them
_HIGHEST_PRIORITY = 191  # of syslog
_LONGEST_TIME_STAMP = 40
_SHAPE, _TEXT = pl.col("shape"), pl.col("text")


def times_of(texts: ShapedTexts, shapes: pl.DataFrame, file_times: pl.Series, dialect: Dialect) -> pl.DataFrame:
    """The `time` of each text, whether it `is_local` (only the dialect says its zone), and whether it `is_unsure`."""

    def read(is_wanted: pl.Expr, zone: str | None = None, syntax: str | None = None) -> pl.DataFrame:
        stamp = pl.when(is_wanted, pl.col("time_length") <= _LONGEST_TIME_STAMP).then(headers.cut("time", _SHAPE))
        stamps, skip = shapes.select(stamp=stamp, skip=headers.digits_before("time").fill_null(0))
        found = to_utc(stamps_in(texts, stamps, skip, file_times), zone or dialect.zone, syntax)
        return found.with_columns(is_local=False) if zone else found

    times, is_local, is_unsure = read(pl.col("layout").is_null())
    for number, layout in enumerate(dialect.layouts):
        own = read(pl.col("layout") == number, layout.zone, layout.time_syntax)
        times, is_local = times.fill_null(own["time"]), is_local | own["is_local"]
        is_unsure |= own["is_unsure"]
    if "is_json" in shapes and shapes["is_json"].any():
        times = _with_nanoseconds(times, texts, shapes)
    return pl.DataFrame([times, is_local, is_unsure])


def _with_nanoseconds(times: pl.Series, texts: ShapedTexts, shapes: pl.DataFrame) -> pl.Series:
    """log4j 2 writes the fraction of a second as a number of its own."""
    after = _SHAPE.str.slice(pl.col("time_start") + pl.col("time_length"))
    number = pl.when("is_json").then(after).str.extract(json_lines.NANOSECONDS, 0)
    found = shapes.select(start=pl.col("time_start") + pl.col("time_length"), length=number.str.len_chars())
    if found["length"].is_null().all():
        return times
    nanoseconds = texts.sliced(found["start"].fill_null(0), found["length"].fill_null(0)).digits
    return times + nanoseconds.cast(pl.Int64, strict=False).fill_null(0) // 1000


def levels_hosts_and_fields(texts: ShapedTexts, shapes: pl.DataFrame) -> list[pl.Series]:
    """Host and fields are left out if no header has them. Most shapes settle all three without their texts."""

    def level(text: pl.Expr) -> pl.Expr:
        word = headers.cut("level", text).str.to_uppercase()
        return word.replace_strict(LEVEL_WORDS | _NUMBERED_LEVELS | _LETTERED_LEVELS, default=None, return_dtype=LEVEL)

    has_more = pl.any_horizontal(pl.col("priority_start", "host_start", "pid_start").is_not_null())
    of_shapes = shapes.select(level=level(_SHAPE), needs_text=has_more | headers.cut("level", _SHAPE).eq_missing("00"))
    of_rows = of_shapes["level"].gather(texts.shape_numbers)
    if not of_shapes["needs_text"].any():
        return [of_rows]
    priority = headers.cut("priority", _TEXT).cast(pl.Int32)
    severity = pl.when(priority <= _HIGHEST_PRIORITY).then(priority % 8)
    pid = headers.cut("pid", _TEXT)
    detailed = with_text(texts, shapes, texts.rows_where(of_shapes["needs_text"])).select(
        "row",
        level=pl.coalesce(level(_TEXT), pl.lit(pl.Series(_SYSLOG_SEVERITIES, dtype=LEVEL)).gather(severity)),
        host=headers.cut("host", _TEXT),
        fields=pl.when(pid.is_not_null()).then(pl.struct(pid=pid.cast(pl.Int64, strict=False)).struct.json_encode()),
    )
    levels, *others = spread(detailed, len(texts.digits))
    return [levels.fill_null(of_rows), *others]


def with_text(texts: ShapedTexts, shapes: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    return shapes[texts.shape_numbers.gather(rows)].with_columns(row=rows, text=texts.restore(rows))
