"""Fetched and unpacked files, in waves small enough to hold while they are mapped."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from multiprocessing.pool import ThreadPool
from typing import BinaryIO, NamedTuple, cast

from emrlens.exceptions import UnreadableError
from emrlens.ingest.plan import LARGEST_TASK, cost_of
from emrlens.sources import bundles
from emrlens.sources.cursor import Cursor
from emrlens.sources.disk import Pipe
from emrlens.sources.files import LogFile, Problem
from emrlens.sources.selection import Selection

_MOST_HELD_BYTES = 250_000_000


class Unpacked(NamedTuple):
    """Follows the last part of a bundle."""

    bundle: LogFile
    problem: str | None
    is_whole: bool  # it gave all that it can give


@dataclass
class Wave:
    files: list[LogFile] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    finished: list[Unpacked] = field(default_factory=list)


def in_waves(
    items: Iterable[LogFile | Problem | Unpacked],
    workers: Callable[[], int],
    most: int,
    key: Callable[[LogFile], str] | None = None,
) -> Iterator[Wave]:
    """Each has a full task for every worker, or `most` files. Those in a row with one key stay together."""
    wave, cost, size, is_full = Wave(), 0, 0, False
    for item in items:
        if isinstance(item, Problem):
            wave.problems.append(item)
        elif isinstance(item, Unpacked):
            wave.finished.append(item)
        else:
            if is_full and key and key(item) != key(wave.files[-1]):
                yield wave
                wave, cost, size = Wave(), 0, 0
            wave.files.append(item)
            cost, size = cost + cost_of(item), size + item.size
            count = max(2, workers())
            is_full = (cost >= count * LARGEST_TASK and len(wave.files) >= count) or len(wave.files) >= most
            if (is_full and not key) or size >= _MOST_HELD_BYTES or item.version is None:
                yield wave
                wave, cost, size, is_full = Wave(), 0, 0, False
    yield wave


def one_ahead(waves: Iterator[Wave]) -> Iterator[Wave]:
    """The next is gathered while one is mapped, unless that one is reading a pipe."""
    with ThreadPool(1) as pool:
        coming = pool.apply_async(next, [waves, None])
        while wave := coming.get():
            if has_pipe := any(file.version is None for file in wave.files):
                yield wave
            coming = pool.apply_async(next, [waves, None])
            if not has_pipe:
                yield wave


def unpacked(files: Iterable[LogFile], selection: Selection) -> Iterator[LogFile | Unpacked]:
    """A pipe that is no bundle comes back open, and must be read before anything more is asked for."""
    for file in files:
        parts = left_out = 0
        problem = None
        try:
            with bundles.opened(file) as opened:
                if unpack := bundles.unpacker_of(file, opened.start):
                    for part in unpack(opened):
                        parts += 1
                        if part.path == file.path or selection.wants(part.path, part.modified):
                            yield part
                        else:
                            left_out += 1
                elif isinstance(file, Pipe):
                    yield file._replace(begun=cast(BinaryIO, Cursor(opened.blocks)))
                else:
                    raise UnreadableError("replaced while it was being read; ingest it again")
        except UnreadableError as error:
            problem = str(error)
        yield Unpacked(file, problem, is_whole=not left_out and bool(parts or not problem))
