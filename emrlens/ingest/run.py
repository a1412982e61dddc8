"""An ingest from start to end: list, plan, run the tasks, and commit each as it finishes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from itertools import chain
from zoneinfo import available_timezones

from emrlens.exceptions import EmrlensError
from emrlens.index.counts import Counts
from emrlens.index.local import LocalEngine
from emrlens.ingest.plan import SMALLEST_TASK, Result, Task, cost_of, plan_tasks
from emrlens.sources.disk import list_files
from emrlens.sources.files import LogFile, Problem
from emrlens.store.protocol import Store, Writer

_WORTH_PROCESSES = 2 * SMALLEST_TASK  # less is done before they would have started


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


class Observer:
    """Told how an ingest is going. This one does nothing."""

    def waiting(self) -> None:
        """Another process is writing to the store."""

    def progress(self, done: float, total: int | None) -> None:
        """In bytes as stored. A pipe has no total."""


def ingest(sources: Iterable[str], store: Store, zone: str, workers: int | None, observer: Observer) -> Summary:
    zone = _zone_named(zone)
    summary, counts = Summary(), Counts()
    with store.writing(observer.waiting) as writer, LocalEngine(workers) as engine:
        changed = _changed(list_files(sources, store.folder), writer, engine, summary)
        total = sum(file.size for file in changed) if all(file.version for file in changed) else None
        committed, under_way = 0, 0.0

        def advance(size: float) -> None:
            nonlocal under_way
            under_way += size
            observer.progress(committed + under_way, total)

        advance(0)
        tasks = plan_tasks([file for file in changed if file.version], writer, zone, engine.workers)
        # Only this process can read its pipes, and only it can report from within a task.
        here = plan_tasks([file for file in changed if not file.version], writer, zone, 1)
        if len(tasks) == 1 or engine.workers == 1:
            here, tasks = tasks + here, []
        for result in chain(engine.run(_run_task, tasks), map(partial(_run_task, on_progress=advance), here)):
            writer.commit(result.update)
            counts += result.counts
            summary.files += result.files
            summary.problems += result.problems
            committed, under_way = committed + result.size, 0
            advance(0)
    summary.events, summary.noise = counts.events, counts.noise
    summary.errors, summary.error_groups = counts.errors.total(), len(counts.errors)
    summary.problems.sort()
    return summary


def _changed(
    listed: Iterable[LogFile | Problem], writer: Writer, engine: LocalEngine, summary: Summary
) -> list[LogFile]:
    changed: list[LogFile] = []
    cost = 0
    for file in listed:
        if isinstance(file, Problem):
            summary.problems.append(file)
        elif (seen := writer.seen(file.path)) and seen.version == file.version:
            summary.unchanged += 1
            summary.problems += [Problem(seen.path, seen.problem)] if seen.problem else []
        else:
            changed.append(file)
            cost += cost_of(file)
            if cost >= _WORTH_PROCESSES and len(changed) > 1:
                engine.spread_out()
    return changed


def _run_task(task: Task, on_progress: Callable[[float], None] = lambda _: None) -> Result:
    from emrlens.ingest.task import run_task  # a process that only plans and commits needs none of the parsers

    return run_task(task, on_progress)


def _zone_named(name: str) -> str:
    if name.upper() in ("UTC", "Z"):
        return "UTC"
    zones = {zone.lower(): zone for zone in available_timezones() - {"localtime", "Factory"}}
    if name.lower() not in zones:
        close = get_close_matches(name.lower(), zones, 1)
        advice = f"Did you mean {zones[close[0]]}?" if close else "Use a name such as America/New_York."
        raise EmrlensError(f"{name} is not a time zone. {advice}")
    return zones[name.lower()]
