"""Changed files in groups, each with every stored generation that its files could turn out to be.

No two groups have a stream, an owner or a generation in common, so they can be ingested apart.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

from emrlens.exceptions import UnreadableError
from emrlens.ingest.versions import START_BYTES, Digests, Version, read_start
from emrlens.parsers.file_names import live_names, with_each_role, without_compression
from emrlens.parsers.origins import Place
from emrlens.sources.aws import CONNECTIONS
from emrlens.sources.files import LogFile
from emrlens.sources.remote import URL_STARTS, RemoteFile
from emrlens.sources.selection import Selection
from emrlens.store.protocol import Generation, SeenFile, Writer

_MARK_BYTES = 8
_FETCHED_FOR_A_START = 1_000_000  # bzip2 gives no text before the end of its first block


class Entry(NamedTuple):
    """A file, with what its path and the catalog say of it."""

    file: LogFile
    place: Place  # its stream and owner are named as the store names them
    seen: SeenFile | None = None
    source: str = ""  # the folder of its source, if its start is like that of a stored generation


@dataclass(slots=True)
class Group:
    entries: list[Entry] = field(default_factory=list)
    known: dict[int, Generation] = field(default_factory=dict)
    names: set[Hashable] = field(default_factory=set)  # work with one of these must see what this group commits
    grown: Version | None = None  # its one file, if the new end of that has been read already


def entry_of(file: LogFile, writer: Writer) -> Entry:
    place = file.place()
    stream, owner = writer.stream_named(place.stream), place.owner and writer.stream_named(place.owner)
    return Entry(file, Place(place.origin, stream, owner, place.has_ids), writer.seen(file.path))


def generations_beside(place: Place, writer: Writer) -> list[Generation]:
    """Returns the generations of a stream, and of the other logs of its step, container or process."""
    if not place.owner:
        return writer.generations(place.stream)
    if place.has_ids or place.origin.application or place.origin.node:
        return writer.generations_of(place.owner)
    return [generation for stream in with_each_role(place.owner) for generation in writer.generations(stream)]


def group_files(files: Iterable[LogFile], writer: Writer, selection: Selection, *, may_move: bool) -> list[Group]:
    """With `may_move`, a file whose path gives no ids is also looked up by its first bytes."""
    owned: dict[str, Group] = defaultdict(Group)
    for file in files:
        entry = entry_of(file, writer)
        group = owned[name := entry.place.owner or entry.place.stream]
        if not group.entries:
            group.known = {generation.id: generation for generation in generations_beside(entry.place, writer)}
        group.entries.append(entry)
        group.names.update((name, entry.place.stream))
    groups = [owned[name] for name in sorted(owned)]
    loose = [(group, place) for group in groups for place, entry in enumerate(group.entries) if _is_loose(entry)]
    _add_by_name(loose, writer)
    if may_move:
        _add_by_content(loose, writer, selection)
    for group in groups:
        group.names.update(group.known)
    return merge_groups(groups)


def merge_groups(groups: Sequence[Group]) -> list[Group]:
    """Joins the groups that have a name in common, directly or through others."""
    leaders, first_with = list(range(len(groups))), dict[Hashable, int]()

    def leader_of(place: int) -> int:
        while leaders[place] != place:
            leaders[place] = leaders[leaders[place]]
            place = leaders[place]
        return place

    for place, group in enumerate(groups):
        for name in group.names:
            if (first := first_with.setdefault(name, place)) != place:
                leaders[leader_of(place)] = leader_of(first)
    merged: dict[int, Group] = {}
    for place, group in enumerate(groups):
        if (whole := merged.setdefault(leader_of(place), group)) is not group:
            whole.entries += group.entries
            whole.known |= group.known
            whole.names |= group.names
    return list(merged.values())


def _is_loose(entry: Entry) -> bool:
    return not entry.place.has_ids and entry.file.version is not None


def _add_by_name(loose: list[tuple[Group, int]], writer: Writer) -> None:
    """Links each file to what was last seen at its path, and to any file that it may be a rotated copy of."""
    paths = [group.entries[place].file.path for group, place in loose]
    plain_paths = set(map(without_compression, paths))
    groups_by_path: dict[str, list[Group]] = defaultdict(list)
    for (group, _), path in zip(loose, paths, strict=True):
        for related in {path, without_compression(path), *_live_paths(path)}:
            groups_by_path[related].append(group)
            if related in plain_paths:
                group.names.add(("file", related))
    for generation in _of_this_machine(writer.generations_at(groups_by_path), writer).values():
        for group in groups_by_path[generation.path]:
            group.known[generation.id] = generation


def _live_paths(path: str) -> Iterator[str]:
    """Rotated files are kept beside the live one, or in a folder just below it."""
    folder, _, name = path.rpartition("/")
    return (f"{above}/{live}" for live in live_names(name) for above in (folder, folder.rpartition("/")[0]))


def _add_by_content(loose: list[tuple[Group, int]], writer: Writer, selection: Selection) -> None:
    @cache
    def short_contents(marks: bytes) -> dict[int, dict[bytes, list[int]]]:
        """Many small files can start with the same header, so they are read once and kept by length and digest."""
        found: dict[int, dict[bytes, list[int]]] = defaultdict(lambda: defaultdict(list))
        for number, length, digest in writer.contents_marked(marks, or_more=False):
            found[length][digest].append(number)
        return found

    @cache
    def generations_starting_like(start: bytes) -> dict[int, Generation]:
        (whole := Digests()).add(start)
        marks, numbers = whole.content().marks, list[int]()
        if len(start) == START_BYTES:
            numbers += (number for number, _, _ in writer.contents_marked(marks, or_more=True))
            marks = marks[:-_MARK_BYTES]
        for end in range(0, len(marks) + 1, _MARK_BYTES):
            by_length = short_contents(marks[:end])
            (prefixes := Digests(by_length)).add(start)
            numbers += (
                number for length in by_length for number in by_length[length].get(prefixes.at.get(length, b""), ())
            )
        return _of_this_machine(writer.numbered(numbers).values(), writer) if numbers else {}

    for (group, place), start in zip(
        loose, _starts([group.entries[place].file for group, place in loose]), strict=True
    ):
        if start and (alike := generations_starting_like(start)):
            entry = group.entries[place]
            group.known |= alike
            group.entries[place] = entry._replace(source=selection.folder_of_source(entry.file.path))


def _starts(files: list[LogFile]) -> Iterator[bytes]:
    """Files that are still on S3 or in HDFS, as they are for Spark's driver, are asked for many at a time."""
    if not any(isinstance(file, RemoteFile) for file in files):
        yield from map(read_start, files)
        return
    with ThreadPool(CONNECTIONS) as pool:
        yield from pool.imap(_fetch_start, files)


def _fetch_start(file: LogFile) -> bytes:
    try:
        return read_start(file.fetch_start(_FETCHED_FOR_A_START) if isinstance(file, RemoteFile) else file)
    except UnreadableError:
        return b""


def _of_this_machine(generations: Iterable[Generation], writer: Writer) -> dict[int, Generation]:
    """A search cluster also has other machines' files, whose streams are a machine's name and a path."""
    own = writer.stream_named("/")
    return {
        generation.id: generation
        for generation in generations
        if generation.stream.startswith((own, *URL_STARTS)) or ":/" not in generation.stream
    }
