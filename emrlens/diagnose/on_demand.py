"""Evidence that is still in files. What is asked for goes through the ordinary ingest, into a temporary store."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack
from itertools import accumulate

from emrlens.diagnose.evidence import Evidence, Log, in_order
from emrlens.index.local import LocalEngine
from emrlens.ingest.plan import cost_of
from emrlens.ingest.run import Ingest, Observer, Options
from emrlens.sources.files import LogFile, Problem
from emrlens.sources.remote import RemoteFile
from emrlens.store.protocol import Store

_READ_AT_ONCE = 6_000_000  # so little on disk that one ingest of it all is quicker than several of its parts


class OnDemand(Evidence):
    def __init__(
        self, listed: Iterable[LogFile | Problem], store: Store, options: Options, also_telling: Sequence[str]
    ) -> None:
        super().__init__(None, also_telling)
        self._store, self._options, self._reading = store, options, ExitStack()
        self._files: dict[Log, LogFile] = {}
        self._loaded: set[Log] = set()
        copies: dict[tuple[str | None, str, str], Log] = {}
        for file in listed:
            if isinstance(file, Problem):
                self.problems.append(file)
                continue
            origin, stream, *_ = file.place()
            log, name = Log(stream, file.path, origin), (origin.cluster, stream, file.path.rpartition("/")[2])
            # Of a step's log under both steps/ and node/, one will do.
            if (twin := copies.get(name)) is None or self._files[twin].size <= file.size:
                if twin:
                    del self._files[twin]
                self._files[log], copies[name] = file, log
        of_steps = [log for log in self._files if log.origin.step and not log.origin.container]
        self._unasked = next(filter(self._are_cheap, (list(self._files), of_steps)), [])
        self._unread: dict[str, str] = {}

    def _are_cheap(self, logs: list[Log]) -> bool:
        costs = (
            _READ_AT_ONCE if isinstance(file, RemoteFile) else cost_of(file)
            for file in map(self._files.get, logs)
            if file
        )
        return all(total < _READ_AT_ONCE for total in accumulate(costs))

    def close(self) -> None:
        self._reading.close()

    def logs(self) -> list[Log]:
        return in_order(self._files)

    def load(self, logs: Collection[Log]) -> list[Log]:
        asked = [log for log in logs if log in self._files]
        if new := [log for log in asked if log not in self._loaded]:
            self._ingest(list(dict.fromkeys(new + self._unasked)))
            if self._unasked:
                self._unasked = []
                self._remember([it for generations in self._streams.values() for it in generations])
        if self._unread:
            paths = tuple(f"{log.path}/" for log in asked)
            self.problems += [
                (path, self._unread.pop(path)) for path in list(self._unread) if f"{path}/".startswith(paths)
            ]
        became = [log for log in logs if log not in self._files]
        for log in asked:
            became += map(Log.of, self._stored([log]))
        return list(dict.fromkeys(became + self._parts_of(asked)))

    def _parts_of(self, logs: list[Log]) -> list[Log]:
        """What came out of those that were bundles."""
        bundles = tuple(f"{log.path}/" for log in logs if not (log.origin.container and log.stream in self._streams))
        if not bundles:
            return []
        stored = (it for generations in self._streams.values() for it in generations)
        paths = set(bundles)
        archives = tuple(f"{log.path}/" for log in logs if log.stream not in self._streams and self._files[log].size)
        parts = (it for it in stored if f"{it.path}/" in paths or it.path.startswith(archives))
        return in_order(map(Log.of, parts))

    def _ingest(self, logs: list[Log]) -> None:
        self._loaded.update(logs)
        self._reading.close()
        with self._store.writing(lambda: None) as writer, LocalEngine(self._options.workers) as engine:
            summary = Ingest(writer, engine, self._options, Observer()).of(self._files[log] for log in logs)
        self._unread |= dict(summary.problems)
        self._see(self._reading.enter_context(self._store.reading()))
