"""Running a query's pipes. Until one makes a table, they choose and order references to events."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from emrlens.events import FIELDS
from emrlens.exceptions import QueryError
from emrlens.query.fields import Derived, root_of, value_of
from emrlens.query.filters import Filter, fields_in
from emrlens.query.plans import Plan, counted
from emrlens.query.predicates import expression_of
from emrlens.query.stages import Head, Sort, Stage, Stats, Top, Where
from emrlens.search import statistics
from emrlens.search.events import PAGE_EVENTS, find_events
from emrlens.search.questions import Question
from emrlens.search.tables import may_be_numbers, number_types, ordered, presented
from emrlens.store.matching import of_inner_too
from emrlens.store.protocol import Snapshot

SEARCH_LIMIT = 50


class Answer(NamedTuple):
    rows: int
    has_more: bool  # than the limit let through
    pages: Iterator[pl.DataFrame]  # at least one


def answer(
    snapshot: Snapshot, question: Question, limit: int | None, context: int = 0, fields: Sequence[str] = FIELDS
) -> Answer:
    """`limit` keeps the newest events, or the first rows of what was sorted or counted. 0 keeps all.

    If it is None, a table or `head` keeps all. `fields` is for whole events.
    """
    if limit is None:
        limit = 0 if any(isinstance(it, Stats | Top | Head) for it in question.pipeline.stages) else SEARCH_LIMIT
    if limit < 0 or context < 0:
        raise QueryError("the limit and the context cannot be negative")
    if not (question.pipeline.stages or question.pipeline.columns):
        matches = find_events(snapshot, question.where, limit, context, (*fields, *question.pipeline.extracted))
        return Answer(matches.shown, matches.has_more, matches.pages)
    if context:
        raise QueryError("only extract and where can follow a pipe when neighbours are asked for")
    pipeline, stages = question.pipeline, question.pipeline.stages
    first_table = next((number for number, it in enumerate(stages) if isinstance(it, Stats | Top)), None)
    if first_table is None:
        is_sorted = any(isinstance(stage, Sort) for stage in stages)
        events = _chosen(snapshot, question.where, stages or [Head(limit + 1)] * bool(limit))
        kept = (events.head(limit) if is_sorted else events.tail(limit)) if limit else events
        columns = list(pipeline.columns or (*fields, *pipeline.extracted))
        return Answer(len(kept), len(kept) < len(events), _pages(snapshot, kept, columns))

    def count(plan: Plan) -> pl.DataFrame:
        if not first_table:
            return snapshot.aggregate(plan._replace(where=question.where))
        events = _chosen(snapshot, question.where, stages[:first_table])
        return _counted_rows(_fetched(snapshot, events, plan.fields or ["line"]), plan)

    rows = _table(stages[first_table], count)
    for stage in stages[first_table + 1 :]:
        rows = _after(stage, rows)
    rows = _with(rows, pipeline.columns or ()).select(pipeline.columns)
    table = presented(rows.head(limit) if limit else rows)
    return Answer(table.height, table.height < rows.height, iter([table]))


def _chosen(snapshot: Snapshot, where: Filter, stages: Sequence[Stage]) -> pl.Series:
    """Oldest first, unless they are sorted. Until then, `head` keeps the newest."""
    events, is_sorted = snapshot.find(where, stages[0].count if stages and isinstance(stages[0], Head) else None), False
    for stage in stages:
        if isinstance(stage, Head):
            events = events.head(stage.count) if is_sorted else events.tail(stage.count)
        elif isinstance(stage, Where):
            where = of_inner_too(stage.where)
            rows = _fetched(snapshot, events, list({"line", *fields_in(where)})).with_columns(event=events)
            events = _after(Where(where), rows)["event"]
        elif isinstance(stage, Sort):
            events, is_sorted = (
                _after(stage, _fetched(snapshot, events, stage.by).with_columns(event=events))["event"],
                True,
            )
    return events


def _table(stage: Stage, count: statistics.Counter) -> pl.DataFrame:
    assert isinstance(stage, Stats | Top)
    return statistics.stats(stage, count) if isinstance(stage, Stats) else statistics.top(stage, count)


def _after(stage: Stage, rows: pl.DataFrame) -> pl.DataFrame:
    if isinstance(stage, Head):
        return rows.head(stage.count)
    if isinstance(stage, Where):
        return _with(rows, list(fields_in(stage.where))).filter(expression_of(stage.where))
    if isinstance(stage, Sort):
        return ordered(_with(rows, stage.by), list(stage.by), list(stage.descending))
    return _table(stage, partial(_counted_rows, rows))


def _with(rows: pl.DataFrame, fields: Sequence[str]) -> pl.DataFrame:
    """Adds those that are extracted from its columns."""
    return rows.with_columns(
        value_of(it)
        for it in fields
        if isinstance(it, Derived) and it not in rows.columns and root_of(it) in rows.columns
    )


def _counted_rows(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    counts = counted(_with(rows, plan.fields).with_columns(cs.by_name("time", require_all=False).to_physical()), plan)
    return counts.with_columns(cs.by_name("time", "interval", require_all=False).cast(pl.Datetime("us", "UTC")))


def _slices(events: pl.Series) -> Iterator[pl.Series]:
    return (events.slice(start, PAGE_EVENTS) for start in range(0, max(1, len(events)), PAGE_EVENTS))


def _fetched(snapshot: Snapshot, events: pl.Series, fields: Sequence[str]) -> pl.DataFrame:
    return pl.concat(snapshot.fetch(some, fields) for some in _slices(events))


def _pages(snapshot: Snapshot, events: pl.Series, columns: list[str]) -> Iterator[pl.DataFrame]:
    """All with the same types."""
    numbers = may_be_numbers(columns) if len(events) > PAGE_EVENTS else []
    types = number_types(_fetched(snapshot, events, numbers)) if numbers else None
    return (presented(snapshot.fetch(some, columns), types) for some in _slices(events))
