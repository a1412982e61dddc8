"""A MapReduce job over files: an ingest that commits to memory, and keeps only counts."""

import sys
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from emrlens.index.jobs import reduce_pairs
from emrlens.index.streaming import text_of
from emrlens.ingest.memory import MemoryWriter
from emrlens.ingest.run import Observer, Options, ingest
from emrlens.sources.files import LogFile, Problem
from emrlens.sources.part_files import PartFiles
from emrlens.store.protocol import Generation, Sink, Update

_PARTS_BETWEEN_REDUCES = 16
_LINES_IN_A_PART = 1_000_000


class JobResult(NamedTuple):
    pairs: pl.DataFrame  # key and value, in the order of the keys' bytes
    problems: list[Problem]
    events: int  # that were read


def run_job(
    job: Sink, files: Iterable[LogFile | Problem], options: Options, observer: Observer, out: PartFiles | None
) -> JobResult:
    """With `out`, the pairs are written there, and the result has none."""
    writer = Reducer(job)
    # No text is kept with which to compare a copy in a later batch.
    summary = ingest(files, writer, options._replace(files_in_a_batch=sys.maxsize), observer)
    pairs = in_order(reduce_pairs(writer.parts))
    if out is None:
        return JobResult(pairs, summary.problems, summary.events)
    for number, some in enumerate(pairs.iter_slices(_LINES_IN_A_PART)):
        out.add(f"part-{number:05}", text_of(some))
    return JobResult(pairs.clear(), summary.problems, summary.events)


def in_order(pairs: pl.DataFrame) -> pl.DataFrame:
    return pairs.sort("key").rename({"count": "value"})


class Reducer(MemoryWriter):
    """For it, every event is pruned as soon as it is counted, so that no copy of it counts again."""

    def __init__(self, sink: Sink) -> None:
        super().__init__(sink)
        self.parts: list[pl.DataFrame] = []

    def commit(self, update: Update) -> None:
        self._remember(Update(generations=list(map(_as_pruned, update.generations))))
        self.parts += (written.pairs for written in update.written if written.pairs is not None)
        if len(self.parts) > _PARTS_BETWEEN_REDUCES:
            self.parts = [reduce_pairs(self.parts)]


def _as_pruned(log: Generation) -> Generation:
    """A container or step writes each log once, so any file that starts like it is an earlier copy."""
    return log._replace(
        pruned_line=log.last_line, pruned_at=sys.maxsize if log.origin.container or log.origin.step else 0
    )
