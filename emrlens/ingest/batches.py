"""Files in the batches that are planned together."""

import pickle
import zlib
from collections.abc import Iterable, Iterator
from posixpath import dirname

from emrlens.ingest.plan import cost_of
from emrlens.sources.files import LogFile


class Batches:
    """A folder is not divided, since the files of a stream are nearly always in one.

    Full batches wait compressed, in a twentieth of the memory.
    """

    def __init__(self, least: int, files: Iterable[LogFile] = ()) -> None:
        self._least = least
        self._full: list[bytes] = []
        self._last: list[LogFile] = []
        self.files = self.size = self.cost = 0
        for file in files:
            self.add(file)

    def add(self, file: LogFile) -> None:
        if len(self._last) >= self._least and dirname(file.path) != dirname(self._last[-1].path):
            self._full.append(zlib.compress(pickle.dumps(self._last), 1))
            self._last = []
        self._last.append(file)
        self.files, self.size, self.cost = self.files + 1, self.size + file.size, self.cost + cost_of(file)

    def __iter__(self) -> Iterator[list[LogFile]]:
        yield from (pickle.loads(zlib.decompress(batch)) for batch in self._full)
        yield from filter(None, [self._last])
