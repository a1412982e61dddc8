"""What the engine gives a rule, and asks of it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import polars as pl

from emrlens.alerts.book import Book
from emrlens.alerts.memory import Memory
from emrlens.diagnose.catalogue import Catalogue
from emrlens.diagnose.live import Examiner
from emrlens.ingest.following.hdfs import LONGEST_REST_SECONDS
from emrlens.query.filters import Filter
from emrlens.settings import Alerting, Settings, Source
from emrlens.settings import Rule as Written
from emrlens.sources.remote import URL_STARTS
from emrlens.store.protocol import Snapshot

DAY = 86_400
AT_ONCE = 0  # As a due time, this is always past.
WAITING = "waiting "  # starts the key of an alert that is held for more evidence
SECONDS = pl.col("time").dt.epoch("ms") / 1000
_UPLOAD_SECONDS = 300  # between EMR's uploads
_GATHERINGS = 12
_NO_PART_OF_A_CONDITION = {"severity", "notify", "most", "fix"}


class Timing(NamedTuple):
    settings: Alerting
    sources: Sequence[Source]

    @property
    def late(self) -> float:
        """How long after its time a line may arrive."""
        if self.settings.late is not None:
            return self.settings.late
        has_s3 = any(source.is_s3 for source in self.sources)
        return max(2 * _UPLOAD_SECONDS if has_s3 else 2, 2 * self._hdfs_poll_seconds)

    def wait(self, path: str) -> float:
        """How long a failure waits for the log with its cause."""
        if self.settings.wait is not None:
            return self.settings.wait
        if path.startswith("s3://"):
            return _UPLOAD_SECONDS + 60
        return self._hdfs_poll_seconds + 30 if path.startswith(URL_STARTS) else 10

    @property
    def _hdfs_poll_seconds(self) -> float:
        """The longest time between two polls of a source in HDFS, or 0 if there is none."""
        return max((source.every or LONGEST_REST_SECONDS for source in self.sources if source.is_hdfs), default=0)

    def gathered(self, first: float, now: float) -> float:
        """When to speak of something that began at `first`, if no more of it comes after now."""
        return min(now + self.settings.gather, first + _GATHERINGS * self.settings.gather)


@dataclass
class Turn:
    snapshot: Snapshot
    catalogue: Catalogue
    now: float
    is_caught_up: bool = True  # so a line that is not stored has not arrived
    is_last: bool = False  # so nothing is to be waited for
    is_single_pass: bool = False  # No later turn will come to watch, so the backlog must show what is missing.
    read_until: float = math.inf  # Lines written after this may not have been read, although it is caught up.
    arrived_after: float = -math.inf  # Its live events were not there yet at this time.

    @cached_property
    def examiner(self) -> Examiner:
        return Examiner(self.snapshot, self.catalogue)

    def event(self, reference: int) -> dict[str, Any]:
        return self.snapshot.fetch(pl.Series("event", [reference], pl.UInt64)).row(0, named=True)


class Rule(ABC):
    severity: ClassVar[str] = "warning"
    most: ClassVar[int] = 100  # alerts in ten minutes, before the rest go in a digest
    diagnoses: ClassVar[bool] = False  # when it is woken, which takes time
    judges_absence: ClassVar[bool] = False  # It concludes from lines that are missing, so it waits until all are read.
    sees_repeats: ClassVar[bool] = False  # records that it has seen, when they are written again
    where: Filter
    fields: tuple[str, ...] = ()

    def __init__(self, written: Written, settings: Settings, memory: Memory, book: Book) -> None:
        self.name, self.written, self.settings, self.memory, self.book = written.name, written, settings, memory, book
        self.timing = Timing(settings.alerts, settings.sources)
        self.matched = self.harmless = 0  # since it was loaded

    @property
    def definition(self) -> str:
        """When this changes, the rule starts afresh."""
        return self.written.model_dump_json(exclude=_NO_PART_OF_A_CONDITION, exclude_defaults=True)

    def begin(self, now: float) -> None:  # noqa: B027
        """It is new, or its condition was changed."""

    @abstractmethod
    def feed(self, matches: pl.DataFrame, turn: Turn) -> None:
        """With its `fields`, `event`, `time`, `is_open`, `is_repeat`, and `is_fresh`: the rest only teach the past."""

    def notice(self, clusters: Collection[str | None], now: float) -> None:  # noqa: B027
        """These have new events of any kind."""

    def wake(self, key: str, value: Any, turn: Turn) -> None:
        """A value in its memory is due. It stays there, but is not due again unless it is put again."""
        self.memory.drop(key)

    def is_waiting(self, key: str) -> bool:
        """Whether this value stands for an alert that is being held for more evidence."""
        return key.startswith(WAITING)

    @abstractmethod
    def why_quiet(self) -> str:
        """Why its matches raised nothing."""
