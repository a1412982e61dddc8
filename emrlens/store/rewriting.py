"""Putting one new segment, or none, in the place of several, while others read and write the store.

The new one is drafted without the writer's lock. The old ones are retired, and outlive the snapshots that read them.
"""

import shutil
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import polars as pl

from emrlens.events import TIME_BOUND
from emrlens.shapes import ShapedTexts
from emrlens.store import catalog
from emrlens.store.filing import sync
from emrlens.store.logs import note_pruned
from emrlens.store.protocol import Written
from emrlens.store.segment import Segment, whole
from emrlens.store.sink import write_segment
from emrlens.store.writer import EmbeddedWriter, add_segment, retire_segments

Opener = Callable[[], AbstractContextManager[EmbeddedWriter]]


def surely_before(time: int) -> pl.Expr:
    """A record whose time was guessed may have been written as late as its bound."""
    return pl.max_horizontal("time", TIME_BOUND) < time


def rewrite(
    folder: Path, opener: Opener, segments: Sequence[Segment], before: int | None = None, totals: bytes | None = None
) -> None:
    """Leaves out the events before a time, as pruned, and keeps their totals. The caller holds the lock of upkeep."""
    drafts = folder / catalog.DRAFTS
    shutil.rmtree(drafts, ignore_errors=True)
    drafts.mkdir(0o700)
    texts, spans, rows = _joined(segments)
    is_kept = rows.select(pl.repeat(True, pl.len()) if before is None else ~surely_before(before)).to_series()
    kept, pruned = rows.filter(is_kept), rows.filter(~is_kept).group_by("generation").agg(pl.col("line").max())
    written = write_segment(drafts, *texts.filtered(is_kept, spans), kept, is_durable=True) if kept.height else None
    with opener() as writer, writer.transaction() as sql:
        if written:
            for draft in drafts.iterdir():
                draft.rename(folder / catalog.SEGMENTS / draft.name)
            sync(folder / catalog.SEGMENTS)
            _add_in_place_of(sql, written, segments)
        note_pruned(sql, pruned.rows(), time.time_ns() // 1000)
        retire(sql, segments, totals)


def drop(opener: Opener, segments: Sequence[Segment], totals: bytes | None) -> None:
    """As pruned."""
    query = (
        "SELECT generation, min(last_line, coalesce(replaced_from - 1, last_line)) FROM pieces"
        " WHERE segment = ? AND coalesce(first_line < replaced_from, true)"
    )
    with opener() as writer, writer.transaction() as sql:
        for segment in segments:
            note_pruned(sql, sql.execute(query, [segment.id]).fetchall(), time.time_ns() // 1000)
        retire(sql, segments, totals)


def _joined(segments: Sequence[Segment]) -> tuple[ShapedTexts, pl.DataFrame, pl.DataFrame]:
    rows, spans = whole(segments)
    rows = rows.sort("generation", "line")
    return ShapedTexts(spans["shape"], rows["shape"], rows["digits"]), spans.drop("shape"), rows


def _add_in_place_of(sql: sqlite3.Connection, written: Written, segments: Sequence[Segment]) -> None:
    """Commits that came while it was being drafted may have replaced some of its events."""
    first, last = min(it.first_sequence for it in segments), max(it.last_sequence for it in segments)
    number = add_segment(sql, written, first, last)
    query = "SELECT generation, replaced_from FROM pieces WHERE segment = ? AND replaced_from IS NOT NULL"
    sql.executemany(
        "UPDATE pieces SET replaced_from = min(?3, coalesce(replaced_from, ?3)) WHERE segment = ?1 AND generation = ?2",
        [
            (number, generation, line)
            for segment in segments
            for generation, line in sql.execute(query, [segment.id])
            if segment.replaced_from.get(generation) != line
        ],
    )


def retire(sql: sqlite3.Connection, segments: Sequence[Segment], totals: bytes | None) -> None:
    sql.executemany("INSERT INTO totals VALUES (NULL, ?)", [[totals]] if totals else [])
    retire_segments(sql, [segment.id for segment in segments])
