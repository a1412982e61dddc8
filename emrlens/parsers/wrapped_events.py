"""What the events of wrapped records take from their wrappers, and how they are kept beside the file's own lines."""

import polars as pl

from emrlens.columns import distinct, merged_objects, spread
from emrlens.dialects import Dialect
from emrlens.events import HOUR, MINUTE, Depth
from emrlens.parsers.header_values import levels_hosts_and_fields, times_of
from emrlens.parsers.headers import INNER, INNER_DIGITS
from emrlens.parsers.secrets import masked_values
from emrlens.parsers.times import SECOND
from emrlens.parsers.wrappers.inner import Inner
from emrlens.parsers.wrappers.known import WRAPPERS
from emrlens.shapes import ShapedTexts

_QUARTER_HOUR = HOUR // 4
_FARTHEST_ZONE = 14 * HOUR
_EARLIEST, _LATEST = -2 * SECOND, 30 * SECOND  # that a wrapper stamps a line, from when the line stamped itself
_FARTHEST_BARE_STAMP = 10 * MINUTE  # from its wrapper's time, which allows for output that was buffered
_IN_UTC = [place for place, wrapper in enumerate(WRAPPERS) if wrapper.is_in_utc]
_OBJECTS = [place for place, wrapper in enumerate(WRAPPERS) if wrapper.keys]


def wrappers_values(inner: Inner, file_times: pl.Series, dialect: Dialect, depth: Depth) -> pl.DataFrame:
    """For each record, the `time`, `level`, `host` and `fields` of the innermost wrapper that states each.

    `zoned_time` is that of the innermost whose zone is known. The keys of an outermost JSON wrapper are not among the
    fields, since they are read from the text.
    """
    values = pl.DataFrame(schema={"time": pl.Int64, "zoned_time": pl.Int64}).clear(len(file_times))
    for number, (envelopes, spans, is_taken) in enumerate(inner.envelopes()):
        shapes = spans.with_columns(layout=pl.lit(None, pl.Int32))
        wrappers = spans["wrapper"].gather(envelopes.shape_numbers)
        file_times = values["time"].fill_null(file_times)  # A stamp without a year takes that of its wrapper.
        own = times_of(envelopes, shapes, file_times, Dialect(dialect.zone))
        if (is_in_utc := wrappers.is_in(_IN_UTC).fill_null(False)).any():
            in_utc = times_of(envelopes, shapes, file_times, Dialect())["time"]
            own = own.with_columns(in_utc.zip_with(is_in_utc, own["time"]), pl.col("is_local") & ~is_in_utc)
        own = own.select("time", zoned_time=pl.when(~pl.col("is_local")).then("time"))
        if depth == Depth.ALL:
            own = own.hstack(levels_hosts_and_fields(envelopes, shapes))
            if "fields" in own:  # a JSON wrapper has its process id among its own keys
                own = own.with_columns(pl.when(~wrappers.is_in(_OBJECTS)).then("fields"))
            if number and len(rows := wrappers.is_in(_OBJECTS).arg_true()):
                objects = pl.DataFrame({"row": rows, "fields": masked_values(envelopes.restore(rows))})
                [fields] = spread(objects, own.height)
                own = own.with_columns(fields.fill_null(own["fields"]) if "fields" in own else fields)
        own = own.select(pl.when(is_taken).then(pl.all()))
        values = values.with_columns(_inside(values[new.name], new) if new.name in values else new for new in own)
    return values


def _inside(outer: pl.Series, inner: pl.Series) -> pl.Series:
    return merged_objects(outer, inner) if inner.name == "fields" else inner.fill_null(outer)


def in_wrappers_zone(times: pl.DataFrame, zoned: pl.Series, zone: str) -> pl.DataFrame:
    """A local time that is whole quarter hours from its wrapper's is of a zone that far from `zone`."""
    time = pl.col("time")
    shift = (pl.lit(zoned) - time - _EARLIEST) // _QUARTER_HOUR * _QUARTER_HOUR
    as_written = time.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone).dt.replace_time_zone(None)
    is_explained = pl.all_horizontal(
        "is_local",
        pl.lit(zoned) - time - shift <= _LATEST,
        (time + shift - as_written.cast(pl.Int64)).abs() <= _FARTHEST_ZONE,
    ).fill_null(False)
    return times.with_columns(
        time=pl.when(is_explained).then(time + shift).otherwise(time), is_local=pl.col("is_local") & ~is_explained
    )


def rows_with_printed_dates(
    texts: ShapedTexts, shapes: pl.DataFrame, times: pl.Series, wrappers_times: pl.Series
) -> pl.Series:
    """The wrapped rows that merely start with a date, as those of a listing do.

    Their header is only a time, and it is far from the wrapper's or is all that they say.
    """
    others = pl.col("layout", *(f"{field}_start" for field in ("level", "priority", "logger", "thread", "host")))
    is_bare, is_empty = shapes.select(
        is_bare=pl.all_horizontal(others.is_null()) & ~pl.col("is_json") & pl.col("time_start").is_not_null(),
        is_empty=pl.col("message_start") >= pl.col("shape").str.len_chars(),
    )[texts.shape_numbers]
    is_far = ((times - wrappers_times).abs() > _FARTHEST_BARE_STAMP).fill_null(True)
    return (is_bare & wrappers_times.is_not_null() & (is_far | is_empty)).arg_true()


def without_headers(
    texts: ShapedTexts, spans: pl.DataFrame, rows: pl.Series
) -> tuple[pl.Series, pl.Series, pl.DataFrame]:
    """Gives these rows copies of their shapes that have no header, since other rows may have the same shapes.

    Returns the old number of each shape, the new number of each row's shape, and the spans.
    """
    copied, numbers = distinct(texts.shape_numbers.gather(rows))
    blank = spans.clear(len(copied)).with_columns(message_start=pl.lit(0, pl.UInt32), is_json=False)
    return (
        pl.int_range(spans.height, dtype=pl.UInt32, eager=True).append(copied),
        texts.shape_numbers.clone().scatter(rows, numbers + spans.height),
        pl.concat([spans, blank]),
    )


def beside_files_lines(
    said: ShapedTexts, spans: pl.DataFrame, rows: pl.DataFrame, wrapped_rows: pl.Series, written: ShapedTexts
) -> tuple[ShapedTexts, pl.DataFrame, pl.DataFrame]:
    """The texts, spans and rows as they are stored. `said` has the inner texts, which `spans` describes.

    The texts are the file's lines. A wrapped one's inner shape goes beside its spans, and its inner digits in its row.
    """
    texts = said.with_rows(wrapped_rows, written)
    pairs = texts.shape_numbers.cast(pl.UInt64) * len(said.shapes) + said.shape_numbers
    pairs, numbers = distinct(pairs)
    outer, inner = pairs // len(said.shapes), pairs % len(said.shapes)
    inner_shapes = said.shapes.gather(inner).set(outer < len(said.shapes), None)
    [digits] = spread(pl.DataFrame({"row": wrapped_rows, INNER_DIGITS: said.digits.gather(wrapped_rows)}), rows.height)
    return (
        ShapedTexts(texts.shapes.gather(outer), numbers, texts.digits),
        spans[inner].with_columns(inner_shapes.alias(INNER)),
        rows.with_columns(digits),
    )
