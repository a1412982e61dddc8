"""What following any source takes."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from emrlens.dialects import Dialects
from emrlens.exceptions import EmrlensError, UnreadableError
from emrlens.ingest.following.intake import Intake
from emrlens.ingest.run import Options
from emrlens.parsers.file_names import live_names, without_compression
from emrlens.settings import Source
from emrlens.sources.aws import Aws
from emrlens.sources.disk import as_text
from emrlens.sources.files import LogFile, Problem
from emrlens.sources.selection import Selection

_log = logging.getLogger(__name__)
_LONGEST_PAUSE_SECONDS = 60
_OLD_SECONDS = 86_400
# A line can be written so long before a pass that does not find it: EMR uploads every five minutes.
_UPLOAD_SECONDS, _NOTICE_SECONDS = 300, 0.2


class Notes(NamedTuple):
    """What a follower keeps from one run of the daemon to the next."""

    kept: dict[str, Any]
    save: Callable[[], None]


@dataclass
class Health:
    path: str
    read_until: float  # all that the source held at this time is stored
    error: str | None = None  # why it cannot be read now
    last_error: str | None = None  # that, or the last problem with one file
    last_error_at: float | None = None
    events: int = 0
    has_passed: bool = False  # since the daemon started, it has been read through once, or has failed


class Follower(ABC):
    def __init__(self, source: Source, intake: Intake, notes: Notes) -> None:
        self.source, self._intake, self._notes = source, intake, notes
        self.health = Health(source.path, time.time())
        self._selection = Selection(None, source.include, source.exclude)
        self._selection.start_at(source.path)
        self._aws = Aws(source.profile, source.region, source.endpoint_url)
        self._dialects = Dialects(source.dialect())
        self._whole = Selection()  # it only tells which files are in this source
        self._whole.start_at(source.path)
        self._stopping = threading.Event()
        self._is_last = self._is_abandoned = False
        self.thread = threading.Thread(target=self._follow, name=source.path, daemon=True)

    def stop(self, *, after_a_pass: bool) -> None:
        self._is_last, self._is_abandoned = after_a_pass, not after_a_pass
        self._stopping.set()

    @abstractmethod
    def _read(self, *, everything: bool) -> None:
        """One pass. With `everything`, it relies on no notification."""

    @abstractmethod
    def _wait(self) -> None:
        """Until another pass is due, or it is told to stop."""

    def _close(self) -> None:
        with suppress(OSError):  # a full disk has been reported already
            self._notes.save()

    def _follow(self) -> None:
        failures = 0
        while not self._is_abandoned:
            is_last = self._is_last
            failures = 0 if self._try_pass(everything=is_last or bool(failures)) else failures + 1
            if is_last:
                break
            if failures:
                self._stopping.wait(min(2 ** (failures - 1), self.source.every or _LONGEST_PAUSE_SECONDS, 60))
            else:
                self._wait()
        self._close()

    def _try_pass(self, *, everything: bool) -> bool:
        started, health = time.time(), self.health
        try:
            self._read(everything=everything or not health.has_passed)
            if not self._is_abandoned:
                self._end_backlog()
                health.read_until, health.error = started, None
                self._notes.kept["read_until"] = started
        except Exception as error:  # noqa: BLE001  # whatever it is, it is shown and tried again
            is_expected = isinstance(error, EmrlensError | OSError)
            reason = str(error) if is_expected else f"emrlens failed: {error!r}"
            if reason != health.error:
                _log.error("%s: %s", health.path, reason, exc_info=not is_expected)
            health.error, health.last_error, health.last_error_at = reason, reason, time.time()
        health.has_passed = True
        return not health.error

    def _end_backlog(self) -> None:
        if "since" not in self._notes.kept:
            self._notes.kept["since"] = time.time()
            self._notes.save()

    def _wants(self, file: LogFile) -> bool:
        """A log that is included stays so when it is rotated."""
        folder, _, name = file.path.rpartition("/")
        if not (self.source.include or self.source.exclude):
            return True
        names = (f"{folder}/{own}" for own in (name, without_compression(name), *live_names(name)))
        return not self._selection.excludes(file.path) and any(self._selection.wants(it, 0) for it in names)

    def _take(self, files: Iterable[LogFile]) -> list[Problem]:
        """What the source held when it was first read is a backlog, as are old files that are copied in."""
        batches: dict[bool, list[LogFile]] = {False: [], True: []}
        since = self._notes.kept.get("since", float("inf"))
        for file in files:
            batches[file.modified / 1e6 > since - _OLD_SECONDS].append(file)
        problems = []
        for is_live, batch in batches.items():
            if batch:
                options = Options(self._dialects, None, self._whole, self._aws, is_live)
                summary = self._intake.take(batch, options._replace(unchanged_until=self._unchanged_until()))
                self.health.events += summary.events
                problems += summary.problems
        return problems

    def _unchanged_until(self) -> int | None:
        """Returns the last moment, in microseconds, at which the source's logs are known to have had nothing new."""
        if (read_until := self._notes.kept.get("read_until")) is None:
            return None
        return int((read_until - (_UPLOAD_SECONDS if self.source.is_s3 else _NOTICE_SECONDS)) * 1e6)

    def _fail_if_all_is_unreadable(self, listed: Sequence[LogFile | Problem]) -> None:
        """One folder that cannot be read is a warning. A source that holds nothing else is failing."""
        problems = [entry for entry in listed if isinstance(entry, Problem)]
        if problems and len(problems) == len(listed):
            path, reason = problems[0]
            raise UnreadableError(reason if path == as_text(self.source.path) else f"{path}: {reason}")

    def _report(self, problems: Iterable[Problem]) -> None:
        for path, reason in problems:
            _log.warning("%s: %s", path, reason)
            self.health.last_error, self.health.last_error_at = f"{path}: {reason}", time.time()
