"""The job history of Hadoop 0.18 to 1.x: a record's type, then KEY="value" pairs. An error can span lines."""

import re

from emrlens.parsers.history.values import Fields, job_of, main_counters, status_of

RECORD = r'^(?:Job JOBID|Task TASK(?:ID|_TYPE)|(?:Map|Reduce)Attempt TASK_TYPE)="'
ENDS = r'[^=\\]"(?: \.)? *$|=""(?: \.)? *$'  # of a record's last line; 0.18 writes no full stop
_PAIR = re.compile(r' ([A-Z_]+)="(.*?)"(?= [A-Z_]+="|(?: \.)? *$)', re.DOTALL | re.MULTILINE)
_ESCAPE = re.compile(r'\\([."=\\])')
_COUNTER = re.compile(r"\[\((\w+)\)\([^\]]*\)\((-?[0-9]+)\)\]")
_COUNTER_OF_0_18 = re.compile(r"\.([^.,:]+):(-?[0-9]+)(?=,|$)")  # by its display name
_KEYS = {
    "task": "TASKID",
    "attempt": "TASK_ATTEMPT_ID",
    "kind": "TASK_TYPE",
    "name": "JOBNAME",
    "user": "USER",
    "queue": "JOB_QUEUE",
}
_NUMBERS = {
    "maps": "TOTAL_MAPS",
    "reduces": "TOTAL_REDUCES",
    "time": "SUBMIT_TIME",
    "shuffle_finish": "SHUFFLE_FINISHED",
    "sort_finish": "SORT_FINISHED",
    "finish": "FINISH_TIME",
}


def fields_of(text: str) -> Fields:
    written = dict(_PAIR.findall(text))
    counters = written.pop("COUNTERS", "")
    values = {key: _ESCAPE.sub(r"\1", value) for key, value in written.items() if not key.endswith("COUNTERS")}
    start = values.get("START_TIME") or values.get("LAUNCH_TIME")
    host = values.get("HOSTNAME") or values.get("TRACKER_NAME", "")
    counts = _COUNTER.findall(counters) or [
        (name.upper().replace(" ", "_"), count) for name, count in _COUNTER_OF_0_18.findall(counters)
    ]
    return {
        "record": _record(text.partition(" ")[0], values),
        "job": values.get("JOBID") or job_of(values["TASKID"]),
        **{field: values.get(key) for field, key in _KEYS.items()},
        "status": status_of(values.get("TASK_STATUS") or values.get("JOB_STATUS")) or (start and "RUNNING"),
        "host": host.partition(":")[0].rpartition("/")[2].removeprefix("tracker_"),
        "start": start,
        **{field: int(values[key]) for field, key in _NUMBERS.items() if values.get(key)},
        "error": values.get("ERROR", "").strip(),
        **main_counters(dict(counts)),
    }


def _record(subject: str, values: dict[str, str]) -> str:
    """The name that later versions give it."""
    status = values.get("TASK_STATUS") or values.get("JOB_STATUS")
    if status in ("SUCCESS", "FAILED", "KILLED"):
        change = "FINISHED" if status == "SUCCESS" else status
    else:
        changes = {"START_TIME": "STARTED", "SUBMIT_TIME": "SUBMITTED", "LAUNCH_TIME": "INITED"}
        change = next((name for key, name in changes.items() if key in values), "UPDATED")
    return f"{subject.replace('Attempt', '_Attempt').upper()}_{change}"
