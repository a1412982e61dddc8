"""The map: logs in, segments and counts out.

Bytes are split into records a batch at a time, which keeps memory small. Records become events a segment at a time,
which lets many batches share the work done on each shape. Within a long log, splitting, parsing and writing
go on at once.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache, partial
from operator import call

import polars as pl

from emrlens.dialects import Dialect
from emrlens.events import Depth, Position
from emrlens.index.counts import Counts
from emrlens.index.lanes import Lane
from emrlens.index.logs import Log, Owners, for_rows
from emrlens.index.timing import note_open_guesses, with_times
from emrlens.parsers import records
from emrlens.parsers.access.w3c import columns_in_force
from emrlens.parsers.clues import STARTED, find_clues, with_clue
from emrlens.parsers.events import parse_events
from emrlens.parsers.line_kinds import Classifier
from emrlens.store.protocol import Sink, Written

# Weights are bytes of text, and this much more for each line: about the memory that it takes besides.
_LINE_WEIGHT, _ROW_WEIGHT = 40, 20
_SAMPLED = 101  # lines are counted in one byte of so many. It is a prime, so short lines cannot all slip through
_BATCH_WEIGHT = 8_000_000
_SEGMENT_WEIGHT = 30_000_000  # of shapes, digits and rows, which is some 85 MB of ordinary logs
_MOST_WAITING = 10_000  # records without a stamp that wait for the next segment, which may bring one
END_OF_RECORD = None  # It can stand between two blocks, of which the first ends with a line.
Blocks = Iterable[bytes | None]
_Revise = Callable[[pl.DataFrame, list[Log]], pl.DataFrame]
_classifier_for = lru_cache(16)(Classifier)  # what one remembers serves every task of this process


class Mapper:
    def __init__(self, sink: Sink, dialect: Dialect, owners: Owners, revise: _Revise | None = None) -> None:
        """`revise` may change the rows of events after they are parsed, and before any time is guessed."""
        self._sink, self._dialect, self._owners, self._revise = sink, dialect, owners, revise
        self._waiting: records.Records | None = None
        self._logs: list[Log] = []
        self._pieces: list[records.Piece] = []
        self._batches: list[records.Records] = []
        self._batch_weight = self._segment_weight = 0
        self._parsing, self._writing = Lane(), Lane()
        self.written: list[Written] = []
        self.counts = Counts()

    def add(self, log: Log, blocks: Blocks) -> None:
        """`blocks` go on from the generation's position. Only the last can end within a line."""
        self._logs.append(log)
        held: list[bytes] = []
        try:
            for block in blocks:
                if block is END_OF_RECORD:
                    self._hold_closed(log, b"".join(held))
                    held = [b""]
                    continue
                if held and self._batch_weight >= _BATCH_WEIGHT:
                    held = [self._split_midway(log, b"".join(held))]
                held.append(block)
                self._batch_weight += len(block) + _LINE_WEIGHT * _SAMPLED * block[::_SAMPLED].count(b"\n")
        finally:
            self._wait()
        self._hold(log, b"".join(held))
        if self._batch_weight >= _BATCH_WEIGHT and self._keep(self._split()):
            self._parse(self._taken())

    def finish(self) -> None:
        self._keep(self._split())
        if self._batches or self._waiting:
            self._parse(self._taken())
        for log in self._logs:
            position = Position(*log.split_to[:3], log.generation.position.time, log.generation.position.columns)
            log.generation = log.generation._replace(position=position)

    def _hold(self, log: Log, data: bytes) -> None:
        if data:
            self._pieces.append(records.Piece(len(self._logs) - 1, data, log.split_to))

    def _hold_closed(self, log: Log, data: bytes) -> None:
        if data:
            self._pieces.append(records.Piece(len(self._logs) - 1, data, log.split_to, is_closed=True))
            log.split_to = self._pieces[-1].end()

    def _split_midway(self, log: Log, data: bytes) -> bytes:
        """Splits the batch, and returns the end of `data`: the records that the log's next bytes could change."""
        start = log.split_to.offset
        self._hold(log, data)
        if batch := self._split():
            unsettled = batch.rows.select(((pl.col("log") == len(self._logs) - 1) & ~pl.col("settled")).sum()).item()
            if self._keep(records.head(batch, batch.rows.height - unsettled)):
                self._parsing.start(partial(self._parse, self._taken(), self._writing.start, is_midway=True))
        return data[log.split_to.offset - start :]

    def _split(self) -> records.Records | None:
        pieces, self._pieces, self._batch_weight = self._pieces, [], 0
        if not pieces:
            return None
        batch, positions = records.split_records(pieces, _classifier_for(self._dialect.layouts))
        for piece, position in zip(pieces, positions, strict=True):
            self._logs[piece.log].split_to = position
        return batch

    def _keep(self, batch: records.Records | None) -> bool:
        """Whether there is now enough for a segment."""
        if batch and batch.rows.height:
            self._batches.append(batch)
            sizes = batch.texts.shapes.estimated_size() + batch.texts.digits.estimated_size()
            self._segment_weight += int(sizes) + _ROW_WEIGHT * batch.rows.height
        return self._segment_weight >= _SEGMENT_WEIGHT

    def _taken(self) -> list[records.Records]:
        batches, self._batches, self._segment_weight = self._batches, [], 0
        return batches

    def _wait(self) -> None:
        try:
            self._parsing.wait()
        finally:
            self._writing.wait()

    def _parse(
        self,
        batches: list[records.Records],
        write: Callable[[Callable[[], None]], None] = call,
        *,
        is_midway: bool = False,
    ) -> None:
        """`write` is given the work of writing the segment. With `is_midway`, more of the last log is to come."""
        found, self._waiting = records.concatenate([self._waiting, *batches] if self._waiting else batches), None
        batches.clear()
        at_start = pl.Series([log.generation.position.columns for log in self._logs], dtype=pl.String)
        columns = columns_in_force(found.texts, found.rows["log"], at_start)
        file_times = pl.Series([log.modified for log in self._logs], dtype=pl.Int64)
        texts, spans, rows, prose = parse_events(found, file_times, columns, self._dialect, self._sink.depth)
        rows = self._revise(rows, self._logs) if self._revise else rows
        is_ready = self._hold_back(found, rows) if is_midway else pl.repeat(True, rows.height, eager=True)
        rows = with_times(rows, self._logs, self._owners, self._dialect.zone)
        ready = rows.with_columns(columns=columns)
        ready = ready.filter(is_ready) if self._waiting else ready
        self._count(ready)
        self._note_progress(ready)
        note_open_guesses(ready, self._logs)
        for number, tells, identifier in find_clues(prose, rows["log"]) if self._sink.depth == Depth.ALL else ():
            log = self._logs[number]
            if tells == STARTED:
                log.started.add(identifier)
            else:
                log.generation = log.generation._replace(origin=with_clue(log.generation.origin, tells, identifier))
        rows = rows.with_columns(generation=for_rows(rows, [log.generation.id for log in self._logs]))
        # A log's last record is parsed again when the log grows, even if it was pruned.
        is_kept = is_ready & (rows["line"] > for_rows(rows, [log.generation.pruned_line for log in self._logs]))
        if not is_kept.all():
            texts, spans = texts.filtered(is_kept, spans)
            rows = rows.filter(is_kept)
        if rows.height:
            logs = [log.generation for log in self._logs]
            write(lambda: self.written.append(self._sink.write(texts, spans, rows, logs)))

    def _hold_back(self, found: records.Records, rows: pl.DataFrame) -> pl.Series:
        """Keeps the last log's records after its last stamp for the next segment, and marks the other rows."""
        is_settled = (rows["time"].is_not_null() | (rows["log"] != rows["log"][-1])).arg_true()
        ready = is_settled[-1] + 1 if len(is_settled) else 0
        if not 0 < rows.height - ready <= _MOST_WAITING:
            return pl.repeat(True, rows.height, eager=True)
        texts = replace(found.texts, shape_numbers=found.texts.shape_numbers[ready:], digits=found.texts.digits[ready:])
        self._waiting = found._replace(texts=texts, rows=found.rows[ready:])
        return pl.int_range(rows.height, eager=True) < ready

    def _count(self, rows: pl.DataFrame) -> None:
        """An event that only replaces its shorter self is not counted again."""
        is_new = rows["line"] > for_rows(rows, [log.generation.last_line for log in self._logs])
        errors = rows.select("fingerprint", "noise").filter(is_new & pl.col("fingerprint").is_not_null())
        groups = errors.filter(~pl.col("noise")).group_by("fingerprint").len()
        self.counts += Counts(int(is_new.sum()), Counter(dict(groups.iter_rows())), int(errors["noise"].sum()))

    def _note_progress(self, rows: pl.DataFrame) -> None:
        ends = rows.group_by("log").agg(
            pl.col("line").last(), pl.col("last_stated", "columns").filter("settled").last()
        )
        for number, last_line, time, columns in ends.iter_rows():
            log = self._logs[number]
            position = log.generation.position
            position = position if time is None else position._replace(time=time)
            position = position._replace(columns=columns) if columns else position
            log.generation = log.generation._replace(last_line=last_line, position=position)
