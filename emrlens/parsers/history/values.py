"""What the formats of history share."""

from datetime import UTC, datetime, timedelta
from typing import Any

Fields = dict[str, Any]  # `record`, the type of the record, comes first
# A format gives these in milliseconds since 1970. `time` is for a record whose moment is none of the others.
TIMES = ("time", "start", "map_finish", "shuffle_finish", "sort_finish", "finish")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_COUNTERS = {
    "MAP_INPUT_RECORDS": "input_records",
    "MAP_OUTPUT_RECORDS": "map_output_records",
    "MAP_OUTPUT_BYTES": "map_output_bytes",
    "REDUCE_INPUT_RECORDS": "reduce_input_records",
    "REDUCE_OUTPUT_RECORDS": "output_records",
    "REDUCE_SHUFFLE_BYTES": "shuffle_read_bytes",
    "SPILLED_RECORDS": "spilled_records",
    "CPU_MILLISECONDS": "cpu_ms",
    "GC_TIME_MILLIS": "gc_ms",
    "PHYSICAL_MEMORY_BYTES": "memory_bytes",
    **{
        f"{system}_BYTES_{way}": f"{system}_bytes_{way}".lower()
        for system in ("FILE", "HDFS", "S3", "S3N", "S3A")
        for way in ("READ", "WRITTEN")
    },
}


def as_iso(milliseconds: int) -> str:
    return (_EPOCH + timedelta(milliseconds=milliseconds)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def json_object(text: str) -> Any:
    """The object on a text's first line."""
    import orjson

    return orjson.loads(text.partition("\n")[0])


def main_counters(counters: dict[str, Any]) -> Fields:
    return {field: int(counters[name]) for name, field in _COUNTERS.items() if name in counters}


def status_of(word: str | None) -> str | None:
    return {"SUCCESS": "SUCCEEDED", "ERROR": "FAILED", "PREP": "RUNNING", "INITED": "RUNNING"}.get(word or "", word)


def job_of(task: str | None) -> str | None:
    return task and "_".join(["job", *task.split("_")[1:3]])
