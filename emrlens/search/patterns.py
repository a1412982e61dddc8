"""The messages behind the events: how often each occurs, which are new, and which have changed their rate."""

import re
from datetime import datetime
from typing import NamedTuple

import polars as pl

from emrlens.events import HOUR
from emrlens.exceptions import QueryError
from emrlens.query.filters import Compare
from emrlens.query.moments import as_time, parse_moment
from emrlens.query.plans import Plan, merging
from emrlens.search.questions import Moment, Question
from emrlens.search.tables import TREND_POINTS, trend_of
from emrlens.store.protocol import Snapshot

_EXAMPLE_FIELDS = ("level", "text", "path", "line")
_BY_PATTERN = ("pattern",)
_STEPS_IN_A_POINT = 4  # intervals start at round times, so several make up a point of the trend


class PatternReport(NamedTuple):
    patterns: pl.DataFrame
    """pattern, template, count, first_seen, last_seen, trend, and the _EXAMPLE_FIELDS of the newest event.

    A comparison adds `before`, the count then, and `change`, the ratio of the rates.
    """
    total_patterns: int
    total_events: int
    start: datetime | None = None  # of every trend
    end: datetime | None = None
    changed_at: datetime | None = None  # where the window of a comparison starts


def rank_patterns(
    snapshot: Snapshot,
    question: Question,
    limit: int,
    *,
    new_since: Moment = None,
    rare: bool = False,
    compare: bool = False,
) -> PatternReport:
    """The first `limit` (0: all): the commonest, the rarest, or the most changed."""
    if limit < 0:
        raise QueryError("the limit cannot be negative")
    if rare and compare:
        raise QueryError("rare and compare cannot be used together")
    rows, span = _compared(snapshot, question) if compare else _counted(snapshot, question)
    if new_since is not None:
        known = snapshot.aggregate(Plan(Compare("time", "<", parse_moment(new_since)), _BY_PATTERN))
        rows = rows.join(known, "pattern", how="anti", maintain_order="left")
    rows = rows if compare else rows.sort("count", "pattern", descending=[not rare, False])
    top = rows.head(limit) if limit else rows
    top = top.join(snapshot.patterns().templates(top["pattern"]), "pattern", how="left", maintain_order="left")
    examples = snapshot.fetch(top["example"], _EXAMPLE_FIELDS)
    templates = pl.Series(list(map(_with_digits, top["template"], examples["text"])), dtype=pl.String)
    counts = ["count", *["before", "change"] * compare, "first_seen", "last_seen", "trend"]
    top = top.with_columns(template=templates).select("pattern", "template", *counts).hstack(examples)
    return PatternReport(top, rows.height, int(rows["count"].sum()), *map(as_time, span))


def _counted(snapshot: Snapshot, question: Question) -> tuple[pl.DataFrame, tuple[int, ...]]:
    """With the times for the report."""
    span = snapshot.span(question.where)
    first, last = span or (0, 0)
    step = (last - first) // (TREND_POINTS * _STEPS_IN_A_POINT) + 1
    plan = Plan(question.where, _BY_PATTERN, step // HOUR * HOUR or step, examples=True)  # hours are counted already
    point = (pl.col("first_seen").dt.epoch("us") - first) * TREND_POINTS // (last - first + 1)
    counts = snapshot.aggregate(plan).with_columns(point=point).sort("example")
    return counts.group_by("pattern").agg(*merging(plan), trend_of(pl.col("point"))), span or ()


def _compared(snapshot: Snapshot, question: Question) -> tuple[pl.DataFrame, tuple[int, ...]]:
    """Against as long a time before the window. Without a start, it is the last hour or half of the matches."""
    first, last = snapshot.span(question._replace(since=None).where) or (0, 0)
    end = last + 1 if question.until is None else question.until
    start = end - min(HOUR, (end - first) // 2) if question.since is None else question.since
    earlier = max(first, start - (end - start))
    if not earlier < start < end and last:
        raise QueryError(
            f"there is nothing to compare: the matches run from {as_time(first):%Y-%m-%dT%H:%M:%SZ} to"
            f" {as_time(last):%Y-%m-%dT%H:%M:%SZ}. Give --since a time between those."
        )
    rows, span = _counted(snapshot, question._replace(since=earlier))
    before = snapshot.aggregate(Plan(question._replace(since=earlier, until=start).where, _BY_PATTERN))
    now, then, share = pl.col("count"), pl.col("before"), (end - start) / max(1, end - earlier)
    rows = rows.join(before.rename({"count": "before"}), "pattern", how="left").with_columns(then.fill_null(0))
    rows = rows.with_columns(now - then)
    # The G statistic of the two counts, so that 900 against 100 outranks 2 against 0.
    surprise = pl.sum_horizontal(
        (it * (it / ((now + then) * part)).log()).fill_nan(0)
        for it, part in ((now.alias("now"), share), (then, 1 - share))
    )
    rows = rows.with_columns(change=pl.when(then > 0).then((now / share / (then / (1 - share))).round(3)))
    return rows.sort(surprise, "pattern", descending=[True, False]), span and (*span, start)


def _with_digits(template: str, example: str) -> str:
    """A mask has s0a where the text has s3a."""

    def as_written(word: re.Match[str]) -> str:
        found = re.search(word[0].replace("0", "[0-9]"), example[:10_000])
        return found[0] if found else word[0].replace("0", "<*>")

    return re.sub(r"[A-Za-z]*0[A-Za-z0]*", as_written, template)
