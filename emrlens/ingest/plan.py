"""Changed files, grouped into streams and the streams into tasks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING

from emrlens.dialects import Dialect, Dialects
from emrlens.events import Origin
from emrlens.index.counts import Counts
from emrlens.sources.files import LogFile, Problem
from emrlens.sources.held import HeldFile
from emrlens.store.protocol import Generation, Sink, Update, Writer

if TYPE_CHECKING:
    from emrlens.ingest.versions import Version

# Costs are bytes of text. A compressed file's is a guess from its name, which only balances the tasks.
_COMPRESSION_RATIO = 11
_FILE_COST = 5_000
SMALLEST_TASK = 20_000_000
LARGEST_TASK = 120_000_000


@dataclass(slots=True)
class Stream:
    name: str
    owner: str | None
    known: list[Generation]
    files: list[tuple[LogFile, Origin]] = field(default_factory=list)
    grown: "Version | None" = None  # its one file, if the new end of that has been read already


@dataclass
class Task:
    sink: Sink
    dialect: Dialect
    streams: list[Stream] = field(default_factory=list)
    owner_times: dict[str, int] = field(default_factory=dict)

    def add(self, together: list[Stream], writer: Writer) -> None:
        """Streams of one owner."""
        self.streams += together
        if (owner := together[0].owner) and (time := writer.first_time(owner)) is not None:
            self.owner_times[owner] = time

    def can_be_sent(self) -> bool:
        return not any(
            file.version is None or (isinstance(file, HeldFile) and not isinstance(file.content, bytes))
            for stream in self.streams
            for file, _ in stream.files
        )


@dataclass
class Result:
    update: Update = field(default_factory=Update)
    counts: Counts = field(default_factory=Counts)
    problems: list[Problem] = field(default_factory=list)
    bundles: list[LogFile] = field(default_factory=list)  # files that turned out to hold other logs
    files: int = 0  # that were read, in whole or in part
    has_refusals: bool = False
    size: int = 0  # of all its files, as stored


def cost_of(file: LogFile) -> int:
    is_compressed = file.path.lower().endswith((".gz", ".bz2", ".xz", ".zst", ".zstd", ".lz4", ".snappy", ".lzf"))
    return _FILE_COST + file.size * (_COMPRESSION_RATIO if is_compressed else 1)


def streams_of(files: Iterable[LogFile], writer: Writer) -> list[Stream]:
    """With nothing `known` yet."""
    streams: dict[str, Stream] = {}
    for file in files:
        origin, name, owner = file.place()
        if (name := writer.stream_named(name)) not in streams:
            streams[name] = Stream(name, owner, [])
        streams[name].files.append((file, origin))
    return sorted(streams.values(), key=_order)


def plan_tasks(streams: list[Stream], writer: Writer, dialects: Dialects, workers: int, left: int) -> Iterator[Task]:
    """One task has all the streams of a step or container. `left` is the cost of these and all that are to come."""
    task, room = None, 0
    for (_, dialect), grouped in groupby(streams, lambda it: (it.owner or it.name, dialects.of(it.files[0][0].path))):
        if task is None or room <= 0 or dialect != task.dialect:
            yield from [task] if task else []
            task = Task(writer.sink, dialect)
            # Tasks shrink towards the end, so that the workers finish together.
            room = max(SMALLEST_TASK, min(LARGEST_TASK, left // workers))
        for stream in (together := list(grouped)):
            stream.known = writer.generations(stream.name)
        task.add(together, writer)
        cost = sum(cost_of(file) for stream in together for file, _ in stream.files)
        room, left = room - cost, left - cost
    yield from [task] if task else []


def names_in(streams: Iterable[Stream]) -> set[str]:
    """Work that has one of these in common with other work must see what that committed."""
    return {name for stream in streams for name in (stream.name, stream.owner) if name}


def _order(stream: Stream) -> tuple[str, bool, str]:
    """stderr and stdout come after the logs that they may have to take their time from."""
    return stream.owner or stream.name, stream.name.endswith(("stderr", "stdout")), stream.name
