"""Requests and bytes, from the stored events and from the totals that were kept of pruned ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from emrlens.events import DAY, EXTRA_PREFIX
from emrlens.exceptions import QueryError
from emrlens.index.jobs import BYTES, IS_CUMULATIVE, bandwidth_plan
from emrlens.query.fields import ASSET, DERIVED_PREFIX, REFERRING_SITE, Derived, Vocabulary, root_of, shown, value_of
from emrlens.query.filters import EVERYTHING, And, Compare, Condition
from emrlens.query.moments import as_time
from emrlens.query.plans import Plan, merged, sum_in
from emrlens.query.predicates import expression_of, holds
from emrlens.search.questions import Question
from emrlens.search.tables import ordered, presented
from emrlens.store.protocol import Snapshot

ACCOUNT = f"{DERIVED_PREFIX}account"
PERIODS = {"day": "%Y-%m-%d", "month": "%Y-%m"}
_QUARTER_HOUR = 900_000_000  # every zone's day starts on one
_KEPT = (ASSET, REFERRING_SITE, *(EXTRA_PREFIX + key for key in ("site", "agent", "status")))
_START = pl.col("interval").dt.epoch("us")


class UsageReport(NamedTuple):
    rows: pl.DataFrame  # the keys, requests and bytes
    refused: list[str]  # the paths of RTMP logs, which count bytes cumulatively


def in_units(size: int, *, binary: bool = False) -> str:
    base, units = (
        (1024, ("B", "KiB", "MiB", "GiB", "TiB", "PiB")) if binary else (1000, ("B", "kB", "MB", "GB", "TB", "PB"))
    )
    power = sum(size >= base**power for power in range(1, len(units)))
    return f"{size / base**power:,.{2 * bool(power)}f} {units[power]}"


def totals_plan(names: Vocabulary) -> Plan:
    """What outlives the events."""
    account = [field for field in names.fields.values() if field == ACCOUNT]
    return bandwidth_plan(EVERYTHING, (*account, *_KEPT), _QUARTER_HOUR)


def usage_of(snapshot: Snapshot, question: Question, by: Sequence[str], zone: str = "UTC") -> UsageReport:
    """In order of time, and the most bytes first. Without keys, by account if there are any, else by site."""
    names = replace(question.names, fields={**question.names.fields, **{period: period for period in PERIODS}})
    if "account" in " ".join(by).lower().replace(",", " ").split() and "account" not in names.fields:
        raise QueryError(
            "the settings do not say whose a request is. For the first folder of its URL, add\n  usage:"
            " {account: '^/([^/]+)/'}"
        )
    keys = names.each(by) or [names.field("account" if "account" in names.fields else "site")]
    if f"{EXTRA_PREFIX}bytes" in keys:
        raise QueryError("bytes is what is summed; choose another field")
    periods = [key for key in keys if key in PERIODS]
    every = (DAY if zone == "UTC" else _QUARTER_HOUR) if periods else None
    plan = bandwidth_plan(question.where, tuple(key for key in keys if key not in periods), every)
    counts = snapshot.aggregate(plan)
    if (totals := snapshot.totals()) is not None and (totals := _answering(totals, question, plan)).height:
        # Totals that were kept as floats alone have no column of whole numbers.
        counts = pl.concat([counts, totals], how="diagonal_relaxed").select(counts.columns)
    local = pl.col("interval").dt.convert_time_zone(zone)
    counts = counts.with_columns(local.dt.to_string(PERIODS[period]).alias(period) for period in periods)
    rows = merged(counts, plan._replace(by=tuple(keys), every=None))
    rows = rows.select(*keys, requests="count", bytes=sum_in(rows, BYTES))
    order = [*periods, "bytes", *plan.by]
    refused = snapshot.aggregate(Plan(And((IS_CUMULATIVE, question.where)), ("path",)))
    return UsageReport(presented(ordered(rows, order, [key == "bytes" for key in order])), sorted(refused["path"]))


def _answering(totals: pl.DataFrame, question: Question, plan: Plan) -> pl.DataFrame:
    """The totals that match. If one of them lacks what is asked for, the answer is refused."""
    totals = _with_account(totals, question.names)

    def decided(condition: Condition) -> pl.Expr:
        if isinstance(condition, Compare) and condition.field == "time":
            at_start, at_end = holds(condition, _START), holds(condition, _START + _QUARTER_HOUR - 1)
            return pl.when(at_start == at_end).then(at_start)
        return expression_of(condition) if condition.field in totals.columns else pl.lit(None, pl.Boolean)

    totals = totals.with_columns(matches=expression_of(question.where, decided)).filter(
        pl.col("matches").fill_null(True)
    )
    if totals.height and (totals["matches"].has_nulls() or not set(plan.by) <= set(totals.columns)):
        end = as_time(totals.select(_START.max()).item() + _QUARTER_HOUR)
        kept = ", ".join(map(shown, totals_plan(question.names).by))
        raise QueryError(
            f"the requests before {end:%Y-%m-%dT%H:%MZ} were pruned, and their totals are only by quarter hour, {kept}."
            " Ask by those, or start later with --since."
        )
    return totals


def _with_account(totals: pl.DataFrame, names: Vocabulary) -> pl.DataFrame:
    """Requests stay with the account that they had when they were pruned. Those with none may have one now."""
    account = names.fields.get("account")
    totals = totals.with_columns(pl.col(ASSET).alias(ASSET.root))
    if isinstance(account, Derived) and root_of(account) in totals.columns:
        totals = totals.with_columns(
            pl.coalesce(*[pl.col(ACCOUNT)] * (ACCOUNT in totals.columns), value_of(account)).alias(ACCOUNT)
        )
    return totals.drop(ASSET.root)
