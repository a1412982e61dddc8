"""Records to events: secrets masked, then time, level, exception, fingerprint and noise worked out."""

from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from emrlens.columns import spaced
from emrlens.dialects import Dialect
from emrlens.events import LEVEL_WORDS, LEVELS, Depth
from emrlens.parsers import access, headers, traces
from emrlens.parsers.history import typed_records
from emrlens.parsers.limits import MAX_ANALYSED_CHARACTERS
from emrlens.parsers.masks import masks_of
from emrlens.parsers.noise import noisy_rows
from emrlens.parsers.records import Records
from emrlens.parsers.secrets import mask_secrets, masked_values
from emrlens.parsers.times import dated_to_utc, stamps_in, to_utc
from emrlens.shapes import ShapedTexts

_LEVEL = pl.Enum(LEVELS)
_FOUND: dict[str, Any] = {"time": pl.Int64, "level": _LEVEL} | dict.fromkeys(
    ("host", "attempt", "fields", "exception", "fingerprint"), pl.String
)
_SYSLOG_SEVERITIES = ("FATAL", "FATAL", "FATAL", "ERROR", "WARN", "INFO", "INFO", "DEBUG")
_NUMBERED_LEVELS = dict(zip(("10", "20", "30", "40", "50", "60"), LEVELS, strict=True))  # as bunyan and pino write them
_HIGHEST_PRIORITY = 191  # of syslog
_LONGEST_TIME_STAMP = 40
_SHAPE, _TEXT = pl.col("shape"), pl.col("text")


class Events(NamedTuple):
    texts: ShapedTexts
    spans: pl.DataFrame  # a row for each shape: its `mask`, and see `headers`
    rows: pl.DataFrame  # Records' own, time (as stated), the _FOUND, and the REQUEST_KEYS if any is a request
    prose: ShapedTexts  # without requests, in which anyone can write anything


def parse_events(
    records: Records, file_times: pl.Series, columns: pl.Series | None, dialect: Dialect, depth: Depth = Depth.ALL
) -> Events:
    """`file_times` has an entry for each log, from which stamps without a year take it. `columns` is for `access`."""
    whole = mask_secrets(records.texts, records.rows["cut"])
    rows = records.rows.drop("text", strict=False).with_columns(
        **{name: pl.lit(None, kind) for name, kind in _FOUND.items()}, noise=False
    )
    if depth == Depth.TEXT:
        return Events(whole, whole.shapes.is_null().to_frame("is_json"), rows, whole)
    is_request = whole.shapes.str.contains(access.ANY_START)
    prose_shapes = pl.select(pl.when(is_request).then(pl.lit("")).otherwise(whole.shapes)).to_series()
    prose = replace(whole, shapes=spaced(prose_shapes))
    spans = headers.find_spans(prose.shapes, dialect.layouts)
    texts = prose.clipped(MAX_ANALYSED_CHARACTERS)
    shapes = spans.with_columns(shape=texts.shapes, layout=headers.own_layout_of(texts.shapes, dialect.layouts))
    rows = rows.with_columns(_times(texts, shapes, file_times.gather(rows["log"]), dialect))
    if depth == Depth.ALL:
        rows = rows.with_columns(*_header_values(texts, shapes), noise=rows["noise"].scatter(noisy_rows(texts), True))
        rows = rows.with_columns(_spread(_errors(texts, shapes, rows["level"]), rows.height))
        rows = _with_own_fields(rows, texts, shapes, dialect)
        masks = masks_of(shapes.select(headers.value_of("message", _SHAPE)).to_series())
        spans = spans.with_columns(
            mask=masks.scatter(is_request.arg_true(), access.masks_of(whole.shapes.filter(is_request)))
        )
    # A mask could hide a quote, and with it where the fields are.
    starts = is_request if whole is records.texts else records.texts.shapes.str.contains(access.ANY_START)
    rows = _with_requests(
        rows,
        access.requests_in(records.texts, starts, columns, records.rows.get_column("text", default=None)),
        dialect.zone,
        has_secrets=whole is not records.texts,
    )
    return Events(whole, spans, _with_history(rows, whole), prose)


def _with_requests(rows: pl.DataFrame, found: pl.DataFrame | None, zone: str, *, has_secrets: bool) -> pl.DataFrame:
    if found is None:
        return rows
    # A secret in a URL is one in the text too, but an agent may have been encoded there.
    found = found.with_columns(*map(masked_values, found.select("agent", *["url", "referrer"] * has_secrets)))
    found = found.with_columns(stamp=dated_to_utc(found["stamp"], zone))
    rows = rows.with_columns(found.drop("row") if found.height == rows.height else _spread(found, rows.height))
    is_other = pl.col("access_log").is_null()
    return rows.with_columns(
        pl.when(is_other).then(pl.col("exception", "fingerprint")), time=pl.coalesce("stamp", "time")
    ).drop("stamp")


def _with_own_fields(rows: pl.DataFrame, texts: ShapedTexts, shapes: pl.DataFrame, dialect: Dialect) -> pl.DataFrame:
    for number, layout in enumerate(dialect.layouts):
        if layout.extras and len(own := texts.rows_where(shapes["layout"] == number)):
            groups = texts.restore(own).str.extract_groups(layout.regex).struct.unnest()
            values = {name: pl.col(name).replace("", None) for name in layout.extras}
            values |= {"pid": pl.col("pid").cast(pl.Int64, strict=False)} if "pid" in groups.columns else {}
            found = groups.select(
                row=own, fields=pl.struct(it.alias(name) for name, it in values.items()).struct.json_encode()
            )
            rows = rows.with_columns(_spread(found, rows.height)[0].fill_null(rows["fields"]))
    return rows


def _with_history(rows: pl.DataFrame, texts: ShapedTexts) -> pl.DataFrame:
    """A record of history is an error when it says that something failed, whatever else it quotes."""
    if (found := typed_records(texts)) is None or found.is_empty():
        return rows
    found = found.with_columns(pl.col("level").cast(_LEVEL), trace=pl.col("error").str.head(MAX_ANALYSED_CHARACTERS))
    trace = pl.col("trace")
    failed = found.filter(pl.col("level") == "ERROR").with_columns(trace.fill_null(pl.col("record")))
    failed = failed.with_columns(**traces.outline(trace.str.replace_all("[1-9]", "0")), message=trace)
    groups = failed.select("row", fingerprint=traces.fingerprints(failed))
    found = found.with_columns(exception=traces.innermost_exception(trace)).join(groups, "row", how="left")
    found = found.select("row", "time", "level", "host", "attempt", "fields", "exception", "fingerprint", own=True)
    *columns, is_history = _spread(found, rows.height)
    return rows.with_columns(pl.when(is_history).then(column).otherwise(column.name) for column in columns)


def _times(texts: ShapedTexts, shapes: pl.DataFrame, file_times: pl.Series, dialect: Dialect) -> pl.Series:
    def read(is_wanted: pl.Expr, zone: str | None = None, syntax: str | None = None) -> pl.Series:
        stamp = pl.when(is_wanted, pl.col("time_length") <= _LONGEST_TIME_STAMP).then(headers.cut("time", _SHAPE))
        stamps, skip = shapes.select(stamp=stamp, skip=headers.digits_before("time").fill_null(0))
        return to_utc(stamps_in(texts, stamps, skip, file_times), zone or dialect.zone, syntax)

    own = (read(pl.col("layout") == n, it.zone, it.time_syntax) for n, it in enumerate(dialect.layouts))
    return pl.select(pl.coalesce(read(pl.col("layout").is_null()), *own)).to_series()


def _header_values(texts: ShapedTexts, shapes: pl.DataFrame) -> list[pl.Series]:
    """level, host and fields. Most shapes settle all three, and only the other rows need their text."""

    def level(text: pl.Expr) -> pl.Expr:
        word = headers.cut("level", text).str.to_uppercase()
        return word.replace_strict(LEVEL_WORDS | _NUMBERED_LEVELS, default=None, return_dtype=_LEVEL)

    has_more = pl.any_horizontal(pl.col("priority_start", "host_start", "pid_start").is_not_null())
    of_shapes = shapes.select(level=level(_SHAPE), needs_text=has_more | headers.cut("level", _SHAPE).eq_missing("00"))
    of_rows = of_shapes["level"].gather(texts.shape_numbers)
    if not of_shapes["needs_text"].any():
        return [of_rows]
    priority = headers.cut("priority", _TEXT).cast(pl.Int32)
    severity = pl.when(priority <= _HIGHEST_PRIORITY).then(priority % 8)
    pid = headers.cut("pid", _TEXT)
    detailed = _with_text(texts, shapes, texts.rows_where(of_shapes["needs_text"])).select(
        "row",
        level=pl.coalesce(level(_TEXT), pl.lit(pl.Series(_SYSLOG_SEVERITIES, dtype=_LEVEL)).gather(severity)),
        host=headers.cut("host", _TEXT),
        fields=pl.when(pid.is_not_null()).then(pl.struct(pid=pid.cast(pl.Int64, strict=False)).struct.json_encode()),
    )
    levels, *others = _spread(detailed, len(texts.digits))
    return [levels.fill_null(of_rows), *others]


def _errors(texts: ShapedTexts, shapes: pl.DataFrame, levels: pl.Series) -> pl.DataFrame:
    """row, exception and fingerprint, for the events that have either."""
    is_severe = (levels >= "ERROR").fill_null(False)
    rows = (is_severe | texts.shapes.str.contains(traces.MAY_STATE_EXCEPTION).gather(texts.shape_numbers)).arg_true()
    if rows.is_empty():
        return rows.to_frame("row")
    numbers = texts.shape_numbers.gather(rows).alias("number")
    outlines = shapes.with_row_index("number").filter(pl.col("number").is_in(numbers.implode()))
    outlines = outlines.with_columns(trace=traces.as_plain_trace(outlines["shape"], outlines["is_json"]))
    outlines = outlines.select("number", **traces.outline(pl.col("trace")))

    suspects = pl.DataFrame([rows.alias("row"), numbers, levels.gather(rows)]).join(outlines, "number")
    suspects = suspects.filter((pl.col("level") >= "ERROR") | (pl.col("chain") != ""))
    found = _with_text(texts, shapes, suspects["row"]).hstack(suspects.select("level", "chain", "frames"))
    found = found.with_columns(
        headers.value_of("message", _TEXT), trace=traces.as_plain_trace(found["text"], found["is_json"])
    )
    found = found.with_columns(exception=traces.innermost_exception(pl.col("trace")))
    level = pl.col("level")
    # An exception counts at INFO only with its frames: progress lines name the ones that were handled.
    is_error = (level >= "WARN").fill_null(True) | ((level == "INFO") & (pl.col("frames") != ""))
    errors = found.filter(is_error)
    return pl.concat(
        [
            errors.select("row", "exception", fingerprint=traces.fingerprints(errors)),
            found.filter(~is_error).select("row", "exception"),
        ],
        how="diagonal",
    )


def _with_text(texts: ShapedTexts, shapes: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    return shapes[texts.shape_numbers.gather(rows)].with_columns(row=rows, text=texts.restore(rows))


def _spread(some: pl.DataFrame, count: int) -> list[pl.Series]:
    """Columns of `count` rows, null except in the rows that `some` names."""
    if some.is_empty():
        return some.drop("row").clear(count).get_columns()
    source = pl.repeat(None, count, dtype=pl.UInt32, eager=True)
    source.scatter(some["row"], pl.int_range(some.height, dtype=pl.UInt32, eager=True))
    return [column.gather(source) for column in some.drop("row")]
