"""An ingest from start to end: list, plan, run the tasks, and commit each as it finishes."""

import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

from emrlens.dialects import Dialects
from emrlens.index.counts import Counts
from emrlens.index.local import LocalEngine
from emrlens.ingest.batches import Batches
from emrlens.ingest.grouping import Group, group_files
from emrlens.ingest.plan import SMALLEST_TASK, Result, Task, cost_of, cost_of_group, share_out
from emrlens.ingest.waves import Unpacked, Wave, in_waves, one_ahead, unpacked
from emrlens.parsers.origins import Place
from emrlens.sources.aws import Aws
from emrlens.sources.disk import DiskFile
from emrlens.sources.files import LogFile, Problem
from emrlens.sources.held import HeldFile
from emrlens.sources.remote import RemoteFile, fetched
from emrlens.sources.selection import Selection
from emrlens.store.protocol import SeenFile, Sink, Update, Writer

_WORTH_PROCESSES = 4 * SMALLEST_TASK  # less is done before they would have started
_TASKS_FOR_A_WORKER = 2  # under way or waiting
_OBJECTS_IN_A_WAVE = 1000
DEEPEST_BUNDLE = 4


class Options(NamedTuple):
    dialects: Dialects
    workers: int | None
    selection: Selection
    aws: Aws
    is_live: bool = False  # a daemon saw these files change
    files_in_a_batch: int = 10_000  # a copy of a log in a later one is compared with what is stored
    unchanged_until: int | None = None  # the daemon saw that they had nothing new before this time

    def task(self, sink: Sink, groups: Iterable[Group] = ()) -> Task:
        return Task(sink, self.dialects, self.aws, self.unchanged_until, list(groups))


@dataclass
class Summary:
    """What an ingest did."""

    files: int = 0  # read, in whole or in part
    unchanged: int = 0  # passed over, since they were read before
    events: int = 0  # new ones, like the next three
    errors: int = 0
    error_groups: int = 0
    noise: int = 0  # errors known to be harmless, which `errors` leaves out
    problems: list[Problem] = field(default_factory=list)
    rezoned: int = 0  # stored logs whose times were read again, since another zone was given


class Observer:
    """Told how an ingest is going. This one does nothing."""

    def waiting(self) -> None:
        """Another process is writing to the store."""

    def progress(self, done: float, total: int | None) -> None:
        """In bytes as stored. A pipe has no total."""


def ingest(files: Iterable[LogFile | Problem], writer: Writer, options: Options, observer: Observer) -> Summary:
    with LocalEngine(options.workers) as engine:
        return Ingest(writer, engine, options, observer).of(files)


class Ingest:
    def __init__(self, writer: Writer, engine: LocalEngine, options: Options, observer: Observer) -> None:
        self._writer, self._engine, self._options, self._observer = writer, engine, options, observer
        self._summary, self.counts = Summary(), Counts()
        self._total: int | None = 0
        self._has_refusals = False
        self._may_move = writer.has_generations()  # in an empty store, no file can be a stored one that has moved
        self.left_packed: list[LogFile] | None = None  # if it is a list, bundles are only added to it
        self.places: list[Place] | None = None  # if it is a list, the place of every log is added to it
        self._committed, self._under_way, self._done, self._cost = 0, 0.0, 0.0, 0

    def of(self, listed: Iterable[LogFile | Problem]) -> Summary:
        on_disk, others = self._changed(listed)
        has_a_pipe = any(file.version is None for file in others)
        self._total = None if has_a_pipe else on_disk.size + sum(file.size for file in others)
        self._advance(0)
        self._take(on_disk, others)
        summary, counts = self._summary, self.counts
        summary.events, summary.noise = counts.events, counts.noise
        summary.errors, summary.error_groups = counts.errors.total(), len(counts.errors)
        summary.problems = sorted(set(summary.problems))
        return summary

    def _take(self, on_disk: Batches, others: list[LogFile]) -> None:
        objects = [file for file in others if isinstance(file, RemoteFile)]
        objects.sort(key=_owner_of)  # so that the copies of a log share a wave
        self._store(on_disk)
        self._store(Batches(sys.maxsize, (file for file in others if isinstance(file, HeldFile))))
        held = self._reported(fetched(objects))
        for wave in self._in_waves(held, _OBJECTS_IN_A_WAVE, _owner_of) if objects else ():
            self._summary.problems += wave.problems
            self._store(Batches(sys.maxsize, wave.files))
        self._unpack([file for file in others if file.version is None], 0)

    def _changed(self, listed: Iterable[LogFile | Problem]) -> tuple[Batches, list[LogFile]]:
        """Those on disk, and the rest."""
        on_disk, others = Batches(self._options.files_in_a_batch), list[LogFile]()
        for file in listed:
            if isinstance(file, Problem):
                self._summary.problems.append(file)
            elif (seen := self._writer.seen(file.path)) and seen.version == file.version:
                self._summary.unchanged += 1
                self._summary.problems += [Problem(seen.path, seen.problem)] if seen.problem else []
            else:
                (on_disk.add if isinstance(file, DiskFile) else others.append)(file)
                self._expect(file, on_disk.files + len(others))
        return on_disk, others

    def _expect(self, file: LogFile, count: int) -> None:
        self._cost += cost_of(file)
        if self._cost >= _WORTH_PROCESSES and count > 1:
            self._engine.spread_out()

    def _store(self, batches: Batches, depth: int = 0) -> None:
        """A batch at a time is planned, while the workers finish the one before."""
        bundles: list[LogFile] = []
        running: dict[Future[Result], set[Hashable]] = {}
        workers, left = self._engine.workers, batches.cost

        def commit(result: Result) -> None:
            self._commit(result)
            bundles.extend(result.bundles)

        def commit_one() -> None:
            del running[done := self._engine.first_done(running)]
            commit(done.result())

        for batch in batches:
            groups = self._group(batch)
            while not all(map(_names_in(groups).isdisjoint, running.values())):
                commit_one()
                groups = self._group(batch)
            here = []
            for share in share_out(list(map(cost_of_group, groups)), workers, left):
                task = self._options.task(self._writer.sink, groups[share])
                # Only this process can read what it has open, and only it can report from within a task.
                is_all = len(task.groups) == len(groups) and len(batch) == batches.files
                if workers > 1 and task.can_be_sent() and not is_all:
                    running[self._engine.submit(_run_task, task)] = _names_in(task.groups)
                else:
                    here.append(task)
                while len(running) > _TASKS_FOR_A_WORKER * workers:
                    commit_one()
            for task in here:
                commit(_run_task(task, self._advance))
            left -= sum(map(cost_of, batch))
        while running:
            commit_one()
        self._unpack(sorted(bundles, key=lambda bundle: bundle.path), depth)

    def _group(self, files: list[LogFile]) -> list[Group]:
        groups = group_files(files, self._writer, self._options.selection, may_move=self._may_move)
        if self.places is not None:
            self.places += (entry.place for group in groups for entry in group.entries)
        return groups

    def run(self, task: Task) -> None:
        """One that was planned elsewhere, and has no bundles. The next summary counts it."""
        self._commit(_run_task(task))

    def _commit(self, result: Result) -> None:
        result.update.is_live = self._options.is_live
        self._writer.commit(result.update)
        self.counts += result.counts
        self._has_refusals |= result.has_refusals
        self._summary.files += result.files
        self._summary.problems += result.problems
        self._committed, self._under_way = self._committed + result.size, 0
        self._advance(0)

    def _unpack(self, bundles: list[LogFile], depth: int) -> None:
        """A bundle is remembered once all its parts are committed."""
        problems, start = self._summary.problems, len(self._summary.problems)
        if self.left_packed is not None:
            self.left_packed += bundles
            return
        if not bundles or depth >= DEEPEST_BUNDLE:
            problems += [Problem(bundle.path, f"packed more than {DEEPEST_BUNDLE} deep") for bundle in bundles]
            return
        parts = unpacked(bundles, self._options.selection)
        for wave in one_ahead(self._in_waves(parts, sys.maxsize)):
            for count, file in enumerate(wave.files, 1):
                self._expect(file, count)
                self._total = self._total and self._total + file.size
            self._store(Batches(sys.maxsize, wave.files), depth + 1)
            problems += [Problem(bundle.path, problem) for bundle, problem, _ in wave.finished if problem]
            update = Update()
            for bundle, _, is_whole in wave.finished:
                self._committed += bundle.size
                if bundle.version and is_whole and not self._has_refusals:
                    update.files.append(SeenFile(bundle.path, bundle.version, _first_within(bundle, problems[start:])))
            if update.files:
                self._writer.commit(update)

    def _in_waves(
        self, items: Iterable[LogFile | Problem | Unpacked], most: int, key: Callable[[LogFile], str] | None = None
    ) -> Iterator[Wave]:
        return in_waves(items, lambda: self._engine.workers, most, key)

    def _reported(self, files: Iterable[HeldFile | Problem]) -> Iterator[HeldFile | Problem]:
        for file in files:
            self._advance(0 if isinstance(file, Problem) else file.size)
            yield file

    def _advance(self, size: float) -> None:
        self._under_way += size
        self._done = max(self._done, self._committed + self._under_way)  # fetching runs ahead of committing
        self._observer.progress(self._done, self._total)


def _names_in(groups: list[Group]) -> set[Hashable]:
    return set().union(*(group.names for group in groups))


def _owner_of(file: LogFile) -> str:
    place = file.place()
    return place.owner or place.stream


def _first_within(bundle: LogFile, problems: list[Problem]) -> str | None:
    for path, reason in problems:
        if f"{path}/".startswith(f"{bundle.path}/"):
            return reason if path == bundle.path else f"{path.removeprefix(f'{bundle.path}/')}: {reason}"
    return None


def _run_task(task: Task, on_progress: Callable[[float], None] = lambda _: None) -> Result:
    from emrlens.ingest.task import run_task  # a process that only plans and commits needs none of the parsers

    return run_task(task, on_progress)
