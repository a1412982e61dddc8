"""One task of a reindex: some logs' stored text goes through the map, and comes back as an update to commit."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple

import polars as pl

from emrlens.dialects import Dialect
from emrlens.events import TIME_BOUND, UNKNOWN_OFFSET, Position
from emrlens.index.logs import Guess, Log, Owners
from emrlens.index.mapper import END_OF_RECORD, Blocks, Mapper
from emrlens.index.timing import changes_of_guess
from emrlens.ingest.pauses import LONG_PAUSE
from emrlens.ingest.plan import LARGEST_TASK
from emrlens.ingest.reindex.earlier import EarlierEvents
from emrlens.ingest.reindex.lines import Block, as_blocks
from emrlens.store.protocol import Generation, ReindexSink, Update


class Work(NamedTuple):
    generation: Generation
    owner: str | None
    dialect: Dialect


class Task(NamedTuple):
    sink: ReindexSink
    work: list[Work]  # the logs of one owner are together
    siblings: dict[str | None, list[Generation]]  # by owner, where some of its logs are not derived again


def run_task(task: Task) -> Update:
    update, owners = Update(is_derived_again=True), Owners()
    for owner, generations in task.siblings.items():
        owners.add_stored(owner, generations)
    for dialect in dict.fromkeys(work.dialect for work in task.work):
        _Run(task.sink, [work for work in task.work if work.dialect == dialect], owners).add_to(update)
    task.sink.finish()
    return update


class _Run:
    def __init__(self, sink: ReindexSink, work: list[Work], owners: Owners) -> None:
        """All the work has one dialect."""
        self._sink, self._owners, self._dialect = sink, owners, work[0].dialect
        self._stored = {one.generation.id: one.generation for one in work}
        self._logs = {one.generation.id: _fresh_log(one) for one in work}
        self._numbers: dict[int, int] = {}  # the place among the mapper's logs of each one that has events
        self._last_lines: dict[int, int] = {}  # of each one's last stored event
        self._earlier = EarlierEvents()

    def add_to(self, update: Update) -> None:
        mapper = Mapper(self._sink, self._dialect, self._owners, self._earlier.carry_over)
        for number, blocks in groupby(as_blocks(self._read()), lambda block: block.generation):
            log, rest = self._logs[number], iter(blocks)
            first = next(rest)
            # The line that names a W3C log's columns may have been pruned.
            columns = self._stored[number].position.columns if first.first_line > 1 else None
            log.split_to = Position(line=first.first_line, columns=columns)
            log.generation = log.generation._replace(position=log.split_to)
            self._owners.add(log)
            mapper.add(log, _with_pauses(chain([first], rest)))
        mapper.finish()
        update.written += mapper.written
        for number, log in self._logs.items():
            update.replaced_from[number] = 0
            update.generations.append(_merge(self._stored[number], log.generation, self._last_lines.get(number, 0)))
            update.started |= {(application, number) for application in log.started}

    def _read(self) -> Iterator[pl.DataFrame]:
        for generations in _in_portions(list(self._stored.values())):
            for page in self._sink.stored_events(generations):
                self._note(page)
                yield page.with_columns(follows_a_pause=self._find_pauses(page))

    def _find_pauses(self, page: pl.DataFrame) -> pl.Expr:
        """Marks the events that were appended long after the one before them, which they must not join."""
        appended = {number: self._stored[number].appended_from for number in page["generation"].unique()}
        if not any(appended.values()):
            return pl.lit(False)
        is_appended = pl.col("line") >= pl.col("generation").replace_strict(appended, return_dtype=pl.Int64)
        pause = pl.col("time").diff().over("generation")
        return (is_appended & pl.col("time_inferred") & (pause > LONG_PAUSE)).fill_null(False)

    def _note(self, page: pl.DataFrame) -> None:
        stated = pl.col("time").filter(~pl.col("time_inferred")).max()
        for number, line, time in (
            page.group_by("generation", maintain_order=True).agg(pl.max("line"), stated).iter_rows()
        ):
            self._numbers.setdefault(number, len(self._numbers))
            self._last_lines[number] = line
            self._logs[number].modified = max(self._logs[number].modified, time or 0)  # for stamps without a year
        self._earlier.add(page.with_columns(log=pl.col("generation").replace_strict(self._numbers)))
        # When a line arrived in a growing log is known only from the time that it was given.
        present = page["generation"].unique()
        if appended := {number: line for number in present if (line := self._stored[number].appended_from)}:
            is_appended = pl.col("line") >= pl.col("generation").replace_strict(appended, default=None)
            guessed = page.filter(is_appended, "time_inferred").select("generation", "line", "time", TIME_BOUND)
            for number, *guess in changes_of_guess(guessed, "generation").iter_rows():
                self._logs[number].guesses.append(Guess(*guess))


def _with_pauses(blocks: Iterable[Block]) -> Blocks:
    for block in blocks:
        yield from (END_OF_RECORD, block.data) if block.follows_a_pause else (block.data,)


def _fresh_log(work: Work) -> Log:
    stored, dialect = work.generation, work.dialect
    generation = stored._replace(
        position=Position(),
        last_line=0,
        first_time=None,
        last_time=None,
        pruned_line=0,  # an event can outlive those after it
        open_guesses=None,
        rules=dialect.rules,
        zone=dialect.zone if dialect.is_zone_stated else stored.zone,
    )
    log = Log(generation, work.owner, stored.sighting.modified or stored.first_seen)
    log.read_before = sys.maxsize
    return log


def _in_portions(generations: Sequence[Generation]) -> Iterator[list[int]]:
    """A store holds a portion's events at once, unless it is a single log."""
    portion, size = list[int](), 0
    for generation in generations:
        if portion and size + generation.content.length > LARGEST_TASK:
            yield portion
            portion, size = [], 0
        portion.append(generation.id)
        size += generation.content.length
    yield portion


def _merge(stored: Generation, derived: Generation, last_stored_line: int) -> Generation:
    """Returns the generation with a position from which its file can be read on."""
    derived = derived._replace(pruned_line=stored.pruned_line)
    if stored.has_gaps or last_stored_line < stored.last_line:  # its end is not in the store
        return derived._replace(
            position=stored.position,
            last_line=stored.last_line,
            first_time=derived.first_time or stored.first_time,
            last_time=stored.last_time,
        )
    position = derived.position
    if position.line > derived.last_line and stored.position.line <= stored.last_line:
        position = position._replace(line=derived.last_line)  # the file may have ended within its last line
    offset = stored.position.offset if position.line == stored.position.line else UNKNOWN_OFFSET
    return derived._replace(position=position._replace(offset=offset))
