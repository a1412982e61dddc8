"""Bytes to records: a line with its stack trace or other continuation lines."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from emrlens.columns import as_text
from emrlens.events import Position
from emrlens.parsers.boundaries import find_boundaries
from emrlens.parsers.line_kinds import Classifier
from emrlens.parsers.wrappers.grouping import Batch, find_wrapped_boundaries, may_be_wrapped, splitter_states
from emrlens.parsers.wrappers.inner import BLANK_END
from emrlens.shapes import Bytes, ShapedTexts, split


class Piece(NamedTuple):
    """Consecutive bytes of a log. Only at the log's end may they stop within a line."""

    log: int
    data: bytes
    start: Position
    is_closed: bool = False  # whatever follows it starts a new record

    def end(self) -> Position:
        offset, line = self.start.offset + len(self.data), self.start.line + self.data.count(b"\n")
        return self.start._replace(offset=offset, line=line, state=0)


class Records(NamedTuple):
    texts: ShapedTexts
    rows: pl.DataFrame
    """log, line, settled (more bytes cannot change it), and cut (it ends within a line).

    Among requests, each of which would have to be restored, also the unmasked `text`.
    Among wrapped records, also the `context` that unwrapping needs, which is null for the others.
    """


def split_records(pieces: Sequence[Piece], classifier: Classifier) -> tuple[Records, list[Position]]:
    """The records of non-empty pieces, and where to resume each piece. Times and columns are left as they were."""
    is_cut = np.array([not piece.data.endswith(b"\n") for piece in pieces])
    data = b"".join(part for piece, cut in zip(pieces, is_cut, strict=True) for part in (piece.data, b"\n" * int(cut)))
    shape, digits, _, offsets = parts = split(data)
    byte_edges = np.append(0, np.cumsum(is_cut + [len(piece.data) for piece in pieces])).astype(np.int32)
    edges = np.searchsorted(offsets, byte_edges)

    line_shapes, line_numbers = _distinct(shape, offsets)
    lines = classifier.classify(pl.Series(line_shapes), line_numbers)
    states, complete, wrapped = [piece.start.state for piece in pieces], edges[1:] - is_cut, None
    if may_be_wrapped(pl.Series(line_shapes), states):
        line_digits = pl.Series(_slices(digits, parts.digits_before(offsets), pa.string()))
        of_lines = ShapedTexts(pl.Series(line_shapes), pl.Series(line_numbers, dtype=pl.UInt32), line_digits)
        wrapped = find_wrapped_boundaries(Batch(of_lines, offsets, edges, states, complete), classifier)
    found = wrapped.boundaries if wrapped else find_boundaries(lines, offsets, edges, splitter_states(states), complete)

    first_lines = np.append(found.starts, edges[-1]).astype(np.int32)
    starts = offsets[first_lines]
    whole = _as_records(_slices(np.frombuffer(data, np.uint8), starts, pa.binary())) if lines.are_requests else None
    del data
    # Records have one shape if their lines do, and the lines' numbers are far fewer bytes to compare.
    distinct, numbers = _distinct(line_numbers.view(np.uint8), first_lines * line_numbers.itemsize)
    examples = np.empty(len(distinct), np.uint32)
    examples[numbers] = np.arange(len(numbers), dtype=np.uint32)
    texts = ShapedTexts(
        _as_records(_slices(shape, starts, pa.binary()).take(pl.Series(examples).to_arrow())),
        pl.Series(numbers, dtype=pl.UInt32),
        pl.Series(_slices(digits, parts.digits_before(starts), pa.string())),
    )

    piece_of = np.searchsorted(edges, found.starts, side="right") - 1
    line_shift = np.array([piece.start.line for piece in pieces]) - edges[:-1]
    is_closed = np.array([piece.is_closed for piece in pieces])
    ends_piece = np.diff(piece_of, append=-1) != 0
    rows = pl.DataFrame(
        {
            "log": np.array([piece.log for piece in pieces], np.uint32)[piece_of],
            "line": found.starts + line_shift[piece_of],
            "settled": is_closed[piece_of] | (found.starts < found.resume_lines[piece_of]),
            "cut": ends_piece & is_cut[piece_of],
        }
    )
    rows = rows.with_columns(context=wrapped.contexts) if wrapped else rows
    resumes = zip(
        pieces,
        (offsets[found.resume_lines] - byte_edges[:-1]).tolist(),
        (found.resume_lines + line_shift).tolist(),
        found.resume_states.tolist(),
        strict=True,
    )
    return Records(texts, rows if whole is None else rows.with_columns(text=whole)), [
        piece.end()
        if piece.is_closed
        else piece.start._replace(offset=piece.start.offset + used, line=line, state=state)
        for piece, used, line, state in resumes
    ]


def concatenate(batches: Sequence[Records]) -> Records:
    shifts = np.cumsum([0, *(len(batch.texts.shapes) for batch in batches)]).tolist()
    texts = ShapedTexts(
        pl.concat([batch.texts.shapes for batch in batches]),
        pl.concat(
            [batch.texts.shape_numbers + shift for batch, shift in zip(batches, shifts, strict=False)], rechunk=True
        ),
        pl.concat([batch.texts.digits for batch in batches], rechunk=True),
    )
    return Records(texts.compacted(), pl.concat([batch.rows for batch in batches], how="diagonal", rechunk=True))


def head(records: Records, count: int) -> Records:
    shapes, numbers, digits = records.texts.shapes, records.texts.shape_numbers, records.texts.digits
    return Records(ShapedTexts(shapes, numbers.head(count), digits.head(count)), records.rows.head(count))


def _slices(data: Bytes, offsets: NDArray[np.int32], kind: pa.DataType) -> pa.Array:
    return pa.Array.from_buffers(kind, len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def _distinct(data: Bytes, offsets: NDArray[np.int32]) -> tuple[pa.Array, NDArray[np.int32]]:
    """The distinct slices, and the number of each slice's."""
    encoded = _slices(data, offsets, pa.binary()).dictionary_encode()
    return encoded.dictionary, pl.Series(encoded.indices).to_numpy()  # pyarrow's would import pandas


def _as_records(slices: pa.Array) -> pl.Series:
    """Without the blank lines that follow them."""
    texts = as_text(pl.Series(slices))
    if len(rows := texts.str.contains(BLANK_END).arg_true()):
        texts.scatter(rows, texts[rows].str.replace(BLANK_END, ""))
    return texts
