"""Following HDFS by polling. A file that is open is asked for its length, since its listing stays as it was."""

import time
from collections.abc import Iterable, Iterator

from emrlens.ingest.following.follower import Notes
from emrlens.ingest.following.intake import Intake
from emrlens.ingest.following.remote import RemoteFollower
from emrlens.settings import Source
from emrlens.sources.files import LogFile, Problem
from emrlens.sources.hdfs.client import MissingError
from emrlens.sources.hdfs.cluster import locate
from emrlens.sources.hdfs.files import HdfsFile, walk, was_open
from emrlens.sources.held import HeldFile

_SHORTEST_REST_SECONDS, _LONGEST_REST_SECONDS = 5, 60
_REST = 10  # Between polls it rests so many times as long as one takes, which spares the NameNode.


class HdfsFollower(RemoteFollower):
    def __init__(self, source: Source, intake: Intake, notes: Notes) -> None:
        super().__init__(source, intake, notes)
        self._open_sizes: dict[str, int] = {}  # These are the bytes that were read of each file that was open.
        self._open_versions: dict[str, str] = {}  # These files were listed so at the last poll.
        self._poll_seconds = 0.0

    def _wait(self) -> None:
        rest = min(max(_SHORTEST_REST_SECONDS, _REST * self._poll_seconds), _LONGEST_REST_SECONDS)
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
        problems = [entry for entry in listed if isinstance(entry, Problem)]
        self._report_new([problem for problem in problems if not self._selection.excludes(problem.path)])
        files = [entry for entry in listed if isinstance(entry, HdfsFile)]
        self._store(self._without_idle(files))
        still_open = [file for file in files if file.path in self._open_sizes]
        self._open_sizes = {file.path: self._open_sizes[file.path] for file in still_open}
        self._open_versions = {file.path: file.version for file in still_open}
        if self.health.has_passed:  # The first poll reads the backlog, and says nothing of how long later ones take.
            self._poll_seconds = time.monotonic() - started

    def _without_idle(self, files: list[HdfsFile]) -> Iterator[HdfsFile]:
        """Leaves out the open files that have not grown since they were read."""
        for file in files:
            size = self._open_sizes.get(file.path)
            if size is None or self._open_versions.get(file.path) != file.version or file.has_grown_from(size):
                self._open_sizes.pop(file.path, None)
                yield file

    def _take(self, files: Iterable[LogFile]) -> list[Problem]:
        """That a file is cut short is no problem while it is being written."""
        files = list(files)
        problems = super()._take(files)
        still_open = [file for file in files if isinstance(file, HeldFile) and was_open(file.version)]
        self._open_sizes |= {file.path: file.size for file in still_open}
        unfinished = {file.path for file in still_open if not file.failure}
        return [problem for problem in problems if problem.path not in unfinished]
