"""Groups of changed files, shared out into tasks."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from emrlens.dialects import Dialects
from emrlens.index.counts import Counts
from emrlens.ingest.grouping import Group
from emrlens.sources.aws import Aws
from emrlens.sources.files import LogFile, Problem
from emrlens.sources.held import HeldFile
from emrlens.store.protocol import Sink, Update

# Costs are bytes of text. A compressed file's is a guess from its name, which only balances the tasks.
_COMPRESSION_RATIO = 11
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zstd", ".lz4", ".snappy", ".lzf", ".lzo")
_FILE_COST = 5_000
SMALLEST_TASK = 20_000_000
LARGEST_TASK = 120_000_000


@dataclass
class Task:
    sink: Sink
    dialects: Dialects
    aws: Aws
    unchanged_until: int | None = None  # a daemon knows that its files had nothing new before this time
    groups: list[Group] = field(default_factory=list)

    def can_be_sent(self) -> bool:
        return not any(
            file.version is None or (isinstance(file, HeldFile) and not isinstance(file.content, bytes))
            for group in self.groups
            for file, *_ in group.entries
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
    is_compressed = file.path.lower().endswith(_COMPRESSED)
    return _FILE_COST + file.size * (_COMPRESSION_RATIO if is_compressed else 1)


def cost_of_group(group: Group) -> int:
    return sum(cost_of(entry.file) for entry in group.entries)


def share_out(costs: list[int], workers: int, left: int) -> Iterator[slice]:
    """Divides items with these costs into tasks. `left` is the cost of these and of all that are to come."""
    start = 0
    while start < len(costs):
        # Tasks shrink towards the end, so that the workers finish together.
        room, end = max(SMALLEST_TASK, min(LARGEST_TASK, left // workers)), start
        while room > 0 and end < len(costs):
            room, left, end = room - costs[end], left - costs[end], end + 1
        yield slice(start, start := end)
