"""Which lines start a record, where some are wrapped.

The inner lines are split as a bare log's would be, except that a line of another writer starts a record. A record is
consecutive lines of its file, so one whose split line, trace or secret goes on after others' lines takes those in.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from emrlens.columns import as_text
from emrlens.parsers.boundaries import Boundaries, State, find_boundaries
from emrlens.parsers.limits import MAX_LOOSE_LINES
from emrlens.parsers.line_kinds import Classifier, Kind, Lines
from emrlens.parsers.shape_memory import ShapeMemory, Traits
from emrlens.parsers.wrappers.layers import Unwrapped, unwrap
from emrlens.parsers.wrappers.payloads import find_payloads
from emrlens.parsers.wrappers.secret_gaps import with_secrets_ties
from emrlens.parsers.wrappers.splits import FARTHEST_PART
from emrlens.shapes import ShapedTexts

Places = NDArray[np.intp]

_CONTEXT_SHIFT = 4  # a position's state holds the splitter's state, and above it the next line's context
_LONGEST_INTERRUPTION = 20  # lines of other writers within a trace
_CONTINUING = [Kind.JAVA_FRAME, Kind.PYTHON_FRAME, Kind.LINK, Kind.INDENTED]
_EXCEPTIONS = [Kind.EXCEPTION, Kind.WORDY_EXCEPTION]
_OF_TRACES = [*_CONTINUING, *_EXCEPTIONS, Kind.UNCAUGHT, Kind.TRACEBACK]
_ALARMING = r"^[EFW]0000 |(?i-u:\b(?:WARN|WARNING|ERROR|SEVERE|FATAL|CRITICAL)\b)"
_HEADER_CHARACTERS = 200
_BUILT_IN = Classifier()
_LINE, _KIND, _GROUP = pl.col("line"), pl.col("kind"), pl.col("group")


class Batch(NamedTuple):
    """The lines of some pieces of logs. See `find_boundaries` for the last four."""

    lines: ShapedTexts  # the shapes are bytes, with their line ends
    offsets: NDArray[np.int32]
    edges: Places
    states: list[int]
    complete: Places


class Wrapped(NamedTuple):
    boundaries: Boundaries
    contexts: pl.Series  # for each record that has a wrapped line, the context of its first; null for the rest


def _mark_wrapped(shapes: pl.Series) -> Traits:
    if (payloads := find_payloads(as_text(shapes))) is None:
        return np.zeros((len(shapes), 1), np.uint8)
    return payloads.select(pl.col("is_certain").fill_null(False).cast(pl.UInt8)).to_numpy()


_IS_WRAPPED = ShapeMemory(_mark_wrapped, 1)  # This is all that an ordinary log pays for wrappers.


def may_be_wrapped(shapes: pl.Series, states: Sequence[int]) -> bool:
    """A quick look at the distinct shapes of some lines, which are bytes with their line ends."""
    return splitter_states(states) != states or bool(_IS_WRAPPED.traits_of(shapes).any())


def find_wrapped_boundaries(batch: Batch, classifier: Classifier) -> Wrapped | None:
    """None if no line is wrapped."""
    if not (unwrapped := _unwrap(batch, classifier)):
        return None
    texts, rows, _ = unwrapped
    # The last shape is blank. It stands for each line that is part of an earlier one, or is taken in by a record.
    first_lines = texts.shapes.str.replace(r"(?s)\n.*", "").append(pl.Series([""]))
    shapes = (first_lines + "\n").cast(pl.Binary)
    complete = _before_unfinished_lines(rows, batch.complete)
    is_between_parts = (pl.col("last").cum_max().shift() >= _LINE).fill_null(False)
    rows = rows.with_columns(shape=texts.shape_numbers, is_between_parts=is_between_parts)
    rows = _with_kinds(rows, first_lines, shapes, classifier)
    shown = with_secrets_ties(rows.filter(_KIND != Kind.BLANK), shapes, classifier)
    of_secrets = _before_unfinished_secrets(shown, complete)
    rows, shown = (each.filter(~pl.col("is_between_parts")) for each in (rows, shown))
    shown, complete = _without_interruptions(shown, complete)
    shown, complete = shown.filter(~pl.col("is_within_secret")), np.minimum(complete, of_secrets)

    numbers = np.full(len(batch.offsets) - 1, len(shapes) - 1, np.int32)
    numbers[shown["line"].to_numpy()] = shown["shape"].to_numpy()
    lines = _with_lone_blanks(classifier.classify(shapes, numbers), rows)
    lines.announced[np.searchsorted(lines.places, shown.filter("is_tied")["line"].to_numpy())] = True
    changes = shown.filter(_is_of_another_writer(len(unwrapped.layers)), ~pl.col("is_tied"))["line"].to_numpy()
    found = _boundaries(lines, batch, changes, complete)

    contexts, is_wrapped = np.zeros((2, len(numbers) + 1), np.int64)
    contexts[unwrapped.rows["line"].to_numpy()] = unwrapped.rows["context"].to_numpy()
    is_wrapped[unwrapped.rows["line"].to_numpy()] = unwrapped.rows["is_wrapped"].to_numpy()
    has_moved = found.resume_lines > batch.edges[:-1]
    states = np.where(has_moved, found.resume_states | contexts[found.resume_lines] << _CONTEXT_SHIFT, batch.states)
    has_wrapped = (
        pl.Series(np.add.reduceat(is_wrapped, found.starts) > 0)
        if len(found.starts)
        else pl.Series([], dtype=pl.Boolean)
    )
    of_records = pl.Series(contexts[found.starts], dtype=pl.UInt8).set(~has_wrapped, None)
    return Wrapped(found._replace(resume_states=states), of_records)


def splitter_states(states: Sequence[int]) -> list[int]:
    """Without the contexts that are kept with them."""
    return [state & ((1 << _CONTEXT_SHIFT) - 1) for state in states]


def _unwrap(batch: Batch, classifier: Classifier) -> Unwrapped | None:
    written, numbers = batch.lines.shapes, batch.lines.shape_numbers
    lines = ShapedTexts(as_text(written), numbers, batch.lines.digits)
    pieces = pl.Series(np.repeat(np.arange(len(batch.states), dtype=np.uint32), np.diff(batch.edges)))
    contexts = pl.Series([state >> _CONTEXT_SHIFT for state in batch.states], dtype=pl.UInt8)
    # A user's layout is tried before everything else, and is the only thing that two classifiers differ in.
    is_own = pl.Series(_kinds_of(written, classifier) != _kinds_of(written, _BUILT_IN))
    return unwrap(lines, pieces, contexts, is_bare=is_own)


def _kinds_of(shapes: pl.Series, classifier: Classifier) -> NDArray[np.uint8]:
    lines = classifier.classify(shapes, np.arange(len(shapes), dtype=np.int32))
    kinds = np.zeros(len(shapes), np.uint8)
    kinds[lines.places] = lines.kind
    return kinds


def _with_kinds(rows: pl.DataFrame, texts: pl.Series, shapes: pl.Series, classifier: Classifier) -> pl.DataFrame:
    """Adds `kind`, and `is_trouble` for the lines of traces and for alarming headers."""
    kinds = pl.Series(_kinds_of(shapes, classifier))
    is_alarming = kinds.is_in([Kind.HEADER, Kind.OPEN_HEADER]) & texts.str.head(_HEADER_CHARACTERS).str.contains(
        _ALARMING
    )
    return rows.hstack(
        pl.DataFrame({"kind": kinds, "is_trouble": kinds.is_in(_OF_TRACES) | is_alarming})[rows["shape"]]
    )


def _lowered(complete: Places, rows: pl.DataFrame, line: pl.Expr) -> Places:
    lowered = complete.copy()
    np.minimum.at(lowered, rows["group"].to_numpy(), rows.select(line).to_series().to_numpy())
    return lowered


def _before_unfinished_lines(rows: pl.DataFrame, complete: Places) -> Places:
    """For each piece, the first line that later bytes could change."""
    end, last = pl.lit(pl.Series(complete)).gather(_GROUP), pl.col("last")
    return _lowered(complete, rows.filter((last >= end) | (pl.col("is_open") & (last + FARTHEST_PART >= end))), _LINE)


def _before_unfinished_secrets(rows: pl.DataFrame, complete: Places) -> Places:
    """For each piece, the first line that a secret could still take in."""
    end = pl.lit(pl.Series(complete)).gather(_GROUP)
    is_missing = (pl.col("writers_next_line") >= end).fill_null(True)
    return _lowered(complete, rows.filter("awaits", is_missing, end <= pl.col("last") + FARTHEST_PART), _LINE + 1)


def _without_interruptions(rows: pl.DataFrame, complete: Places) -> tuple[pl.DataFrame, Places]:
    """Leaves out the harmless lines of other writers within a trace. A trace that could still go on is not complete."""
    rows = rows.with_row_index("row").with_columns(
        kept=(pl.col("is_trouble") | ~pl.col("is_wrapped")).cum_sum(),
        is_interrupted=pl.col("is_trouble") & pl.col("is_wrapped") & (pl.col("writer") != pl.col("writer").shift(-1)),
    )
    if not rows["is_interrupted"].any():
        return rows, complete
    following = pl.col("row", "line", "kind", "kept").shift(-1).over("group", "writer").name.prefix("next_")
    interrupted = rows.with_columns(following).filter("is_interrupted")
    next_line, next_kind = pl.col("next_line"), pl.col("next_kind")
    goes_on = next_kind.is_in(_CONTINUING) | (next_kind.is_in(_EXCEPTIONS) & (_KIND != Kind.JAVA_FRAME))
    is_near = next_line <= _LINE + _LONGEST_INTERRUPTION
    gaps = interrupted.filter(goes_on, is_near, pl.col("next_kept") == pl.col("kept") + 1)
    steps = np.zeros(rows.height, np.int32)
    np.add.at(steps, gaps["row"].to_numpy() + 1, 1)
    np.add.at(steps, gaps["next_row"].to_numpy(), -1)
    end = pl.lit(pl.Series(complete)).gather(_GROUP)
    waiting = interrupted.filter((next_line >= end).fill_null(True), end <= _LINE + _LONGEST_INTERRUPTION)
    return rows.filter(pl.Series(steps.cumsum() == 0)), _lowered(complete, waiting, _LINE + 1)


def _is_of_another_writer(layers: int) -> pl.Expr:
    """Than the line before it, in a wrapper that at least one of the two was taken out of."""
    differences = []
    for depth in range(layers):
        writer, is_taken = pl.col(f"writer_{depth}"), pl.col("context") & (1 << depth) != 0
        differences.append((writer != writer.shift()).fill_null(False) & (is_taken | is_taken.shift()))
    return pl.any_horizontal(differences)


def _with_lone_blanks(lines: Lines, rows: pl.DataFrame) -> Lines:
    """A wrapper with nothing in it is a line of the file too. It starts a record if none can take it."""
    row = pl.int_range(pl.len())
    before = pl.when((_KIND != Kind.BLANK) | _GROUP.ne_missing(_GROUP.shift())).then(row).forward_fill()
    rows = rows.select("line", "kind", "group").filter(rows["is_wrapped"] | (rows["kind"] != Kind.BLANK))
    blanks = rows.filter(_KIND == Kind.BLANK, (row - before) % MAX_LOOSE_LINES == 0)["line"].to_numpy()
    places = np.searchsorted(lines.places, blanks)
    return lines._replace(
        places=np.insert(lines.places, places, blanks),
        kind=np.insert(lines.kind, places, Kind.OTHER_WRITER),
        announced=np.insert(lines.announced, places, False),
    )


def _boundaries(lines: Lines, batch: Batch, changes: Places, complete: Places) -> Boundaries:
    """Each run of one writer's lines is split as a piece of its own."""
    edges = np.union1d(batch.edges, changes)
    firsts = np.searchsorted(edges, batch.edges[:-1])
    states = np.full(len(edges) - 1, State.LOOSE.value)
    states[firsts] = splitter_states(batch.states)
    piece_of = np.searchsorted(batch.edges, edges[:-1], side="right") - 1
    found = find_boundaries(
        lines, batch.offsets, edges, states.tolist(), complete[piece_of].clip(edges[:-1], edges[1:])
    )
    lasts = np.maximum(np.searchsorted(edges, complete) - 1, firsts)
    return Boundaries(found.starts, found.resume_lines[lasts], found.resume_states[lasts])
