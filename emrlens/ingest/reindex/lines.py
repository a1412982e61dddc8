"""Stored events as the lines of their logs. Blank lines stand for those that were blank, or have been pruned."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import polars as pl

from emrlens.columns import as_lines

_GENERATION, _LINE, _TEXT, _BEFORE, _PAUSE = map(pl.col, ("generation", "line", "text", "before", "follows_a_pause"))


class Block(NamedTuple):
    generation: int
    first_line: int  # of its first event
    data: bytes  # it goes on from the generation's previous block
    follows_a_pause: bool


def as_blocks(pages: Iterable[pl.DataFrame]) -> Iterator[Block]:
    """Takes `generation`, `line`, `text` and `follows_a_pause`, with each generation's rows together and in order."""
    last_generation, last_line = -1, 0
    for page in pages:
        page = page.select(_GENERATION, _LINE, _TEXT, _PAUSE, end=_LINE + _TEXT.str.count_matches("\n", literal=True))
        carried = pl.when(last_generation == _GENERATION).then(last_line)
        reached = pl.max_horizontal(pl.col("end").cum_max().shift().over("generation"), carried)
        page = page.with_columns(before=reached.fill_null(_LINE - 1))
        last_generation, last_line = page["generation"][-1], max(page["end"][-1], page["before"][-1])
        page = _in_place(page)
        data, start = as_lines(page["text"]), 0
        sizes = page.group_by("generation", _PAUSE.cum_sum().alias("pauses"), maintain_order=True).agg(
            _LINE.first(), _PAUSE.first(), size=(_TEXT.str.len_bytes() + 1).sum()
        )
        for generation, _, line, follows_a_pause, size in sizes.iter_rows():
            yield Block(generation, line, data[start : (start := start + size)], follows_a_pause)


def _in_place(page: pl.DataFrame) -> pl.DataFrame:
    """Puts blank lines before each text that follows a gap, and removes any lines that came before.

    Events overlap on a search cluster whose reindex was cut short.
    """
    page = page.filter(pl.col("end") > _BEFORE).with_columns(gap=_LINE - _BEFORE - 1)
    if (rows := (page["gap"] != 0).arg_true()).is_empty():
        return page
    gap = pl.col("gap")
    padded = pl.lit("").str.pad_start(gap.clip(0), "\n") + _TEXT
    trimmed = pl.when(gap < 0).then(_TEXT).str.split("\n").list.slice(-gap).list.join("\n")
    return page.with_columns(
        page["text"].clone().scatter(rows, page[rows].select(pl.coalesce(trimmed, padded)).to_series())
    )
