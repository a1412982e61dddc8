import json

import pytest
from helpers import at, events_of

from emrlens.parsers.layouts import LAYOUTS
from emrlens.parsers.layouts.parts import Field


def header(event):
    return event["level"], event["logger"], event["thread"], event["message"]


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.name)
def test_each_sample_gives_its_time_level_and_message(layout):
    [event] = events_of(layout.sample + "\n")
    assert event["message"] == "the message"
    assert event["level"] == {"time": None, "glog-error": "ERROR"}.get(layout.name, "WARN")
    if "04:00:07" in layout.sample or any(isinstance(part, Field) and part.name == "time" for part in layout.parts):
        assert event["time"].replace(microsecond=0) == at("2025-03-01T04:00:07")
        assert not event["time_inferred"]


def test_layouts_can_be_mixed_in_one_file():
    samples = [layout.sample for layout in LAYOUTS if layout.always_starts]
    assert [event["text"] for event in events_of("\n".join(samples))] == samples


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("2025-03-01 04:00:07,494 INFO a.B (pool (x) 1): done: 3", ("INFO", "a.B", "pool (x) 1", "done: 3")),
        ("2025-03-01T04:00:07,209 INFO  [7f main([])]: ql.Driver (Driver.java:compile(41)) - OK", ("INFO", "ql.Driver", "7f main([])", "OK")),
        ("2025-03-01 04:00:07,123 [ERROR] [Fetcher_O {Map_1} #0] |shuffle.Fetcher|: lost", ("ERROR", "shuffle.Fetcher", "Fetcher_O {Map_1} #0", "lost")),
        ("25/03/01 04:00:07 INFO S3AFileSystem: opened s3a://b/k", ("INFO", "S3AFileSystem", None, "opened s3a://b/k")),
        ("INFO waitProcessCompletion ended with exit code 1", ("INFO", None, None, "waitProcessCompletion ended with exit code 1")),
        ("Apr 15 23:27:14 host ./gen.sh[17580]: SEVERE: Disk write failure", ("ERROR", "./gen.sh", None, "Disk write failure")),
        ("<34>Oct 11 22:14:15 edge su: 'su root' failed", ("FATAL", "su", None, "'su root' failed")),
        ("\x1b[31m25/03/01 04:00:07 ERROR Job: red", ("ERROR", "Job", None, "red")),
        ("25/03/01 04:00:07 \x1b[01;31m\x1b[KERROR\x1b[m\x1b[K Job: found by grep", ("ERROR", "Job", None, "found by grep")),
        ("<200>Oct 11 22:14:15 edge su: no such priority", (None, "su", None, "no such priority")),
        ("plain words, ERROR among them", (None, None, None, "plain words, ERROR among them")),
    ],
)  # fmt: skip
def test_header_fields(line, expected):
    assert [header(event) for event in events_of(line + "\n")] == [expected]


def test_syslog_gives_host_and_pid():
    [event] = events_of("Apr 15 23:27:14 web-01 ./gen.sh[17580]: SEVERE: Disk write failure\n")
    assert (event["host"], json.loads(event["fields"])) == ("web-01", {"pid": 17580})


def test_json_lines_take_their_header_from_top_level_keys():
    record = {
        "context": {"level": "inner"},
        "ts": "2025-03-01T04:00:07.5Z",
        "level": "warning",
        "msg": 'a "b" é',
        "logger": "Job",
    }
    [event] = events_of(json.dumps(record) + "\n")
    assert header(event) == ("WARN", "Job", None, 'a "b" é')
    assert event["time"] == at("2025-03-01T04:00:07.5")
    assert json.loads(event["fields"]) == record


def test_json_lines_with_epoch_times_and_numbered_levels():
    [event] = events_of('{"level":50,"time":1740801607120,"msg":"down"}\n')
    assert (event["level"], event["time"]) == ("ERROR", at("2025-03-01T04:00:07.12"))


def test_broken_json_is_still_an_event():
    assert [event["text"] for event in events_of('{"level":"ERROR","msg":"cut\n{"a":1}\n')] == [
        '{"level":"ERROR","msg":"cut',
        '{"a":1}',
    ]


def test_logfmt_has_its_header_in_any_order_and_its_keys_as_fields():
    line = r'path=C:\tmp msg="no \"rows\" in 2" level=error logger=db ts=2025-03-01T05:00:07.5+01:00 note="\x1b" empty='
    [event] = events_of(line + "\n")
    assert header(event) == ("ERROR", "db", None, 'no "rows" in 2')
    assert event["time"] == at("2025-03-01T04:00:07.5")
    fields = json.loads(event["fields"])
    assert [fields[key] for key in ("path", "msg", "note", "empty")] == [r"C:\tmp", 'no "rows" in 2', r"\x1b", ""]


@pytest.mark.parametrize(
    ("line", "message", "tags"),
    [
        ("ts=2025-03-01T04:00:07Z level=error tags=[a b] msg=down", "down", "[a b]"),
        ('tags=map[a:1 b:2] retry level=error msg="down" cached', "down", "map[a:1 b:2]"),
        ("level=error msg=no route to host tags=a", "no route to host", "a"),
        ("t=2025-03-01T04:00:07+0000 lvl=eror tags=a msg=is down", "is down", "a"),
    ],
)
def test_logfmt_as_it_is_loosely_written(line, message, tags):
    [event] = events_of(line + "\n")
    assert (event["level"], event["message"], json.loads(event["fields"])["tags"]) == ("ERROR", message, tags)


def test_ecs_with_nested_keys():
    record = {"user": {"level": "info"}, "log": {"origin": {}, "level": "error", "logger": "a.B"}, "message": "down"}
    assert [header(event) for event in events_of(json.dumps(record) + "\n")] == [("ERROR", "a.B", None, "down")]


@pytest.mark.parametrize("line", ["level=high rows=3", "time=12 rows=3", "set level=error now", "level=error"])
def test_other_pairs_are_not_logfmt(line):
    assert [(event["level"], event["fields"]) for event in events_of(line + "\n")] == [(None, None)]


def test_glog_keeps_the_trace_below_an_error():
    trace = "lost the lease\ngoroutine 1 [running]:\nmain.run()\n\t/src/main.go:31 +0x1d"
    text = f"F20240301 04:00:07.120000 811 main.go:31] {trace}\nI0301 04:00:08.000000 811 main.go:9] up\nprinted\n"
    fatal, info, printed = events_of(text)
    assert (header(fatal), fatal["time"]) == (("FATAL", "main.go", "811", trace), at("2024-03-01T04:00:07.12"))
    assert (info["level"], printed["message"]) == ("INFO", "printed")


FRAMES = [{"classLoaderName": "app", "class": "com.shop.Orders", "method": "load", "line": 41}]
CAUSE = {"message": "no {rows}", "name": "java.io.IOException", "extendedStackTrace": FRAMES}
LOG4J_2 = {"thread": "main", "level": "ERROR", "loggerName": "a.B", "message": "failed"}
LOG4J_2 |= {"thrown": {"message": "{1}", "name": "java.lang.RuntimeException", "cause": CAUSE}}
ECS = {"log.level": "ERROR", "message": "failed", "process.thread.name": "main", "log.logger": "a.B"}
ECS |= {
    "error.stack_trace": "java.lang.RuntimeException: 1\n\tat a.B.c(B.java:1)\nCaused by: java.io.IOException: no\n"
}


@pytest.mark.parametrize(
    "record",
    [
        {"instant": {"epochSecond": 1740801607, "nanoOfSecond": 20000000}} | LOG4J_2,
        {"timeMillis": 1740801607020} | LOG4J_2,
        {"@timestamp": "2025-03-01T04:00:07.020Z"} | ECS,
    ],
)
def test_log4j_2s_json_with_its_trace(record):
    [event] = events_of(json.dumps(record) + "\n")
    assert header(event) == ("ERROR", "a.B", "main", "failed")
    assert (event["time"], event["exception"]) == (at("2025-03-01T04:00:07.02"), "java.io.IOException")
