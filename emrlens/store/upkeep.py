"""Which segments to merge, and which to prune."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import accumulate
from pathlib import Path

import polars as pl
from filelock import BaseFileLock, FileLock

from emrlens.query.plans import Plan
from emrlens.store import catalog
from emrlens.store.counting import counted_in, reduced
from emrlens.store.matching import Matcher
from emrlens.store.origins import LogsByValue
from emrlens.store.protocol import Pruned
from emrlens.store.rewriting import Opener, drop, rewrite, surely_before
from emrlens.store.segment import Segment, stored_segments

# Segments merge with others of their own order of size, so an event is rewritten only a few times.
_TIERS = (2_000, 20_000, 200_000)  # events
_FEWEST_MERGED, _MOST_MERGED = 6, 200
_MOST_EVENTS, _MOST_BYTES = 600_000, 12_000_000


def lock_upkeep(folder: Path) -> BaseFileLock:
    """Whatever removes segments holds this lock, and takes it before the writer's."""
    return FileLock(folder / "upkeep.lock", mode=0o600)


def compact(folder: Path, opener: Opener) -> bool:
    with _segments(folder) as (segments, has_retired):
        if chosen := _to_merge(segments):
            rewrite(folder, opener, chosen)
        elif has_retired:
            with opener():  # which removes them, if their readers have finished
                pass
    return bool(chosen)


def prune(
    folder: Path, opener: Opener, before: int | None, most_bytes: int | None, keeping: Plan, *, dry_run: bool
) -> Pruned:
    with _segments(folder) as (segments, _):
        is_old = pl.lit(False) if before is None else surely_before(before)
        old = {it.id: it.rows_where(is_old).height for it in segments if before is not None and it.first_time < before}
        sizes = {it.id: it.size() for it in segments}
        left = {it.id: sizes[it.id] * (it.events - old.get(it.id, 0)) // it.events for it in segments}
        dropped = [
            segment
            for segment, total in zip(segments, accumulate(left.values()), strict=True)
            if (most_bytes is not None and total > most_bytes)
            or (before is not None and segment.last_time < before and segment.rows_where(~is_old).is_empty())
        ]
        events = old | {it.id: it.rows_where(pl.lit(True)).height for it in dropped}
        left |= dict.fromkeys((it.id for it in dropped), 0)
        for start in range(0, 0 if dry_run else len(dropped), _MOST_MERGED):
            some = dropped[start : start + _MOST_MERGED]
            drop(opener, some, _totals(folder, some, keeping, pl.lit(True)))
        for number in set(() if dry_run else old) - {it.id for it in dropped}:
            one = [it for it in segments if it.id == number]
            if old[number] or one[0].replaced_from:
                rewrite(folder, opener, one, before, _totals(folder, one, keeping, is_old))
    return Pruned(sum(events.values()), sum(sizes.values()) - sum(left.values()))


def _totals(folder: Path, segments: Sequence[Segment], plan: Plan, among: pl.Expr) -> bytes | None:
    with closing(catalog.open_to_read(folder)) as connection:
        matcher = Matcher(plan.where, partial(LogsByValue, connection))
        parts = [counted_in(it, rows, plan) for it in segments if len(rows := matcher.rows(it, among))]
        if not parts:
            return None
        reduced(parts, plan, connection, None).sort(plan.keys).write_parquet(encoded := io.BytesIO())
    return encoded.getvalue()


@contextmanager
def _segments(folder: Path) -> Iterator[tuple[list[Segment], bool]]:
    """The newest first. Only upkeep removes segments, so they stay for as long as its lock is held."""
    if not (folder / catalog.CATALOG).exists():
        yield [], False
        return
    with lock_upkeep(folder):
        with closing(catalog.open_to_read(folder)) as connection:
            segments = list(stored_segments(folder, connection).values())
            has_retired = bool(connection.execute("SELECT name FROM retired").fetchall())
        yield segments, has_retired


def _to_merge(segments: Iterable[Segment]) -> list[Segment]:
    """The last commit is left alone: the next is likely to replace some of its events."""
    tiers: dict[int, list[Segment]] = defaultdict(list)
    for segment in sorted(segments, key=lambda it: it.last_sequence)[:-1]:
        if segment.events < _TIERS[-1] and segment.size() < _MOST_BYTES // 3:
            tiers[sum(segment.events >= limit for limit in _TIERS)].append(segment)
    crowded = max(tiers.values(), key=len, default=[])[:_MOST_MERGED]
    totals = zip(crowded, accumulate(it.events for it in crowded), accumulate(it.size() for it in crowded), strict=True)
    fitting = [segment for segment, events, size in totals if events <= _MOST_EVENTS and size <= _MOST_BYTES]
    return fitting if len(crowded) >= _FEWEST_MERGED else []
