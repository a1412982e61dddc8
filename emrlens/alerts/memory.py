"""What one rule remembers: values by key, each with a time at which the rule is woken for it, and tallies."""

import json
import sqlite3
from collections.abc import Iterable
from typing import Any

import polars as pl

from emrlens.query.numbers import split_number

_HIGH_PART = 2**32


def split_amounts(rows: pl.DataFrame, amount: pl.Expr) -> pl.DataFrame:
    """Gives a row for each part of an amount, with `value` and `amount`.

    A tally is a float. The high and low bits of whole numbers are tallied apart, so that neither is rounded.
    """
    whole, rest = split_number(amount)
    low = pl.when(whole.abs() < _HIGH_PART).then(whole).otherwise(whole % _HIGH_PART)
    parts = {"": low, "high": whole - low, "fraction": rest}
    return pl.concat(
        rows.with_columns(value=pl.lit(name), amount=part.cast(pl.Float64)).filter(
            pl.col("amount") != 0 if name else True
        )
        for name, part in parts.items()
    )


class Memory:
    def __init__(self, sql: sqlite3.Connection, rule: str) -> None:
        self._sql, self._rule = sql, rule

    def get(self, key: str) -> Any:
        row = self._sql.execute("SELECT value FROM memory WHERE rule = ? AND key = ?", [self._rule, key]).fetchone()
        return json.loads(row[0]) if row else None

    def put(self, key: str, value: Any, due: float | None = None) -> None:
        self._sql.execute("REPLACE INTO memory VALUES (?, ?, ?, ?)", [self._rule, key, json.dumps(value), due])

    def hasten(self, key: str, due: float) -> None:
        update = "UPDATE memory SET due = min(?3, coalesce(due, ?3)) WHERE rule = ?1 AND key = ?2"
        self._sql.execute(update, [self._rule, key, due])

    def drop(self, key: str) -> None:
        self._sql.execute("DELETE FROM memory WHERE rule = ? AND key = ?", [self._rule, key])

    def starting_with(self, prefix: str, rule: str | None = None) -> dict[str, Any]:
        query = "SELECT key, value FROM memory WHERE rule = ?1 AND key >= ?2 AND key < ?2 || char(1114111)"
        return {key: json.loads(value) for key, value in self._sql.execute(query, [rule or self._rule, prefix])}

    def tally(self, rows: Iterable[tuple[str, int, str, float]], expires: float) -> None:
        """Adds an amount for each key, bucket of time and value."""
        self._sql.executemany(
            "INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET amount = amount + excluded.amount, expires = excluded.expires",
            ((self._rule, *row, expires) for row in rows),
        )

    def tallies(self, key: str, first: float, last: float) -> list[tuple[int, str, float]]:
        query = "SELECT bucket, value, amount FROM tallies WHERE rule = ? AND key = ? AND bucket BETWEEN ? AND ?"
        rows = self._sql.execute(f"{query} ORDER BY bucket", [self._rule, key, first, last])
        return [(bucket, value, _exact(amount)) for bucket, value, amount in rows]

    def total(self, key: str, first: float, last: float, *, distinct: bool = False) -> float:
        query = "SELECT total(amount) FROM tallies WHERE rule = ? AND key = ? AND bucket BETWEEN ? AND ? GROUP BY value"
        amounts = [_exact(amount) for [amount] in self._sql.execute(query, [self._rule, key, first, last])]
        return len(amounts) if distinct else sum(amounts)

    def named(self, name: str) -> "Memory":
        """Returns another memory, for which no rule is woken."""
        return Memory(self._sql, f"{name} of {self._rule}")


def _exact(amount: float) -> float:
    """Python adds integers without rounding."""
    return int(amount) if amount.is_integer() else amount
