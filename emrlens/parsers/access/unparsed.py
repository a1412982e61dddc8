"""Which lines belong to an access log, although no format could read them.

Requests share files with other lines: an error log's, a program's own, or the rest of syslog's. So a line counts only
if it looks like a request, or if it has no header and its file is an access log.
"""

from typing import NamedTuple

import polars as pl

from emrlens.events import ACCESS_LOG, EXTRA_PREFIX
from emrlens.parsers.access.parts import ADDRESS
from emrlens.parsers.access.w3c import BARE_NAMES
from emrlens.query.filters import And, Contains, Equals, Exists, Not, OneOf, Or, Regex
from emrlens.wording import counted

_BEFORE, _AFTER = r"""(?:^|[\s,;|"'=:\[])""", r"""(?:$|[\s,;|"'}\]])"""
_METHOD = "(?-i:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|CONNECT)"
_STATUS = "[1-5][0-9][0-9]"
_HAS_NO_LEVEL = Not(Exists("level"))
_LEAST_SHARE = 0.1  # A file with this share of requests is an access log.
_TIE = r'\\?"?(?:=|: ?)\\?"?'  # This stands between a key and its value, in logfmt or JSON.

IS_REQUEST = Exists(ACCESS_LOG)
# A W3C log can leave out the column of bytes. If every request of a log matches this, it has.
LACKS_BYTES = And(
    (Or((Equals(ACCESS_LOG, ("w3c",)), Equals(ACCESS_LOG, ("cloudfront",)))), Not(Exists(f"{EXTRA_PREFIX}bytes")))
)
# These match events that are not requests.
LOOKS_LIKE_A_REQUEST = Or(
    (
        And(
            (
                _HAS_NO_LEVEL,
                Regex("text", f"{_BEFORE}{_METHOD}{_AFTER}"),
                Regex("text", rf"{_BEFORE}(?:\\?/|https?:)"),
                Regex("text", f"{_BEFORE}{_STATUS}{_AFTER}"),
                Regex("text", rf" HTTP/[0-9]|{_BEFORE}(?:{ADDRESS})"),
            )
        ),
        # Apache's ssl_request_log has no status. It repeats the requests of ssl_access_log, so it is never billed.
        And(
            (
                _HAS_NO_LEVEL,
                Contains("text", " HTTP/"),
                Regex("text", rf'\A.*{_BEFORE}(?:{ADDRESS}) .*"{_METHOD} \S+ HTTP/[0-9.]+" (?:[0-9]+|-){_AFTER}'),
            )
        ),
        # Keys tell a request whatever its level. With a message and no address, it may be one that the program made.
        And(
            (
                Contains("text", "method"),
                Regex("text", f"method{_TIE}{_METHOD}{_AFTER}"),
                Regex("text", rf"(?:path|ur[il]){_TIE}\\?/"),
                Regex("text", f"(?:status|code){_TIE}{_STATUS}{_AFTER}"),
                Regex("text", rf"(?:bytes|size|length)[a-z_]*{_TIE}[0-9]"),
                Or((Regex("text", rf"{_TIE}\[?(?:{ADDRESS})"), Not(Regex("text", rf"\b(?:msg|message){_TIE}")))),
            )
        ),
        # Syslog gives a request the level INFO.
        And(
            (
                OneOf("level", ("INFO",)),
                Contains("text", " HTTP/"),
                Regex("text", rf'\A.*{_METHOD} \S+ HTTP/[0-9.]+\\?" {_STATUS} [0-9]'),
            )
        ),
    )
)
IS_BARE = And((_HAS_NO_LEVEL, Not(Exists("logger"))))
IS_HEADING = Regex("text", r"\A#Fields:.*\bsc-bytes")
# CloudWatch's CSV starts with timestamp,message, or with the fields that a query of Logs Insights chose.
_CSV_HEADER = r'(?:"?@?[a-z_]+"?,)*"?@?(?:timestamp|message)"?(?:,"?@?[a-z_]+"?)+\s*\z'
IS_COMMENT = Regex("text", rf"\A(?:\s*#|==> .* <==$|.*logfile turned over|{BARE_NAMES}|{_CSV_HEADER})")
# The second is how CloudFront names its files.
ACCESS_LOG_PATH = r"(?i)(?:[/._-]access(?:[._-]log|\.json)[^/]*|[/.](?-i:E[A-Z0-9]+)\.[0-9]{4}(?:-[0-9]{2}){3}\.[^/]+)$"


class Unbilled(NamedTuple):
    """The lines of one file that were left out."""

    path: str
    lines: int
    first_line: int

    @property
    def reason(self) -> str:
        lines = counted(self.lines, "line")
        return f"{lines} not billed, from line {self.first_line:,}: the format is not known, or states no bytes"


def is_access_log() -> pl.Expr:
    """Judges a log by its `path`, and by its numbers of `events`, `requests`, `lookalikes` and `headings`."""
    is_usual = pl.col("requests") + pl.col("lookalikes") >= pl.col("events") * _LEAST_SHARE
    return is_usual | (pl.col("headings") > 0) | pl.col("path").str.contains(ACCESS_LOG_PATH)


def states_no_bytes() -> pl.Expr:
    return (pl.col("lacking") > 0) & (pl.col("lacking") == pl.col("requests"))


def has_requests() -> pl.Expr:
    """In any other log, what looks like a request is only quoted."""
    return is_access_log() | (pl.col("requests") > 0)
