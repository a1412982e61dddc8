"""The evidence, besides their content, that two files are one writing of a log and not two writings of one text.

Text with a time stamp is seldom written twice, so for such text weaker evidence will do.
"""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import lru_cache

from emrlens.events import MINUTE
from emrlens.ingest.grouping import Entry
from emrlens.ingest.versions import Version
from emrlens.parsers.file_names import differ_only_by_dates, live_names, log_name, without_compression
from emrlens.parsers.origins import place_of
from emrlens.sources.disk import DiskFile
from emrlens.store.protocol import Generation, Sighting

_LONGEST_MOVE = 15 * MINUTE  # from leaving one name to being compressed or uploaded under another


@dataclass(eq=False, slots=True)
class Candidate:
    """A file that has been read, and whose generation is sought."""

    entry: Entry
    version: Version

    @property
    def path(self) -> str:
        return self.entry.file.path

    @property
    def length(self) -> int:
        return self.version.content.length

    @property
    def modified(self) -> int:
        return self.entry.file.modified

    @property
    def inode(self) -> int | None:
        return self.entry.file.inode if isinstance(self.entry.file, DiskFile) else None

    @property
    def prefixes(self) -> Set[tuple[int, bytes]]:
        return self.version.prefix_digests.items()

    @property
    def is_readable(self) -> bool:
        return bool(self.length or not self.version.problem)

    @property
    def goes_by_stream(self) -> bool:
        """A file that was last read into a store of format 4 was placed by its stream, and keeps that place."""
        seen = self.entry.seen
        return self.entry.place.has_ids or bool(seen and seen.length is None)

    def is_identified_as(self, generation: Generation) -> bool:
        place = self.entry.place
        return self.goes_by_stream and place.stream == generation.stream and _share_a_cluster(self, generation)


def has_stayed(candidate: Candidate, generation: Generation) -> bool:
    """Returns whether the file at a generation's own path still holds it."""
    if (
        candidate.entry.place.has_ids
        and not candidate.is_identified_as(generation)
        and not candidate.entry.file.version
    ):
        return False  # the logs of an aggregated file all have one path
    is_written_again = generation.sighting.left_at and not candidate.version.has_stamp(generation.content.length)
    return not is_written_again and candidate.version.extends(generation.content)


def may_have_moved(generation: Generation, candidate: Candidate) -> bool:
    """Returns whether a file that starts with a generation's content is that generation, if it has left its path."""
    if not _share_a_cluster(candidate, generation):
        return False
    place = candidate.entry.place
    if place.has_ids and _first_word(place.origin.log) != _first_word(generation.origin.log):
        return False  # a container's stdout does not become its stderr
    if _is_untouched(candidate, generation):
        return True
    if differ_only_by_dates(generation.path, candidate.path):
        return False
    if candidate.version.has_stamp(generation.content.length):
        return True
    if _is_rotation(generation.path, candidate.path, has_stamp=True):
        return False  # nothing is rotated back to the live name
    left_at = generation.sighting.left_at
    is_in_source = generation.path.startswith(candidate.entry.source or _folder_and_name(candidate.path)[0])
    return is_in_source and not (left_at and candidate.modified > left_at + _LONGEST_MOVE)


def was_replaced(generation: Generation, at_old_path: Candidate, other: Candidate) -> bool:
    """Returns whether a generation is now in the other file, although the file at its path has the same start."""
    inode = generation.sighting.inode
    if are_twins(at_old_path.path, other.path) or at_old_path.entry.place.has_ids:
        return False
    if _is_rotation(generation.path, other.path, has_stamp=True) and not _is_untouched(other, generation):
        return False
    is_new_file = inode is not None and at_old_path.inode != inode
    if is_new_file and other.inode == inode:
        return True
    if at_old_path.modified == generation.sighting.modified:
        return False
    is_refilled = _is_refilled(at_old_path.modified, at_old_path.length, other.modified, other.length)
    if at_old_path.version.has_stamp(generation.content.length):
        return is_refilled and inode is not None and not other.entry.seen
    return is_refilled or is_new_file or (_is_untouched(other, generation) and at_old_path.length <= other.length)


def was_renamed(generation: Generation, candidate: Candidate) -> bool:
    return candidate.path != generation.path and _is_untouched(candidate, generation)


def is_later_writing(candidate: Candidate, rotated: Generation) -> bool:
    """Where a program repeats its text, a file that was written after a log had been rotated is not that log."""
    is_later = candidate.modified > (rotated.sighting.modified or candidate.modified)
    is_compressed_since = candidate.path != rotated.path == without_compression(candidate.path)
    return is_later and not (is_compressed_since or candidate.version.has_stamp(rotated.content.length))


def rank(candidate: Candidate, generation: Generation) -> tuple[object, ...]:
    """Orders the claims of files on generations, with the surest first."""
    sighting = generation.sighting
    return (
        not _is_untouched(candidate, generation) or candidate.inode != sighting.inode,
        not _is_untouched(candidate, generation),
        -generation.content.length,
        bool(sighting.left_at),
        candidate.path == generation.path,  # another file has a claim only where this one was replaced
        candidate.modified,
        -(sighting.modified or generation.first_seen),  # rotation deletes the oldest
    )


def is_copy(candidate: Candidate, generation: Generation, files: Sequence[Candidate], *, is_stored: bool) -> bool:
    """Returns whether a file with the same start is the generation's twin or rotated copy, or its live original.

    `files` are those that have been found to be the generation in this ingest.
    """
    if not _share_a_cluster(candidate, generation):
        return False
    has_stamp = candidate.version.has_stamp(generation.content.length)
    modified = generation.sighting.modified or generation.first_seen
    if candidate.path == generation.path:  # it is shorter: an older copy, or a new log that has only just begun
        if candidate.entry.place.has_ids:
            return False
        return has_stamp or candidate.modified <= modified or candidate.version.ends_within_a_line()
    if any(are_twins(candidate.path, path) for path in (generation.path, *(file.path for file in files))):
        return True
    if _is_rotation(candidate.path, generation.path, has_stamp=has_stamp):
        if has_stamp:
            return True
        has_another_copy = any(file.path != generation.path for file in files)
        is_refilled = _is_refilled(modified, generation.content.length, candidate.modified, candidate.length)
        is_new = generation.sighting.left_at and candidate.modified > generation.sighting.left_at
        return not (has_another_copy or is_new or (is_refilled and candidate.length == generation.content.length))
    if _is_rotation(generation.path, candidate.path, has_stamp=has_stamp):
        was_rotated_before = is_stored and candidate.modified > modified
        if has_stamp:
            return not (was_rotated_before and not files and candidate.entry.seen and candidate.inode is not None)
        return not (
            was_rotated_before
            or _is_refilled(candidate.modified, candidate.length, modified, generation.content.length)
        )
    return False


def stands_beside(candidate: Candidate, generation: Generation) -> bool:
    """Returns whether a file is a rotated or compressed copy beside the live file that holds a generation."""
    if candidate.entry.place.has_ids or generation.sighting.left_at:
        return False
    is_compressed_copy = candidate.path != generation.path == without_compression(candidate.path)
    return is_compressed_copy or _is_rotation(candidate.path, generation.path, has_stamp=True)


def leave(generation: Generation, now: int) -> Generation:
    """Returns a generation whose file is gone, or holds something else."""
    sighting = generation.sighting
    if sighting.copy_at:
        return generation._replace(
            path=sighting.copy_at, sighting=Sighting(None, None, sighting.modified, sighting.seen_at)
        )
    return generation._replace(sighting=sighting._replace(left_at=now))


def listed_as(path: str) -> list[tuple[str, str]]:
    """Returns the keys under which a file is found by those that may be copies of it."""
    name = _folder_and_name(path)[1]
    return [("name", name), *(("rotation of", live) for live in live_names(name))]


def sought_as(path: str) -> list[tuple[str, str]]:
    """Returns the keys of the files that this one may be a copy of."""
    name = _folder_and_name(path)[1]
    return [("name", name), ("rotation of", name), *(("name", live) for live in live_names(name))]


def _is_untouched(candidate: Candidate, generation: Generation) -> bool:
    """Renaming and compressing keep a file's time."""
    return (candidate.modified, candidate.length) == (generation.sighting.modified, generation.content.length)


def _is_refilled(live_modified: int, live_length: int, rotated_modified: int, rotated_length: int) -> bool:
    """A live file that was written to after its copy was made, and is no longer than that, was emptied in between."""
    return live_modified > rotated_modified and live_length <= rotated_length


def _share_a_cluster(candidate: Candidate, generation: Generation) -> bool:
    """Two clusters can give their applications and containers the same ids."""
    clusters = {candidate.entry.place.origin.cluster, generation.origin.cluster} - {None}
    return len(clusters) < 2


def _first_word(name: str | None) -> str:
    return re.split("[^a-z]", (name or "").lower())[0]


def are_twins(path: str, other: str) -> bool:
    return _portable_name(path) == _portable_name(other)


def _is_rotation(rotated: str, live: str, *, has_stamp: bool) -> bool:
    """Without a stamp, only the usual names count, and only in the live file's folder or below it."""
    (folder, name), (live_folder, live_name) = _portable_name(rotated), _portable_name(live)
    if has_stamp:
        return live_name in live_names(name)
    return live_name != name and live_name == log_name(name) and folder.startswith(live_folder)


@lru_cache(maxsize=4096)
def _portable_name(path: str) -> tuple[str, str]:
    """A cluster's folder is the same wherever it was copied to."""
    return place_of(path).stream.rpartition("/")[0] + "/", _folder_and_name(path)[1]


def _folder_and_name(path: str) -> tuple[str, str]:
    folder, _, name = path.rpartition("/")
    return folder + "/", without_compression(name)
