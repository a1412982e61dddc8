"""Programs that collect the lines of others: Fluent Bit, Fluentd, Vector, CloudWatch, the journal and syslog."""

import polars as pl

from emrlens.parsers.layouts import json_lines, syslog
from emrlens.parsers.layouts.parts import ISO_TIME, Field, time
from emrlens.parsers.traces import EXCEPTION_CLASS
from emrlens.parsers.wrappers.parts import JSON_ESCAPES, Escapes, Wrapper, has_key

_OF_A_SHIPPER = has_key(
    *("source_type", "kubernetes", "container_id", "container_name", "logtag", "__REALTIME_TIMESTAMP", "__CURSOR"),
    *("logStreamName", "@?logStream", "ingestionTime", "@message"),
)
_OF_A_STREAM = '"(?:stream|source)" ?: ?"std(?:out|err)"'
_OF_A_LOGGER = json_lines.key("level", "logger")
_PARTIAL = '"(?:logtag|_p)" ?: ?"P"|"(?:CONTAINER_PARTIAL_MESSAGE|_partial)" ?: ?"?true|"partial_last" ?: ?"?false'
_JOURNAL_TIME = '"__REALTIME_TIMESTAMP":"1740801607120000"'

JSON_WRAPPERS = (
    Wrapper(
        "fluent-bit",
        '{"date":1740801607.12,"log":"PAYLOAD","stream":"stderr","kubernetes":{"pod_name":"orders-driver"}}',
        keys=("log",),
        requires=f"{_OF_A_SHIPPER}|{_OF_A_STREAM}",
        partial=_PARTIAL,
        escapes=JSON_ESCAPES,
    ),
    Wrapper(
        "fluent-bit-tail",
        '{"date":1740801607.12,"log":"PAYLOAD"}',
        keys=("log",),
        excludes=json_lines.key("level", "message"),
        escapes=JSON_ESCAPES,
    ),
    Wrapper(
        "journal",
        f'{{{_JOURNAL_TIME},"_HOSTNAME":"edge-2","_PID":"811","MESSAGE":"PAYLOAD"}}',
        keys=("MESSAGE",),
        partial=_PARTIAL,
        escapes=JSON_ESCAPES,
    ),
    Wrapper(
        "vector-and-cloudwatch",
        '{"host":"edge-2","message":"PAYLOAD","source_type":"file","timestamp":"2025-03-01T04:00:07.120Z"}',
        keys=("message", "@message"),
        requires=f"{_OF_A_SHIPPER}|{_OF_A_STREAM}",
        own_lines=_OF_A_LOGGER,
        partial=_PARTIAL,
        escapes=JSON_ESCAPES,
    ),
    Wrapper(
        "time-and-message",
        '{"timestamp":1740801607120,"message":"PAYLOAD"}',
        keys=("message",),
        is_certain=False,
        excludes=_OF_A_LOGGER,
        escapes=JSON_ESCAPES,
    ),
)

FILE_WRAPPERS = (
    Wrapper(
        "fluent-bit-file",
        'kube.spark: [1740801607.120000000, {"log":"PAYLOAD"}]',
        (Field("source", "[^ \n]+"), r": \[", time(r"0{10}\.0+"), ", "),
        requires=r', \{"',
        suffix="]",
    ),
    Wrapper(
        "fluentd-file",
        '2025-03-01T04:00:07+00:00\tkube.spark\t{"log":"PAYLOAD"}',
        (ISO_TIME, r"\t", Field("source", "[^ \t\n]+"), r"\t"),
        requires=r'^[^\t]+\t[^\t]*[a-z][^\t]*\t\{"',
    ),
)

_OCTAL = {"#011": "\t", "#012": "\n", "#015": "\r", "#033": "\x1b"}


def _without_octal(written: pl.Expr) -> pl.Expr:
    return written.str.replace_many(_OCTAL)


_RSYSLOG_ESCAPES = Escapes("|".join(_OCTAL), _without_octal, numbered="#000")
SYSLOG_WRAPPERS = tuple(
    Wrapper(
        name,
        sample,
        prefix,
        is_certain=False,
        # A class of exception is no program's name, but it follows the name of a stream in `aws logs tail`.
        excludes=f"^[^ ]+ [^ ]+ {EXCEPTION_CLASS}:",
        has_own_header=True,
        escapes=_RSYSLOG_ESCAPES,
        writer=("host", "logger", "pid"),
    )
    for name, prefix, sample in (
        ("rfc-5424", syslog.RFC_5424, "<14>1 2025-03-01T04:00:07.12Z edge-2 spark 811 - - PAYLOAD"),
        ("rfc-3164", syslog.RFC_3164, "Mar 01 04:00:07 edge-2 spark[811]: PAYLOAD"),
        ("rsyslog", syslog.RSYSLOG, "2025-03-01T04:00:07+0000 edge-2 spark[811]: PAYLOAD"),
    )
)
