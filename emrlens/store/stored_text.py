"""The embedded store's part in a reindex: reading logs' events in the order of their lines, and erasing old text."""

import io
import json
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import polars as pl

from emrlens.parsers.secrets import masked_values
from emrlens.shapes import restore
from emrlens.store import catalog
from emrlens.store.protocol import STORED_EVENT
from emrlens.store.rewriting import Opener, rewrite
from emrlens.store.segment import Segment, stored_segments, whole
from emrlens.store.upkeep import lock_upkeep

_PAGE_BYTES = 4_000_000


def stored_events(folder: Path, generations: Sequence[int]) -> Iterator[pl.DataFrame]:
    """One log is read a segment at a time, however long it is. Several are read at once."""
    query = (
        "SELECT segment FROM json_each(?) JOIN pieces ON generation = value"
        " WHERE coalesce(first_line < replaced_from, true) ORDER BY first_line"
    )
    with closing(catalog.open_to_read(folder)) as sql:
        known = stored_segments(folder, sql)
        segments = dict.fromkeys(known[number] for [number] in sql.execute(query, [json.dumps(list(generations))]))
        for some in [list(segments)] if len(generations) > 1 and segments else [[segment] for segment in segments]:
            yield from _in_pages(pl.concat(_events_of(segment, generations) for segment in some), generations)


def _in_pages(events: pl.DataFrame, generations: Sequence[int]) -> Iterator[pl.DataFrame]:
    places = {generation: place for place, generation in enumerate(generations)}
    events, start = events.sort(pl.col("generation").replace_strict(places), "line"), 0
    page = pl.col("shape").str.len_bytes().cast(pl.Int64).cum_sum() // _PAGE_BYTES
    for size in events.select(page.rle().struct.field("len")).to_series():
        rows = events[start : (start := start + size)]
        yield rows.with_columns(restore(rows["shape"], rows["digits"])).select(STORED_EVENT)


def _events_of(segment: Segment, generations: Sequence[int]) -> pl.DataFrame:
    rows, shapes = whole([segment])
    rows = rows.filter(pl.col("generation").is_in(generations))
    kept = (column for column in STORED_EVENT if column != "text")
    return rows.select(*kept, "digits", shapes["shape"].gather(rows["shape"]))


def erase_replaced(folder: Path, opener: Opener) -> list[tuple[str, str]]:
    """Removes every trace of the events that were derived again. Returns each place that still has some, and why."""
    with lock_upkeep(folder):
        with closing(catalog.open_to_read(folder)) as sql:
            segments = stored_segments(folder, sql).values()
        for segment in segments:
            if 0 in segment.replaced_from.values():
                rewrite(folder, opener, [segment])
        shutil.rmtree(folder / catalog.DRAFTS, ignore_errors=True)
    with opener() as writer, writer.transaction() as sql:
        _mask_totals(sql)
    with opener() as writer:
        is_erased = writer.erase_retired()
    left = [] if is_erased else [(str(folder), "a search that is still running keeps the old text; run this again")]
    if any(folder.glob("damaged/*")):
        left.append((str(folder / "damaged"), "what `check` set aside is not masked again; remove it when you can"))
    return left


def _mask_totals(sql: sqlite3.Connection) -> None:
    for number, parquet in sql.execute("SELECT id, parquet FROM totals").fetchall():
        totals = pl.read_parquet(parquet)
        masked = totals.with_columns(masked_values(column) for column in totals if column.dtype == pl.String)
        if not masked.equals(totals):
            masked.write_parquet(encoded := io.BytesIO())
            sql.execute("UPDATE totals SET parquet = ? WHERE id = ?", [encoded.getvalue(), number])
