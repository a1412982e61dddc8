"""A segment as files: NAME.events.parquet has a row for each event, and NAME.shapes.parquet the distinct shapes.

A large one adds NAME.tally.parquet, which holds counts.
"""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from emrlens.columns import distinct
from emrlens.events import LEVELS, TIME_BOUND
from emrlens.query.plans import counted
from emrlens.store.segment import Segment, files_of

_WORTH_A_TALLY = 4  # events to a shape
_COST_OF_A_FILE = 5000  # in shapes
_IDS = ("0000000000_0000", "_00_000000")  # in the shapes of any of Hadoop's ids, and of a container's
_ROW_GROUP_EVENTS = 1 << 16
_REPETITIVE = ["generation", "level", "host", "attempt", "fields", "exception", "fingerprint", "sequence"]
_REPETITIVE += ["access_log", "site", "method", "status", "agent", "referrer", TIME_BOUND]
_SHARED_BY = 2  # with fewer events to a shape, as among requests or UUIDs, there is too much to compress well
_RISING = dict.fromkeys(("line", "time"), "DELTA_BINARY_PACKED")


def write_files(stem: str, events: pl.DataFrame, shapes: pl.DataFrame) -> list[Path]:
    parts, shapes = _in_kinds(events, shapes)
    tally = _tally_of(pl.concat(parts, rechunk=False), shapes["mask"])
    files = files_of(stem, has_tally=tally is not None)
    _write(
        files[0],
        parts,
        compression_level=1,
        use_dictionary=_REPETITIVE,
        column_encoding=_RISING,
        write_statistics=["level", "time", "line", "fingerprint", "shape", "generation"],
    )
    _write(
        files[1],
        [shapes],
        compression_level=1 if shapes.height * _SHARED_BY > events.height else 3,
        use_dictionary=shapes.drop("shape").columns,
        write_statistics=False,
    )
    if tally is not None:
        _write(
            files[2], [tally], compression_level=1, use_dictionary=["mask", "level", "interval"], write_statistics=False
        )
    return files


def _in_kinds(events: pl.DataFrame, shapes: pl.DataFrame) -> tuple[list[pl.DataFrame], pl.DataFrame]:
    """What people look for most goes in row groups of its own, so that statistics rule out the rest.

    That is alarming events, and those with ids, whose shapes are given the highest numbers.
    """
    of_shapes = shapes.select(kind=pl.sum_horizontal(pl.col("shape").str.contains(it, literal=True) for it in _IDS))
    order = of_shapes.with_row_index("number").sort("kind", maintain_order=True)["number"]
    kinds = of_shapes["kind"].gather(events["shape"])
    alarming = events["fingerprint"].is_not_null() | (events["level"] >= LEVELS.index("WARN")).fill_null(False)
    events = events.with_columns(shape=order.arg_sort().gather(events["shape"]))
    others = (events.filter(~alarming & (kinds == kind)) for kind in range(len(_IDS) + 1))
    return [events.filter(alarming), *others], shapes[order]


def _tally_of(events: pl.DataFrame, masks_of_shapes: pl.Series) -> pl.DataFrame | None:
    """Its examples are rows. None where counting the events takes little longer than reading it would."""
    if events.height < _WORTH_A_TALLY * (len(masks_of_shapes) + _COST_OF_A_FILE):
        return None
    masks, numbers = distinct(masks_of_shapes)
    rows = events.select("level", "time", mask=numbers.gather(events["shape"])).with_row_index("event")
    tally = counted(rows, Segment.tallied)
    return tally.with_columns(mask=masks.gather(tally["mask"]))


def _write(path: Path, parts: Iterable[pl.DataFrame], **options: object) -> None:
    tables = [part.to_arrow(compat_level=pl.CompatLevel.newest()) for part in parts if part.height]
    # A column that is declared to have no nulls is written faster.
    schema = pa.schema(it.with_nullable(any(table[it.name].null_count for table in tables)) for it in tables[0].schema)
    with (
        open(path, "xb", opener=partial(os.open, mode=0o600)) as file,
        pq.ParquetWriter(file, schema, compression="zstd", store_schema=False, **options) as writer,
    ):
        for table in tables:
            writer.write_table(pa.table(table.columns, schema=schema), _ROW_GROUP_EVENTS)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
