"""What the events of wrapped records take from their wrappers, and how they are kept beside the file's own lines."""

from dataclasses import replace

import polars as pl

from emrlens.columns import distinct, merged_objects, spread
from emrlens.dialects import Dialect
from emrlens.events import HOUR, Depth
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
_IN_UTC = [place for place, wrapper in enumerate(WRAPPERS) if wrapper.is_in_utc]
_OBJECTS = [place for place, wrapper in enumerate(WRAPPERS) if wrapper.keys]
_TWO_ZONES = ("UTC", "Asia/Tokyo")


def wrappers_values(inner: Inner, file_times: pl.Series, dialect: Dialect, depth: Depth) -> pl.DataFrame:
    """For each record, the `time`, `level`, `host` and `fields` of the innermost wrapper that states each.

    `zoned_time` is that of the innermost whose zone is known. The keys of an outermost JSON wrapper are not among the
    fields, since they are read from the text.
    """
    values = pl.DataFrame(schema={"time": pl.Int64, "zoned_time": pl.Int64}).clear(len(file_times))
    for number, (envelopes, spans, is_taken) in enumerate(inner.envelopes()):
        shapes = spans.with_columns(layout=pl.lit(None, pl.Int32))
        wrappers = spans["wrapper"].gather(envelopes.shape_numbers)
        in_utc, is_zoned = _in_utc(envelopes, shapes, file_times, dialect)
        is_zoned |= wrappers.is_in(_IN_UTC).fill_null(False)
        local = in_utc if dialect.zone == "UTC" else times_of(envelopes, shapes, file_times, Dialect(dialect.zone))
        own = pl.DataFrame({"time": in_utc.zip_with(is_zoned, local), "zoned_time": in_utc.set(~is_zoned, None)})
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


def _in_utc(
    texts: ShapedTexts, shapes: pl.DataFrame, file_times: pl.Series, dialect: Dialect
) -> tuple[pl.Series, pl.Series]:
    """Each stamp as if in UTC, and whether it names its zone, so that it means the same in any other."""
    own = dialect._replace(zone=_TWO_ZONES[0])
    times = times_of(texts, shapes, file_times, own)
    # One text stands for all of its shape.
    rows = times.is_not_null().arg_true()
    rows = rows.filter(texts.shape_numbers.gather(rows).is_first_distinct())
    examples = replace(texts, shape_numbers=texts.shape_numbers.gather(rows), digits=texts.digits.gather(rows))
    elsewhere = times_of(examples, shapes, file_times.gather(rows), dialect._replace(zone=_TWO_ZONES[1]))
    zoned = examples.shape_numbers.filter(elsewhere == times.gather(rows))
    return times, texts.shape_numbers.is_in(zoned.implode())


def in_wrappers_zone(
    times: pl.Series,
    zoned: pl.Series,
    texts: ShapedTexts,
    shapes: pl.DataFrame,
    file_times: pl.Series,
    dialect: Dialect,
) -> pl.Series:
    """A stamp that names no zone, and is whole quarter hours from its wrapper's, is of a zone that far away."""
    behind = zoned - times
    shift = (behind - _EARLIEST) // _QUARTER_HOUR * _QUARTER_HOUR
    is_shifted = ((shift != 0) & (behind - shift <= _LATEST)).fill_null(False)
    if not is_shifted.any():
        return times
    in_utc, is_zoned = _in_utc(texts, shapes, file_times, dialect)
    is_shifted &= ~is_zoned & ((times + shift - in_utc).abs() <= _FARTHEST_ZONE)
    return (times + shift).zip_with(is_shifted, times).alias("time")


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
