"""Gives each rule what the commits add, each event once, and wakes it when something in its memory is due.

A rule's cursor, its memory and the notices that it posts are one transaction, so a crash repeats or loses none of them.
"""

import json
import logging
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

import polars as pl

from emrlens.alerts.rules import rules_of
from emrlens.alerts.rules.base import DAY, SECONDS, Rule, Turn
from emrlens.events import FIELDS_OF_TEXT, TIME_BOUND
from emrlens.exceptions import StoreError, TooSlowError
from emrlens.query.fields import root_of
from emrlens.query.filters import Filter, Or, fields_in
from emrlens.query.predicates import expression_of
from emrlens.settings import BUILT_IN_RULES, Settings
from emrlens.store.matching import of_inner_too

_log = logging.getLogger(__name__)
_RECENT_SECONDS = 3600  # so far back, even a backlog can raise alerts
_PAGE_EVENTS = 100_000
_TIDY_SECONDS = 600
_HISTORY_SECONDS = 90 * DAY
_WAKING_SECONDS = 0.2
_IS_OWN = "rule IN (SELECT value FROM json_each(?1))"
_ALWAYS = ("generation", "line", "time", "time_inferred", TIME_BOUND, "noise")


class Engine:
    def __init__(
        self, settings: Settings, sql: sqlite3.Connection, sequence: int, now: float, *, built_in: bool | None = None
    ) -> None:
        """A rule that is new or changed reads the store from its start, and takes it up to `sequence` as a backlog.

        `built_in` limits it to those rules or to the others, so that two engines can share the work.
        """

        def is_own(name: str) -> bool:
            return built_in in (None, name in BUILT_IN_RULES)

        self._sql, self._tidied_at = sql, now
        self.rules = {rule.name: rule for rule in rules_of(settings, sql) if is_own(rule.name)}
        self._names = json.dumps(list(self.rules))
        self.errors: dict[str, str] = {}  # by rule
        unchanging = (rule for rule in self.rules.values() if "pattern" not in fields_in(rule.where))
        self._tests = {rule.name: expression_of(of_inner_too(rule.where)) for rule in unchanging}
        with sql:
            known = dict(sql.execute("SELECT name, definition FROM rules WHERE cursor <= ?", [sequence]))
            wanted = {name: rule.definition for name, rule in self.rules.items()}
            for name in filter(is_own, {*known, *wanted}):
                if known.get(name) != wanted.get(name):
                    self._forget(name, now)
                if name in wanted and known.get(name) != wanted[name]:
                    sql.execute("INSERT INTO rules VALUES (?, ?, 0, ?)", [name, wanted[name], sequence])
                    self.rules[name].begin(now)

    def catch_up(self, turn: Turn) -> bool:
        """Moves every rule on by some commits. True if they have all seen the last."""
        behind: dict[tuple[int, int], list[Rule]] = defaultdict(list)
        query = "SELECT name, cursor, max(cursor, born) FROM rules WHERE cursor < ?"
        for name, cursor, born in self._sql.execute(query, [turn.snapshot.sequence]).fetchall():
            if name in self.rules:
                behind[cursor, born].append(self.rules[name])
        is_done = True
        for (cursor, born), rules in sorted(behind.items(), reverse=True):
            through = None
            with self._sql:
                for alike in by_cost(rules):
                    through, events, clusters = turn.snapshot.added(cursor, any_of(alike), through)
                    is_live = pl.col("is_live") & (pl.col("sequence") > born)
                    self.feed(alike, events.select("event", is_live=is_live), turn)
                self.notice(rules, clusters, turn.now)
                self._sql.executemany(
                    "UPDATE rules SET cursor = ? WHERE name = ?", [(through, it.name) for it in rules]
                )
            is_done &= through == turn.snapshot.sequence
        return is_done

    def feed(self, rules: Sequence[Rule], events: pl.DataFrame, turn: Turn, recent: float = _RECENT_SECONDS) -> None:
        """`events` has references, and whether each `is_live`. The caller has begun a transaction."""
        named = (field for rule in rules for field in (*rule.fields, *fields_in(of_inner_too(rule.where))))
        fields = list(dict.fromkeys((*_ALWAYS, *named)))
        if "pattern" in fields:
            fields.append("mask")
        marks = []
        is_recent = ~pl.col("time_inferred") & (turn.now - recent < SECONDS)
        for wanted in events.iter_slices(_PAGE_EVENTS):
            page = turn.snapshot.fetch(wanted["event"], fields).hstack(wanted)
            open_lines = turn.snapshot.open_lines(page["generation"].unique().to_list())
            open_from = _per_generation({generation: lines.start for generation, lines in open_lines.items()})
            page = page.with_columns(is_fresh=pl.col("is_live") | is_recent, is_open=pl.col("line") >= open_from)
            tested = page.select(self._test(rule, turn).alias(str(number)) for number, rule in enumerate(rules))
            for rule, is_match in zip(rules, tested, strict=True):
                if is_match.any():
                    marks += self._give(rule, page.filter(is_match), turn)
        upsert = "INSERT INTO marks VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET line = max(line, excluded.line)"
        self._sql.executemany(upsert, marks)

    def notice(self, rules: Sequence[Rule], clusters: Collection[str | None], now: float) -> None:
        for rule in rules:
            rule.notice(clusters, now)

    def next_due(self) -> float:
        query = (
            f"SELECT due FROM memory INDEXED BY memory_by_due WHERE due IS NOT NULL AND {_IS_OWN} ORDER BY due LIMIT 1"
        )
        rows = self._sql.execute(query, [self._names]).fetchall()
        return float(rows[0][0] if rows else "inf")

    def wake(self, turn: Turn) -> None:
        """What it has no time for stays due. In the last turn, whatever waits is woken too, in the rules' order.

        A rule that judges absence is woken only once all is read, and as of the time up to which it was.
        """
        query = f"SELECT rule, key, due FROM memory INDEXED BY memory_by_due WHERE {_IS_OWN} AND due <= ?2"
        timed = self._sql.execute(query, [self._names, float("inf") if turn.is_last else turn.now]).fetchall()
        as_read = replace(turn, now=min(turn.now, turn.read_until))

        def is_due(rule: Rule, key: str, due: float) -> bool:
            if rule.judges_absence:
                return turn.is_caught_up and due <= as_read.now
            return due <= turn.now or rule.is_waiting(key)

        due = [(self.rules[name], key) for name, key, due in timed if is_due(self.rules[name], key, due)]
        if turn.is_last:
            due.sort(key=lambda it: list(self.rules).index(it[0].name))
        deadline = float("inf") if turn.is_last else time.monotonic() + _WAKING_SECONDS
        with self._sql:
            for rule, key in takewhile(lambda _: time.monotonic() < deadline, due):
                if rule.diagnoses:  # which takes too long to hold the lock through
                    self._sql.commit()
                if (value := rule.memory.get(key)) is not None:
                    wake = partial(rule.wake, key, value, as_read if rule.judges_absence else turn)
                    self._guarded(rule, wake, partial(rule.memory.drop, key))

    def tidy(self, now: float, *, is_last: bool = False, history: float = _HISTORY_SECONDS) -> None:
        sql = self._sql
        with sql:
            held = "SELECT DISTINCT rule FROM alerts INDEXED BY alerts_held WHERE held IN ('silenced', 'folded')"
            for rule in filter(None, (self.rules.get(name) for [name] in sql.execute(held).fetchall())):
                if is_last:
                    rule.book.send_digest(now)
                else:
                    rule.book.send_held(now)
            if is_last or abs(now - self._tidied_at) > _TIDY_SECONDS:
                self._tidied_at = now
                sql.execute("UPDATE alerts SET resolved = expires WHERE resolved IS NULL AND expires < ?", [now])
                sql.execute("DELETE FROM tallies WHERE expires < ?", [now])
                sql.execute("DELETE FROM silences WHERE until < ?", [now])
                sql.execute("DELETE FROM outbox WHERE delivered < ?", [now - history])
                old = "resolved < ? AND id NOT IN (SELECT alert FROM outbox)"
                sql.execute(f"DELETE FROM alerts WHERE {old}", [now - history])

    def _test(self, rule: Rule, turn: Turn) -> pl.Expr:
        """The masks that make up a pattern change as events arrive."""
        test = self._tests.get(rule.name)
        return expression_of(of_inner_too(turn.snapshot.patterns().resolved(rule.where))) if test is None else test

    def _give(self, rule: Rule, matches: pl.DataFrame, turn: Turn) -> list[tuple[str, int, int]]:
        """Returns its new marks."""
        query = "SELECT generation, line FROM marks WHERE rule = ? AND generation IN (SELECT value FROM json_each(?))"
        counted = dict(self._sql.execute(query, [rule.name, json.dumps(matches["generation"].unique().to_list())]))
        matches = matches.with_columns(is_repeat=pl.col("line") <= _per_generation(counted))
        marks = matches.filter("is_open").group_by("generation").agg(pl.max("line"))
        if "noise" not in fields_in(rule.where):
            rule.harmless += int((matches["noise"] & ~matches["is_repeat"]).sum())
            matches = matches.filter(~pl.col("noise") | pl.col("is_repeat"))
        rule.matched += int((matches["is_fresh"] & ~matches["is_repeat"]).sum())
        if not rule.sees_repeats:
            matches = matches.filter(~pl.col("is_repeat"))
        if matches.height:
            self._guarded(rule, partial(rule.feed, matches, turn))
        return [(rule.name, generation, line) for generation, line in marks.iter_rows()]

    def _guarded(self, rule: Rule, work: Callable[[], None], otherwise: Callable[[], None] = lambda: None) -> None:
        """A fault of ours in one rule must not stop the others. A failure of the store is tried again."""
        try:
            work()
        except (StoreError, TooSlowError, sqlite3.Error):
            raise
        except Exception as error:  # noqa: BLE001
            _log.exception("the rule %s failed", rule.name)
            self.errors[rule.name] = repr(error)
            otherwise()

    def _forget(self, name: str, now: float) -> None:
        self._sql.execute("DELETE FROM rules WHERE name = ?", [name])
        for table in ("memory", "marks", "tallies"):
            self._sql.execute(f"DELETE FROM {table} WHERE rule = ?", [name])
        self._sql.execute("UPDATE alerts SET resolved = ? WHERE rule = ? AND resolved IS NULL", [now, name])


def by_cost(rules: Sequence[Rule]) -> list[list[Rule]]:
    """Apart, so that a rule which takes every event but needs no text does not have all text restored."""
    groups: dict[bool, list[Rule]] = defaultdict(list)
    for rule in rules:
        needs_text = any(root_of(it).startswith(FIELDS_OF_TEXT) for it in (*rule.fields, *fields_in(rule.where)))
        groups[needs_text].append(rule)
    return list(groups.values())


def any_of(rules: Sequence[Rule]) -> Filter:
    return Or(tuple(rule.where for rule in rules))


def _per_generation(lines: dict[int, int]) -> pl.Expr:
    return pl.col("generation").replace_strict(lines, default=0, return_dtype=pl.Int64) if lines else pl.lit(0)
