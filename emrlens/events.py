"""The event schema: field names, levels, ids, and the records that describe where a log is and how far it was read."""

import re
from enum import IntEnum
from typing import NamedTuple

MINUTE = 60_000_000  # times are in microseconds
HOUR = 60 * MINUTE
DAY = 24 * HOUR
# Raise this whenever the same text gives other events than before. `reindex` then derives the stored ones again.
RULES_VERSION = 1
BYTE_ORDER_MARK = "\ufeff"
HARD_SPACE = "\xa0"  # text that was copied from a page has it for a space. It is kept, and read as one
COLOUR_CODE = "(?:\x1b\\[[0-9;]*[mK])"  # with the K that grep adds
BLANKS = " \t\r\x0b\x0c"  # a line of only these is blank, and is no event
HDFS_URL = re.compile(r"(?is)(?P<scheme>hdfs|s?webhdfs)://(?P<authority>[^/]*)(?P<name>.*)")
LEVELS = ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL")
LEVEL_NAMES = {level: level for level in LEVELS} | {
    "FINEST": "TRACE",
    "FINER": "TRACE",
    "FINE": "DEBUG",
    "CONFIG": "INFO",
    "NOTICE": "INFO",
    "INFORMATION": "INFO",
    "WARNING": "WARN",
    "ERR": "ERROR",
    "SEVERE": "ERROR",
    "CRIT": "FATAL",
    "CRITICAL": "FATAL",
    "ALERT": "FATAL",
    "EMERG": "FATAL",
    "EMERGENCY": "FATAL",
    "PANIC": "FATAL",
}
LEVEL_WORDS = LEVEL_NAMES | {"DBUG": "DEBUG", "EROR": "ERROR"}  # Grafana writes these. In a query they are mistakes.


class Origin(NamedTuple):
    """Who wrote a log."""

    cluster: str | None = None
    node: str | None = None
    step: str | None = None
    application: str | None = None
    container: str | None = None
    attempt: str | None = None
    log: str | None = None
    host: str | None = None

    def filled_from(self, other: "Origin") -> "Origin":
        return Origin(*[mine or theirs for mine, theirs in zip(self, other, strict=True)])


UNKNOWN_OFFSET = -1  # after a reindex, which knows a line but not how many bytes came before it in the file


class Position(NamedTuple):
    """Where parsing resumes in a log: the start of the first record that later bytes could still change."""

    offset: int = 0  # or UNKNOWN_OFFSET
    line: int = 1
    state: int = 0  # of the record splitter, before that line
    time: int | None = None  # the last time stated before that line, in microseconds since 1970
    columns: str | None = None  # the last `#Fields` line before it, in a W3C log


class Depth(IntEnum):
    """How much of each event is worked out."""

    TEXT = 0
    TIMES = 1  # and requests
    ALL = 2


FIELDS = (
    "time",
    "time_inferred",
    "level",
    "logger",
    "thread",
    "message",
    "text",
    "path",
    "line",
    *Origin._fields,
    "exception",
    "fingerprint",
    "pattern",
    "noise",
    "fields",
)
# A guessed time is one end of the span in which its record was written. This column has the other end, where known.
TIME_BOUND = "time_bound"
FIELDS_BUT_PATTERN = tuple(field for field in FIELDS if field != "pattern")  # which takes a look at the whole store
FIELDS_OF_TEXT = ("text", "message", "logger", "thread", "fields")  # cut from it when they are read
# Keys of `fields` that every request in an access log has, and their types.
REQUEST_KEYS: dict[str, type] = dict.fromkeys(("access_log", "client", "site", "method", "url"), str)
REQUEST_KEYS |= {"status": int, "bytes": int, "agent": str, "referrer": str, "took": float}
# Keys of `fields` that a query may name without the prefix.
KNOWN_EXTRAS = ("pid", "job", "stage", "task", "executor", *REQUEST_KEYS)
EXTRA_PREFIX = "fields."
ACCESS_LOG = "fields.access_log"  # the format of a request; no other event has it
RTMP = "rtmp"  # the format whose bytes are cumulative
HISTORY_FIELDS = '{"record":'  # how the `fields` of a record of history start

APPLICATION_ID = r"application_[0-9]+_[0-9]+"
SPARK_APPLICATION_ID = r"app-[0-9]{14}-[0-9]{4,}|local-[0-9]{13}|spark-[0-9a-f]{32}"  # without YARN
JOB_ID = r"job_[0-9]{10,}_[0-9]+"
CONTAINER_ID = r"container_(?:e[0-9]+_)?[0-9]+_[0-9]+_[0-9]+_[0-9]+"
ATTEMPT_ID = r"attempt_[0-9]+_[0-9]+_(?:[mr]|[0-9]+_[0-9]+)_[0-9]+_[0-9]+"

_CLUSTER_TIME_AND_NUMBER = re.compile(r"_([0-9]+)_([0-9]+)")
_HADOOP_1_TIME_DIGITS = 12  # yyyyMMddHHmm, where YARN has 13 digits of milliseconds


def application_of(identifier: str) -> str:
    """The application that a container, attempt or job id belongs to. Before YARN, that is the job."""
    if not (found := _CLUSTER_TIME_AND_NUMBER.search(identifier)):
        return identifier
    started, number = found.groups()
    before_yarn = len(started) == _HADOOP_1_TIME_DIGITS and identifier.startswith(("job_", "attempt_"))
    return f"{'job' if before_yarn else 'application'}_{started}_{number}"
