"""Which wrapper a line has, where its payload is, and what the rest of the line says. All are told from shapes."""

from typing import Any

import polars as pl

from emrlens.columns import spaced
from emrlens.parsers import access, headers
from emrlens.parsers.layouts import json_lines
from emrlens.parsers.layouts.generic import GLOG_START
from emrlens.parsers.layouts.logfmt import IS_ESCAPED_LOGFMT, IS_LOGFMT
from emrlens.parsers.layouts.parts import LEVEL_WORD, MONTH, PLAIN_LEVEL, Field, Layout, Part
from emrlens.parsers.layouts.services import JAVA_LOGGING_TIME
from emrlens.parsers.secrets import lines as secret_lines
from emrlens.parsers.traces import EXCEPTION_CLASS
from emrlens.parsers.wrappers.known import WRAPPERS
from emrlens.parsers.wrappers.parts import Wrapper

_DATE = f"0000[-/]00[-/]00,?[T ]00?:|00/00/00 00?:|000000 000000 |00/{MONTH}/0000 "
DATED_HEADER = rf"^{headers.BEFORE_HEADER}(?:\[?(?:{_DATE})[^\n]*?(?-u:\b)(?:{LEVEL_WORD})(?-u:\b)|{GLOG_START})"
_TAB = r"\\t|\\u0000|#000|[ \t]"
# A payload that is plainly a log's line. It may still have its wrapper's escapes.
_OF_A_LOG = "|".join(
    (
        DATED_HEADER,
        rf"^(?:{JAVA_LOGGING_TIME.regex}|(?:{PLAIN_LEVEL.regex}):[A-Za-z_.]+:|0000-00-00T[^ ]+ std(?:out|err) [PF])",
        r'^\{\\?"[^\n]*"(?:log|level|severity|msg|message|MESSAGE)\\?" ?:|^\{\\?"(?:log|level|Event)\\?" ?:',
        rf'^(?:{_TAB})*(?:at [A-Za-z0_$./]+\.[^ (.]+\(|File \\?"[^\n]*", line 0)',
        rf"^(?:Caused by: |Traceback \(most recent call last\)|Exception in thread |{EXCEPTION_CLASS}(?::|$))",
        IS_LOGFMT,
        IS_ESCAPED_LOGFMT,
        access.ANY_START,
        secret_lines.OPENS_KEY,
    )
)
# The next line can be seen to hold the secret only once its wrapper is off.
_AWAITS_SECRET = "|".join((secret_lines.AWAITS_VALUE, secret_lines.OPENS_BLOCK))
_PUPPET_REPORT = r'^\{"metrics":\{"resources":'
# These are the commonest lines that start like a wrapped one: a step's controller's, history, and Puppet's report.
_NEVER_WRAPPED = rf"^0000-00-00T00:00:00\.000Z (?:INFO|WARN|ERROR) |{json_lines.IS_HISTORY}|{_PUPPET_REPORT}"
_LONG_REGEX = 150
_ANY_STAMP = "00[-/0]+,?[T ]00?:00:00[.,]?0*(?:[ \u202f]?[-+:0A-Za-z]+){0,3}"
_OBJECT = r'^\{ ?"'
_ENVELOPE_KEYS = {
    **{field: json_lines.before_value(field) for field in ("time", "level", "host")},
    "priority": json_lines.before_key("PRIORITY"),
    "pid": json_lines.before_key("_PID"),
    "stream": json_lines.before_key("stream|source|chan"),
    "source": r'^.*?"(?:logStreamName|@?logStream|container_id|CONTAINER_ID|pod_name|file|filepath|logger)" ?: ?',
}
_SPAN_COLUMNS = (*headers.SPAN_COLUMNS, "stream_start", "stream_length", "source_start", "source_length")
_FOUND: dict[str, Any] = {
    "number": pl.UInt32,
    "wrapper": pl.UInt8,
    "start": pl.UInt32,
    "length": pl.UInt32,
} | dict.fromkeys(("is_certain", "is_partial", "is_unclosed"), pl.Boolean)
_SHAPE = pl.col("shape")


def _as_layout(wrapper: Wrapper) -> Layout:
    return Layout(wrapper.name, wrapper.prefix, wrapper.sample)


def _start_of(wrapper: Wrapper) -> str:
    """A regex that matches up to the payload."""
    if wrapper.keys:
        return f'{json_lines.before_key("|".join(wrapper.keys))}"{wrapper.payload_prefix}'
    return headers.regex_of(_as_layout(wrapper))


def _key_of(*wrappers: Wrapper) -> str:
    return f'"(?:{"|".join(dict.fromkeys(key for wrapper in wrappers for key in wrapper.keys))})" ?: ?"'


def _roughly(wrapper: Wrapper) -> Layout:
    """With any stamp in place of its own, if that takes a long regex. Those take most of the time to compile."""
    return _as_layout(wrapper)._replace(
        parts=tuple(_ANY_STAMP if _is_long_stamp_of_digits(part) else part for part in wrapper.prefix)
    )


def _is_long_stamp_of_digits(part: Part) -> bool:
    return isinstance(part, Field) and part.name == "time" and part.regex[0] == "0" and len(part.regex) > _LONG_REGEX


_ANY_START = headers.any_header(_roughly(wrapper) for wrapper in WRAPPERS if wrapper.prefix) + f"|{_OBJECT}"
_PREFIX_OR_KEY = f"^[^{{]|{_key_of(*WRAPPERS)}"


def _candidates(shapes: pl.Series) -> pl.DataFrame:
    numbers = shapes.str.contains(_ANY_START).arg_true()
    if len(numbers):
        numbers = numbers.filter(~shapes[numbers].str.contains(_NEVER_WRAPPED))
    if len(numbers):
        numbers = numbers.filter(shapes[numbers].str.contains(_PREFIX_OR_KEY))
    return pl.DataFrame(
        {"number": numbers, "shape": shapes[numbers], "is_object": shapes[numbers].str.starts_with("{")}
    )


def find_payloads(shapes: pl.Series) -> pl.DataFrame | None:
    """A row for each shape, which is null where no wrapper fits; or None if none fits any.

    `wrapper` is a place in WRAPPERS, and `start` and `length` are the payload's, in characters. `is_unclosed` says that
    the line ends before its JSON object or its quoted cell does.
    """
    left = _candidates(spaced(shapes))
    found = []
    kinds = set(left["is_object"].unique())
    for place, wrapper in enumerate(WRAPPERS):
        if bool(wrapper.keys) in kinds and left.height and (fitting := _fitting(left, wrapper)).height:
            payloads = _payloads(fitting, wrapper).with_columns(wrapper=place).select(*_FOUND).cast(pl.Schema(_FOUND))
            found.append(payloads)
            left = left.join(payloads.filter("is_certain"), "number", how="anti")
    if not any(payloads.height for payloads in found):
        return None
    chosen = pl.concat(found).sort("is_certain", descending=True, maintain_order=True).unique("number", keep="first")
    every = pl.int_range(len(shapes), dtype=pl.UInt32, eager=True).to_frame("number")
    return every.join(chosen, "number", how="left", maintain_order="left").drop("number")


def no_payloads(count: int) -> pl.DataFrame:
    """What `find_payloads` would give for so many shapes that no wrapper fits."""
    return pl.DataFrame(schema=_FOUND).drop("number").clear(count)


def _fitting(shapes: pl.DataFrame, wrapper: Wrapper) -> pl.DataFrame:
    """A regex is compiled only if a shape is left to put it to."""
    shapes = shapes.filter(shapes["is_object"] == bool(wrapper.keys))
    for regex in filter(None, (_key_of(wrapper) if wrapper.keys else _start_of(wrapper), wrapper.requires)):
        shapes = shapes.filter(shapes["shape"].str.contains(regex)) if shapes.height else shapes
    return shapes.filter(~_SHAPE.str.contains(wrapper.excludes)) if wrapper.excludes and shapes.height else shapes


def _payloads(shapes: pl.DataFrame, wrapper: Wrapper) -> pl.DataFrame:
    """Removing a match is many times faster than capturing it."""
    rest, payload = pl.col("rest"), pl.col("payload")
    shapes = shapes.with_columns(rest=_SHAPE.str.replace(_start_of(wrapper), ""))
    shapes = shapes.with_columns(start=_SHAPE.str.len_chars() - rest.str.len_chars()).filter(pl.col("start") > 0)
    if shapes.is_empty():
        return pl.DataFrame(schema=_FOUND)
    if wrapper.escapes and wrapper.escapes.body:
        shapes = shapes.with_columns(after=rest.str.replace(f"^{wrapper.escapes.body}", ""))
        shapes = shapes.with_columns(payload=rest.str.strip_suffix(pl.col("after")))
        is_unclosed = ~_SHAPE.str.contains(r"\}[ \t]*$") | (pl.col("after") == "")
        is_unclosed = is_unclosed if wrapper.keys else pl.col("after") == ""
    else:
        after = rest.str.replace(f"^{wrapper.body}", "") if wrapper.body else wrapper.suffix
        shapes, is_unclosed = shapes.with_columns(payload=rest.str.strip_suffix(after)), pl.lit(False)
    is_of_a_log = payload.str.contains(_OF_A_LOG)
    if not (wrapper.is_certain or wrapper.has_own_header):
        is_of_a_log |= payload.str.contains(_AWAITS_SECRET)
    if wrapper.own_lines and (is_own := shapes["shape"].str.contains(wrapper.own_lines)).any():
        shapes = shapes.filter(~is_own | is_of_a_log)
    return shapes.with_columns(
        length=payload.str.len_chars(),
        is_certain=True if wrapper.is_certain else is_of_a_log | is_unclosed,
        is_partial=_SHAPE.str.contains(wrapper.partial) if wrapper.partial else False,
        is_unclosed=is_unclosed,
    )


def envelope_spans(envelopes: pl.Series, wrappers: pl.Series) -> pl.DataFrame:
    """Where the wrapper's own fields are, in the shapes of lines without their payloads."""
    shapes = pl.DataFrame({"shape": spaced(envelopes), "wrapper": wrappers}).with_row_index("number")
    found = [pl.DataFrame(schema=dict.fromkeys(("number", *_SPAN_COLUMNS), pl.UInt32))]
    for (place,), own in shapes.group_by("wrapper"):
        if place is None:
            found.append(own.select("number"))
        elif WRAPPERS[place].keys:
            found.append(headers.value_spans(own, _ENVELOPE_KEYS))
        else:
            found.append(headers.layout_spans(own, _as_layout(WRAPPERS[place])))
    return pl.concat(found, how="diagonal").sort("number").drop("number").hstack(shapes.drop("number"))
