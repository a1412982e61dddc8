"""Records to events: unwrapped and masked, then time, level, exception, fingerprint and noise worked out."""

from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from emrlens.columns import merged_objects, spaced, spread
from emrlens.dialects import Dialect
from emrlens.events import Depth
from emrlens.parsers import access, headers, traces
from emrlens.parsers.header_values import LEVEL, levels_hosts_and_fields, times_of, with_text
from emrlens.parsers.history import typed_records
from emrlens.parsers.layouts import json_lines, logfmt
from emrlens.parsers.limits import MAX_ANALYSED_CHARACTERS
from emrlens.parsers.masks import masks_of
from emrlens.parsers.noise import noisy_rows
from emrlens.parsers.records import Records
from emrlens.parsers.secrets import mask_secrets, masked_values
from emrlens.parsers.times import dated_to_utc
from emrlens.parsers.wrapped_events import (
    beside_files_lines,
    in_wrappers_zone,
    rows_with_printed_dates,
    without_headers,
    wrappers_values,
)
from emrlens.parsers.wrappers.masking import mask_wrapped
from emrlens.shapes import ShapedTexts

_FOUND: dict[str, Any] = {"time": pl.Int64, "level": LEVEL} | dict.fromkeys(
    ("host", "attempt", "fields", "exception", "fingerprint"), pl.String
)
_SHAPE, _TEXT = pl.col("shape"), pl.col("text")


class Events(NamedTuple):
    texts: ShapedTexts  # the lines of the file
    # A row for each shape: its `mask`, and see `headers`. Where a record is wrapped, they describe its INNER shape.
    spans: pl.DataFrame
    # Records' own, time (as stated), is_local and is_unsure, the _FOUND,
    # and for such records the REQUEST_KEYS and INNER_DIGITS.
    rows: pl.DataFrame
    prose: ShapedTexts  # inner texts, without requests, in which anyone can write anything


class _Wrappers(NamedTuple):
    rows: pl.Series  # that are wrapped
    written: ShapedTexts  # their lines in the file, masked
    values: pl.DataFrame  # that they state, for every row


def parse_events(
    records: Records, file_times: pl.Series, columns: pl.Series | None, dialect: Dialect, depth: Depth = Depth.ALL
) -> Events:
    """`file_times` has an entry for each log, from which stamps without a year take it. `columns` is for `access`."""
    file_times = file_times.gather(records.rows["log"])
    records, wrappers = _unwrapped(records, file_times, dialect, depth)
    events = _parse(records, file_times, columns, dialect, depth, wrappers.values if wrappers else pl.DataFrame())
    if not wrappers:
        return events
    return Events(*beside_files_lines(*events[:3], wrappers.rows, wrappers.written), events.prose)


def _unwrapped(
    records: Records, file_times: pl.Series, dialect: Dialect, depth: Depth
) -> tuple[Records, _Wrappers | None]:
    """The records with their inner texts in place of the wrapped ones."""
    if "context" not in records.rows:
        return records, None
    contexts, rows = records.rows["context"], records.rows.drop("context")
    places = contexts.is_not_null().arg_true()
    found = None
    if len(places):
        found = mask_wrapped(records.texts.taken(places).compacted(), contexts[places], rows["cut"][places])
    if not found:
        return Records(records.texts, rows), None
    written, inner = found
    own = inner.has_any("is_wrapped").arg_true()
    values = wrappers_values(inner, file_times[places], dialect, depth).with_columns(row=places)
    texts = records.texts.with_rows(places, inner.texts).compacted()
    wrappers = _Wrappers(places[own], written.taken(own), pl.DataFrame(spread(values, rows.height)))
    return Records(texts, rows.drop("text", strict=False)), wrappers


def _parse(
    records: Records,
    file_times: pl.Series,
    columns: pl.Series | None,
    dialect: Dialect,
    depth: Depth,
    of_wrappers: pl.DataFrame,
) -> Events:
    """A record takes from `of_wrappers` what it does not state itself."""
    whole = mask_secrets(records.texts, records.rows["cut"])
    rows = records.rows.drop("text", strict=False).with_columns(
        **{name: pl.lit(None, kind) for name, kind in _FOUND.items()}, noise=False
    )
    if depth == Depth.TEXT:
        return Events(whole, whole.shapes.is_null().to_frame("is_json"), rows, whole)
    is_request = whole.shapes.str.contains(access.ANY_START)
    has_secrets = whole is not records.texts
    # A mask could hide a quote, and with it where the fields are.
    starts = records.texts.shapes.str.contains(access.ANY_START) if has_secrets else is_request
    prose_shapes = pl.select(pl.when(is_request).then(pl.lit("")).otherwise(whole.shapes)).to_series()
    prose = replace(whole, shapes=spaced(prose_shapes))
    spans = headers.find_spans(prose.shapes, dialect.layouts)
    texts = prose.clipped(MAX_ANALYSED_CHARACTERS)
    shapes = spans.with_columns(shape=texts.shapes, layout=headers.own_layout_of(texts.shapes, dialect.layouts))
    # A stamp without a year takes that of its wrapper.
    times = times_of(
        texts, shapes, of_wrappers["time"].fill_null(file_times) if of_wrappers.width else file_times, dialect
    )
    if of_wrappers.width:
        times = in_wrappers_zone(times, of_wrappers["zoned_time"], dialect.zone)
        if len(printed := rows_with_printed_dates(texts, shapes, times["time"], of_wrappers["time"])):
            old, numbers, spans = without_headers(texts, spans, printed)
            whole, prose, texts = (ShapedTexts(it.shapes[old], numbers, it.digits) for it in (whole, prose, texts))
            is_request, shapes = is_request[old], spans.hstack(shapes.select("shape", "layout")[old])
            times = pl.DataFrame(it.scatter(printed, None if it.name == "time" else False) for it in times)
    rows = rows.with_columns(*times)
    if depth == Depth.ALL:
        noise = rows["noise"].scatter(noisy_rows(texts), True)
        rows = rows.with_columns(*levels_hosts_and_fields(texts, shapes), noise=noise)
        levels = rows["level"]
        if "level" in of_wrappers:  # a wrapper's level can make a line an error, but cannot make a trace harmless
            levels = levels.fill_null(of_wrappers["level"].set(of_wrappers["level"] < "ERROR", None))
        rows = rows.with_columns(spread(_errors(texts, shapes, levels), rows.height))
        rows = _with_logfmt_fields(_with_own_fields(rows, texts, shapes, dialect), texts, shapes)
        masks = masks_of(shapes.select(headers.value_of("message", _SHAPE)).to_series())
        spans = spans.with_columns(
            mask=masks.scatter(is_request.arg_true(), access.masks_of(whole.shapes.filter(is_request)))
        )
    rows = _with_requests(
        rows,
        access.requests_in(records.texts, starts, columns, records.rows.get_column("text", default=None)),
        dialect.zone,
        has_secrets=has_secrets,
    )
    return Events(whole, spans, _with_wrappers_values(_with_history(rows, whole), of_wrappers), prose)


def _with_wrappers_values(rows: pl.DataFrame, values: pl.DataFrame) -> pl.DataFrame:
    stated = [rows[name].fill_null(values[name]) for name in ("time", "level", "host") if name in values]
    if "fields" in values:
        stated.append(merged_objects(values["fields"], rows["fields"]))
    return rows.with_columns(stated) if stated else rows


def _with_logfmt_fields(rows: pl.DataFrame, texts: ShapedTexts, shapes: pl.DataFrame) -> pl.DataFrame:
    is_logfmt = shapes["is_json"] & ~shapes["shape"].str.contains(json_lines.OBJECT_START)
    if not is_logfmt.any():
        return rows
    own = texts.rows_where(is_logfmt)
    lines = texts.taken(own).compacted()
    first_lines = lines.sliced(lines.shapes.str.len_chars() * 0, lines.shapes.str.extract("^[^\n]*", 0).str.len_chars())
    fields = replace(first_lines, shapes=logfmt.as_json(first_lines.shapes)).restore(slice(None))
    return rows.with_columns(rows["fields"].clone().scatter(own, fields))


def _with_requests(rows: pl.DataFrame, found: pl.DataFrame | None, zone: str, *, has_secrets: bool) -> pl.DataFrame:
    if found is None:
        return rows
    # A secret in a URL is one in the text too, but an agent may have been encoded there.
    found = found.with_columns(*map(masked_values, found.select("agent", *["url", "referrer"] * has_secrets)))
    found = found.with_columns(stamp=dated_to_utc(found["stamp"], zone))
    rows = rows.with_columns(found.drop("row") if found.height == rows.height else spread(found, rows.height))
    is_other = pl.col("access_log").is_null() | (pl.col("access_log") == "json")  # such a record has its own level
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
            rows = rows.with_columns(spread(found, rows.height)[0].fill_null(rows["fields"]))
    return rows


def _with_history(rows: pl.DataFrame, texts: ShapedTexts) -> pl.DataFrame:
    """A record of history is an error when it says that something failed, whatever else it quotes."""
    if (found := typed_records(texts)) is None or found.is_empty():
        return rows
    found = found.with_columns(pl.col("level").cast(LEVEL), trace=pl.col("error").str.head(MAX_ANALYSED_CHARACTERS))
    trace = pl.col("trace")
    failed = found.filter(pl.col("level") == "ERROR").with_columns(trace.fill_null(pl.col("record")))
    failed = failed.with_columns(**traces.outline(trace.str.replace_all("[1-9]", "0")), message=trace)
    groups = failed.select("row", fingerprint=traces.fingerprints(failed))
    found = found.with_columns(exception=traces.innermost_exception(trace)).join(groups, "row", how="left")
    found = found.select("row", "time", "level", "host", "attempt", "fields", "exception", "fingerprint", own=True)
    *columns, is_history = spread(found, rows.height)
    return rows.with_columns(pl.when(is_history).then(column).otherwise(column.name) for column in columns)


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
    found = with_text(texts, shapes, suspects["row"]).hstack(suspects.select("level", "chain", "frames"))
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
