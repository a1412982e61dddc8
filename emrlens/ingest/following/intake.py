"""The one thread that ingests what the followers bring, in the order in which they bring it."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from emrlens.exceptions import EmrlensError
from emrlens.index.local import LocalEngine
from emrlens.ingest.relations import leave
from emrlens.ingest.run import Ingest, Observer, Options, Summary
from emrlens.ingest.tails import Tails
from emrlens.sources.files import LogFile, Problem
from emrlens.store.protocol import Store, Update

_log = logging.getLogger(__name__)


class Intake:
    """It holds the writer's lock only while it works, so `ingest` and `prune` can run beside a daemon."""

    def __init__(self, store: Store, on_commit: Callable[[], None]) -> None:
        self.store, self._on_commit = store, on_commit
        self._tails, self._thread = Tails(), ThreadPoolExecutor(1, "intake")

    def changed(self, files: Sequence[LogFile]) -> list[LogFile]:
        """Those that the store has not seen as they are now."""
        with self.store.writing(lambda: None) as writer:
            return [file for file in files if not ((seen := writer.seen(file.path)) and seen.version == file.version)]

    def take(self, files: Sequence[LogFile], options: Options) -> Summary:
        """Returns once they are committed."""
        try:
            return self._thread.submit(self._ingest, files, options).result()
        except EmrlensError:
            raise
        except Exception as error:  # noqa: BLE001  # our fault on one file must not hold up the rest for ever
            if len(files) == 1:
                _log.exception("%s could not be ingested", files[0].path)
                return Summary(problems=[Problem(files[0].path, f"emrlens failed on it: {type(error).__name__}")])
        one, other = self.take(files[: len(files) // 2], options), self.take(files[len(files) // 2 :], options)
        return Summary(events=one.events + other.events, problems=one.problems + other.problems)

    def forget(self, paths: list[str]) -> None:
        """Files that are gone. Their events stay."""
        self._tails.forget(paths)
        now = time.time_ns() // 1000
        with self.store.writing(lambda: None) as writer:
            held = writer.generations_at(paths)
            left = [leave(generation, now) for generation in held if not generation.sighting.left_at]
            writer.commit(Update(generations=left, gone=paths))

    def _ingest(self, files: Sequence[LogFile], options: Options) -> Summary:
        others: list[LogFile] = []
        try:
            with self.store.writing(lambda: None) as writer, LocalEngine(options.workers) as engine:
                ingest = Ingest(writer, engine, options, Observer())
                for task in self._tails.tasks(files, writer, options.task(writer.sink), others):
                    ingest.run(task)
                return ingest.of(others)
        finally:
            self._on_commit()
