"""Following HDFS by polling. A file that is open is asked for its length, since its listing stays as it was."""

import time
from collections.abc import Iterable

from emrlens.ingest.following.follower import Notes
from emrlens.ingest.following.intake import Intake
from emrlens.ingest.following.remote import RemoteFollower
from emrlens.settings import Source
from emrlens.sources.files import LogFile, Problem
from emrlens.sources.hdfs.client import MissingError
from emrlens.sources.hdfs.cluster import locate
from emrlens.sources.hdfs.files import HdfsFile, walk, was_open
from emrlens.sources.held import HeldFile

_SHORTEST_REST_SECONDS, LONGEST_REST_SECONDS = 5, 60
_REST = 10  # Between polls it rests so many times as long as one takes, which spares the NameNode.


class HdfsFollower(RemoteFollower):
    def __init__(self, source: Source, intake: Intake, notes: Notes) -> None:
        super().__init__(source, intake, notes)
        self._listed: dict[str, HdfsFile] = {}
        self._open: dict[str, tuple[str, int]] = {}  # Each open file has its listed version and the size that was read.
        self._poll_seconds = 0.0

    def _wait(self) -> None:
        rest = min(max(_SHORTEST_REST_SECONDS, _REST * self._poll_seconds), LONGEST_REST_SECONDS)
        self._stopping.wait(self.source.every or rest)

    def _read(self, *, everything: bool) -> None:
        started = time.monotonic()
        cluster, name = locate(self.source.path)
        for selection in (self._selection, self._whole):
            selection.start_at(cluster.url_of(name))
        try:
            listed = list(walk(cluster, name))
        except MissingError:
            self._end_backlog()  # There is none.
            raise
        listed = [entry for entry in listed if isinstance(entry, HdfsFile) or not self._selection.excludes(entry.path)]
        self._fail_if_all_is_unreadable(listed)
        self._report_new([entry for entry in listed if isinstance(entry, Problem)])
        self._listed = {entry.path: entry for entry in listed if isinstance(entry, HdfsFile)}
        self._store(file for file in self._listed.values() if not self._is_idle(file))
        if renamed := list(self._open.keys() - self._listed.keys()):
            self._intake.forget(renamed)  # Otherwise `status` would go on saying that they are cut short.
            self._open = {path: read for path, read in self._open.items() if path in self._listed}
        if self.health.has_passed:  # The first poll reads the backlog, and says nothing of how long later ones take.
            self._poll_seconds = time.monotonic() - started

    def _is_idle(self, file: HdfsFile) -> bool:
        """Returns whether it is an open file that has not grown since it was read."""
        version, size = self._open.get(file.path, (None, 0))
        return version == file.version and not file.has_grown_from(size)

    def _take(self, files: Iterable[LogFile]) -> list[Problem]:
        """That a file is cut short is no problem while it is being written."""
        files, unfinished = list(files), set[str]()
        problems = super()._take(files)
        for file in files:
            self._open.pop(file.path, None)
            if isinstance(file, HeldFile) and was_open(file.version):
                self._open[file.path] = (self._listed[file.path].version, file.size)
                if not file.failure:
                    unfinished.add(file.path)
        return [problem for problem in problems if problem.path not in unfinished]
