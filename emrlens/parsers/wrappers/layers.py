"""Lines to the lines inside them, one wrapper at a time. Lines that a container runtime split are joined on the way."""

from typing import NamedTuple

import polars as pl

from emrlens.columns import distinct
from emrlens.events import BLANKS
from emrlens.parsers import headers
from emrlens.parsers.wrappers import cloudwatch
from emrlens.parsers.wrappers.escapes import payload_texts
from emrlens.parsers.wrappers.indents import with_indents
from emrlens.parsers.wrappers.known import MOST_LAYERS, WRAPPERS
from emrlens.parsers.wrappers.parts import CSV_ESCAPES
from emrlens.parsers.wrappers.payloads import envelope_spans, find_payloads, no_payloads
from emrlens.parsers.wrappers.splits import joined_rows, with_parts_joined
from emrlens.shapes import ShapedTexts

BLANK = f"^[\n{BLANKS}]*$"
# A line's context is what the lines before it decide about it. It has this bit, and one for each layer taken off.
_IN_CELL = 1 << MOST_LAYERS
EVERY_LAYER = _IN_CELL - 1
_QUOTED_CELL = WRAPPERS.index(cloudwatch.QUOTED_CELL)
_STRIPPING = [place for place, wrapper in enumerate(WRAPPERS) if wrapper.strips_indents]
_WITH_OWN_HEADER = [place for place, wrapper in enumerate(WRAPPERS) if wrapper.has_own_header]
_GROUP, _WRAPPER, _ROW = pl.col("group"), pl.col("wrapper"), pl.int_range(pl.len(), dtype=pl.UInt32)
_STARTS_GROUP = _GROUP.ne_missing(_GROUP.shift())


class Layer(NamedTuple):
    texts: ShapedTexts  # the lines, with this wrapper on
    # For each line: its `wrapper`, or null; the `start` and `length` of its payload as written; that payload's `size`
    # without escapes; and the row of the next layer that it is `part_of`.
    rows: pl.DataFrame
    envelopes: ShapedTexts  # the lines without their payloads
    spans: pl.DataFrame  # of the wrapper's own fields, for each shape of an envelope


class Unwrapped(NamedTuple):
    texts: ShapedTexts  # the inner lines
    # For each inner line: its `group`; the first `line` and the `last` that it was made from; its `context`; whether it
    # `is_wrapped`, and `is_open` (its next part is missing); the `indent` that was added to it; a hash of its `writer`;
    # and for each layer N a hash `writer_N`, which is null where no wrapper fits.
    rows: pl.DataFrame
    layers: list[Layer]


def unwrap(
    lines: ShapedTexts,
    groups: pl.Series,
    contexts: pl.Series,
    *,
    are_records: bool = False,
    is_bare: pl.Series | None = None,
) -> Unwrapped | None:
    """None if no line is wrapped. Each group of lines is a record or a piece of a log, and has its first's context.

    `is_bare` marks the shapes that are to be left as they are.
    """
    rows, layers = None, list[Layer]()
    while len(layers) < MOST_LAYERS:
        payloads = find_payloads(lines.shapes)
        if payloads is not None and is_bare is not None and is_bare.any():
            is_left = is_bare if not layers else lines.shapes.is_in(layers[0].texts.shapes.filter(is_bare).implode())
            payloads = payloads.select(pl.when(~is_left).then(pl.all()))
        bits = 1 << len(layers) | (0 if layers else _IN_CELL)
        if not ((payloads is not None and payloads["is_certain"].any()) or (contexts & bits != 0).any()):
            break
        rows = _first_rows(groups, contexts) if rows is None else rows
        if not (peeled := _peel(lines, rows, payloads, len(layers), are_records=are_records)):
            break
        lines, rows, layer = peeled
        layers.append(layer)
    if rows is None or not layers:
        return None
    lines, indents = with_indents(lines, rows)
    return Unwrapped(lines, rows.with_columns(indent=indents), layers)


def _first_rows(groups: pl.Series, contexts: pl.Series) -> pl.DataFrame:
    return groups.to_frame("group").with_columns(
        line=_ROW,
        last=_ROW,
        given=pl.when(_STARTS_GROUP).then(contexts.gather(groups)).otherwise(0).cast(pl.UInt8),
        context=pl.lit(0, pl.UInt8),
        writer=pl.lit(0, pl.UInt64),
        is_wrapped=False,
        is_open=False,
        is_stripped=False,
    )


def _peel(
    lines: ShapedTexts, rows: pl.DataFrame, payloads: pl.DataFrame | None, depth: int, *, are_records: bool
) -> tuple[ShapedTexts, pl.DataFrame, Layer] | None:
    """Takes one wrapper off each line that has one."""
    payloads = no_payloads(len(lines.shapes)) if payloads is None else payloads
    envelopes, spans = _envelopes(lines, payloads)
    found = payloads.with_columns(is_blank=lines.shapes.str.contains(BLANK))[lines.shape_numbers]
    own_writer = f"writer_{depth}"
    found = rows.hstack(found).with_columns(_writers(envelopes, spans).alias(own_writer))
    found = _with_cut_lines_writers(found, own_writer)
    found = found.with_columns(is_taken=_is_taken(own_writer, depth, are_records=are_records))
    found = found.with_columns(pl.col("context") | pl.col("is_taken").cast(pl.UInt8) * (1 << depth))
    if not depth:
        found = _with_rests_of_cells(found, lines)
    if not found["is_taken"].any():
        return None
    is_taken = pl.col("is_taken")
    found = found.with_columns(pl.when(is_taken).then(pl.col("wrapper", "start", "length")))
    inner, is_sound = payload_texts(lines, found)
    found = found.with_columns(
        pl.when(is_sound).then(pl.col("wrapper", "start", "length")), is_taken=is_taken & is_sound
    )
    found = found.with_columns(
        writer=pl.when(is_taken).then(combined("writer", own_writer)).otherwise("writer"),
        is_wrapped=pl.col("is_wrapped") | is_taken,
        is_partial=is_taken & pl.col("is_partial"),
        is_stripped=pl.col("is_stripped") | _WRAPPER.is_in(_STRIPPING).fill_null(False),
        size=inner.shapes.str.len_chars().gather(inner.shape_numbers),
        part_of=_ROW,
    )
    kept = [*rows.columns, own_writer]
    if found["is_partial"].any():
        found = with_parts_joined(found, inner)
        inner, next_rows = inner.joined(found["part_of"], ""), joined_rows(found, kept)
    else:
        next_rows = found.select(kept)
    return (
        inner,
        next_rows,
        Layer(lines, found.select("wrapper", "start", "length", "size", "part_of"), envelopes, spans),
    )


def combined(one: str, other: str) -> pl.Expr:
    """A hash of two columns of hashes."""
    return (pl.col(one).hash(1) ^ pl.col(other).fill_null(0)).hash(2)


def _envelopes(lines: ShapedTexts, payloads: pl.DataFrame) -> tuple[ShapedTexts, pl.DataFrame]:
    start, end = payloads["start"].fill_null(0), payloads["start"] + payloads["length"]
    before = lines.sliced(start * 0, start)
    after = lines.sliced(end.fill_null(lines.shapes.str.len_chars()), None)
    kinds, numbers = distinct(
        pl.select(pl.struct(shape=before.shapes + after.shapes, wrapper=payloads["wrapper"])).to_series()
    )
    shapes, wrappers = kinds.struct.unnest()
    envelopes = ShapedTexts(shapes, numbers.gather(lines.shape_numbers), before.digits + after.digits)
    return envelopes, envelope_spans(shapes, wrappers)


def _writers(envelopes: ShapedTexts, spans: pl.DataFrame) -> pl.Series:
    """A hash of the fields that tell a wrapper's writers apart, for each line that a wrapper fits."""
    of_shapes, of_digits = pl.repeat("", spans.height, eager=True), []
    used = [(place, WRAPPERS[place].writer) for place in spans["wrapper"].drop_nulls().unique()]
    for field in sorted({field for _, fields in used for field in fields}):
        counts = _WRAPPER.is_in([place for place, fields in used if field in fields])
        value = spans.select(pl.when(counts).then(headers.cut(field, pl.col("shape"))).fill_null("")).to_series()
        of_shapes += value
        if value.str.contains("0", literal=True).any():
            digits = envelopes.sliced(spans[f"{field}_start"].fill_null(0), value.str.len_chars()).digits
            of_digits.append(digits)
    hashes = of_shapes.hash().set(spans["wrapper"].is_null(), None).gather(envelopes.shape_numbers)
    digits_hash = pl.concat_str(of_digits).hash(1) if of_digits else pl.lit("").hash(1)
    return pl.select(pl.lit(hashes) ^ digits_hash).to_series()


def _with_cut_lines_writers(found: pl.DataFrame, writer: str) -> pl.DataFrame:
    """A JSON line that is still being written may not name its stream yet, and may hold the rest of a secret."""
    if not (found["is_unclosed"].any() and found["is_partial"].any()):
        return found
    awaited = pl.when("is_partial").then(writer).forward_fill().over("group")
    is_cut = pl.col("is_unclosed") & (_WRAPPER != _QUOTED_CELL)
    return found.with_columns(pl.coalesce(pl.when(is_cut).then(awaited), writer).alias(writer))


def _is_taken(writer: str, depth: int, *, are_records: bool) -> pl.Expr:
    """A wrapper that is not certain is taken off from a certain line onwards, for as long as the writer is the same."""
    fits = _WRAPPER.is_not_null()
    is_given = pl.col("given") & (1 << depth) != 0
    if are_records:
        is_alone = _STARTS_GROUP & _GROUP.ne_missing(_GROUP.shift(-1))
        is_given &= ~(is_alone & _WRAPPER.is_in(_WITH_OWN_HEADER))
    whole_writer = pl.when(fits).then(combined("writer", writer)).when(~pl.col("is_blank")).then(0).forward_fill()
    is_new_writer = _STARTS_GROUP | whole_writer.ne_missing(whole_writer.shift())
    decided = pl.when(fits & (pl.col("is_certain") | is_given)).then(True).when(is_new_writer).then(False)
    return fits & decided.forward_fill()


def _with_rests_of_cells(found: pl.DataFrame, lines: ShapedTexts) -> pl.DataFrame:
    """A quoted cell of a CSV file goes on over the lines of its message, up to its closing quote."""
    is_cell = _WRAPPER.eq_missing(_QUOTED_CELL)
    is_given = pl.col("given") & _IN_CELL != 0
    if not found.select(((is_cell & pl.col("is_unclosed")) | is_given).any()).item():
        return found
    after = lines.shapes.str.replace(f"^{CSV_ESCAPES.body}", "").str.len_chars()
    closes, length = (
        column.gather(lines.shape_numbers) for column in (after > 0, lines.shapes.str.len_chars() - after)
    )
    stays_open = pl.when(is_cell).then("is_unclosed").when(closes).then(False).when(_STARTS_GROUP).then(is_given)
    in_cell = ~is_cell & pl.when(_STARTS_GROUP).then(is_given).otherwise(stays_open.forward_fill().shift())
    values: dict[str, int | pl.Series | pl.Expr] = {
        "wrapper": _QUOTED_CELL,
        "start": 0,
        "length": length,
        "is_taken": True,
        "is_partial": False,
        "context": _IN_CELL,
        "writer_0": pl.when(is_cell).then("writer_0").forward_fill(),
    }
    return found.with_columns(
        pl.when(in_cell).then(value).otherwise(name).cast(found[name].dtype).alias(name)
        for name, value in values.items()
    )
