"""A filter to the query DSL.

Most conditions compile exactly. One that does not gives bounds, and the client decides what lies between them, with
the predicate that the embedded store uses. So no answer is approximate.
"""

import re
import sqlite3
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import polars as pl

from emrlens.query.fields import Derived, is_extra, root_of, value_of
from emrlens.query.filters import Compare, Condition, Contains, Equals, Exists, Filter, OneOf, Regex
from emrlens.query.numbers import EXACT_IN_A_FLOAT
from emrlens.query.predicates import holds
from emrlens.query.quantities import UNITS
from emrlens.store.bounds import Bounds, Logic, both, bounds_of
from emrlens.store.cluster import words
from emrlens.store.cluster.documents import EXACT, KEYWORDS, NUMBERS
from emrlens.store.cluster.dsl import Query, all_of, among, any_of, between, exists, negated
from emrlens.store.origins import ORIGIN_FIELDS, read_origins
from emrlens.store.segment import OWN_ORIGINS

IRREGULAR = {"term": {"irregular": True}}
_BOUNDS = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte"}
_PROSE = ("text", "message", "fields")
_LONGEST_WILDCARD = 200
_QUANTITY = rf"[\-+]?[.]?[0-9][0-9.,_e+\-]* ?({'|'.join(UNITS)})?"  # This is in the syntax of Lucene.


class Compiled(NamedTuple):
    sure: Query  # matches
    unsure: Query  # the rest of the matches are among these


_Bounds = Bounds[Query]
_UNKNOWN: _Bounds = _Bounds(False, True)
_LOGIC = Logic[Query](all_of, any_of, negated)


class Compiler:
    def __init__(self, sql: sqlite3.Connection, values_of: Callable[[str], pl.Series | None]) -> None:
        """`values_of` gives a keyword's distinct values, unless there are too many."""
        self._sql, self._values_of = sql, cache(values_of)
        self._origins = cache(lambda field: read_origins(sql, [field]))

    def compiled(self, where: Filter, *, by_words: bool = True) -> Compiled:
        """Without `by_words`, text is left to the client, which is quicker for a few events."""

        def of_regular(condition: Condition) -> _Bounds:
            is_prose = root_of(condition.field) not in (*EXACT, *KEYWORDS, *ORIGIN_FIELDS)
            return self._of(condition) if by_words or not is_prose else _UNKNOWN

        def of_irregular(condition: Condition) -> _Bounds:
            root = root_of(condition.field)
            return self._of(condition) if root in (*EXACT, *ORIGIN_FIELDS) and root not in OWN_ORIGINS else _UNKNOWN

        surely, possibly = bounds_of(where, of_regular, _LOGIC)
        between_them = False if surely is possibly else all_of(possibly, negated(surely), negated(IRREGULAR))
        irregular = all_of(IRREGULAR, bounds_of(where, of_irregular, _LOGIC).possibly)
        return Compiled(all_of(surely, negated(IRREGULAR)), any_of(between_them, irregular))

    def _of(self, condition: Condition) -> _Bounds:
        root = root_of(condition.field)
        if root in ORIGIN_FIELDS:
            return self._of_origin(condition, root)
        if root in EXACT:
            return both(_of_exact(condition, EXACT[root]))
        if root in KEYWORDS:
            return self._of_keyword(condition, root)
        return _of_prose(condition, root)

    def _of_origin(self, condition: Condition, root: str) -> _Bounds:
        """By the catalog, since a log's path and step can change after its events were sent."""
        logs = self._origins(root)
        stated = logs.drop_nulls(root)
        by_log = among("generation", stated.filter(holds(condition, value_of(condition.field)))["generation"])
        if root not in OWN_ORIGINS:
            return both(by_log)
        others, own = negated(among("generation", stated["generation"])), self._of_keyword(condition, root)
        surely, possibly = (any_of(by_log, all_of(others, bound)) for bound in own)
        return both(surely) if own.surely is own.possibly else _Bounds(surely, possibly)

    def _of_keyword(self, condition: Condition, root: str) -> _Bounds:
        if not isinstance(condition.field, Derived) and (direct := _directly(condition, KEYWORDS[root])) is not None:
            is_number = isinstance(condition, Compare) and root in NUMBERS
            return _Bounds(direct, any_of(direct, with_unread_number(root))) if is_number else both(direct)
        if (values := self._values_of(root)) is None:
            return _Bounds(False, exists(KEYWORDS[root]))
        met = values.to_frame(root).filter(holds(condition, value_of(condition.field)))
        return both(among(KEYWORDS[root], met[root]))


def with_unread_number(field: str) -> Query:
    """Matches the events with a value such as 1.5s or 1,500, which the server holds only as text."""
    is_quantity = {"regexp": {KEYWORDS[field]: {"value": _QUANTITY, "case_insensitive": True}}}
    return all_of(is_quantity, negated(exists(NUMBERS[field])))


def _of_exact(condition: Condition, name: str) -> Query:
    if isinstance(condition, Compare):
        return between(name, **{_BOUNDS[condition.operator]: condition.value})
    return among(name, condition.values) if isinstance(condition, OneOf) else exists(name)


def _directly(condition: Condition, name: str) -> Query | None:
    if isinstance(condition, Exists | OneOf):
        return _of_exact(condition, name)
    if isinstance(condition, Compare) and condition.field in NUMBERS and not isinstance(condition.value, str):
        # The server holds these numbers as floats.
        return _of_exact(condition, NUMBERS[condition.field]) if abs(condition.value) < EXACT_IN_A_FLOAT else None
    if not isinstance(condition, Equals) or condition.parts[3:]:
        return None
    pattern = "*".join(re.sub(r"[\\?*]", r"\\\g<0>", part) for part in condition.parts)
    if not pattern.isascii() or len(pattern) > _LONGEST_WILDCARD:  # the server ignores case in ASCII alone
        return None
    starts = ("", "*.", "*$") if condition.after_dot else ("",)
    return any_of(*({"wildcard": {name: {"value": start + pattern, "case_insensitive": True}}} for start in starts))


def _of_prose(condition: Condition, root: str) -> _Bounds:
    field, indexed = condition.field, "fields" if is_extra(root) else "text"
    is_there = exists("fields") if is_extra(root) else True
    if isinstance(field, Derived):
        return _Bounds(False, is_there if is_extra(root) else words.maybe_matching(indexed, field.only_where or ""))
    if field not in _PROSE:
        return _Bounds(False, all_of(is_there, words.with_parts(indexed, _plain_parts(condition))))
    if isinstance(condition, Exists) or (isinstance(condition, Contains) and not condition.text):
        return both(is_there)
    if isinstance(condition, Contains):
        query, is_exact = words.containing(field, condition.text)
        return both(query) if is_exact else _Bounds(False, query)
    return _Bounds(
        False, words.maybe_matching(indexed, condition.pattern) if isinstance(condition, Regex) else is_there
    )


def _plain_parts(condition: Condition) -> tuple[str, ...]:
    """What must stand in the JSON of an event that meets a condition on one key."""
    return condition.parts if isinstance(condition, Equals) else (condition.field.rpartition(".")[2],)
