"""Payloads cut from their lines, with their wrappers' escapes undone."""

import polars as pl

from emrlens.columns import distinct
from emrlens.parsers.wrappers.known import WRAPPERS
from emrlens.parsers.wrappers.parts import Escapes
from emrlens.shapes import ShapedTexts


def payload_texts(lines: ShapedTexts, found: pl.DataFrame) -> tuple[ShapedTexts, pl.Series]:
    """Each line's payload, or the line itself if it has none; and whether its escapes were sound."""
    kinds = found.select("wrapper", "start", "length", number=lines.shape_numbers)
    kind = pl.col("number").cast(pl.UInt64) * 256 + pl.col("wrapper").fill_null(255)
    _, numbers = distinct(kinds.select(kind).to_series())
    kinds = kinds.filter(numbers.is_first_distinct())
    texts = ShapedTexts(lines.shapes.gather(kinds["number"]), numbers, lines.digits)
    texts = texts.sliced(kinds["start"].fill_null(0), kinds["length"])
    for place in kinds["wrapper"].drop_nulls().unique():
        if escapes := WRAPPERS[place].escapes:
            wrapped = kinds["wrapper"].eq_missing(place).extend_constant(False, len(texts.shapes) - kinds.height)
            texts = _without_escapes(texts, wrapped, escapes)
    is_sound = texts.shapes.is_not_null().gather(texts.shape_numbers)
    if not is_sound.all():
        malformed = (~is_sound).arg_true()
        texts = texts.with_rows(malformed, lines.taken(malformed))
    return texts.compacted(), is_sound


def _without_escapes(texts: ShapedTexts, is_wrapped: pl.Series, escapes: Escapes) -> ShapedTexts:
    """The shapes keep their numbers, and new ones are added for texts whose digits say what their escapes mean."""

    def undone(written: pl.Series) -> pl.Series:
        plain = written.to_frame("text").select(escapes.undo(pl.col("text"))).to_series()
        return plain.str.strip_suffix("\n").str.strip_suffix("\r").str.replace_all("\r\n", "\n", literal=True)

    numbers = is_wrapped.arg_true()
    shapes = texts.shapes.clone().scatter(numbers, undone(texts.shapes.gather(numbers)))
    plain = ShapedTexts(shapes, texts.shape_numbers, texts.digits)
    if escapes.numbered and len(rows := texts.rows_where(is_wrapped & texts.shapes.str.contains(escapes.numbered))):
        written, of_rows = distinct(texts.restore(rows))
        return plain.with_rows(rows, ShapedTexts.of(undone(written)).taken(of_rows))
    return plain
