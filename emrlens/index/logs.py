"""A log on its way through the map, and the other logs of its step, container or process."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from emrlens.events import Position
from emrlens.store.protocol import Generation


class Guess(NamedTuple):
    """The time that was guessed for the records from one line on."""

    line: int
    time: int
    bound: int | None


@dataclass
class Log:
    """The map brings `generation` up to date."""

    generation: Generation
    owner: str | None
    modified: int  # its file's time
    started: set[str] = field(default_factory=set)  # applications that it tells of starting
    guesses: list[Guess] = field(init=False)  # made before, for lines that are parsed again
    read_before: int = field(init=False)  # the line of the last event that was stored before
    seen_without: int | None = None  # if it has grown, the last moment at which it had no later line
    absent_at: int | None = None  # if it is new to a daemon, that daemon's previous look
    split_to: Position = field(init=False)  # apart from the generation, which another thread may be changing

    def __post_init__(self) -> None:
        generation = self.generation
        self.split_to, self.read_before = generation.position, generation.last_line
        self.guesses = list(map(Guess._make, json.loads(generation.open_guesses))) if generation.open_guesses else []
        if generation.open_guesses:
            self.generation = generation._replace(open_guesses=None)

    def note_growth(self, seen_without: int) -> None:
        self.seen_without = seen_without
        if self.generation.appended_from is None:
            self.generation = self.generation._replace(appended_from=self.read_before + 1)


class Owners:
    """The logs of each step, container or process, both stored and under way."""

    def __init__(self) -> None:
        self._stored: dict[str, list[Generation]] = defaultdict(list)
        self._under_way: dict[str, list[Log]] = defaultdict(list)

    def add_stored(self, owner: str | None, generations: Iterable[Generation]) -> None:
        if owner:
            self._stored[owner] += (generation for generation in generations if generation.stream.startswith(owner))

    def add(self, log: Log) -> None:
        if log.owner:
            self._under_way[log.owner].append(log)

    def stamped_siblings(self, log: Log) -> list[Generation]:
        """Returns the other logs of its owner that state a time: those in its own folder, if there are any."""
        owner, own = log.owner or "", log.generation
        latest = (*self._stored.get(owner, ()), *(other.generation for other in self._under_way.get(owner, ())))
        stamped = [
            sibling
            for sibling in {generation.id: generation for generation in latest}.values()
            if sibling.first_time is not None
            and sibling.stream != own.stream
            and len({sibling.origin.cluster, own.origin.cluster} - {None}) < 2
        ]
        folder = own.stream.rpartition("/")[0]
        return [sibling for sibling in stamped if sibling.stream.rpartition("/")[0] == folder] or stamped


def for_rows(rows: pl.DataFrame, of_logs: Sequence[int | None]) -> pl.Series:
    """Returns, for each row, the value of its `log`."""
    return pl.Series(of_logs, dtype=pl.Int64)[rows["log"]]
