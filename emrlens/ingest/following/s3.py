"""Following S3 by polling. A folder of a cluster or job that has gone quiet is seldom listed again."""

import heapq
import re
import time
from collections.abc import Iterator
from typing import cast

from emrlens.ingest.following.follower import Notes
from emrlens.ingest.following.intake import Intake
from emrlens.ingest.following.remote import RemoteFollower
from emrlens.settings import Source
from emrlens.sources import s3
from emrlens.sources.aws import ARCHIVED
from emrlens.sources.s3 import S3Object

_POLL_SECONDS = 60
_QUIET_SECONDS = 3600  # a live cluster uploads its nodes' state every 15 minutes
_QUIET_PER_POLL = 3
_SAVE_SECONDS = 600
_RUNS_FOLDER = re.compile(r"(?:.*?/)?(?:j-[0-9A-Z]+|jobs/[0-9a-z]{16,})/")


class S3Follower(RemoteFollower):
    def __init__(self, source: Source, intake: Intake, notes: Notes) -> None:
        super().__init__(source, intake, notes)
        self._bucket, key = cast(re.Match[str], s3.URL.fullmatch(source.path)).groups()
        self._prefix = key and key.removesuffix("/") + "/"
        self._selection.start_at(f"s3://{self._bucket}/{self._prefix}")
        # For each folder of a cluster or job: when its newest object was written, and when it was last listed.
        self._folders: dict[str, list[float]] = notes.kept.setdefault("folders", {})
        self._saved_at = time.monotonic()

    def _wait(self) -> None:
        self._stopping.wait(self.source.every or _POLL_SECONDS)

    def _read(self, *, everything: bool) -> None:
        listed: dict[str, float] = {}
        started = time.time()
        failed = self._store(self._poll(listed))
        if self._is_abandoned:
            return
        for problem in failed:  # so that it is tried again
            folder = self._folder_of(problem.path.removeprefix(f"s3://{self._bucket}/"))
            if folder and problem.reason != ARCHIVED:  # which lasts, so it waits for the folder's turn
                listed[folder] = started
        self._folders |= {folder: [newest, started] for folder, newest in listed.items()}
        if time.monotonic() > self._saved_at + _SAVE_SECONDS:
            self._saved_at = time.monotonic()
            self._notes.save()

    def _poll(self, listed: dict[str, float]) -> Iterator[S3Object]:
        """Notes in `listed` the newest time in each folder that it lists."""
        parents = {folder[:end] for folder in self._folders for end in _ends_of_parents(folder)}
        quiet: list[str] = []

        def under(prefix: str) -> Iterator[S3Object]:
            for entry in s3.entries(self._aws, self._bucket, prefix, shallow=prefix in parents):
                if isinstance(entry, S3Object):
                    if folder := self._folder_of(entry.key):
                        listed[folder] = max(listed.get(folder, 0), entry.modified / 1e6)
                    yield entry
                elif entry in self._folders and self._folders[entry][1] - self._folders[entry][0] > _QUIET_SECONDS:
                    quiet.append(entry)
                else:
                    yield from under(entry)

        yield from under(self._prefix)
        for folder in heapq.nlargest(_QUIET_PER_POLL, quiet, self._overdue):
            listed[folder] = self._folders[folder][0]
            yield from under(folder)

    def _overdue(self, folder: str) -> float:
        """The longer a folder has been quiet, the longer it can go unlisted."""
        newest, listed = self._folders[folder]
        return (time.time() - listed) / (listed - newest)

    def _folder_of(self, key: str) -> str | None:
        folder = _RUNS_FOLDER.match(key)
        return folder[0] if folder and len(folder[0]) > len(self._prefix) else None


def _ends_of_parents(folder: str) -> list[int]:
    return [0, *(slash.end() for slash in re.finditer("/", folder[:-1]))]
