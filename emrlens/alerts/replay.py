"""Stored events through the daemon's own engine, in order of time and under a clock that follows them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import polars as pl

from emrlens.alerts import history, state
from emrlens.alerts.engine import Engine, any_of, by_cost
from emrlens.alerts.rules.base import SECONDS, Rule, Turn
from emrlens.diagnose.catalogue import Catalogue
from emrlens.exceptions import EmrlensError
from emrlens.query.filters import EVERYTHING, And, Compare
from emrlens.query.hints import hints
from emrlens.settings import Settings
from emrlens.store.protocol import Snapshot

_MOST_STEPS = 500


@dataclass
class Verdict:
    rule: str
    matched: int
    harmless: int  # matches that were left out
    alerts: list[history.Entry]
    reason: str


def replay(
    settings: Settings,
    snapshot: Snapshot,
    catalogue: Catalogue,
    names: Sequence[str],
    since: int | None,
    until: int | None,
) -> list[Verdict]:
    """What came before `since` is a backlog. Without `until`, the clock stops at the newest event. Nothing is sent."""
    ends = [snapshot.holdings().first_time, *snapshot.fetch(snapshot.find(EVERYTHING, 1), ["time"])["time"].dt.epoch()]
    start, end = (since or ends[0] or 0) / 1e6, (until or ends[-1] or 0) / 1e6
    with state.opened(None) as sql:
        engine = Engine(settings.model_copy(update={"notify": {}, "rules": _muted(settings, names)}), sql, 0, start)
        _check(names, engine, settings)
        rules = list(engine.rules.values())
        turn = Turn(snapshot, catalogue, start)
        for time, step in _steps(snapshot, rules, start, until):
            _advance(engine, turn, min([time, *step["time"].head(1)]))
            turn.now = max(turn.now, time)
            with sql:
                for number, alike in enumerate(by_cost(rules)):
                    engine.feed(alike, step.filter(group=number).select("event", "is_live"), turn, float("-inf"))
        _advance(engine, turn, end)
        turn.now, turn.is_last = max(turn.now, end), True
        engine.wake(turn)
        fired = history.entries(sql, turn.now)
    return [
        _verdict(rule, [it for it in fired if it.rule == rule.name], engine)
        for rule in rules
        if rule.name in names or not names
    ]


def _muted(settings: Settings, names: Sequence[str]) -> list[object]:
    """A rule that is named is tried even if it is switched off. The built-in ones defer to each other, so they stay."""
    wanted = (
        rule for rule in settings.rules if rule.name in names or not names or "query" not in rule.model_fields_set
    )
    return [rule.model_copy(update={"notify": None, "enabled": rule.enabled or rule.name in names}) for rule in wanted]


def _check(names: Sequence[str], engine: Engine, settings: Settings) -> None:
    known = list(dict.fromkeys([*engine.rules, *(rule.name for rule in settings.rules)]))
    if unknown := [name for name in names if name not in known]:
        close = get_close_matches(unknown[0], known, 1)
        advice = f"Did you mean {close[0]}?" if close else f"Use {', '.join(known)}."
        raise EmrlensError(f"{unknown[0]} is not a rule. {advice}")


def _steps(
    snapshot: Snapshot, rules: list[Rule], start: float, until: int | None
) -> Iterator[tuple[float, pl.DataFrame]]:
    """The matches in batches, each with the time of its last. Batches part at the longest gaps."""
    parts = []
    for number, alike in enumerate(by_cost(rules)):
        found = snapshot.find(And((any_of(alike), Compare("time", "<", until) if until else EVERYTHING)), None)
        parts.append(snapshot.fetch(found, ["time"]).select(SECONDS, event=found, group=pl.lit(number)))
    events = pl.concat(parts).sort("time").with_columns(is_live=pl.col("time") >= start) if parts else pl.DataFrame()
    if events.is_empty():
        return
    yield start, events.filter(~pl.col("is_live"))
    live = events.filter("is_live").with_columns(gap=pl.col("time").diff().fill_null(0))
    is_long = (pl.col("gap") > 0) & (pl.col("gap").rank("ordinal", descending=True) <= _MOST_STEPS)
    is_due = pl.int_range(pl.len()) % (live.height // _MOST_STEPS + 1) == 0
    for step in live.with_columns(step=(is_long | is_due).cum_sum()).partition_by("step"):
        yield step["time"][-1], step


def _advance(engine: Engine, turn: Turn, time: float) -> None:
    while (due := engine.next_due()) <= time:
        turn.now = max(turn.now, due)
        engine.wake(turn)
        engine.tidy(turn.now, history=float("inf"))


def _verdict(rule: Rule, alerts: list[history.Entry], engine: Engine) -> Verdict:
    if rule.name in engine.errors:
        reason = f"it failed: {engine.errors[rule.name]}"
    elif alerts:
        reason = alerts[0].message["title"]
    elif rule.matched or "query" not in rule.written.model_fields_set or rule.written.silence or rule.written.below:
        reason = rule.why_quiet()
    elif rule.harmless:
        reason = "every match is known to be harmless; add noise:* to the query to count them"
    else:
        reason = " ".join(
            ["no event in that time matches its query.", *hints(rule.where, rule.settings.vocabulary)]
        ).removesuffix(".")
    return Verdict(rule.name, rule.matched, rule.harmless, alerts, reason)
