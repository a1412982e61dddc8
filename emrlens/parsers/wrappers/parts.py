"""What a wrapper is made of. As in layouts, its regexes match shapes, so `0` stands for any digit."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from emrlens.parsers.headers import any_header
from emrlens.parsers.layouts import LAYOUTS
from emrlens.parsers.layouts.parts import Field, Layout, Part

PAYLOAD = "PAYLOAD"  # stands for the inner line in a sample


class Escapes(NamedTuple):
    """How a wrapper writes the characters that it cannot hold as they are."""

    one: str  # a regex for an escape, which stands for one character
    undo: Callable[[pl.Expr], pl.Expr]  # gives null for a text that is malformed
    numbered: str | None = None  # the start of an escape whose digits say what it stands for
    body: str | None = None  # a regex for a payload that ends before its line does


JSON_ESCAPES = Escapes(
    one=r"\\u[dD][89abAB]..\\u....|\\u....|\\.",
    undo=lambda written: pl.concat_str(pl.lit('"'), written, pl.lit('"')).str.json_path_match("$"),
    numbered=r"\\u",
    body=r'(?:[^"\\\n]|\\u[0a-fA-F]{4}|\\[^u\n])*',
)
CSV_ESCAPES = Escapes(
    one='""', undo=lambda written: written.str.replace_all('""', '"', literal=True), body='(?:[^"]|"")*'
)


class Wrapper(NamedTuple):
    """It has either a `prefix` or some `keys`."""

    name: str
    sample: str  # written at 2025-03-01T04:00:07Z
    prefix: tuple[Part, ...] = ()  # the payload follows it
    keys: tuple[str, ...] = ()  # the line is a JSON object, and the first of these keys holds the payload
    # Where this is false, the same form is also used for lines that are a log's own. Such a line is unwrapped only if
    # its payload is plainly a log's line, or if the line before it was unwrapped and has the same writer.
    is_certain: bool = True
    requires: str | None = None  # a regex that the line must match
    excludes: str | None = None  # a regex that it must not match
    own_lines: str | None = None  # a regex that it must not match, unless its payload is plainly a log's line
    has_own_header: bool = False  # a record of one line keeps that header, unless its payload is plainly a log's line
    partial: str | None = None  # a regex for a line whose payload goes on in its writer's next line
    escapes: Escapes | None = None
    payload_prefix: str = ""  # a regex for what comes before the payload within its JSON string
    suffix: str = ""  # follows the payload
    body: str | None = None  # a regex for a payload that has no escapes, and may end before its line does
    writer: tuple[str, ...] = ("stream", "source", "host", "pid")  # the fields that tell its writers apart
    strips_indents: bool = False
    is_in_utc: bool = False  # its stamps are in UTC, though they do not say so


def has_key(*names: str) -> str:
    """A regex for a JSON object that has one of these keys, at any depth."""
    return rf'[{{,] ?"(?:{"|".join(names)})" ?:'


def _has_field(layout: Layout, name: str) -> bool:
    return any(isinstance(part, Field) and part.name == name for part in layout.parts)


HAS_TIME_AND_LEVEL = any_header(
    layout for layout in LAYOUTS if _has_field(layout, "time") and _has_field(layout, "level")
)
