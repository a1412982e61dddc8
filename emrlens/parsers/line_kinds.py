"""The part that a line can play in a record, told from its shape and the line before it."""

from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from emrlens.parsers.headers import regex_of
from emrlens.parsers.layouts import LAYOUTS, json_lines
from emrlens.parsers.layouts.parts import LEVEL_WORD, Keeps
from emrlens.parsers.layouts.services import JAVA_LOGGING_TIME
from emrlens.parsers.traces import EXCEPTION_CLASS


class Kind(IntEnum):
    BLANK = 0
    HEADER = 1
    OPEN_HEADER = 2  # keeps the plain lines after it
    PLAIN = 3
    INDENTED = 4
    JAVA_FRAME = 5
    LINK = 6  # "Caused by:" and its like
    EXCEPTION = 7
    WORDY_EXCEPTION = 8  # its message goes on for several lines, with no frames to mark the end
    UNCAUGHT = 9  # an exception that belongs to no earlier line
    TRACEBACK = 10
    PYTHON_FRAME = 11
    OTHER_WRITER = 12  # another program, writing to the same file


class Lines(NamedTuple):
    """The non-blank lines of a text."""

    places: NDArray[np.intp]  # among all lines
    kind: NDArray[np.uint8]
    announced: NDArray[np.bool_]  # the line before leads into it


# The first that matches a line without a header.
_HEADERLESS = {
    Kind.BLANK: r"^[ \t\r\x0b\x0c]*$",
    Kind.JAVA_FRAME: r"^[ \t]+(?:at [^ (]+ ?\(|\.\.\. 0+ (?:more|common frames))|^at [A-Za-z0_$./]+\.[^ (.]+\(",
    Kind.PYTHON_FRAME: r'^[ \t|]+File "',
    Kind.INDENTED: r"^[ \t]",
    Kind.LINK: (
        r"^(?:Caused by|Driver stacktrace:|JVM stacktrace:|Serialization stack:|Nested ?Throwables|Previous exception"
        r"|During handling of the above exception|The above exception was the direct cause|\], TaskAttempt "
        rf"|: {EXCEPTION_CLASS}|\[SQL: |\(Background on this error|\.\.\. 0+ more)"
    ),
    Kind.TRACEBACK: r"^Traceback \(most recent call last\):",
    Kind.UNCAUGHT: r"^(?:Exception in thread |FAILED: |# java\.lang\.)",
    Kind.WORDY_EXCEPTION: rf"^(?:(?:pyspark|py0j)\.[A-Za-z0_.]+:|{EXCEPTION_CLASS}: *$)",
    Kind.EXCEPTION: rf"^(?:Error: |{EXCEPTION_CLASS}(?:[:(]| *$))",
    Kind.OTHER_WRITER: (
        r"^(?:Command exiting with ret|Streaming Command Failed|SLF0J[:(]|\++ [A-Za-z\[]|(?:End of )?LogType:)"
    ),
}
_ALARMING = r"^[^\n]{0,60}[ \[|\t](?:ERROR|FATAL|SEVERE|CRITICAL|WARNING)[ \]:|\t]|^(?:ERROR|CRITICAL|WARNING):"
_INTRODUCES = r"(?::|stack trace below\.)[ \t]*$"
_has = pl.col("shape").str.contains


def _kind() -> pl.Expr:
    kind = pl.when(_has(json_lines.before_value("time", "level"))).then(Kind.HEADER.value)
    opens = {
        Keeps.ALL: pl.lit(True),
        Keeps.NONE: pl.lit(False),
        Keeps.IF_ALARMING: pl.col("alarming") | pl.col("introduces") | _has("Diagnostics: ", literal=True),
    }
    starters = (layout for layout in LAYOUTS if layout.always_starts)
    choices = [
        (_has("|".join(map(regex_of, layouts))), Kind.HEADER.value + opens[keeps].cast(pl.UInt8))
        for keeps, layouts in groupby(starters, lambda layout: layout.keeps)
    ]
    choices += [(_has(regex), pl.lit(headerless.value)) for headerless, regex in _HEADERLESS.items()]
    return pl.coalesce(kind, *(pl.when(fits).then(value) for fits, value in choices), Kind.PLAIN.value).cast(pl.UInt8)


_KIND = _kind()


def classify(shapes: pl.Series, shape_numbers: NDArray[np.int32]) -> Lines:
    traits = shapes.to_frame("shape").with_columns(alarming=_has(_ALARMING), introduces=_has(_INTRODUCES))
    traits = traits.select(
        _KIND,
        announces_traceback=pl.col("alarming") | pl.col("introduces"),
        awaits_level=_has(f"^{JAVA_LOGGING_TIME.regex}"),
        is_level=_has(f"^(?:{LEVEL_WORD}):"),
    )
    kind_of, announces_traceback, awaits_level, is_level = (column.to_numpy() for column in traits)
    index = np.flatnonzero((kind_of != Kind.BLANK)[shape_numbers])
    numbers = shape_numbers[index]
    # One bit for each way in which a line can lead into the next.
    leads = np.packbits([kind_of == Kind.HEADER, announces_traceback, awaits_level], axis=0)[0]
    is_exception = (kind_of == Kind.EXCEPTION) | (kind_of == Kind.WORDY_EXCEPTION)
    is_traceback = (kind_of == Kind.TRACEBACK) | (kind_of == Kind.PYTHON_FRAME)
    follows = np.packbits([is_exception, is_traceback, is_level], axis=0)[0]
    announced = np.zeros(len(index), np.bool_)
    announced[1:] = leads[numbers[:-1]] & follows[numbers[1:]]
    return Lines(index, kind_of[numbers], announced)
