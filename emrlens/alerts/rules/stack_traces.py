"""A stack trace whose error group is new, or returns after a long time."""

import re
from typing import Any

import polars as pl

from emrlens.alerts.messages import Message, iso, search_command
from emrlens.alerts.rules.base import DAY, SECONDS, WAITING, Turn
from emrlens.alerts.rules.run_warnings import RunWarning
from emrlens.diagnose.live import Event, with_any
from emrlens.query.filters import IS_ERROR, And, Equals, Exists, Not

_SEEN, _RECORD = "seen ", "record "
_COMPLETING_SECONDS = 0.6  # for a trace that is written line by line
_HAS_FRAMES = with_any(
    r'^[ \t]*at [^ (\n]+ ?\(|^[ |]+File "|\\n(?:\\t| +)(?:at |File )|"(?:stacktrace|extendedStackTrace|frames)" ?:'
)
_WHOLE = re.compile(r"(?:\.main\(|Thread\.run\(|\.\.\. [0-9]+ |\n\S)[^\n]*\Z")  # down to the bottom of its stack
_QUOTES_OTHER_LOGS = Equals("log", ("instance-state", ""))


class StackTraces(RunWarning):
    """One that belongs to a failed run or failed attempts is left to their alerts."""

    yields_to = ("failed-run", "failed-attempts")
    most, sees_repeats = 10, True
    where = And((IS_ERROR, Exists("exception"), _HAS_FRAMES, Not(_QUOTES_OTHER_LOGS)))
    fields = ("fingerprint",)

    def feed(self, matches: pl.DataFrame, turn: Turn) -> None:
        is_fresh, is_repeat = pl.col("is_fresh"), pl.col("is_repeat")
        record = pl.format(_RECORD + "{} {}", "generation", "line")
        for fingerprint, newest in matches.filter(~is_fresh).group_by("fingerprint").agg(SECONDS.max()).iter_rows():
            self._seen(fingerprint, newest)
        for fingerprint, key, time in matches.filter(is_repeat).select("fingerprint", record, SECONDS).iter_rows():
            self._grown(fingerprint, key, time)
        known = [it for it in matches.filter(is_repeat)["fingerprint"].unique() if self.memory.get(_SEEN + it)]
        new = matches.filter(is_fresh & ~pl.col("noise") & ~(is_repeat & pl.col("fingerprint").is_in(known)))
        groups = new.group_by("fingerprint", maintain_order=True).agg(
            (~is_repeat).sum(), pl.first("event"), pl.all("is_open"), record.first(), SECONDS.min(), last=SECONDS.max()
        )
        for fingerprint, count, example, is_open, key, first, last in groups.iter_rows():
            before = self._seen(fingerprint, last)
            if waiting := self.memory.get(WAITING + fingerprint):
                waiting["message"]["count"] += count
                waiting["is_cut"] &= is_open
            elif before is None or first - before > self.timing.settings.returns_after:
                event = turn.event(example)
                waiting = {"since": turn.now, "is_cut": is_open and not _WHOLE.search(event["text"][-1000:])}
                waiting["message"] = _message(event, max(1, count), before, turn).as_dict()
                self.memory.put(key, fingerprint, turn.now + DAY)
            elif count and (alert := self.book.firing(fingerprint)):
                alert.message.count += count
                self.book.amend(alert, alert.message, turn.now)
            if waiting:
                self.memory.put(WAITING + fingerprint, waiting, self._due(waiting, turn.now))

    def wake(self, key: str, value: Any, turn: Turn) -> None:
        self.memory.drop(key)
        if not self.is_waiting(key):
            return
        message = Message(**value["message"])
        if self.is_covered(message, turn):
            return
        if _is_of_a_run(message) and (later := self.hold_until(message, value["since"], turn)):
            self.memory.put(key, value, later)
        else:
            self.book.fire(key.removeprefix(WAITING), message, turn.now, DAY)

    def why_quiet(self) -> str:
        return "every trace had been seen before, or belongs to another alert"

    def _seen(self, fingerprint: str, time: float) -> float | None:
        """Returns when it was last seen before."""
        before: float | None = self.memory.get(_SEEN + fingerprint)
        if before is None or time > before:
            self.memory.put(_SEEN + fingerprint, time)
        return before

    def _grown(self, fingerprint: str, record: str, time: float) -> None:
        """The first lines of a trace are another error group than the whole of it."""
        if (partial := self.memory.get(record)) and partial != fingerprint:
            if self.memory.get(WAITING + partial):
                self.memory.drop(WAITING + partial)
                self.memory.drop(_SEEN + partial)
            else:
                self._seen(fingerprint, time)

    def _due(self, waiting: Any, now: float) -> float:
        if _is_of_a_run(message := Message(**waiting["message"])):
            next_upload = waiting["since"] + (self.timing.wait(message.path or "") if waiting["is_cut"] else 0)
            return max(self.timing.gathered(waiting["since"], now), float(next_upload))
        return float(waiting["since"] + _COMPLETING_SECONDS)


def _is_of_a_run(trace: Message) -> bool:
    is_hives = (trace.path or "").rpartition("/")[2].startswith("hive.log")
    return (
        is_hives
        or any(trace.labels[name] for name in ("cluster", "step", "application"))
        or "attempt_" in str(trace.text)
    )


def _message(event: Event, count: int, before: float | None, turn: Turn) -> Message:
    cause = turn.examiner.cause_in(event)
    labels = {name: event[name] for name in ("cluster", "step", "application", "host", "exception", "fingerprint")}
    title = f"{'New error' if before is None else 'Error is back'} in {event['log']}: {event['exception']}"
    command = search_command(f"fingerprint:{event['fingerprint']}", {})
    message = Message(title, command, count, iso(event["time"].timestamp()), labels).with_cause(cause)
    if cause.category == "unknown":  # that explanation is of a run's end
        message.meaning, message.fix = None, f"Start from {cause.frame or 'this line and its trace'}."
    return message
