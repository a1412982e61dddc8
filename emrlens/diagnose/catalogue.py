"""The known causes: those in causes/*.toml, after the user's own.

A user's signature runs in polars, whose time is linear. In Python's `re`, a careless one could take for ever.
"""

import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

if TYPE_CHECKING:
    from emrlens.settings import OwnCause

_PLACEHOLDER = re.compile(r"\{([a-z_]+)(?:\|([^{}]*))?\}")


@dataclass(frozen=True)
class KnownCause:
    name: str
    category: str
    signatures: Sequence[str]  # regexes for one row, the most telling first; their named groups are facts
    meaning: str
    fix: str
    sample: str = ""
    generic: bool = False  # it yields to any other cause in the same trace
    unless_own: bool = False  # raised in the user's code, it is just a bug there
    unsure: bool = False  # the line allows several explanations
    is_users: bool = False


class Match(NamedTuple):
    cause: KnownCause
    signature: str

    def start_in(self, row: str) -> int | None:
        if not self.cause.is_users:
            found = re.search(self.signature, row)
            return found.start() if found else None
        in_bytes = pl.Series([row]).str.find(self.signature).item()
        return None if in_bytes is None else len(row.encode()[:in_bytes].decode())


@cache
def built_in() -> tuple[KnownCause, ...]:
    tables = sorted((files(__package__) / "causes").iterdir(), key=lambda table: table.name)
    return tuple(KnownCause(**entry) for table in tables for entry in tomllib.loads(table.read_text("utf-8"))["cause"])


class Catalogue:
    def __init__(self, own: Sequence[KnownCause] = (), others: Sequence[KnownCause] | None = None) -> None:
        self.own_signatures = [re.sub(r"\(\?P?<\w+>", "(?:", f"(?:{it})") for cause in own for it in cause.signatures]
        self._own = [Match(replace(cause, is_users=True), signature) for cause in own for signature in cause.signatures]
        causes = sorted(built_in() if others is None else others, key=lambda cause: cause.generic)
        self._matches = [Match(cause, signature) for cause in causes for signature in cause.signatures]
        self._known: dict[str, Match | None] = {}

    @classmethod
    def with_own(cls, causes: "Iterable[OwnCause]") -> "Catalogue":
        return cls([KnownCause(it.name, it.category, [it.signature], it.meaning, it.fix) for it in causes])

    def forget(self) -> None:
        """What it remembers of rows, which a daemon would otherwise pile up."""
        self._known.clear()

    def match(self, rows: Sequence[str]) -> list[Match | None]:
        """The first cause that fits each row."""
        if self._own and (new := [row for row in rows if row not in self._known]):
            texts = pl.Series(new, dtype=pl.String)
            for match in reversed(self._own):
                self._known |= dict.fromkeys(texts.filter(texts.str.contains(match.signature)), match)
        for row in rows:
            if row not in self._known:
                self._known[row] = next((it for it in self._matches if _fits(it.signature, row)), None)
        return [self._known[row] for row in rows]


@cache
def _literal(signature: str) -> str:
    """Text that every match starts with. Looking for it first spares compiling most signatures."""
    outside_groups = signature
    while (simpler := re.sub(r"\\.|\[[^\]]*\]|\([^()\[\\]*\)", "", outside_groups)) != outside_groups:
        outside_groups = simpler
    start = re.match(r"\^?((?:[\w :;,=/'\"#<>@!%`-]|\\[^\w])*)(?![?*{])", signature)
    return re.sub(r"\\(.)", r"\1", start[1]) if start and "|" not in outside_groups else ""


def _fits(signature: str, row: str) -> bool:
    return _literal(signature) in row and bool(re.search(signature, row))


def facts_in(cause: KnownCause, rows: Sequence[str]) -> dict[str, str]:
    facts: dict[str, str] = {}
    by_signature = [_groups_in(rows, signature, is_users=cause.is_users) for signature in cause.signatures]
    for of_row in zip(*by_signature, strict=True):
        for groups in of_row:
            facts = {name: value for name, value in groups.items() if value and not name.isdigit()} | facts
    return facts


def _groups_in(rows: Sequence[str], signature: str, *, is_users: bool) -> list[dict[str, str | None]]:
    if is_users:
        return pl.Series(rows, dtype=pl.String).str.extract_groups(f"({signature})").struct.unnest().to_dicts()
    matches = (re.search(signature, row) if _literal(signature) in row else None for row in rows)
    return [match.groupdict() if match else {} for match in matches]


def filled(template: str, facts: Mapping[str, str]) -> str:
    """{name|otherwise} stands for a fact, or for other words where it is not known."""
    return _PLACEHOLDER.sub(lambda it: facts.get(it[1]) or (it[0] if it[2] is None else it[2]), template)
