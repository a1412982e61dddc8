"""A reindex from start to end. Each task replaces its logs' events in one commit, so it can be killed at any time."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

from emrlens.dialects import Dialects
from emrlens.index.local import LocalEngine
from emrlens.ingest.grouping import generations_beside
from emrlens.ingest.plan import SMALLEST_TASK, share_out
from emrlens.ingest.reindex.due import is_outdated, progress_file
from emrlens.ingest.reindex.task import Task, Work, run_task
from emrlens.ingest.run import Observer
from emrlens.parsers.origins import Place, place_of
from emrlens.sources.disk import time_in_version
from emrlens.sources.files import Problem
from emrlens.store.protocol import Derivation, Generation, ReindexWriter, Store, Update, Writer

_WORTH_PROCESSES = 4 * SMALLEST_TASK
_LOG_COST = 2_000
_TASKS_IN_A_ROUND = 8  # for each worker. Other writers, such as a daemon, get their turn between rounds
_PAUSE_SECONDS = 0.05


@dataclass
class Reindexed:
    """What a reindex did."""

    logs: int = 0
    events: int = 0
    problems: list[Problem] = field(default_factory=list)  # places that still hold the old text


def reindex(store: Store, dialects: Dialects, workers: int | None, observer: Observer) -> Reindexed:
    """Derives every log again, except those that a run which was cut short has done."""
    with store.reading() as snapshot:
        derivations = list(snapshot.derivations())
    if not derivations:
        return Reindexed()
    progress = progress_file(store)
    done = set(progress.read_text().split()) if progress.exists() else set()
    wanted = [one for one in derivations if str(one.id) not in done or is_outdated(one, dialects)]
    with store.writing(observer.waiting):
        progress.touch(0o600)
    result = _Reindex(store, dialects, observer, progress).run(wanted, workers, is_all=not done)
    progress.unlink(missing_ok=True)
    return result


def change_zones(
    store: Store, paths: Collection[str], dialects: Dialects, workers: int | None, observer: Observer
) -> int:
    """Derives again the logs in these files that were read in another zone than is stated now. Returns how many."""
    with store.reading() as snapshot:
        wanted = [
            one
            for one in snapshot.derivations()
            if _is_in(one.path, paths) and one.zone != dialects.of(one.path, one.zone).zone
        ]
    return _Reindex(store, dialects, observer, None).run(wanted, workers, is_all=False).logs if wanted else 0


def _is_in(path: str, files: Collection[str]) -> bool:
    """A log's path is a file, or lies within one that is an archive."""
    while path and path not in files:
        path = path.rpartition("/")[0]
    return bool(path)


class _Reindex:
    def __init__(self, store: Store, dialects: Dialects, observer: Observer, progress: Path | None) -> None:
        self._store, self._dialects, self._observer, self._progress = store, dialects, observer, progress
        self._result, self._done, self._total = Reindexed(), 0, 0

    def run(self, wanted: list[Derivation], workers: int | None, *, is_all: bool) -> Reindexed:
        self._total = sum(one.length for one in wanted)
        self._observer.progress(0, self._total)
        with LocalEngine(workers) as engine:
            if self._total >= _WORTH_PROCESSES and len(wanted) > 1:
                engine.spread_out()
            owned: dict[str, list[Derivation]] = defaultdict(list)
            for one in wanted:
                owned[_place_of(one).owner or one.stream].append(one)
            groups = [owned[name] for name in sorted(owned)]
            costs = [sum(_LOG_COST + one.length for one in group) for group in groups]
            shares = [groups[share] for share in share_out(costs, engine.workers, sum(costs))]
            for start in range(0, len(shares), step := _TASKS_IN_A_ROUND * engine.workers):
                time.sleep(_PAUSE_SECONDS if start else 0)
                with self._store.reindexing(self._observer.waiting) as writer:
                    tasks = (self._plan(share, writer, is_all=is_all) for share in shares[start : start + step])
                    for update in _run_each(tasks, engine):
                        self._commit(update, writer)
        self._result.problems += (Problem(*place) for place in self._store.erase_replaced())
        return self._result

    def _plan(self, groups: list[list[Derivation]], writer: ReindexWriter, *, is_all: bool) -> Task:
        known = writer.numbered([one.id for group in groups for one in group])
        task = Task(writer.reindex_sink(), [], {})
        for group in groups:
            place = _place_of(group[0])
            # A log without stamps may take its times from the others, so it comes after them.
            for generation in sorted((known[one.id] for one in group), key=lambda log: log.first_time is None):
                dialect = self._dialects.of(generation.path, generation.zone)
                task.work.append(Work(_with_file_time(generation, writer), place.owner, dialect))
            if not is_all:
                task.siblings[place.owner] = generations_beside(place, writer)
        return task

    def _commit(self, update: Update, writer: Writer) -> None:
        writer.commit(update)
        if self._progress:
            with self._progress.open("a") as file:
                file.writelines(f"{log.id}\n" for log in update.generations)
        self._result.logs += len(update.generations)
        self._result.events += sum(written.events for written in update.written)
        self._done += sum(log.content.length for log in update.generations)
        self._observer.progress(self._done, self._total)


def _with_file_time(generation: Generation, writer: Writer) -> Generation:
    """Format 4 did not note when a log grew, so it is dated as if its file had been read only once, at the last."""
    seen = None if generation.sighting.modified else writer.seen(generation.path)
    if not (seen and (modified := time_in_version(seen.version))) or len(writer.generations_at([seen.path])) > 1:
        return generation
    return generation._replace(first_seen=max(generation.first_seen, modified))


def _run_each(tasks: Iterator[Task], engine: LocalEngine) -> Iterator[Update]:
    if engine.workers == 1:
        yield from map(run_task, tasks)
        return
    running: set[Future[Update]] = {engine.submit(run_task, task) for task in tasks}
    while running:
        running.remove(done := engine.first_done(running))
        yield done.result()


def _place_of(log: Derivation) -> Place:
    """A log that came out of an aggregated file, or has moved, is placed by its stream and not by its path."""
    place = place_of(log.path)
    if not log.stream.endswith(place.stream):
        return place_of(f"/{log.stream}" if log.stream.startswith("container_") else log.stream)
    machine = log.stream.removesuffix(place.stream)
    return place._replace(owner=place.owner and machine + place.owner)
