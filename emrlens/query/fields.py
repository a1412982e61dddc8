"""The names of fields: the built-in ones, and those that settings and pipes add."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Self

import polars as pl

from emrlens.events import EXTRA_PREFIX, FIELDS, KNOWN_EXTRAS
from emrlens.exceptions import QueryError
from emrlens.query.quantities import BYTES, PLAIN, SECONDS, Unit, unit_in_name

DERIVED_PREFIX = "derived."
FLAGS = ("noise", "time_inferred")
NOT_TEXT = ("time", "line", "level", *FLAGS)
NAME = r"[A-Za-z_][A-Za-z0-9_]*"


class Derived(str):
    """A field that is computed from another when it is asked for. It goes wherever a field's name does."""

    root: str  # a stored field
    value: pl.Expr  # of a frame that has the root
    only_where: str | None  # a regex that the root matches wherever this has a value

    @classmethod
    def of(cls, name: str, root: str, value: pl.Expr, only_where: str | None = None) -> Self:
        derived = cls(DERIVED_PREFIX + name)
        derived.root, derived.value, derived.only_where = root, value, only_where
        return derived


def extracted(name: str, source: str, regex: str, group: int) -> Derived:
    """Empty text is no value."""
    if source in (*NOT_TEXT, "pattern"):
        raise QueryError(f"nothing can be extracted from {source}")
    value = value_of(source).cast(pl.String).str.extract(regex, group).replace("", None)
    return Derived.of(name, root_of(source), value, source.only_where if isinstance(source, Derived) else regex)


def root_of(name: str) -> str:
    return name.root if isinstance(name, Derived) else name


def value_of(name: str) -> pl.Expr:
    return name.value.alias(name) if isinstance(name, Derived) else pl.col(name)


def is_extra(name: str) -> bool:
    return name == "fields" or name.startswith(EXTRA_PREFIX)


def shown(name: str) -> str:
    """As users write it."""
    extra = name.removeprefix(EXTRA_PREFIX)
    return str(extra if extra in KNOWN_EXTRAS else name.removeprefix(DERIVED_PREFIX))


ASSET = extracted("asset", f"{EXTRA_PREFIX}url", r"^[^?#]*", 0)
_HOST_IN_URL = pl.col(f"{EXTRA_PREFIX}referrer").str.extract(r"^(?:[A-Za-z][A-Za-z0-9+.-]*://)?([^/?#:\s]+)")
REFERRING_SITE = Derived.of("referring_site", f"{EXTRA_PREFIX}referrer", _HOST_IN_URL.str.to_lowercase())
_BUILT_IN = {shown(it): it for it in (*FIELDS, *(EXTRA_PREFIX + name for name in KNOWN_EXTRAS), ASSET, REFERRING_SITE)}
_UNITS = {"line": PLAIN} | {
    EXTRA_PREFIX + key: unit for key, unit in {"status": PLAIN, "pid": PLAIN, "bytes": BYTES, "took": SECONDS}.items()
}


@dataclass(frozen=True)
class Vocabulary:
    """What a query can name. Every key is in lower case."""

    fields: Mapping[str, str] = field(default_factory=lambda: _BUILT_IN)
    searches: Mapping[str, str] = field(default_factory=dict)
    has_extras: bool = True  # so any `fields.KEY` is a field
    units: Mapping[str, Unit | None] = field(default_factory=lambda: _UNITS)  # These fields are measures.

    def field(self, name: str) -> str:
        """The field that a user's spelling stands for."""
        if name.lower() in self.fields:
            return self.fields[name.lower()]
        if self.has_extras and (extra := re.fullmatch(rf"(?i){re.escape(EXTRA_PREFIX)}([\w.@-]+)", name)):
            return EXTRA_PREFIX + extra[1]
        close = self.nearest(name)
        advice = f"Did you mean {close}?" if close else f"The fields are {', '.join(self.fields)}."
        raise QueryError(f"{name} is not a field{'' if self.has_extras else ' at this point'}. {advice}")

    def each(self, names: Iterable[str]) -> list[str]:
        """Of lists with commas."""
        return list(dict.fromkeys(self.field(name) for it in names for name in it.replace(",", " ").split()))

    def unit_of(self, name: str) -> Unit | None:
        """Returns the unit of a field that is known to hold numbers."""
        return self.units[name] if name in self.units else unit_in_name(name)

    def nearest(self, name: str) -> str | None:
        return next(iter(get_close_matches(name.lower(), self.fields, 1, 0.72)), None)

    def adding(self, name: str, meaning: str) -> "Vocabulary":
        """A known key of `fields`, such as `took`, can be given another meaning."""
        known = self.fields.get(name.lower())
        if known and not is_extra(known):
            raise QueryError(f"{name} is a field already; choose another name")
        return replace(self, fields={**self.fields, name.lower(): meaning})


BUILT_IN = Vocabulary()
