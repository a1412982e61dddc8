"""Writing a segment: NAME.shapes.parquet holds the distinct shapes, NAME.events.parquet a row for each event.

A large one adds NAME.tally.parquet. A small one has no files, which would take ten times as long to write and to read.
Its commit carries it.
"""

import json
import os
import uuid
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from emrlens.columns import distinct
from emrlens.events import DAY, LEVELS, REQUEST_KEYS
from emrlens.query.plans import counted
from emrlens.shapes import ShapedTexts
from emrlens.store.protocol import Piece, Written
from emrlens.store.segment import COLUMNS, Segment, digest_of, files_of

_SMALL_BYTES = 100_000
_WORTH_A_TALLY, _COST_OF_A_FILE = 4, 5000  # events to a shape; and as a number of shapes
_KEPT = (*COLUMNS, "fields", "sequence", *REQUEST_KEYS)
_ROW_GROUP_EVENTS = 1 << 16
_REPETITIVE = ["generation", "level", "host", "attempt", "fields", "exception", "fingerprint", "sequence"]
_REPETITIVE += ["access_log", "site", "method", "status", "agent", "referrer"]
_SHARED_BY = 2  # with fewer events to a shape, as among requests or UUIDs, there is too much to compress well
_RISING = dict.fromkeys(("line", "time"), "DELTA_BINARY_PACKED")


def write_segment(
    folder: Path, texts: ShapedTexts, spans: pl.DataFrame, rows: pl.DataFrame, is_durable: bool
) -> Written:
    """Each generation's rows are together, in the order of their lines."""
    name, streams, files = uuid.uuid4().hex, None, list[Path]()
    own = {it.name: it for it in rows.get_columns()} | {"level": rows["level"].to_physical()}
    columns = [own[it] for it in _KEPT if it in own]
    events = pl.DataFrame([*columns, texts.shape_numbers.alias("shape"), texts.digits.alias("digits")])
    shapes = spans.hstack([texts.shapes.alias("shape")])
    if events.estimated_size() + shapes.estimated_size() <= _SMALL_BYTES:
        streams = _stream_of(events), _stream_of(shapes)
        digest = digest_of(streams)
    else:
        files = _write_files(str(folder / name), events, shapes)
        for path in (*files, folder) if is_durable else ():
            sync(path)
        digest = digest_of(map(Path.read_bytes, files))
    first, last = cast(int, rows["time"].min()), cast(int, rows["time"].max())
    days = [first // DAY] if first // DAY == last // DAY else (rows["time"] // DAY).unique().sort().to_list()
    about = (rows.height, first, last, "url" in own, spans["is_json"].any(), digest, json.dumps(days))
    return Written(name, *about, has_tally=bool(files[2:]), streams=streams, pieces=_pieces(rows))


def _pieces(rows: pl.DataFrame) -> list[Piece]:
    generations, lines = rows["generation"].to_numpy(), rows["line"].to_numpy()
    lasts = np.append(np.flatnonzero(generations[1:] != generations[:-1]), rows.height - 1)
    firsts = np.append(0, lasts[:-1] + 1)
    return list(map(Piece, generations[firsts].tolist(), lines[firsts].tolist(), lines[lasts].tolist()))


def _stream_of(part: pl.DataFrame) -> bytes:
    """Newer types share buffers, which can still hold a secret that was masked."""
    return part.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue()


def _write_files(stem: str, events: pl.DataFrame, shapes: pl.DataFrame) -> list[Path]:
    # What people look for most goes in row groups of its own, so that statistics rule out the rest.
    alarming = events["fingerprint"].is_not_null() | (events["level"] >= LEVELS.index("WARN")).fill_null(False)
    parts = events.filter(alarming), events.filter(~alarming)
    tally = _tally_of(pl.concat(parts, rechunk=False), shapes["mask"])
    files = files_of(stem, has_tally=tally is not None)
    _write(
        files[0],
        parts,
        compression_level=1,
        use_dictionary=_REPETITIVE,
        column_encoding=_RISING,
        write_statistics=["level", "time", "line", "fingerprint"],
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
