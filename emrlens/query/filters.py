"""A parsed query. Text is always compared without regard to case, and a missing value matches no condition."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

Operator = Literal["<", "<=", ">", ">="]


@dataclass(frozen=True)
class Contains:
    field: str
    text: str


@dataclass(frozen=True)
class Equals:
    """The whole value is these parts, with anything between them."""

    field: str
    parts: tuple[str, ...]
    after_dot: bool = False  # a package may come first


@dataclass(frozen=True)
class Regex:
    field: str
    pattern: str


@dataclass(frozen=True)
class Compare:
    field: str
    operator: Operator
    value: str | int | float  # a time is in microseconds since 1970


@dataclass(frozen=True)
class OneOf:
    """For levels, flags, masks and generations."""

    field: str
    values: tuple[str | int, ...]


@dataclass(frozen=True)
class Exists:
    field: str


@dataclass(frozen=True)
class And:
    parts: "tuple[Filter, ...]"


@dataclass(frozen=True)
class Or:
    parts: "tuple[Filter, ...]"


@dataclass(frozen=True)
class Not:
    part: "Filter"


Condition = Contains | Equals | Regex | Compare | OneOf | Exists
Filter = Condition | And | Or | Not

EVERYTHING = And(())
IS_ERROR = Exists("fingerprint")


def rewritten(where: Filter, change: Callable[[Condition], Filter]) -> Filter:
    if isinstance(where, And | Or):
        return type(where)(tuple(rewritten(part, change) for part in where.parts))
    return Not(rewritten(where.part, change)) if isinstance(where, Not) else change(where)


def fields_in(where: Filter) -> set[str]:
    return {condition.field for condition in conditions(where)}


def conditions(where: Filter, *, negated_too: bool = True) -> Iterator[Condition]:
    if isinstance(where, And | Or):
        for part in where.parts:
            yield from conditions(part, negated_too=negated_too)
    elif not isinstance(where, Not):
        yield where
    elif negated_too:
        yield from conditions(where.part)


def required(where: Filter) -> Iterator[Condition]:
    """Conditions that every match meets."""
    if isinstance(where, And):
        for part in where.parts:
            yield from required(part)
    elif not isinstance(where, Or | Not):
        yield where
