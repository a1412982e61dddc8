"""Which of the files under some sources are wanted."""

import fnmatch
import re
from collections.abc import Sequence

_ARCHIVE = re.compile(r"(?i)\.(?:zip|tgz|tar(?:\.\w+)?)$")


class Selection:
    def __init__(self, since: int | None = None, include: Sequence[str] = (), exclude: Sequence[str] = ()) -> None:
        """`since` is in microseconds since 1970. A pattern matches any run of whole names in a path."""
        self.since = since
        self._include, self._exclude = _regex(include), _regex(exclude)
        self._roots: set[str] = set()
        self._sources: set[str] = set()

    def start_at(self, source: str) -> None:
        """Patterns do not see the folders above a source."""
        self._roots.add(source.rstrip("/").rpartition("/")[0])
        self._sources.add(source.rstrip("/"))

    def folder_of_source(self, path: str) -> str:
        """Returns the outermost folder around a file that was given as a source, or else the file's own folder."""
        folders = (path[: slash.start()] for slash in re.finditer("/", path))
        return next((folder for folder in folders if folder in self._sources), path.rpartition("/")[0]) + "/"

    def wants(self, path: str, modified: int) -> bool:
        """An archive need not be included itself, since the files in it may be."""
        if (self.since is not None and modified < self.since) or self.excludes(path):
            return False
        return not self._include or bool(self._include.match(self._names(path)) or _ARCHIVE.search(path))

    def excludes(self, path: str) -> bool:
        return bool(self._exclude and self._exclude.match(self._names(path)))

    def _names(self, path: str) -> str:
        above = path.rpartition("/")[0]
        while above and above not in self._roots:
            above = above.rpartition("/")[0]
        return f"{path.removeprefix(above)}/"


def _regex(patterns: Sequence[str]) -> re.Pattern[str] | None:
    whole_names = (fnmatch.translate(f"*/{pattern.removeprefix('*/').strip('/')}/*") for pattern in patterns)
    return re.compile("|".join(whole_names)) if patterns else None
