"""What following S3 and following HDFS share: fetching the listed files that have changed."""

from collections.abc import Iterable
from itertools import islice
from typing import cast

from emrlens.exceptions import UnreadableError
from emrlens.ingest.following.follower import Follower, Notes
from emrlens.ingest.following.intake import Intake
from emrlens.ingest.waves import in_waves
from emrlens.settings import Source
from emrlens.sources.files import DELETED, Problem
from emrlens.sources.remote import RemoteFile, fetched

_FILES_AT_ONCE = 1000


class RemoteFollower(Follower):
    def __init__(self, source: Source, intake: Intake, notes: Notes) -> None:
        super().__init__(source, intake, notes)
        self._failing: set[Problem] = set()

    def _store(self, files: Iterable[RemoteFile]) -> list[Problem]:
        """Returns those that could not be fetched. Fetching here keeps a slow source from holding up the intake."""
        wanted, failed = filter(self._wants, files), []
        while not self._is_abandoned and (page := list(islice(wanted, _FILES_AT_ONCE))):
            # A key can be announced in several versions, in any order. Fetching any but an empty one gets the newest.
            unseen = cast(list[RemoteFile], self._intake.changed(page))
            not_empty = {file.path: file for file in unseen if file.size}
            changed = list(({file.path: file for file in unseen} | not_empty).values())
            for wave in in_waves(fetched(changed), lambda: 2, _FILES_AT_ONCE) if changed else ():
                failed += [problem for problem in wave.problems if problem.reason != DELETED]
                self._report_new(self._take(wave.files))
        self._report_new(failed)
        if failed and "since" not in self._notes.kept and not self.health.events:
            raise UnreadableError(f"{failed[0].path}: {failed[0].reason}")  # or its backlog would later count as live
        return failed

    def _report_new(self, problems: list[Problem]) -> None:
        self._report(problem for problem in problems if problem not in self._failing)
        self._failing.update(problems)
