"""Following files. Events say where to look soon; rescans find whatever they missed."""

import glob
import os
import re
import time
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch

from emrlens.exceptions import UnreadableError
from emrlens.ingest.following.follower import Follower, Notes
from emrlens.ingest.following.intake import Intake
from emrlens.ingest.plan import LARGEST_TASK, cost_of
from emrlens.parsers.file_names import live_names, without_compression
from emrlens.settings import Source
from emrlens.sources.disk import DiskFile, Walk, as_text
from emrlens.sources.files import LogFile, Problem, reason_of
from emrlens.sources.watching import Watch

_RESCAN_SECONDS = 30
_PAUSE_SECONDS = 0.1  # between passes, so that one commit takes many writes
# Between rescans it rests for so many times as long as one takes.
_REST_WHEN_BUSY, _REST_WHEN_IDLE = 3, 100
_BUSY_SECONDS = 10


class DiskFollower(Follower):
    def __init__(self, source: Source, intake: Intake, notes: Notes) -> None:
        super().__init__(source, intake, notes)
        self._read_as: dict[str, tuple[str, int]] = {}  # each file's version and size
        self._problems: dict[str, str] = {}
        self._watch = Watch(intake.store.folder)
        self._scanned_at = self._retried_at = self._changed_at = float("-inf")
        self._scan_seconds = 0.0

    def stop(self, *, after_a_pass: bool) -> None:
        super().stop(after_a_pass=after_a_pass)
        self._watch.changed.set()

    def _close(self) -> None:
        self._watch.close()
        super()._close()

    def _wait(self) -> None:
        if not self._stopping.wait(_PAUSE_SECONDS) and self._watch.is_on:
            self._watch.changed.wait(min(1, self.source.every or 1))

    def _read(self, *, everything: bool) -> None:
        path, now = self.source.path, time.monotonic()
        is_folder = os.path.isdir(path)
        root = path if is_folder else os.path.dirname(re.split(r"[*?\[]", path)[0])
        self._watch.keep_on(root, recursive=is_folder or root != os.path.dirname(path))
        touched = self._watch.take()
        if everything or touched is None or (touched and not is_folder) or now >= self._scanned_at + self._rest():
            self._rescan(root, [path] if is_folder else _with_rotations(path))
        elif touched:
            self._update(self._listed(touched))

    def _rest(self) -> float:
        is_busy = time.monotonic() - self._changed_at < _BUSY_SECONDS
        is_told = self._watch.sees_every_write
        rest = self._scan_seconds * (_REST_WHEN_BUSY if is_busy and not is_told else _REST_WHEN_IDLE)
        return min(self.source.every or float("inf"), max(rest, _RESCAN_SECONDS if is_told else 0))

    def _rescan(self, root: str, paths: Iterable[str | Problem]) -> None:
        self._scanned_at, started = time.monotonic(), time.thread_time()
        listed = self._listed(paths)
        self._scan_seconds = time.thread_time() - started
        present = {file.path for file in listed}
        self._problems = {path: reason for path, reason in self._problems.items() if path in present}
        if self._scanned_at >= self._retried_at + _RESCAN_SECONDS:  # what kept them from being read may have passed
            self._retried_at = self._scanned_at
            self._read_as = {path: read for path, read in self._read_as.items() if path not in self._problems}
        self._update(listed)
        if gone := list(self._read_as.keys() - present):
            self._intake.forget(gone)
            self._read_as = {path: read for path, read in self._read_as.items() if path in present}
        if not os.path.isdir(root) or not (
            listed or os.path.isdir(self.source.path) or glob.has_magic(self.source.path)
        ):
            self._end_backlog()  # there is none
            raise UnreadableError("no such file or folder")
        self._fail_if_all_is_unreadable(listed)

    def _listed(self, paths: Iterable[str | Problem]) -> list[LogFile | Problem]:
        walk = Walk(self._intake.store.folder, lambda _: None)
        listed: list[LogFile | Problem] = []
        for path in paths:
            listed += [path] if isinstance(path, Problem) else walk.visit(path, os.path.realpath(path))
        return [
            file
            for file in [*listed, *walk.follow_links()]
            if (
                os.path.lexists(file.path) and not self._selection.excludes(file.path)
                if isinstance(file, Problem)
                else self._wants(file)
            )
        ]

    def _update(self, listed: list[LogFile | Problem]) -> None:
        self._note([it for it in listed if isinstance(it, Problem)])
        changed = [
            it for it in listed if isinstance(it, DiskFile) and self._read_as.get(it.path, ("",))[0] != it.version
        ]
        # Only the store knows a file that this run of the daemon has not met.
        unmet = [file for file in changed if file.path not in self._read_as]
        unseen = {file.path for file in self._intake.changed(unmet)} if unmet else set()
        self._remember(file for file in unmet if file.path not in unseen)
        changed = [file for file in changed if self._read_as.get(file.path, ("",))[0] != file.version]
        for batch in self._in_batches(sorted(changed, key=lambda file: file.modified)):
            if self._is_abandoned:
                return
            problems = self._take(batch)
            self._remember(batch)
            if not {file.path for file in batch} <= self._problems.keys():
                self._changed_at = time.monotonic()
            for path in {file.path for file in batch} - {problem.path for problem in problems}:
                self._problems.pop(path, None)
            self._note(problems)

    def _remember(self, files: Iterable[DiskFile]) -> None:
        self._read_as |= {file.path: (file.version, file.size) for file in files}

    def _note(self, problems: list[Problem]) -> None:
        """Each is reported once. A file that is still being compressed, or was just rotated away, is no problem."""
        lasting = [it for it in problems if not _is_in_flux(it.path)]
        self._report(it for it in lasting if self._problems.get(it.path) != it.reason)
        self._problems |= {path: reason if (path, reason) in lasting else "" for path, reason in problems}

    def _in_batches(self, files: list[DiskFile]) -> Iterator[list[DiskFile]]:
        """Small enough that other sources get their turn."""
        batch: list[DiskFile] = []
        cost = 0
        for file in files:
            batch.append(file)
            cost += cost_of(file._replace(size=abs(file.size - self._read_as.get(file.path, ("", 0))[1])))
            if cost >= 2 * LARGEST_TASK:
                yield batch
                batch, cost = [], 0
        yield from filter(None, [batch])


def _with_rotations(pattern: str) -> Iterator[str | Problem]:
    """What a file's name or a glob stands for, and what those files were rotated to."""
    yield from glob.glob(pattern, recursive=True)
    above, name = os.path.split(pattern)
    for folder in filter(os.path.isdir, [above] if os.path.isdir(above) else glob.glob(above, recursive=True)):
        try:
            entries = os.listdir(folder)
        except OSError as error:
            if folder == above:
                raise
            yield Problem(as_text(folder), reason_of(error))  # the glob's other folders are still read
        else:
            for entry in entries:
                if any(own == name or fnmatch(own, name) for own in (without_compression(entry), *live_names(entry))):
                    yield os.path.join(folder, entry)


def _is_in_flux(path: str) -> bool:
    try:
        return time.time() - os.stat(path).st_ctime < 1
    except OSError:
        return not os.path.lexists(path) and os.path.isdir(os.path.dirname(path))
