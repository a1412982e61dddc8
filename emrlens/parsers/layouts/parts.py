"""What a layout is made of.

Layouts are matched against shapes, in which every digit is 0, so `0` in their regexes stands for any digit.
"""

from enum import Enum, auto
from typing import NamedTuple

from emrlens.events import COLOUR_CODE, LEVEL_WORDS
from emrlens.parsers.zone_names import REGION, ZONE_NAME


class Field(NamedTuple):
    name: str  # time, level, priority, logger, thread, host or pid
    regex: str


class Maybe(NamedTuple):
    parts: "tuple[Part, ...]"


Part = str | Field | Maybe


class Keeps(Enum):
    """Which of the plain lines after a header belong to its record. Indented lines and traces always do."""

    ALL = auto()  # only this logger writes to the file
    NONE = auto()  # it shares a console with whatever the program prints
    IF_ALARMING = auto()  # likewise, but its errors run over several lines


class Layout(NamedTuple):
    name: str
    parts: tuple[Part, ...]  # the message is what follows them
    sample: str  # a line whose message is "the message"
    keeps: Keeps = Keeps.NONE
    always_starts: bool = True  # False where such a line can also be the second line of a record


def maybe(*parts: Part) -> Maybe:
    return Maybe(parts)


def level(regex: str) -> Field:
    return Field("level", regex)


def thread(regex: str = ".*?") -> Field:
    return Field("thread", regex)


def time(regex: str) -> Field:
    return Field("time", regex)


COLOUR = f"{COLOUR_CODE}*"
GAP = rf"{COLOUR} +{COLOUR}"
END = r"(?: |(?m:$))"  # a header may be all there is on the line
MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
CLOCK = r"00:00:00(?:[.,]0{1,9})?"
# What follows the clock belongs to the stamp if it changes its meaning: AM or PM, and then a zone.
HALF_OF_DAY, _OFFSET = "(?:[ \u202f]?(?:[AP]M|[ap]m|[ap]\\.m\\.))?", " ?[+-]00(?::?00)?"
AFTER_CLOCK = (
    rf"{HALF_OF_DAY}(?: ?(?:UTC|GMT)(?:[+-]00?(?::?00)?)?|(?:{_OFFSET})? ?(?:UTC|{ZONE_NAME})|{_OFFSET}|Z| {REGION})?"
)
_DATE_AND_CLOCK = r"0000[-/]00[-/]00[T ]0?0:00:00(?:[.,]0{1,9})?"
ISO_TIME = time(f"{_DATE_AND_CLOCK}{AFTER_CLOCK}")
# Zones' names make a regex several times slower to build. The services that have their own layouts write none.
SERVICE_TIME = time(f"{_DATE_AND_CLOCK}{HALF_OF_DAY}(?:Z|{_OFFSET}| UTC)?")
LEVEL_WORD = "|".join(sorted(LEVEL_WORDS, key=len, reverse=True))
LEVEL = level(LEVEL_WORD)
# Words like CONFIG and ALERT start ordinary lines too, so they need a time beside them to be levels.
PLAIN_LEVEL = level("TRACE|DEBUG|INFO|WARNING|WARN|ERROR|SEVERE|FATAL|CRITICAL")
ANY_CASE_LEVEL = level("|".join(f"{word}|{word.lower()}|{word.title()}" for word in LEVEL_WORD.split("|")))
LOGGER = Field("logger", r"[A-Za-z_/][^ \t\n:]*")
