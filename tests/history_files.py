"""Small job histories and event logs, and Spark's framings of them."""

import io
import json
import struct

import cramjam
import fastavro
from xxhash import xxh32_intdigest

JOB = "job_1740801000000_0007"
ATTEMPT = "attempt_1740801000000_0007_m_000003_0"
TRACE = "Error: java.lang.ArithmeticException: / by zero\n\tat shop.Mapper.map(Mapper.java:31)"
COUNTERS = {"name": "COUNTERS", "groups": [{"counts": [{"name": "MAP_INPUT_RECORDS", "value": 12}]}]}
MAPREDUCE = [
    ("JOB_SUBMITTED", {"jobid": JOB, "jobName": "orders", "submitTime": 1740801600000}),
    ("MAP_ATTEMPT_FAILED", {"taskid": "task_1740801000000_0007_m_000003", "attemptId": ATTEMPT, "finishTime": 1740801612500, "hostname": "worker-1", "status": "FAILED", "error": TRACE, "counters": COUNTERS}),
]  # fmt: skip
_TASK = {"Task ID": 17, "Index": 3, "Attempt": 0, "Launch Time": 1740801610000, "Finish Time": 1740801612500, "Executor ID": "2", "Host": "worker-1"}  # fmt: skip
SPARK = [
    {"Event": "SparkListenerLogStart", "Spark Version": "3.5.1"},
    {"Event": "SparkListenerEnvironmentUpdate", "Spark Properties": {"spark.executor.memory": "4g", "fs.s3a.secret.key": "hunter22", "api.token": 12345}},
    {"Event": "SparkListenerApplicationStart", "App Name": "orders", "App ID": "application_1740801000000_0007", "Timestamp": 1740801600000, "User": "hadoop"},
    {"Event": "SparkListenerTaskEnd", "Stage ID": 0, "Task End Reason": {"Reason": "ExceptionFailure", "Full Stack Trace": TRACE}, "Task Info": _TASK, "Task Metrics": {"Input Metrics": {"Records Read": 12}}},
]  # fmt: skip


def json_lines(records):
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records).encode()


def _type_of(value, name):
    if isinstance(value, dict):
        fields = [{"name": key, "type": _type_of(part, f"{name}_{key}")} for key, part in value.items()]
        return {"type": "record", "name": name, "fields": fields}
    return {"type": "array", "items": _type_of(value[0], name)} if isinstance(value, list) else {str: "string", int: "long"}[type(value)]  # fmt: skip


def jhist(records=MAPREDUCE, *, binary):
    kinds = {"type": "enum", "name": "EventType", "symbols": list(dict(records))}
    events = [_type_of(event, kind) for kind, event in dict(records).items()]
    schema = {"type": "record", "name": "Event", "fields": [{"name": "type", "type": kinds}, {"name": "event", "type": events}]}  # fmt: skip
    file = io.BytesIO()
    file.write((b"Avro-Binary\n" if binary else b"Avro-Json\n") + json_lines([schema]))
    for kind, event in records:
        if binary:
            fastavro.schemaless_writer(file, schema, {"type": kind, "event": (kind, event)})
        else:
            file.write(b" " + json_lines([{"type": kind, "event": {kind: event}}]))
    return file.getvalue()


def _parts(data, size=300):
    return [data[at : at + size] for at in range(0, len(data), size)]


def lz4(data):
    def block(part):
        stored = bytes(cramjam.lz4.compress_block(part, store_size=False))
        return struct.pack("<8sBIII", b"LZ4Block", 0x25, len(stored), len(part), xxh32_intdigest(part, 0x9747B28C) & 0xFFFFFFF) + stored  # fmt: skip

    return b"".join(map(block, _parts(data))) + b"LZ4Block\x15" + bytes(12)


def snappy(data):
    blocks = (bytes(cramjam.snappy.compress_raw(part)) for part in _parts(data))
    return b"\x82SNAPPY\0\0\0\0\1\0\0\0\1" + b"".join(struct.pack(">i", len(block)) + block for block in blocks)


def lzf(data):
    """Runs of literals only."""
    packed = b"".join(bytes([len(run) - 1]) + run for run in _parts(data[40:], 32))
    return b"ZV\0\0\x28" + data[:40] + b"ZV\1" + struct.pack(">HH", len(packed), len(data) - 40) + packed


def zstd(data):
    return b"".join(bytes(cramjam.zstd.compress(part)) for part in _parts(data))
