"""The part that a line can play in a record, told from its shape and the line before it."""

from collections.abc import Sequence
from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from emrlens.columns import as_bits, as_text, only_with, spaced, uncoloured
from emrlens.dialects import OwnLayout
from emrlens.events import BLANKS
from emrlens.parsers import access
from emrlens.parsers.headers import regex_of
from emrlens.parsers.history import hadoop1
from emrlens.parsers.layouts import LAYOUTS, json_lines
from emrlens.parsers.layouts.parts import LEVEL_WORD, Keeps
from emrlens.parsers.layouts.services import JAVA_LOGGING_TIME
from emrlens.parsers.limits import MAX_ANALYSED_CHARACTERS
from emrlens.parsers.secret_ties import find_tied_lines
from emrlens.parsers.secrets import lines as secret_lines
from emrlens.parsers.shape_memory import ShapeMemory, Traits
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
    are_requests: bool  # most of them


# The first that matches a line without a header.
_HEADERLESS = {
    Kind.BLANK: f"^[{BLANKS}]*$",
    Kind.JAVA_FRAME: r"^[ \t]+(?:at [^ (]+ ?\(|\.\.\. 0+ (?:more|common frames))|^at [A-Za-z0_$./]+\.[^ (.]+\(",
    Kind.PYTHON_FRAME: r'^[ \t|]+File "',
    Kind.INDENTED: r"^[ \t]|^[~^]*\^[~^]*$",  # PySpark can print a traceback's carets without their indent
    Kind.LINK: (
        r"^(?:Caused by|Driver stacktrace:|JVM stacktrace:|Serialization stack:|Nested ?Throwables|Previous exception"
        r"|During handling of the above exception|The above exception was the direct cause|\], TaskAttempt "
        rf"|: {EXCEPTION_CLASS}|\[SQL: |\(Background on this error|\.\.\. 0+ more)"
    ),
    Kind.TRACEBACK: r"^Traceback \(most recent call last\):",
    Kind.OPEN_HEADER: r"^Exception in thread [^\n]*due to AM Container",
    Kind.UNCAUGHT: r"^(?:Exception in thread |FAILED: |# java\.lang\.)",
    Kind.WORDY_EXCEPTION: rf"^(?:(?:pyspark|py0j)\.[A-Za-z0_.]+:|{EXCEPTION_CLASS}: *$)",
    Kind.EXCEPTION: rf"^(?:Error: |{EXCEPTION_CLASS}(?:[:(]| *$))",
    Kind.OTHER_WRITER: (
        r"^(?:Command exiting with ret|Streaming Command Failed|SLF0J[:(]|\++ [A-Za-z\[]|(?:End of )?LogType:)"
    ),
}
_ALARM = "(?:ERROR|FATAL|SEVERE|CRITICAL|WARNING)"
_ALARMING = rf"^[^\n]{{0,60}}[ \[|\t]{_ALARM}[ \]:|\t]|^(?:ERROR|CRITICAL|WARNING):"
_INTRODUCES = r"(?::|stack trace below\.)[ \t]*$"
_QUOTES_YARN = "[Dd]iagnostics: |failed with state [A-Z]+ due to|Status : FAILED"  # whose diagnostics run on for lines
_has = pl.col("shape").str.contains
_as_written = pl.col("written").str.contains  # with any colour codes


def _kinds(own: Sequence[OwnLayout]) -> list[pl.Expr]:
    """Each is put to the shapes that those before it left null."""
    is_object = _has(json_lines.before_value("time", "level")) | _has(json_lines.IS_HISTORY)
    of_hadoop_1 = Kind.HEADER.value + (~_has(hadoop1.ENDS)).cast(pl.UInt8)
    if_own = pl.when(pl.any_horizontal(False, *(_as_written(it.of_shapes) for it in own))).then(Kind.OPEN_HEADER.value)
    kind = if_own.when(is_object).then(Kind.HEADER.value).when(_has(hadoop1.RECORD)).then(of_hadoop_1)
    opens = {
        Keeps.ALL: pl.lit(True),
        Keeps.NONE: pl.lit(False),
        Keeps.IF_ALARMING: pl.col("alarming") | pl.col("introduces") | _has(_QUOTES_YARN),
    }
    starters = (layout for layout in LAYOUTS if layout.always_starts)
    commonest, *others = (
        pl.when(_as_written("|".join(map(regex_of, layouts)))).then(Kind.HEADER.value + opens[keeps].cast(pl.UInt8))
        for keeps, layouts in groupby(starters, lambda layout: layout.keeps)
    )
    headerless = (pl.when(_has(regex)).then(kind.value) for kind, regex in _HEADERLESS.items())
    stages = (pl.coalesce(kind, commonest), pl.coalesce(others), pl.coalesce(*headerless, Kind.PLAIN.value))
    return [stage.cast(pl.UInt8) for stage in stages]


_KIND = pl.col("kind")
# Each way in which a line can lead into the next: what the one must be, and what the other.
_ANNOUNCEMENTS = (
    (_KIND == Kind.HEADER, _KIND.is_in([Kind.EXCEPTION, Kind.WORDY_EXCEPTION])),
    (pl.col("alarming") | pl.col("introduces"), _KIND.is_in([Kind.TRACEBACK, Kind.PYTHON_FRAME])),
    (_has(f"^{JAVA_LOGGING_TIME.regex}"), _has(f"^(?:{LEVEL_WORD}):")),
)
_LEADS, _FOLLOWS = (as_bits(*flags) for flags in zip(*_ANNOUNCEMENTS, strict=True))
_HISTORY_START = 200  # characters that are enough to tell its kind
_TELLING = pl.col("shape").str.head(
    pl.when(_has(json_lines.IS_HISTORY)).then(_HISTORY_START).otherwise(MAX_ANALYSED_CHARACTERS)
)


def is_headerless(kinds: NDArray[np.uint8]) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = (kinds == Kind.PLAIN) | (kinds == Kind.INDENTED)
    return found


class Classifier:
    def __init__(self, own: Sequence[OwnLayout] = ()) -> None:
        self._kinds = _kinds(own)
        self._memory = ShapeMemory(self._work_out_traits, 5)

    def classify(self, shapes: pl.Series, shape_numbers: NDArray[np.int32]) -> Lines:
        """The shapes are bytes, with their line ends."""
        kind_of, leads, follows, may_lead, is_request = np.ascontiguousarray(self._memory.traits_of(shapes).T)
        places = np.flatnonzero((kind_of != Kind.BLANK).take(shape_numbers))
        numbers = shape_numbers.take(places).astype(np.intp)
        announced = np.zeros(len(places), np.bool_)
        announced[1:] = leads.take(numbers[:-1]) & follows.take(numbers[1:])
        kinds = kind_of.take(numbers)
        if may_lead.any():
            announced |= find_tied_lines(shapes, numbers, may_lead.view(np.bool_).take(numbers), is_headerless(kinds))
        return Lines(places, kinds, announced, bool(2 * is_request.sum() > len(shapes)))

    def may_lead_into_secret(self, shapes: pl.Series) -> NDArray[np.bool_]:
        """For each shape, whether a secret can follow on the next line."""
        _, _, _, may_lead, _ = self._memory.traits_of(shapes).T
        return np.asarray(may_lead, np.bool_)

    def _work_out_traits(self, shapes: pl.Series) -> Traits:
        # Requests have a shape each, and all play one part. A regex passes over a null.
        new = spaced(as_text(shapes)).to_frame("shape").with_columns(is_request=_has(access.ANY_START))
        new = new.with_columns(
            written=pl.when(~pl.col("is_request")).then(_TELLING),
            kind=pl.when("is_request").then(pl.lit(Kind.OTHER_WRITER.value, pl.UInt8)),
        )
        new = new.with_columns(shape=uncoloured(new["written"]))
        alarming = only_with(_ALARM, pl.col("shape")).str.contains(_ALARMING).fill_null(False)
        new = new.with_columns(alarming=alarming, introduces=_has(_INTRODUCES))
        for stage in self._kinds:
            if (left := new["kind"].is_null().arg_true()).len():
                new = new.with_columns(new["kind"].scatter(left, new[left].select(stage).to_series()))
        traits = new.select(
            "kind",
            leads=_LEADS,
            follows=_FOLLOWS,
            may_lead=as_bits(_has(secret_lines.MAY_LEAD)),
            is_request=pl.col("is_request").cast(pl.UInt8),
        )
        return traits.to_numpy()
