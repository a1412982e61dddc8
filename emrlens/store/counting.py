"""A plan over segments: each maps its own events, and one reduce merges them."""

import sqlite3
from collections.abc import Sequence

import polars as pl

from emrlens.columns import distinct
from emrlens.parsers.patterns import Patterns
from emrlens.query.fields import NOT_TEXT, Derived, root_of, value_of
from emrlens.query.plans import Plan, counted, merged
from emrlens.store.cutting import Cuts
from emrlens.store.origins import ORIGIN_FIELDS, with_origins
from emrlens.store.segment import OWN_ORIGINS, Segment, empty


def stored_root(field: str) -> str:
    return "mask" if field == "pattern" else root_of(field)


def counted_in(segment: Segment, rows: pl.Series, plan: Plan) -> pl.DataFrame:
    """Until the reduce, the generation stands for origins and the mask for the pattern."""
    keys = stand_ins(plan)
    if len(rows) == segment.events and (counts := segment.counts_for(plan._replace(by=tuple(keys)))) is not None:
        return counts
    few = [key for key in keys if key in ("mask", "logger", "thread")]
    if not few:
        return counted_of(segment.read(rows, needed(plan, keys)), plan)
    # Grouping by a shape's number and a few digits is several times faster than by the text that they stand for.
    cuts, by_shape = Cuts(segment.shapes(few), few), [*(it for it in keys if it not in few), "shape"]
    events = segment.read(rows, [*needed(plan, by_shape), *["digits"] * cuts.has_digits])
    digits = cuts.digits_of(events)
    events = events.with_columns(cuts.first_alike(events["shape"]), *digits)
    counts = cuts.filled(_counted(events, plan, [*by_shape, *(it.name for it in digits)]))
    return as_text(merged(counts, plan._replace(by=tuple(keys))), keys)


def counted_of(events: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """The same, of events that have what is `needed`."""
    return as_text(_counted(events, plan, keys := stand_ins(plan)), keys)


def reduced(
    parts: Sequence[pl.DataFrame], plan: Plan, connection: sqlite3.Connection, patterns: Patterns | None
) -> pl.DataFrame:
    counts = pl.concat(parts or [counted_of(empty(needed(plan, stand_ins(plan))), plan)], how="diagonal_relaxed")
    counts = with_origins(counts, connection, set(map(root_of, plan.by)))
    counts = counts.with_columns(value_of(field) for field in plan.by if root_of(field) in ORIGIN_FIELDS)
    if patterns:
        masks, numbers = distinct(counts["mask"])
        counts = counts.with_columns(patterns.ids_of(masks).gather(numbers))
    return merged(counts, plan)


def stand_ins(plan: Plan) -> list[str]:
    keys: list[str] = []
    for field in plan.by:
        if (root := stored_root(field)) in ORIGIN_FIELDS:
            keys += ["generation", *[root] * (root in OWN_ORIGINS)]
        else:
            keys.append(field if isinstance(field, Derived) else root)
    return list(dict.fromkeys(keys))


def needed(plan: Plan, keys: Sequence[str]) -> list[str]:
    return list(dict.fromkeys((*map(root_of, plan._replace(by=tuple(keys)).fields), *["event"] * plan.examples)))


def _counted(events: pl.DataFrame, plan: Plan, keys: Sequence[str]) -> pl.DataFrame:
    plan = plan._replace(by=tuple(keys))
    return counted(events.with_columns(value_of(it) for it in plan.fields if isinstance(it, Derived)), plan)


def as_text(counts: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    return counts.with_columns(pl.col(key).cast(pl.String) for key in keys if key not in (*NOT_TEXT, "generation"))
