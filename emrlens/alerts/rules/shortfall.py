"""Too little: a measure below a threshold, or silence. Both allow for lines that are still on their way.

They go by the clock, so they first correct the times of a log whose stamps are in another zone.
"""

from abc import ABC
from typing import Any

import polars as pl

from emrlens.alerts.book import Book
from emrlens.alerts.memory import Memory
from emrlens.alerts.messages import Message, iso, number
from emrlens.alerts.rules.base import AT_ONCE, DAY, SECONDS, Turn
from emrlens.alerts.rules.clocks import Clocks
from emrlens.alerts.rules.queries import QueryRule
from emrlens.alerts.rules.windows import month_of, spread_guesses
from emrlens.query.moments import spoken
from emrlens.settings import Rule as Written
from emrlens.settings import Settings

_FORGOTTEN_AFTER = 7 * DAY  # a group that stays away, such as a cluster that has ended


class _Lack(QueryRule, ABC):
    def __init__(self, written: Written, settings: Settings, memory: Memory, book: Book) -> None:
        super().__init__(written, settings, memory, book)
        self.fields, self._clocks = (*self.fields, "path"), Clocks(memory.named("clocks"), self.timing.late)

    def _lacks(self, key: str, value: Any, message: Message, turn: Turn) -> None:
        """It is woken again by its next event."""
        if not self.book.firing(key):
            self.book.fire(key, message, turn.now)
        forgotten = value.get("forgotten") or turn.now + _FORGOTTEN_AFTER + self.window.seconds
        self.memory.put(key, value | {"forgotten": forgotten}, forgotten if self.grouped_by else None)

    def _has_enough(self, key: str, value: Any, due: float, turn: Turn) -> None:
        if alert := self.book.firing(key):
            self.book.resolve(alert, turn.now)
        self.memory.put(key, value | {"forgotten": None}, due)

    def _spans(self, matches: pl.DataFrame, turn: Turn) -> list[tuple[str, float, float]]:
        """Each key with its oldest and newest time, but for groups that would have been forgotten by now."""
        spans = self.keyed(matches).group_by("key").agg(oldest=SECONDS.min(), newest=SECONDS.max())
        earliest = turn.now - _FORGOTTEN_AFTER - (self.written.silence or self.window.seconds)
        return (spans.filter(pl.col("newest") > earliest) if self.grouped_by else spans).rows()

    def _can_judge(self, key: str, value: Any, turn: Turn) -> bool:
        if self.grouped_by and turn.now >= (value.get("forgotten") or float("inf")):
            self.memory.drop(key)
            if alert := self.book.firing(key):
                self.book.resolve(alert, turn.now, tell=False)
            return False
        return True


class Silence(_Lack):
    def begin(self, now: float) -> None:
        if not self.grouped_by:
            self.memory.put("{}", {"from": now, "last": None}, now)

    def feed(self, matches: pl.DataFrame, turn: Turn) -> None:
        matches = spread_guesses(self._clocks.correct(matches, turn))
        for key, newest in self.keyed(matches.filter("is_fresh")).group_by("key").agg(SECONDS.max()).iter_rows():
            known = self.memory.get(key) or {"from": turn.now, "last": None}
            last = min(turn.now, max(newest, known["last"] or newest))
            due = AT_ONCE if self.book.firing(key) else self._due(known["from"], last)
            self.memory.put(key, {"from": known["from"], "last": last}, due)
        for key, _, newest in self._spans(matches, turn) if turn.is_single_pass else ():
            known = self.memory.get(key) or {"from": turn.now, "last": None}
            last = min(turn.now, max(newest, known["last"] or newest))
            self.memory.put(key, known | {"from": min(known["from"], last), "last": last}, AT_ONCE)

    def wake(self, key: str, value: Any, turn: Turn) -> None:
        if not self._can_judge(key, value, turn):
            return
        if (due := self._due(value["from"], value["last"])) > turn.now:
            self._has_enough(key, value, due, turn)
            return
        message = self.message(key, f"no event for {spoken(self.written.silence or 0)}", None)
        message.time = value["last"] and iso(value["last"])
        self._lacks(key, value, message, turn)

    def why_quiet(self) -> str:
        return f"no gap was as long as {spoken((self.written.silence or 0) + self.timing.late)}, lateness included"

    def _due(self, known_from: float, last: float | None) -> float:
        return max(known_from, last or known_from) + (self.written.silence or 0) + self.timing.late


class Shortfall(_Lack):
    _lowest: float | None = None

    def begin(self, now: float) -> None:
        if not self.grouped_by:
            self._watch("{}", now)

    def feed(self, matches: pl.DataFrame, turn: Turn) -> None:
        matches = self._clocks.correct(matches, turn)
        for key in self.tallied(matches, turn.now, 2 * self.window.seconds + self.timing.late)["key"].unique():
            if not (known := self.memory.get(key)):
                self._watch(key, turn.now)
            elif known.get("forgotten"):
                self.memory.put(key, {"forgotten": None}, AT_ONCE)
        for key, oldest, _ in self._spans(spread_guesses(matches), turn) if turn.is_single_pass else ():
            if not self.memory.get(key):
                self._watch(key, turn.now)
            self.memory.hasten(key, self._first_due(oldest))

    def wake(self, key: str, value: Any, turn: Turn) -> None:
        if not self._can_judge(key, value, turn):
            return
        window, settled, limit = self.window, turn.now - self.timing.late, self.written.below or 0
        if window.is_month:
            last_month = month_of(month_of(settled) - 1)
            spans = [(last_month, last_month)]
            if self.book.firing(key):
                spans.append((month_of(turn.now), month_of(turn.now)))
        else:
            spans = [(end - window.seconds - window.width, end) for end in (settled, turn.now)]
        measure = max(self.memory.total(key, *span, distinct=bool(self.written.distinct)) for span in spans)
        self._lowest = measure if self._lowest is None else min(measure, self._lowest)
        if measure >= limit:
            due = window.leaves(month_of(settled)) + self.timing.late if window.is_month else turn.now + window.width
            self._has_enough(key, value, due, turn)
        else:
            what = f"{self.measured(measure)} in {window}, below {number(limit)}"
            count = 0 if self.written.sum or self.written.distinct else int(measure)
            self._lacks(key, value, self.message(key, what, spans[0][0], count), turn)

    def why_quiet(self) -> str:
        if self._lowest is None:
            return "no whole window has passed"
        limit = number(self.written.below or 0)
        return f"the least in {self.window} was {self.measured(self._lowest)}, which is not below {limit}"

    def _watch(self, key: str, now: float) -> None:
        self.memory.put(key, {"forgotten": None}, self._first_due(now))

    def _first_due(self, known_from: float) -> float:
        """It judges from the first window that it sees whole."""
        window = self.window
        start = window.leaves(month_of(known_from)) if window.is_month else known_from
        return window.leaves(start) + self.timing.late
