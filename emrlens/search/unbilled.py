"""The stored lines of access logs that `usage` cannot bill."""

import polars as pl

from emrlens.exceptions import QueryError
from emrlens.parsers.access import unparsed
from emrlens.parsers.access.unparsed import Unbilled
from emrlens.query.fields import is_extra, root_of
from emrlens.query.filters import EVERYTHING, And, Filter, Not, OneOf, Or
from emrlens.query.plans import Plan
from emrlens.search.events import PAGE_EVENTS
from emrlens.search.questions import Question
from emrlens.store.protocol import Snapshot

_IS_UNPARSED = Not(unparsed.IS_REQUEST)


class UnbilledWarning(UserWarning):
    """Some lines of an access log are missing from the sums."""


def find_unbilled(snapshot: Snapshot, question: Question) -> list[Unbilled]:
    """Finds those that might have matched the question, had they been read."""
    logs = _count_by_log(snapshot)

    def among(test: pl.Expr) -> Filter:
        return OneOf("generation", tuple(logs.filter(test)["generation"]))

    is_suspect = Or(
        (
            And((among(unparsed.is_access_log()), unparsed.IS_BARE)),
            And((among(unparsed.has_requests() & (pl.col("lookalikes") > 0)), unparsed.LOOKS_LIKE_A_REQUEST)),
        )
    )
    # Where no request was read, a line's guessed time says little of when it was served.
    is_undated = And((among(pl.col("requests") == 0), OneOf("time_inferred", (True,))))
    is_asked = Or((_widen(question.where), And((is_undated, _widen(question.where, "time")))))
    kinds: list[Filter] = []
    if logs.filter(unparsed.has_requests(), pl.col("events") > pl.col("requests")).height:
        kinds.append(And((_IS_UNPARSED, is_suspect, is_asked, Not(unparsed.IS_COMMENT))))
    if logs.filter(unparsed.states_no_bytes()).height:
        kinds.append(And((among(unparsed.states_no_bytes()), unparsed.IS_REQUEST, question.where)))
    if not kinds:
        return []
    found = snapshot.find(Or(tuple(kinds)), None)
    pages = (found.slice(start, PAGE_EVENTS) for start in range(0, max(1, len(found)), PAGE_EVENTS))
    lines = pl.concat(snapshot.fetch(page, ("path", "line")) for page in pages)
    return list(map(Unbilled._make, lines.group_by("path").agg(pl.len(), pl.min("line")).sort("path").iter_rows()))


def _count_by_log(snapshot: Snapshot) -> pl.DataFrame:
    logs = snapshot.aggregate(Plan(EVERYTHING, ("generation", "path"))).rename({"count": "events"})
    kinds: dict[str, Filter] = {
        "requests": unparsed.IS_REQUEST,
        "lookalikes": And((_IS_UNPARSED, unparsed.LOOKS_LIKE_A_REQUEST)),
        "headings": And((_IS_UNPARSED, unparsed.IS_HEADING)),
        "lacking": unparsed.LACKS_BYTES,
    }
    for name, where in kinds.items():
        try:
            counts = snapshot.aggregate(Plan(where, ("generation",)))
        except QueryError:  # A search cluster refuses to send millions of events to be matched here.
            if name != "lookalikes":
                raise
            known = OneOf("generation", tuple(logs.filter(pl.col("requests") > 0)["generation"]))
            counts = snapshot.aggregate(Plan(And((known, where)), ("generation",)))
        logs = logs.join(counts.rename({"count": name}), "generation", how="left").with_columns(
            pl.col(name).fill_null(0)
        )
    return logs


def _widen(where: Filter, also_unknown: str = "", *, is_negated: bool = False) -> Filter:
    """Lets a line pass every condition on a request's fields, since nobody knows what they would have been."""
    if isinstance(where, And | Or):
        return type(where)(tuple(_widen(part, also_unknown, is_negated=is_negated) for part in where.parts))
    if isinstance(where, Not):
        return Not(_widen(where.part, also_unknown, is_negated=not is_negated))
    if is_extra(root_of(where.field)) or where.field == also_unknown:
        return Not(EVERYTHING) if is_negated else EVERYTHING
    return where
