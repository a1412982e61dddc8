"""Spark's event logs, one JSON object for each record."""

from collections.abc import Callable
from typing import Any

from emrlens.parsers.history.values import Fields, json_object
from emrlens.parsers.layouts import json_lines

RECORD = json_lines.OF_SPARK
# Each field, and the keys that lead to its parts in a task's metrics.
_METRICS: dict[str, list[tuple[str, ...]]] = {
    "run_ms": [("Executor Run Time",)],
    "gc_ms": [("JVM GC Time",)],
    "memory_bytes": [("Peak Execution Memory",)],
    "spilled_bytes": [("Disk Bytes Spilled",)],
    "input_bytes": [("Input Metrics", "Bytes Read")],
    "input_records": [("Input Metrics", "Records Read")],
    "output_bytes": [("Output Metrics", "Bytes Written")],
    "output_records": [("Output Metrics", "Records Written")],
    "shuffle_read_bytes": [("Shuffle Read Metrics", f"{place} Bytes Read") for place in ("Remote", "Local")],
    "shuffle_read_records": [("Shuffle Read Metrics", "Total Records Read")],
    "shuffle_write_bytes": [("Shuffle Write Metrics", "Shuffle Bytes Written")],
}


def fields_of(text: str) -> Fields:
    event = json_object(text)
    record = event["Event"].rpartition(".")[2].removeprefix("SparkListener")
    return {"record": record, **_READERS.get(record, _other)(event)}


def _other(event: Any) -> Fields:
    place = event.get("Block Manager ID") or event.get("Executor Info") or {}
    time = event.get("Timestamp", event.get("time"))
    return {
        "stage": event.get("Stage ID", event.get("stageId")),
        "executor": event.get("Executor ID") or event.get("executorId") or place.get("Executor ID"),
        "host": place.get("Host") or event.get("hostId"),
        "error": event.get("Removed Reason"),
        "time": time if isinstance(time, int) else None,
    }


def _task(event: Any) -> Fields:
    task, end, metrics = event["Task Info"], event.get("Task End Reason"), event.get("Task Metrics") or {}
    fields = {
        "stage": event["Stage ID"],
        "stage_attempt": event.get("Stage Attempt ID", 0),
        "task": task["Index"],
        "attempt": task.get("Attempt", 0),
        "tid": task["Task ID"],
        "status": "RUNNING",
        "executor": task["Executor ID"],
        "host": task["Host"],
        "speculative": task.get("Speculative") or None,
        "start": task["Launch Time"],
    }
    if end is None:
        return fields
    ends = {"Success": "SUCCEEDED", "TaskKilled": "KILLED", "TaskCommitDenied": "KILLED"}
    status = ends.get(end["Reason"], "FAILED")
    fields |= {"status": status, "finish": task["Finish Time"], "error": None if status == "SUCCEEDED" else _error(end)}
    for field, parts in _METRICS.items():
        if counts := [count for keys in parts if (count := _at(metrics, keys)) is not None]:
            fields[field] = sum(counts)
    return fields | {"cpu_ms": metrics["Executor CPU Time"] // 1_000_000 if "Executor CPU Time" in metrics else None}


def _at(metrics: Any, keys: tuple[str, ...]) -> Any:
    return (metrics if len(keys) == 1 else metrics.get(keys[0], {})).get(keys[-1])


def _error(end: Any) -> str:
    if trace := end.get("Full Stack Trace"):
        return str(trace).rstrip()
    detail = end.get("Description") or end.get("Loss Reason") or end.get("Kill Reason") or end.get("Message")
    return ": ".join(filter(None, (end.get("Class Name") or end["Reason"], detail)))


def _stage(event: Any) -> Fields:
    stage = event["Stage Info"]
    error, is_over = stage.get("Failure Reason"), event["Event"].endswith("Completed")
    return {
        "stage": stage["Stage ID"],
        "stage_attempt": stage.get("Stage Attempt ID", 0),
        "status": "FAILED" if error else "SUCCEEDED" if is_over else "RUNNING",
        "name": stage["Stage Name"],
        "tasks": stage["Number of Tasks"],
        "start": stage.get("Submission Time"),
        "finish": stage.get("Completion Time"),
        "error": error,
    }


def _job_end(event: Any) -> Fields:
    result = event["Job Result"]
    return {
        "job": event["Job ID"],
        "status": "SUCCEEDED" if result["Result"] == "JobSucceeded" else "FAILED",
        "finish": event.get("Completion Time"),
        "error": result.get("Exception", {}).get("Message"),
    }


_READERS: dict[str, Callable[[Any], Fields]] = {
    "TaskStart": _task,
    "TaskEnd": _task,
    "StageSubmitted": _stage,
    "StageCompleted": _stage,
    "JobStart": lambda event: {
        "job": event["Job ID"],
        "status": "RUNNING",
        "stages": event["Stage IDs"],
        "start": event.get("Submission Time"),
    },
    "JobEnd": _job_end,
    "ApplicationStart": lambda event: {
        "name": event["App Name"],
        "user": event["User"],
        "application_attempt": event.get("App Attempt ID"),
        "start": event["Timestamp"],
    },
    # Its exit code is 0 after a PySpark driver has failed, so it gives no status.
    "ApplicationEnd": lambda event: {"finish": event["Timestamp"], "exit_code": event.get("ExitCode")},
    "EnvironmentUpdate": lambda event: {"settings": event["Spark Properties"]},
    "SQLExecutionStart": lambda event: {
        "query": event["executionId"],
        "status": "RUNNING",
        "name": event["description"],
        "start": event["time"],
    },
    "SQLExecutionEnd": lambda event: {
        "query": event["executionId"],
        "status": "FAILED" if event.get("errorMessage") else None,  # before 3.4 it did not say
        "finish": event["time"],
        "error": event.get("errorMessage"),
    },
}
