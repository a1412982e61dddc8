"""What the finders of secrets share.

A finder reads a view (see `views`): ASCII text in which every digit is 0.
"""

import re
import tomllib
from collections.abc import Callable, Iterable
from enum import IntEnum
from importlib.resources import files
from typing import Any, NamedTuple

MASK = "***"

# A view has these for quotes that were curly or encoded, so that they never close a plain quote.
OTHER_DOUBLE_QUOTE, OTHER_SINGLE_QUOTE = "\x01", "\x02"
QUOTES = f"\"'`{OTHER_DOUBLE_QUOTE}{OTHER_SINGLE_QUOTE}"
# Each string around a quote escapes it again. Two backslashes before a double quote are a backslash that ends a string.
QUOTE = rf"(?:(?:\\{{15}}|\\{{7}}|\\{{3}}|\\)?[{QUOTES}]|\\{{2,8}}')"
LINE_BREAK = r"(?:\r?\n|(?:\\{1,8}r)?\\{1,8}n)"
BLANK = r"(?:[ \t]|\\{1,8}t)"
GAP = rf"(?:{BLANK}|{LINE_BREAK})"

# Nothing further than this from a name is read to make a decision, which keeps the time linear.
REACH = 400


class Look(IntEnum):
    """How much a value looks like a credential. A name or a syntax asks for at least one of these."""

    HARMLESS = 0
    ANY = 1  # swordfish
    MIXED = 2  # hunter2
    COMPLEX = 3  # S3cr3t!pw
    RANDOM = 4  # 32 hexadecimal digits, or a UUID
    RANDOM_CASE = 5  # base64, which no hash or id is mistaken for
    NEVER = 6  # no value has this look


class Secret(NamedTuple):
    start: int
    end: int
    quote: str = ""  # It goes on both sides of the mask, where JSON needs a string.


class Finder(NamedTuple):
    hint: str  # This regex for polars matches the shape of every text in which `find` finds something.
    find: Callable[[str, bool], Iterable[Secret]]  # It takes a view, and whether the end of a file cut it short.


def read_data(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(name).read_text(encoding="utf-8"))


WORDS = {name: frozenset(words.split()) for name, words in read_data("words.toml").items()}


def line_before(view: str, position: int) -> str:
    """The part of its line that comes before a position, as far as the reach."""
    before = view[max(position - REACH, 0) : position].rpartition("\n")[2]
    return before.rpartition("\\n")[2]


def each_line(view: str, start: int, end: int) -> Iterable[tuple[int, int]]:
    """The start and end of each line in a range. An escaped line break ends a line too."""
    for found in _LINE_BREAK.finditer(view, start, end):
        yield start, found.start()
        start = found.end()
    yield start, end


_LINE_BREAK = re.compile(LINE_BREAK)
