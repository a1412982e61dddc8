"""Which generation each file of a group is.

Where a path gives ids, a file is any generation of its stream that it begins or continues. Elsewhere it takes more
than the same content, since two writings of one text are two logs. A file is a stored generation if it has stayed
where that was, or if the content has left there and moved to it. Beside a file that still holds the content, it is
the same log only as a compressed twin or a rotated copy. `relations` weighs that evidence.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from emrlens.events import Position
from emrlens.ingest import relations
from emrlens.ingest.grouping import Entry, Group
from emrlens.ingest.overlap import begins_stored
from emrlens.ingest.plan import Task
from emrlens.ingest.relations import Candidate
from emrlens.ingest.versions import Version, start_alike, survey
from emrlens.ingest.whereabouts import has_left
from emrlens.parsers.file_names import live_names
from emrlens.sources.bundles import BundleFound
from emrlens.sources.files import LogFile
from emrlens.sources.held import HeldFile
from emrlens.store.protocol import Generation, generation_id

_KEPT_BYTES = 32_000_000  # of one group, between reading it and mapping it; what does not fit is read twice
_SURELY_THE_SAME = 65_536  # bytes at the start of two files in one stream


@dataclass(eq=False)
class Outcome:
    generation: Generation
    before: Generation | None  # as it is stored
    files: list[Candidate] = field(default_factory=list)  # that turned out to be it
    source: Candidate | None = None  # to be mapped from the generation's position
    successor: Candidate | None = None  # a new file with the same start, at the path that it was rotated from
    is_continued: bool = False  # its source is the file that was read before, and not a copy from elsewhere


def resolve(group: Group, task: Task, bundles: list[LogFile]) -> tuple[list[Version], list[Outcome]]:
    """Returns the versions in a group's files, and the generations that they add to, start, move or leave.

    Files that hold other logs are no versions, and are added to `bundles`.
    """
    candidates = [Candidate(group.entries[0], group.grown)] if group.grown else list(_read(group, bundles))
    if len(candidates) > 1 or group.known:
        _tell_rolled_files_apart(candidates, group.known.values())
    outcomes = _Resolver(group, task, candidates).resolve()
    return [candidate.version for candidate in candidates], outcomes


def _read(group: Group, bundles: list[LogFile]) -> Iterator[Candidate]:
    lengths, room = {generation.content.length for generation in group.known.values()}, _KEPT_BYTES
    for entry in group.entries:
        try:
            version = survey(entry.file, lengths, room)
        except BundleFound:
            bundles.append(entry.file)
        else:
            room -= version.content.length if version.kept else 0
            yield Candidate(entry, version)


def _tell_rolled_files_apart(candidates: list[Candidate], stored: Iterable[Generation]) -> None:
    """The files into which a container's log was rolled share its ids, so these say nothing of text with no stamp."""
    named = chain(
        ((one.entry.place.stream, one.entry.place.origin.log, one.path) for one in candidates),
        ((generation.stream, generation.origin.log, generation.path) for generation in stored),
    )
    rolled = {stream for stream, log, path in named if log in live_names(_name_of(path))}
    for candidate in candidates if rolled else ():
        place = candidate.entry.place
        if place.has_ids and place.stream in rolled and not candidate.version.has_stamp():
            candidate.entry = candidate.entry._replace(place=place._replace(has_ids=False))


class _Resolver:
    def __init__(self, group: Group, task: Task, candidates: list[Candidate]) -> None:
        self._task = task
        self._at = {candidate.path: candidate for candidate in candidates if candidate.is_readable}
        self._candidates = sorted(
            (candidate for candidate in candidates if candidate.length),
            key=lambda candidate: (candidate.version.content.corrupt, -candidate.length, candidate.modified),
        )
        self._stored = [Outcome(generation, generation) for generation in group.known.values()]
        self._new: list[Outcome] = []
        self._stream_sizes = Counter(generation.stream for generation in group.known.values())
        self._by_name: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
        self._zones = {name: known.zone for known in group.known.values() for name in (known.path, known.stream)}
        self._contents = {known.content[:2] for known in group.known.values()}
        self._has_left: dict[int, bool] = {}
        # In a new step or container, ids say all that names could.
        has_loose_files = len(candidates) > 1 and not all(candidate.entry.place.has_ids for candidate in candidates)
        self._names_matter = bool(self._stored) or has_loose_files

    def resolve(self) -> list[Outcome]:
        followed = self._follow_stored() if self._stored else set()
        for stored in self._stored:
            self._list(stored, stored.generation.stream, stored.generation.path)
        for candidate in self._candidates:
            if candidate not in followed:
                if outcome := self._find_original(candidate) or self._find_damaged(candidate):
                    self._attach(candidate, outcome)
                else:
                    outcome = self._start(candidate)
                self._list(outcome, candidate.entry.place.stream, candidate.path)
        for stored in self._stored:
            self._note_departure(stored)
        return [
            outcome for outcome in (*self._stored, *self._new) if outcome.source or outcome.generation != outcome.before
        ]

    def _follow_stored(self) -> set[Candidate]:
        """Gives each stored generation to the one file that is now its home, and returns those files."""
        by_content: dict[tuple[int, bytes], list[Outcome]] = defaultdict(list)
        for outcome in self._stored:
            by_content[outcome.generation.content[:2]].append(outcome)
        stayed = {
            outcome: candidate
            for outcome in self._stored
            if (candidate := self._at.get(outcome.generation.path))
            and relations.has_stayed(candidate, outcome.generation)
        }
        # Where files of the same text have each moved up one name, only their times and names show it.
        times = {outcome.generation.sighting.modified for outcome in self._stored}
        names = set(map(_name_of, (*self._at, *(outcome.generation.path for outcome in self._stored))))
        others = set(self._candidates) - {
            candidate
            for outcome, candidate in stayed.items()
            if candidate.modified == outcome.generation.sighting.modified
            or (candidate.modified not in times and names.isdisjoint(live_names(_name_of(candidate.path))))
        }
        # Only the content that some other file has too can have moved, which spares comparing every pair.
        contested = {key for candidate in others for key in candidate.prefixes & by_content.keys()}
        pairs = [
            (candidate, outcome)
            for candidate in self._candidates
            for key in candidate.prefixes & contested
            for outcome in by_content[key]
            if candidate.path != outcome.generation.path and self._has_moved(outcome.generation, candidate)
        ]
        pairs += [(candidate, outcome) for outcome, candidate in stayed.items()]
        repeats = any(
            sum(len(by_content[key]) for key in one.prefixes & by_content.keys()) > 1 for one in self._candidates
        )
        if repeats and any(relations.was_renamed(outcome.generation, candidate) for candidate, outcome in pairs):
            pairs = [
                (candidate, outcome)
                for candidate, outcome in pairs
                if names.isdisjoint(live_names(_name_of(outcome.generation.path)))
                or not relations.is_later_writing(candidate, outcome.generation)
            ]
        followed: set[Candidate] = set()
        for candidate, outcome in sorted(pairs, key=lambda pair: relations.rank(pair[0], pair[1].generation)):
            if candidate not in followed and not outcome.files:
                followed.add(candidate)
                outcome.successor = stayed.get(outcome)
                self._attach(candidate, outcome, is_home=True)
        return followed

    def _has_moved(self, generation: Generation, candidate: Candidate) -> bool:
        if candidate.is_identified_as(generation) or not relations.may_have_moved(generation, candidate):
            return False
        at_old_path = self._at.get(generation.path)
        if at_old_path and relations.has_stayed(at_old_path, generation):
            return relations.was_replaced(generation, at_old_path, candidate)
        return bool(at_old_path) or self._is_gone(generation, candidate)

    def _is_gone(self, generation: Generation, candidate: Candidate) -> bool:
        if generation.id not in self._has_left:
            self._has_left[generation.id] = has_left(generation, candidate.entry.file, self._task.aws)
        return self._has_left[generation.id]

    def _list(self, outcome: Outcome, stream: str, path: str) -> None:
        for key in (("stream", stream), *(relations.listed_as(path) if self._names_matter else ())):
            if self._by_name[key][-1:] != [outcome]:
                self._by_name[key].append(outcome)

    def _find_original(self, candidate: Candidate) -> Outcome | None:
        """Returns the generation that a file is one more copy of."""
        stream = candidate.entry.place.stream
        keys = [("stream", stream)] if candidate.goes_by_stream else []
        if self._names_matter:
            keys += relations.sought_as(candidate.path)
        named = dict.fromkeys(chain.from_iterable(self._by_name.get(key, ()) for key in keys))
        if not (named or self._stored):
            return None
        related = [outcome for outcome in named if self._may_be_a_copy(candidate, outcome)]
        extended = (outcome for outcome in related if candidate.version.extends(outcome.generation.content))
        if longest := max(extended, key=lambda outcome: outcome.generation.content.length, default=None):
            return longest
        # A copy that was made just before its original's last lines were written can have any name.
        left = (
            outcome
            for outcome in (self._stored if candidate.entry.source and candidate.version.has_stamp() else ())
            if _may_begin(candidate, outcome.generation) and self._has_moved(outcome.generation, candidate)
        )
        return next((outcome for outcome in chain(related, left) if self._begins(candidate, outcome)), None)

    def _may_be_a_copy(self, candidate: Candidate, outcome: Outcome) -> bool:
        if candidate.is_identified_as(outcome.generation):
            return True
        # Text that was written and rotated before is being written again, and is no early copy of a new live file.
        is_repeat = not (outcome.before or candidate.version.has_stamp()) and candidate.prefixes & self._contents
        if is_repeat and not relations.are_twins(candidate.path, outcome.generation.path):
            return False
        return candidate is not outcome.successor and relations.is_copy(
            candidate, outcome.generation, outcome.files, is_stored=bool(outcome.before)
        )

    def _begins(self, candidate: Candidate, longer: Outcome) -> bool:
        version, generation = candidate.version, longer.generation
        if not _may_begin(candidate, generation):
            return False
        if longer.source:
            return longer.source.version.extends(version.content)
        # Pruned lines cannot be compared. A file that is short and newer than the pruning could well be another log.
        pruned = generation.pruned_at
        has_gaps = pruned is not None and (candidate.modified <= pruned or candidate.length >= _SURELY_THE_SAME)
        stored = self._task.sink.stored(generation.id)
        return begins_stored(version.blocks(), stored, has_gaps=has_gaps or generation.has_gaps)

    def _find_damaged(self, candidate: Candidate) -> Outcome | None:
        """What a corrupt archive gave is not evidence of another log, and gives way to the repaired file."""
        content = candidate.version.content
        for outcome in self._by_name.get(("stream", candidate.entry.place.stream), ()) if content.corrupt else ():
            known = outcome.generation.content
            if start_alike(content, known) and (outcome.source or content.length <= known.length):
                return outcome
        for outcome in self._stored:
            known = outcome.generation.content
            if known.corrupt and outcome.generation.path == candidate.path and start_alike(content, known):
                outcome.generation = outcome.generation._replace(content=content, position=Position())
                outcome.source = candidate
                return outcome
        return None

    def _start(self, candidate: Candidate) -> Outcome:
        origin, stream, *_ = candidate.entry.place
        number = generation_id(stream, self._stream_sizes[stream])
        self._stream_sizes[stream] += 1
        # A log that takes another's place is written by the same program, in the same zone.
        earlier_zone = self._zones.get(candidate.path) or self._zones.get(stream)
        version, dialect = candidate.version, self._task.dialects.of(candidate.path, earlier_zone)
        generation = Generation(
            number,
            stream,
            candidate.path,
            origin,
            version.content,
            candidate.modified,
            lines_before=_lines_before(candidate.entry),
            rules=dialect.rules,
            zone=dialect.zone,
            sighting=version.sighting(),
        )
        self._new.append(Outcome(generation, None, [candidate], candidate))
        return self._new[-1]

    def _attach(self, candidate: Candidate, outcome: Outcome, *, is_home: bool = False) -> None:
        """Notes that a file is a generation. One that has all of it gives it its path, and any new content."""
        generation, version, entry = outcome.generation, candidate.version, candidate.entry
        if version.extends(generation.content):
            if candidate.length > generation.content.length or generation.has_gaps:
                generation = generation._replace(content=version.content, has_gaps=False)
                outcome.source, outcome.is_continued = candidate, is_home
            if is_home or outcome.source is candidate or not relations.stands_beside(candidate, generation):
                sighting = version.sighting()._replace(copy_at=None if is_home else generation.sighting.copy_at)
                generation = generation._replace(
                    path=candidate.path, lines_before=_lines_before(entry), sighting=sighting
                )
            else:  # the live file may go on growing
                generation = generation._replace(sighting=generation.sighting._replace(copy_at=candidate.path))
        if generation.origin != entry.place.origin:
            generation = generation._replace(origin=generation.origin.filled_from(entry.place.origin))
        outcome.generation = generation
        outcome.files.append(candidate)

    def _note_departure(self, outcome: Outcome) -> None:
        """A generation whose file now holds something else is in its rotated copy, or else is gone."""
        generation, there = outcome.generation, self._at.get(outcome.generation.path)
        if there and not (there.entry.place.has_ids or there in outcome.files or generation.sighting.left_at):
            outcome.generation = relations.leave(generation, there.version.read_at)


def _may_begin(candidate: Candidate, longer: Generation) -> bool:
    return candidate.length < longer.content.length and longer.content.marks.startswith(candidate.version.content.marks)


def _name_of(path: str) -> str:
    return path.rpartition("/")[2]


def _lines_before(entry: Entry) -> int:
    return entry.file.lines_before if isinstance(entry.file, HeldFile) else 0
