"""A plan's map, run by the server. Composite aggregations page through every bucket, so the counts are exact."""

import polars as pl

from emrlens.query.fields import Derived, root_of, value_of
from emrlens.query.numbers import EXACT_IN_A_FLOAT
from emrlens.query.plans import Plan, parts_of_sum
from emrlens.store.cluster import paging
from emrlens.store.cluster.compiling import with_unread_number
from emrlens.store.cluster.connection import Json
from emrlens.store.cluster.documents import EXACT, KEYWORDS, NUMBERS
from emrlens.store.cluster.dsl import Query, all_of, among, any_of, between, exists, negated
from emrlens.store.cluster.reading import Reader, numbered_level
from emrlens.store.counting import stand_ins
from emrlens.store.segment import empty

_NAMES = EXACT | KEYWORDS
_MEASURED = {"first_seen": "min", "last_seen": "max"}
_LARGE = 2**40


def left_to_the_client(plan: Plan) -> list[str]:
    """The fields for which the server has no column."""
    return [
        *(it for it in stand_ins(plan) if root_of(it) not in _NAMES),
        *(it for it in plan.sums if it not in NUMBERS),
    ]


def with_large_numbers(plan: Plan) -> Query:
    """Matches the few events whose numbers the client must sum, since the server sums floats and reads no units."""
    names = [NUMBERS[field] for field in plan.sums]
    large = (any_of(between(name, gte=_LARGE), between(name, lte=-_LARGE)) for name in names)
    return any_of(*large, *map(with_unread_number, plan.sums))


def counted_by_server(reader: Reader, query: Query, plan: Plan) -> pl.DataFrame | None:
    """By the plan's stand-ins, or by finer keys. Returns None if a sum is too large to be exact."""
    keys = stand_ins(plan)
    roots = list(dict.fromkeys(map(root_of, keys))) or ([] if plan.every else ["noise"])  # it needs some key
    sources: dict[str, Json] = {it: {"terms": {"field": _NAMES[it], "missing_bucket": True}} for it in roots}
    sources |= {"interval": {"histogram": {"field": "micros", "interval": plan.every}}} if plan.every else {}
    measures: Json = {f"sum {field}": {"sum": {"field": NUMBERS[field]}} for field in plan.sums}
    measures |= {name: {kind: {"field": "micros"}} for name, kind in _MEASURED.items()} if plan.examples else {}
    buckets = list(paging.buckets(reader.connection, reader.index, query, sources, measures))
    schema = empty(roots).schema | {"level": pl.String(), "interval": pl.Int64()}
    counts = pl.DataFrame(
        [
            *(pl.Series(name, [it["key"][name] for it in buckets], schema[name], strict=False) for name in sources),
            pl.Series("count", [it["doc_count"] for it in buckets], pl.Int64),
            *(
                pl.Series(name, [it[name]["value"] for it in buckets], pl.Float64).cast(
                    pl.Int64 if name in _MEASURED else pl.Float64
                )
                for name in measures
            ),
        ]
    )
    for field in plan.sums:
        if (counts[f"sum {field}"].abs() >= EXACT_IN_A_FLOAT).any():
            return None
        counts = counts.with_columns(part.fill_null(0) for part in parts_of_sum(field, pl.col(f"sum {field}")))
    if plan.examples:
        newest = [
            all_of(
                query,
                among("micros", [int(it["last_seen"]["value"])]),
                *(_has(_NAMES[root], it["key"][root]) for root in roots),
            )
            for it in buckets
        ]
        counts = counts.with_columns(example=reader.references_to_newest(newest))
    return counts.with_columns(
        *(value_of(it) for it in keys if isinstance(it, Derived)), *[numbered_level()] * ("level" in roots)
    )


def _has(name: str, value: object) -> Query:
    return negated(exists(name)) if value is None else among(name, [value])
