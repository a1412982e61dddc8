"""Masking again the log text that alerts and rules have kept."""

import json
import re
from pathlib import Path

import polars as pl

from emrlens.alerts import state
from emrlens.parsers.secrets import masked_values

_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_COLUMNS_WITH_LOG_TEXT = {
    "alerts": ("key", "topic", "message"),
    "outbox": ("notice",),
    "memory": ("key", "value"),
    "tallies": ("key", "value"),
}


def mask_state(folder: Path) -> None:
    """Masks the rules' state, the alerts and the outbox, and leaves no copy of the old text in their file."""
    if not (folder / state.FILE).exists():
        return
    with state.opened(folder) as sql:
        with sql:
            sql.execute("BEGIN IMMEDIATE")
            for table, columns in _COLUMNS_WITH_LOG_TEXT.items():
                for column in columns:
                    query = f"SELECT DISTINCT {column} FROM {table} WHERE {column} IS NOT NULL"
                    changes = _mask_each([value for [value] in sql.execute(query)])
                    sql.executemany(f"UPDATE OR REPLACE {table} SET {column} = ?2 WHERE {column} = ?1", changes)
        sql.execute("VACUUM")  # deleted rows stay in free pages
        sql.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _mask_each(values: list[str]) -> list[tuple[str, str]]:
    """Returns each value that holds a secret, with its masked form. In JSON, each string is masked by itself."""
    strings = {value: _strings_in(value) for value in values}
    found = pl.Series(list({string for own in strings.values() for string in own}), dtype=pl.String)
    masked = {old: new for old, new in zip(found, masked_values(found), strict=True) if old != new}
    return [(value, _replace(value, masked)) for value, own in strings.items() if not masked.keys().isdisjoint(own)]


def _strings_in(value: str) -> list[str]:
    return [json.loads(string) for string in _JSON_STRING.findall(value)] if _is_json(value) else [value]


def _replace(value: str, masked: dict[str, str]) -> str:
    """The rest of the JSON stays as it was written, since a rule finds its state by comparing such keys."""

    def replace_string(string: re.Match[str]) -> str:
        new = masked.get(json.loads(string[0]))
        return string[0] if new is None else json.dumps(new, ensure_ascii=string[0].isascii())

    return _JSON_STRING.sub(replace_string, value) if _is_json(value) else masked[value]


def _is_json(value: str) -> bool:
    try:
        return isinstance(json.loads(value), dict | list)
    except ValueError:
        return False
