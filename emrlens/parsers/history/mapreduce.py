"""MapReduce job history, one JSON object for each record."""

from typing import Any

from emrlens.parsers.history.values import Fields, job_of, json_object, main_counters, status_of
from emrlens.parsers.layouts import json_lines

RECORD = json_lines.OF_MAPREDUCE
# Each field, and the keys that hold it in one type of record or another.
_KEYS = {
    "job": ("jobid",),
    "task": ("taskid",),
    "attempt": ("attemptId", "failedDueToAttempt", "successfulAttemptId"),
    "kind": ("taskType",),
    "status": ("status", "taskStatus", "jobStatus"),
    "host": ("hostname", "trackerName", "nodeManagerHost"),
    "container": ("containerId",),
    "name": ("jobName",),
    "user": ("userName",),
    "queue": ("jobQueueName",),
    "maps": ("totalMaps",),
    "reduces": ("totalReduces",),
    "time": ("submitTime",),
    "start": ("startTime", "launchTime"),
    "map_finish": ("mapFinishTime",),
    "shuffle_finish": ("shuffleFinishTime",),
    "sort_finish": ("sortFinishTime",),
    "finish": ("finishTime",),
    "error": ("error", "diagnostics"),
}
_FIELD_OF = {key: field for field, keys in _KEYS.items() for key in keys}


def fields_of(text: str) -> Fields:
    record = json_object(text)
    kind, event = record["type"], _unwrapped(record["event"])
    fields: Fields = {"record": kind, **dict.fromkeys(_KEYS)}
    for key, value in event.items():
        if (field := _FIELD_OF.get(key)) and fields[field] is None:
            fields[field] = _unwrapped(value)
    implied = "SUCCEEDED" if kind == "JOB_FINISHED" else "RUNNING" if kind.endswith("_STARTED") else None
    fields |= {
        "job": fields["job"] or job_of(fields["task"]),
        "status": status_of(fields["status"]) or implied,
        "error": (fields["error"] or "").removeprefix(", ").strip(),
    }
    groups = _unwrapped(event.get("counters") or event.get("totalCounters") or {}).get("groups", ())
    return fields | main_counters({count["name"]: count["value"] for group in groups for count in group["counts"]})


def _unwrapped(value: Any) -> Any:
    """Avro's JSON puts a union's value in an object of one key, and the same field is a union in only some versions."""
    return next(iter(value.values())) if isinstance(value, dict) and len(value) == 1 else value
