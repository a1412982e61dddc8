"""What the rules on a user's query share: groups, tallies, and an example for the message."""

import json
from abc import ABC
from functools import cached_property

import polars as pl

from emrlens.alerts.book import Book
from emrlens.alerts.memory import Memory, split_amounts
from emrlens.alerts.messages import Message, iso, number, search_command
from emrlens.alerts.rules.base import DAY, SECONDS, Rule, Turn
from emrlens.alerts.rules.windows import Window, spread_guesses
from emrlens.events import EXTRA_PREFIX
from emrlens.query.fields import shown
from emrlens.query.filters import And, Exists
from emrlens.query.measures import in_own_unit
from emrlens.settings import Rule as Written
from emrlens.settings import Settings

_LONGEST_VALUE = 1000
_IS_FRESH = pl.col("is_fresh")


class QueryRule(Rule, ABC):
    judges_absence = True

    def __init__(self, written: Written, settings: Settings, memory: Memory, book: Book) -> None:
        super().__init__(written, settings, memory, book)
        measured = [field for field in (written.sum, written.distinct, written.new) if field]
        self.where = And((written.pipeline.where, *map(Exists, measured)))
        self.fields, self.window = (*written.by, *measured), Window(written.within)

    @property
    def definition(self) -> str:
        return "\n".join((super().definition, *self._saved_searches()))

    def _saved_searches(self) -> list[str]:
        """The queries of those that its own may lead to."""
        queries, searches = [self.written.query], dict(self.settings.vocabulary.searches)
        for query in queries:
            queries += [
                searches.pop(name) for name in list(searches) if "saved:" in query.lower() and name in query.lower()
            ]
        return queries[1:]

    @cached_property
    def grouped_by(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (*self.written.by, self.written.new))))

    def keyed(self, matches: pl.DataFrame) -> pl.DataFrame:
        """With `key`: the values of its group, as JSON."""
        values = (_text_of(field).alias(field) for field in self.grouped_by)
        return matches.with_columns(key=pl.struct(values).struct.json_encode() if self.grouped_by else pl.lit("{}"))

    def tallied(self, matches: pl.DataFrame, now: float, reach: float) -> pl.DataFrame:
        """Adds them to the tallies, as far back as can still matter, and returns the fresh ones with their buckets."""
        written = self.written
        matches = self.keyed(spread_guesses(matches).filter(_IS_FRESH | (SECONDS.max() - reach - DAY < SECONDS)))
        value = _text_of(written.distinct) if written.distinct else pl.lit("")
        matches = matches.with_columns(bucket=self.window.bucket, value=value)
        parts = matches.with_columns(amount=in_own_unit(written.sum, pl.col(written.sum)) if written.sum else 1)
        parts = split_amounts(parts, pl.col("amount")) if written.sum else parts
        self.memory.tally(parts.group_by("key", "bucket", "value").agg(pl.sum("amount")).iter_rows(), now + reach + DAY)
        return matches.filter(_IS_FRESH)

    def measured(self, value: float) -> str:
        written = self.written
        if field := written.sum or written.distinct:
            name = shown(field).removeprefix(EXTRA_PREFIX)
            return f"{name} sums to {number(value)}" if written.sum else f"{number(value)} distinct {name}"
        return f"{number(value)} event{'s' * (value != 1)}"

    def message(self, key: str, what: str, since: float | None, count: int = 0) -> Message:
        labels: dict[str, str | None] = {shown(name): value for name, value in json.loads(key).items()}
        group = ", ".join(f"{name.removeprefix(EXTRA_PREFIX)} {value or '(none)'}" for name, value in labels.items())
        title = f"{self.name}: {what}" + (f", for {group}" if group else "")
        command = search_command(self.written.query, labels, since, after_pipes=bool(self.written.pipeline.extracted))
        return Message(title, command, count, labels=labels, fix=self.written.fix)

    def with_example(self, message: Message, reference: int, turn: Turn) -> Message:
        event = turn.event(reference)
        if (cause := turn.examiner.cause_in(event)).category != "unknown":
            message.with_cause(cause)
        message.text, message.path, message.line = event["text"], event["path"], event["line"]
        message.time, message.fix = iso(event["time"].timestamp()), self.written.fix or message.fix
        return message


def _text_of(field: str) -> pl.Expr:
    return pl.col(field).cast(pl.String).str.head(_LONGEST_VALUE)
