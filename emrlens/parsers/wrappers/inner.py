"""Records to their inner texts."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from emrlens.events import BLANKS
from emrlens.parsers.wrappers.layers import BLANK, EVERY_LAYER, Layer, combined, unwrap
from emrlens.shapes import ShapedTexts

BLANK_END = f"\n[\n{BLANKS}]*$"


class Inner(NamedTuple):
    texts: ShapedTexts  # one for each record. A record with no wrapped line is its own inner text
    lines: (
        pl.DataFrame
    )  # as `unwrap` gave them, in the order of the inner texts, with their `row` there and their `size`
    line_texts: ShapedTexts  # of those lines, by `row`
    layers: list[Layer]

    def has_any(self, column: str) -> pl.Series:
        """For each record, whether this is true of any of its lines."""
        found = pl.repeat(False, len(self.texts.digits), eager=True)
        return found.scatter(self.lines.filter(column)["group"], True)

    def envelopes(self) -> Iterator[tuple[ShapedTexts, pl.DataFrame, pl.Series]]:
        """For each layer from the outermost: the envelope of each record's first line, their spans, and which count."""
        rows = self.lines.filter(pl.col("group").is_first_distinct())["line"]
        for layer in self.layers:
            envelopes = layer.envelopes
            firsts = ShapedTexts(envelopes.shapes, envelopes.shape_numbers.gather(rows), envelopes.digits.gather(rows))
            yield firsts, layer.spans, layer.rows["wrapper"].gather(rows).is_not_null()
            rows = layer.rows["part_of"].gather(rows)


def inner_of(records: ShapedTexts, contexts: pl.Series) -> Inner | None:
    """None if no record is wrapped. The lines of other writers that a record took in come after its own."""
    lines, groups = records.lines()
    if not (unwrapped := unwrap(lines, groups, contexts, are_records=True)):
        return None
    texts = unwrapped.texts
    of_shapes = pl.DataFrame(
        {
            "size": texts.shapes.str.len_chars(),
            "breaks": texts.shapes.str.count_matches("\n", literal=True),
            "is_blank": texts.shapes.str.contains(BLANK),
        }
    )
    rows = unwrapped.rows.with_row_index("row").hstack(of_shapes[texts.shape_numbers])
    rows = _by_writer(rows, len(unwrapped.layers))
    joined = texts.taken(rows["row"]).joined(rows["group"], "\n")
    shapes = joined.shapes.str.replace(BLANK_END, "")
    return Inner(ShapedTexts(shapes, joined.shape_numbers, joined.digits).compacted(), rows, texts, unwrapped.layers)


def _by_writer(rows: pl.DataFrame, layers: int) -> pl.DataFrame:
    """A line that lacks a wrapper goes on from the line before it, and so has its writer."""
    group, writer = pl.col("group"), pl.col("writer")
    if not rows.select(((group == group.shift()) & (writer != writer.shift())).any()).item():
        return rows
    rows = rows.with_columns(writer=group.cast(pl.UInt64))
    for depth in range(layers):
        own = pl.when(pl.col("context") & (1 << depth) != 0).then(f"writer_{depth}")
        rows = rows.with_columns(own=own.forward_fill().backward_fill().over("writer"))
        rows = rows.with_columns(writer=combined("writer", "own"))
    return rows.sort(pl.col("row").min().over("writer"), maintain_order=True)


def inner_texts(texts: pl.Series) -> pl.DataFrame:
    """For each stored text, the inner `text` and the `lines` that its rows came from, counted from the first line.

    The text is null where nothing is wrapped.
    """
    inner = inner_of(ShapedTexts.of(texts), pl.repeat(EVERY_LAYER, len(texts), dtype=pl.UInt8, eager=True))
    if not inner:
        return pl.DataFrame(
            {"text": texts.clear(len(texts)), "lines": pl.Series([], dtype=pl.List(pl.UInt32)).clear(len(texts))}
        )
    below = (pl.col("line") - pl.col("line").min().over("group")).repeat_by(pl.col("breaks") + 1)
    lines = (
        inner.lines.select("group", lines=below).explode("lines").group_by("group", maintain_order=True).agg("lines")
    )
    return lines.select("lines", text=inner.texts.restore(slice(None)).set(~inner.has_any("is_wrapped"), None))
