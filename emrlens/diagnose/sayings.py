"""What an event says, without the wrapper or the structure that it was written in."""

import json
from typing import Any

import polars as pl

from emrlens.diagnose.signals import HISTORY
from emrlens.events import HISTORY_FIELDS
from emrlens.parsers import headers
from emrlens.parsers.headers import INNER
from emrlens.parsers.layouts.json_lines import IS_OBJECT
from emrlens.parsers.wrappers.inner import inner_texts
from emrlens.shapes import ShapedTexts

_MOST_CAUSES = 50


def with_inner_texts(events: pl.DataFrame) -> pl.DataFrame:
    """Makes each wrapped event as it would be in the bare log, and adds `lines_below`, as in `Line`.

    What a program prints has no level or time of its own, which is how a diagnosis tells it from what it logs. So those
    that came from a wrapper are dropped, except for a level that says that it is an error.
    """
    events = events.with_columns(lines_below=pl.lit(None, pl.List(pl.UInt32)))
    if (rows := events[INNER].is_not_null().arg_true()).is_empty():
        return events
    wrapped = events[rows]
    shapes = ShapedTexts.of(wrapped[INNER]).shapes
    spans = headers.find_spans(shapes)
    has_level = spans["level_start"].is_not_null() | spans["priority_start"].is_not_null()
    is_history = wrapped["fields"].str.starts_with(HISTORY_FIELDS).fill_null(False)
    own_fields = pl.when(is_history).then("fields").when(shapes.str.contains(IS_OBJECT))
    wrapped = wrapped.with_columns(
        text=pl.col(INNER),
        lines_below=inner_texts(wrapped["text"])["lines"].cast(pl.List(pl.UInt32)),
        level=pl.when(has_level | is_history | pl.col("level").is_in(["ERROR", "FATAL"])).then("level"),
        time_inferred=pl.col("time_inferred") | (spans["time_start"].is_null() & ~is_history),
        fields=own_fields.then(pl.col(INNER).str.replace(r"(?s)\n.*", "").str.json_path_match("$")),
    )
    places = pl.concat([events[INNER].is_null().arg_true(), rows])
    return pl.concat([events.filter(pl.col(INNER).is_null()), wrapped])[places.arg_sort()]


def unpacked(text: str, fields: str | None) -> tuple[str, dict[str, Any] | None]:
    """What a record says, and its fields if it is one of history."""
    if not fields:
        return text, None
    keys = json.loads(fields)
    if fields.startswith(HISTORY_FIELDS) and (HISTORY.search(text) or text.startswith("<property>")):
        return str(keys.get("error", "")), keys
    if not isinstance(message := _first(keys, "msg", "message", "event"), str):
        return text, None
    trace = _first(keys, "exception", "stack_trace", "error.stack_trace", "thrown", "error_detail", "error", "err")
    return "\n".join([message, *_trace_rows(trace)]), None


def _first(keys: dict[str, Any], *names: str) -> Any:
    return next(filter(None, map(keys.get, names)), None)


def _objects_in(values: Any) -> list[dict[str, Any]]:
    return [value for value in values if isinstance(value, dict)] if isinstance(values, list) else []


def _trace_rows(exception: Any) -> list[str]:
    """A structured log's exception, as Java or Python would print it."""
    if isinstance(exception, str):
        return [exception]
    if isinstance(exception, list):  # Airflow 3 lists the last one that was raised first
        return [row for raised in _objects_in(exception)[:1] for row in _python_rows(raised)]
    rows: list[str] = []
    for _ in range(_MOST_CAUSES):
        if not isinstance(exception, dict):
            break
        frames = _first(exception, "stacktrace", "extendedStackTrace", "stack_trace")
        if isinstance(frames, str):
            return [*rows, frames]
        name, message = _first(exception, "class", "name", "type"), _first(exception, "msg", "message")
        rows.append(f"{'Caused by: ' if rows else ''}{name}: {message or ''}" if name else str(message or ""))
        rows += (
            f"\tat {frame['class']}.{frame.get('method')}({frame.get('file')}:{frame.get('line')})"
            for frame in _objects_in(frames)
            if frame.get("class")
        )
        exception = exception.get("cause")
    return rows


def _python_rows(raised: dict[str, Any]) -> list[str]:
    frames = [
        f'  File "{frame.get("filename")}", line {frame.get("lineno")}, in {frame.get("name")}'
        for frame in _objects_in(raised.get("frames"))
    ]
    return ["Traceback (most recent call last):", *frames, f"{raised.get('exc_type')}: {raised.get('exc_value')}"]
