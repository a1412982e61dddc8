"""Job history, Spark's event logs and a job's settings: records with typed fields.

Each format is a module with RECORD, a regex for the shape of a record's start, and a function that gives its fields.

mapreduce   .jhist
hadoop1     the history of Hadoop 0.18 to 1.x
spark       event logs
settings    _conf.xml
values      what they share
"""

from collections.abc import Callable
from typing import Any

import polars as pl

from emrlens.parsers.history import hadoop1, mapreduce, settings, spark
from emrlens.parsers.history.values import TIMES, Fields, as_iso
from emrlens.shapes import ShapedTexts

_FORMATS: dict[str, Callable[[str], Fields]] = {
    module.RECORD: module.fields_of for module in (mapreduce, hadoop1, spark)
}
_SCHEMA = {"row": pl.UInt32, "time": pl.Int64} | dict.fromkeys(
    ("level", "host", "attempt", "record", "error", "fields"), pl.String
)
_RESTORED_AT_ONCE = 200  # so that they stay in the cache
_TELLING_CHARACTERS = 200
_LAST_TIME = 10**13  # milliseconds; the year 2286


def typed_records(texts: ShapedTexts) -> pl.DataFrame | None:
    """A row for each text that is such a record. One that is cut short or malformed stays plain text."""
    starts = texts.shapes.str.head(_TELLING_CHARACTERS)
    if not starts.str.contains("|".join((*_FORMATS, settings.RECORD))).any():
        return None
    found = []
    for regex, fields_of in _FORMATS.items():
        fits = starts.str.contains(regex)
        rows = texts.rows_where(fits) if fits.any() else pl.Series([], dtype=pl.UInt32)
        for start in range(0, len(rows), _RESTORED_AT_ONCE):
            some = rows.slice(start, _RESTORED_AT_ONCE)
            for row, text in zip(some, texts.restore(some), strict=True):
                try:
                    found.append((row, *_columns(fields_of(text))))
                except (ValueError, LookupError, TypeError, AttributeError, OverflowError, StopIteration):
                    continue
    of_settings = texts.candidates(settings.RECORD).select("row", fields=settings.fields_json(pl.col("text")))
    return pl.concat([pl.DataFrame(found, _SCHEMA, orient="row"), of_settings], how="diagonal")


def _columns(fields: Fields) -> tuple[Any, ...]:
    import orjson

    fields = {key: value for key, value in fields.items() if value or (value == 0 and key not in TIMES)}
    times = {key: milliseconds for key in TIMES if 0 < (milliseconds := int(fields.pop(key, 0))) < _LAST_TIME}
    fields |= {key: as_iso(milliseconds) for key, milliseconds in times.items() if key != "time"}
    if "start" in times and "finish" in times:
        fields["took"] = (times["finish"] - times["start"]) / 1000
    time = times.get("time") or times.get("finish") or times.get("start")
    level = "ERROR" if fields.get("status") == "FAILED" else "INFO"
    texts = (str(fields[key]) if key in fields else None for key in ("host", "attempt", "record", "error"))
    return time and time * 1000, level, *texts, orjson.dumps(fields).decode()
