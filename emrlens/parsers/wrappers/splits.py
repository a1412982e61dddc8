"""Joining the parts of a line that a container runtime split. Other writers' lines may lie between them."""

import polars as pl

from emrlens.parsers.wrappers import containers
from emrlens.parsers.wrappers.known import WRAPPERS
from emrlens.parsers.wrappers.payloads import DATED_HEADER
from emrlens.shapes import ShapedTexts

FARTHEST_PART = 100  # lines from one part to the next
_MOST_PARTS = 1000  # of one line, so that memory stays bounded
_DOCKER = WRAPPERS.index(containers.DOCKER)
_ROW = pl.int_range(pl.len(), dtype=pl.UInt32)


def with_parts_joined(found: pl.DataFrame, payloads: ShapedTexts) -> pl.DataFrame:
    """Gives the parts of a split line the same `part_of`.

    Docker marks a part only by the lack of a newline, so a header after one is taken for the start of a line.
    """
    has_header = payloads.shapes.str.contains(DATED_HEADER).gather(payloads.shape_numbers)
    parts = found.select("group", "writer", "wrapper", "line", "last", "is_partial", row=_ROW, has_header=has_header)
    goes_on = pl.all_horizontal(
        pl.col("is_partial").shift(),
        pl.col("group") == pl.col("group").shift(),
        pl.col("writer") == pl.col("writer").shift(),
        pl.col("line") <= pl.col("last").shift() + FARTHEST_PART,
        ~(pl.col("has_header") & (pl.col("wrapper").shift() == _DOCKER)),
    ).fill_null(False)
    place = _ROW - pl.when(~goes_on).then(_ROW).forward_fill()
    first = pl.when(place % _MOST_PARTS == 0).then("row").forward_fill()
    parts = parts.sort("group", "writer", maintain_order=True).select("row", first=first).sort("row")
    return found.with_columns(part_of=(parts["first"].rank("dense") - 1).cast(pl.UInt32))


def joined_rows(found: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """A row for each whole line."""
    ends = {"last": pl.col("last").max(), "is_open": (pl.col("is_open") | pl.col("is_partial")).last()}
    values = (ends.get(name, pl.col(name).first()).alias(name) for name in columns)
    return found.group_by("part_of").agg(values).sort("part_of").drop("part_of")
