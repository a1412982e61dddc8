"""Writing a segment. A small one has no files, which would take ten times as long: its commit carries it."""

import json
import uuid
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from emrlens.events import DAY, REQUEST_KEYS, TIME_BOUND
from emrlens.shapes import ShapedTexts
from emrlens.store.filing import sync, write_files
from emrlens.store.protocol import Piece, Written
from emrlens.store.segment import COLUMNS, digest_of

_SMALL_BYTES = 100_000
_KEPT = (*COLUMNS, TIME_BOUND, "fields", "sequence", *REQUEST_KEYS)


def write_segment(
    folder: Path, texts: ShapedTexts, spans: pl.DataFrame, rows: pl.DataFrame, is_durable: bool
) -> Written:
    """Each generation's rows are together, in the order of their lines."""
    name, streams, files = uuid.uuid4().hex, None, list[Path]()
    own = {it.name: it for it in rows.get_columns()} | {"level": rows["level"].to_physical()}
    if TIME_BOUND in own and own[TIME_BOUND].null_count() == rows.height:
        del own[TIME_BOUND]
    columns = [own[it] for it in _KEPT if it in own]
    events = pl.DataFrame([*columns, texts.shape_numbers.alias("shape"), texts.digits.alias("digits")])
    shapes = spans.hstack([texts.shapes.alias("shape")])
    if events.estimated_size() + shapes.estimated_size() <= _SMALL_BYTES:
        streams = _stream_of(events), _stream_of(shapes)
        digest = digest_of(streams)
    else:
        files = write_files(str(folder / name), events, shapes)
        for path in (*files, folder) if is_durable else ():
            sync(path)
        digest = digest_of(map(Path.read_bytes, files))
    first, last = cast(int, rows["time"].min()), cast(int, rows["time"].max())
    days = [first // DAY] if first // DAY == last // DAY else (rows["time"] // DAY).unique().sort().to_list()
    about = (rows.height, first, last, "url" in own, spans["is_json"].any(), digest, json.dumps(days))
    sequences = rows.select(first=pl.min("sequence"), last=pl.max("sequence")).row(0) if "sequence" in own else None
    return Written(
        name,
        *about,
        has_tally=bool(files[2:]),
        has_time_bounds=TIME_BOUND in own,
        streams=streams,
        pieces=_pieces(rows),
        sequences=sequences,
    )


def _pieces(rows: pl.DataFrame) -> list[Piece]:
    generations, lines = rows["generation"].to_numpy(), rows["line"].to_numpy()
    lasts = np.append(np.flatnonzero(generations[1:] != generations[:-1]), rows.height - 1)
    firsts = np.append(0, lasts[:-1] + 1)
    return list(map(Piece, generations[firsts].tolist(), lines[firsts].tolist(), lines[lasts].tolist()))


def _stream_of(part: pl.DataFrame) -> bytes:
    """Newer types share buffers, which can still hold a secret that was masked."""
    return part.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue()
