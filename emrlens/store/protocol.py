"""What every store does, and the records that it is given."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from emrlens.events import FIELDS_BUT_PATTERN, TIME_BOUND, Depth, Origin, Position

if TYPE_CHECKING:
    import polars as pl

    from emrlens.parsers.patterns import Patterns
    from emrlens.query.filters import Filter
    from emrlens.query.plans import Plan
    from emrlens.shapes import ShapedTexts

# What a reindex reads of each event. `sequence` tells which commit first stored it.
STORED_EVENT = ("generation", "line", "time", "time_inferred", TIME_BOUND, "sequence", "text")


class Content(NamedTuple):
    """Identifies a log's decompressed, unmasked bytes."""

    length: int
    digest: bytes
    marks: bytes  # the digests of ever longer prefixes
    corrupt: bool = False  # from a corrupt archive, so perhaps not what was written


class Sighting(NamedTuple):
    """What was last seen of the file at a generation's path. A store of format 4 did not keep this."""

    version: str | None = None
    inode: int | None = None
    modified: int | None = None
    seen_at: int | None = None  # the last moment at which the log is known to have had no more than its content
    left_at: int | None = None  # when the file was found to be gone, or to hold something else
    copy_at: str | None = None  # the path of a rotated or compressed copy that stood beside it


class Generation(NamedTuple):
    """One writing of a log, as far as it has been seen. It keeps its stream when its file is renamed."""

    id: int
    stream: str
    path: str
    origin: Origin
    content: Content
    first_seen: int  # its file's time then
    position: Position = Position()
    last_line: int = 0  # of its last event
    first_time: int | None = None  # the earliest that it states
    lines_before: int = 0  # in the file at `path`, if that is text with other logs in it
    pruned_line: int = 0  # of the last of its events that was pruned
    pruned_at: int | None = None
    has_gaps: bool = False  # some of its events were damaged, so it is read again from its start
    last_time: int | None = None  # the latest that it states
    rules: str = ""  # the version of the rules and layouts that its first events were derived by
    zone: str | None = None  # of its stamps that name none. A store of format 4 did not keep this
    appended_from: int | None = None  # the first line that came after it was first read
    open_guesses: str | None = None  # JSON: the line, time and bound of each guess from its position on
    sighting: Sighting = Sighting()


class SeenFile(NamedTuple):
    path: str
    version: str
    problem: str | None
    length: int | None = None  # of its text. None for a bundle, and in a store of format 4


def generation_id(stream: str, number: int) -> int:
    """Of a stream's first generation, or its second. A retry gets the same one, even if the file has grown since."""
    from xxhash import xxh3_64_intdigest

    return xxh3_64_intdigest(f"{number} {stream}".encode(errors="surrogateescape")) >> 1  # to fit in SQLite


class Piece(NamedTuple):
    """The lines at which a generation's events in one segment start."""

    generation: int
    first_line: int
    last_line: int


class Written(NamedTuple):
    """Events that a sink has made durable, or leaves to the commit. Each kind says what its store needs to know."""

    name: str = ""
    events: int = 0
    first_time: int = 0
    last_time: int = 0
    has_requests: bool = False
    has_json: bool = False
    digest: str = ""  # of its files or streams
    days: str = "[]"  # as in the catalog, like the next two
    has_tally: bool = False
    has_time_bounds: bool = False
    streams: tuple[bytes, bytes] | None = None
    pieces: Sequence[Piece] = ()
    sequences: tuple[int, int] | None = None  # the first and last, if its events came with earlier commits
    refused: tuple[tuple[int, str], ...] = ()  # generations that it could not take whole, and why
    pairs: pl.DataFrame | None = None  # all that a MapReduce job keeps of them


@dataclass
class Update:
    """What one commit adds."""

    written: list[Written] = field(default_factory=list)
    replaced_from: dict[int, int] = field(default_factory=dict)  # generation -> its first line that is written again
    generations: list[Generation] = field(default_factory=list)
    started: set[tuple[str, int]] = field(default_factory=set)  # (application, a generation that tells of starting it)
    files: list[SeenFile] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)  # files that need not be remembered
    is_live: bool = False  # a daemon saw it arrive
    is_derived_again: bool = False  # its events replace stored ones, and are not new to any rule


class Added(NamedTuple):
    """What some commits added, or wrote again because it had grown."""

    through: int  # the sequence number of the last of them
    events: pl.DataFrame  # `event`, a reference; its commit's `sequence`; and `is_live`
    clusters: set[str | None]  # that had any event, wanted or not


class Pruned(NamedTuple):
    events: int
    stored_bytes: int


class Checked(NamedTuple):
    faults: list[str]
    wanted: list[str]  # the paths of logs that lack events, and should be ingested again


class Holdings(NamedTuple):
    location: str
    stored_bytes: int
    text_bytes: int
    files: int
    logs: int
    clusters: int
    steps: int
    applications: int
    first_time: int | None
    last_time: int | None
    damaged: list[SeenFile]


class StoredLog(NamedTuple):
    """A generation, with only the origin that its own path and lines give."""

    id: int
    stream: str
    path: str
    origin: Origin
    lines_before: int


class Derivation(NamedTuple):
    """How a generation's events were derived."""

    id: int
    stream: str
    path: str
    length: int
    rules: str
    zone: str | None


class Sink(Protocol):
    """The part of a store that mappers use. It is sent to other processes, so it holds nothing open."""

    @property
    def depth(self) -> Depth: ...

    def write(self, texts: ShapedTexts, spans: pl.DataFrame, rows: pl.DataFrame, logs: Sequence[Generation]) -> Written:
        """Takes parsed events, with `generation` and `time_inferred`. Queries need not see them before the commit."""

    def stored(self, generation: int) -> Iterator[tuple[int, str]]:
        """The line and text of a generation's committed events, in order."""


class ReindexSink(Sink, Protocol):
    """The sink of one task of a reindex. The rows that it is given have the `sequence` of the events they replace."""

    def stored_events(self, generations: Sequence[int]) -> Iterator[pl.DataFrame]:
        """Yields pages with the columns of STORED_EVENT, in the order of these generations and then of their lines."""

    def finish(self) -> None:
        """Must be called after the last write, and before the commit."""


class Writer(Protocol):
    """The one process that changes a store."""

    @property
    def sink(self) -> Sink: ...

    def stream_named(self, stream: str) -> str:
        """Where several machines write, a name that is only a path needs the machine's."""

    def seen(self, path: str) -> SeenFile | None: ...

    def has_generations(self) -> bool: ...

    def generations(self, stream: str) -> list[Generation]: ...

    def generations_of(self, owner: str) -> list[Generation]:
        """Returns those of every stream whose name starts with `owner`."""

    def generations_at(self, paths: Iterable[str]) -> list[Generation]:
        """Returns those that were last seen in these files."""

    def contents_marked(self, marks: bytes, *, or_more: bool) -> list[tuple[int, int, bytes]]:
        """Returns the id, length and digest of each generation with these marks, or with marks that start so."""

    def numbered(self, numbers: Collection[int]) -> dict[int, Generation]: ...

    def commit(self, update: Update) -> None:
        """All of it or none, whenever the process dies."""


class ReindexWriter(Writer, Protocol):
    def reindex_sink(self) -> ReindexSink:
        """Returns the sink for one task."""


class Snapshot(Protocol):
    """A store as of one commit. It never waits for the writer."""

    @property
    def sequence(self) -> int:
        """The number of its commit."""

    def is_empty(self) -> bool: ...

    def added(self, after: int, where: Filter, through: int | None = None) -> Added:
        """The matches among later commits: up to `through`, else as many as are quick to handle."""

    def open_lines(self, generations: Collection[int] | None) -> dict[int, range]:
        """The lines at which the events start that may yet be written again."""

    def count(self, where: Filter) -> int: ...

    def find(self, where: Filter, limit: int | None) -> pl.Series:
        """The newest `limit` matches, or all, oldest first, as references that only this snapshot can fetch."""

    def around(self, events: pl.Series, count: int) -> pl.DataFrame:
        """Each `event` with up to `count` neighbours on either side, log by log and in the order of their lines.

        `after_gap` marks those that do not follow on from the row before.
        """

    def fetch(self, events: pl.Series, fields: Sequence[str] = FIELDS_BUT_PATTERN) -> pl.DataFrame:
        """A row for each reference, in their order. `generation` and `mask` can be asked for too."""

    def aggregate(self, plan: Plan) -> pl.DataFrame:
        """What the plan's reduce gives, in no order."""

    def span(self, where: Filter) -> tuple[int, int] | None:
        """The times of the first match and the last."""

    def patterns(self) -> Patterns:
        """Of all its events."""

    def totals(self) -> pl.DataFrame | None:
        """What `prune` kept, as `aggregate` would have given it but not yet merged."""

    def holdings(self) -> Holdings: ...

    def logs(self, clusters: Collection[str | None] | None = None) -> list[StoredLog]:
        """All, or those of some clusters."""

    def derivations(self) -> Iterator[Derivation]:
        """Yields one for each generation that still has events."""

    def log(self, number: int) -> StoredLog | None: ...

    def logs_at(self, path: str) -> list[StoredLog]:
        """An aggregated file holds many."""

    def step_of(self, application: str, cluster: str | None) -> str | None:
        """Returns the step that started it. Two clusters can give the same id."""

    def within(self, logs: Collection[int], where: Filter, fields: Sequence[str], last_lines: int = 0) -> pl.DataFrame:
        """`generation`, `line`, `time` and these fields, for what matches in some logs or is in their last lines."""


class Store(Protocol):
    """Every method of a store and its parts raises StoreError when the store itself fails."""

    @property
    def folder(self) -> Path:
        """Where it keeps files on this machine, which are no logs."""

    def writing(self, on_wait: Callable[[], None]) -> AbstractContextManager[Writer]:
        """Waits for any other writer to finish, and calls `on_wait` first."""

    def reindexing(self, on_wait: Callable[[], None]) -> AbstractContextManager[ReindexWriter]:
        """Is like `writing`, and also keeps this machine from pruning meanwhile."""

    def erase_replaced(self) -> list[tuple[str, str]]:
        """Removes the old text of what was derived again. Returns each place that still holds some, and why."""

    def reading(self) -> AbstractContextManager[Snapshot]: ...

    def for_a_server(self, memory: int) -> Store:
        """The same store, to be read often. It may use about so many bytes to answer sooner."""

    def close(self) -> None:
        """Lets go of what `for_a_server` keeps open."""

    def compact(self, *, only_if_pressing: bool = False) -> bool:
        """Does a little of whatever keeps many small commits quick to search. False if nothing was left to do."""

    def check(self, *, repair: bool) -> Checked:
        """With `repair`, what is damaged is set aside, so that the rest can be used."""

    def prune(self, before: int | None, most_bytes: int | None, keeping: Plan, *, dry_run: bool = False) -> Pruned:
        """Removes the events before a time, and then the oldest until the rest fit. Ingest does not bring them back.

        What the plan counts of them joins the totals.
        """
