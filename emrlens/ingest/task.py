"""One task: what is new in its streams goes through the map, and comes back as an update to commit."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace

from emrlens.dialects import Dialect
from emrlens.events import UNKNOWN_OFFSET
from emrlens.exceptions import UnreadableError
from emrlens.index.logs import Log, Owners
from emrlens.index.mapper import Blocks, Mapper
from emrlens.ingest.grouping import Entry, Group
from emrlens.ingest.identity import Outcome, resolve
from emrlens.ingest.pauses import LONG_PAUSE, with_record_ended
from emrlens.ingest.plan import Result, Task
from emrlens.ingest.relations import Candidate
from emrlens.ingest.versions import ChangedError, Digests, Version
from emrlens.sources.files import Problem
from emrlens.sources.text import text_blocks
from emrlens.store.protocol import Generation, SeenFile, generation_id


def run_task(task: Task, on_progress: Callable[[float], None]) -> Result:
    """`on_progress` is told of each share of a file's stored size that is done."""
    try:
        return _Run(task, on_progress).result()
    except ChangedError as changed:
        # Its events are already mixed with the others, and the segments that hold them are never committed.
        others = [group for group in task.groups if all(entry.file != changed.file for entry in group.entries)]
        result = run_task(replace(task, groups=others), on_progress)
        result.problems.append(Problem(changed.file.path, "replaced while it was being read; ingest it again"))
        return result


def _has_paused(before: Generation, source: Candidate) -> bool:
    """Returns whether a log has grown, long after it was last written to."""
    has_grown = source.length > before.content.length and not (before.content.corrupt or before.has_gaps)
    return has_grown and source.modified > (before.sighting.modified or before.first_seen) + LONG_PAUSE


class _Run:
    def __init__(self, task: Task, on_progress: Callable[[float], None]) -> None:
        self._task, self._on_progress = task, on_progress
        self._owners = Owners()
        self._mappers: dict[Dialect, Mapper] = {}
        self._logs: list[Log] = []
        self._result = Result()

    def result(self) -> Result:
        for group in self._task.groups:
            if group.entries[0].file.version is None:
                self._add_pipe(group.entries[0])
            else:
                self._add_files(group)
        update = self._result.update
        for mapper in self._mappers.values():
            mapper.finish()
            update.written += mapper.written
            self._result.counts += mapper.counts
        update.generations += [log.generation for log in self._logs]
        if refused := dict(it for written in update.written for it in written.refused):
            self._leave_unread(refused)
        update.started = {(application, log.generation.id) for log in self._logs for application in log.started}
        return self._result

    def _leave_unread(self, refused: dict[int, str]) -> None:
        """Nothing is remembered of their groups, so the next ingest tries them again."""
        update = self._result.update
        failed = [generation for generation in update.generations if generation.id in refused]
        self._result.problems += [Problem(generation.path, refused[generation.id]) for generation in failed]
        names: set[Hashable] = {name for generation in failed for name in (generation.id, generation.stream)}
        groups = [group for group in self._task.groups if not names.isdisjoint(group.names)]
        names.update(*(group.names for group in groups))
        paths = {entry.file.path for group in groups for entry in group.entries}
        update.generations = [log for log in update.generations if names.isdisjoint((log.id, log.stream))]
        update.files = [file for file in update.files if file.path not in paths]
        self._result.has_refusals = True

    def _add_files(self, group: Group) -> None:
        update = self._result.update
        versions, outcomes = resolve(group, self._task, self._result.bundles)
        update.generations += (outcome.generation for outcome in outcomes if not outcome.source)
        for owner in {entry.place.owner for entry in group.entries} if group.known else ():
            self._owners.add_stored(owner, group.known.values())
        sources = [(outcome, outcome.source) for outcome in outcomes if outcome.source]
        # A log without stamps may take its times from the others, so it comes after them.
        if len(sources) > 1:
            sources.sort(key=lambda pair: not pair[1].version.has_stamp())
        for outcome, source in sources:
            self._add_log(outcome, source)
        for version in versions:
            file, length = version.file, version.content.length
            self._note(file.path, file.size, length, version.problem)
            # A file that gave nothing is tried every time: its permissions or this program may have changed.
            if file.version and (length or not version.problem):
                update.files.append(SeenFile(file.path, file.version, version.problem, length))

    def _add_log(self, outcome: Outcome, source: Candidate) -> None:
        generation, position = outcome.generation, outcome.generation.position
        if position.offset == UNKNOWN_OFFSET:
            position = position._replace(offset=source.version.offset_of(position.line))
            generation = generation._replace(position=position)
        if generation.last_line:
            self._result.update.replaced_from[generation.id] = position.line
        log = Log(generation, source.entry.place.owner, source.modified)
        blocks: Blocks = (read := self._reported(source.version, position.offset))
        if (before := outcome.before) is None:
            log.absent_at = self._task.unchanged_until
        elif _has_paused(before, source) and (length := before.content.length - position.offset) > 0:
            blocks = with_record_ended(read, length)
            if next(source.version.blocks(before.content.length - 1))[:1] != b"\n":
                log.read_before -= 1  # the rest of its last line is new, so that record's time is guessed again
        if (seen_without := self._last_seen_without(outcome, source)) is not None:
            log.note_growth(seen_without)
        self._logs.append(log)
        self._map(log, blocks)

    def _last_seen_without(self, outcome: Outcome, source: Candidate) -> int | None:
        """Returns the last moment at which a log is known not to have had its new lines, if it was seen before."""
        before, daemon_saw = outcome.before, self._task.unchanged_until
        if before is None:
            was_empty = source.entry.seen and source.entry.seen.length == 0
            return min(daemon_saw or source.modified, source.modified) if was_empty else None
        written = before.sighting.modified or before.first_seen
        return max(before.sighting.seen_at or written, daemon_saw or 0) if outcome.is_continued else written

    def _map(self, log: Log, blocks: Blocks) -> None:
        dialect = self._task.dialects.of(log.generation.path, log.generation.zone)
        if dialect not in self._mappers:
            self._mappers[dialect] = Mapper(self._task.sink, dialect, self._owners)
        self._owners.add(log)
        self._mappers[dialect].add(log, blocks)

    def _reported(self, version: Version, offset: int) -> Iterator[bytes]:
        for block in version.blocks(offset):
            yield block
            self._on_progress(version.file.size * len(block) / version.content.length)

    def _add_pipe(self, entry: Entry) -> None:
        pipe, (origin, stream, *_) = entry.file, entry.place
        digests, problem = Digests(), None

        def blocks() -> Iterator[bytes]:
            nonlocal problem
            try:
                for block in text_blocks(pipe):
                    digests.add(block)
                    yield block
                    self._on_progress(len(block))
            except UnreadableError as error:
                problem = str(error)

        nothing = digests.content()
        generation = Generation(generation_id(stream, 0), stream, pipe.path, origin, nothing, pipe.modified)
        dialect = self._task.dialects.of(pipe.path)
        self._map(
            log := Log(generation._replace(rules=dialect.rules, zone=dialect.zone), None, pipe.modified), blocks()
        )
        log.generation = log.generation._replace(content=digests.content())
        self._logs += [log] if digests.length else []
        self._note(pipe.path, 0, digests.length, problem)

    def _note(self, path: str, size: int, length: int, problem: str | None) -> None:
        self._result.size += size
        self._result.files += bool(length or not problem)
        if problem:
            self._result.problems.append(Problem(path, problem))
