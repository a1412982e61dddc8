import re

import pytest
from helpers import events_of

from emrlens.parsers.limits import MAX_RECORD_LINES

JAVA = """java.io.IOException: outer
\tat com.shop.Job.run(Job.java:10)
Caused by: java.lang.IllegalStateException: first line
second line of the message
\tat com.shop.Rows.next(Rows.scala:7)
\t... 3 more"""
PYTHON = """Traceback (most recent call last):
  File "job.py", line 3, in <module>
    main()
KeyError: 'price'"""
CHAINED = f"{PYTHON}\n\nDuring handling of the above exception, another exception occurred:\n\n{PYTHON}"
PY4J = """Traceback (most recent call last):
  File "job.py", line 9, in <module>
    frame.count()
py4j.protocol.Py4JJavaError: An error occurred while calling o61.count.
: org.apache.spark.SparkException: Job aborted
\tat org.apache.spark.Scheduler.fail(Scheduler.scala:1)
Caused by: java.lang.NullPointerException
\tat com.shop.Udf.call(Udf.java:4)"""
SPARK_INFO = "25/03/01 04:00:07 INFO Job: going on"


@pytest.mark.parametrize(
    "records",
    [
        ["printed before", JAVA, "printed after"],
        ["printed before", PYTHON, "printed after"],
        [CHAINED, "printed after"],
        [PYTHON, PYTHON],
        [PY4J, SPARK_INFO],
        [f'Exception in thread "main" {JAVA}', "Command exiting with ret '1'"],
        [f"25/03/01 04:00:07 ERROR Executor: Exception in task 1.0\n{JAVA}", SPARK_INFO],
        [f"25/03/01 04:00:07 ERROR Job: failed\n{PYTHON}", SPARK_INFO],
        [SPARK_INFO, "what the program printed", SPARK_INFO],
        ["2025-03-01 04:00:07,120 INFO [main] app.Job: query:\nSELECT 1\n\nFROM t", "2025-03-01 04:00:08,120 INFO [main] app.Job: next"],
        ["INFO Environment:\n  PATH=/bin\n  USER=hadoop", "INFO redirectOutput to stdout"],
        ["Mar 01, 2025 4:00:07 AM a.B start\nINFO: up", "Mar 01, 2025 4:00:08 AM a.B stop\nWARNING: down"],
        ["  starts indented", "then not"],
    ],
)  # fmt: skip
def test_records_stay_whole_and_apart(records):
    assert [event["text"] for event in events_of("\n".join(records) + "\n")] == records


def test_lines_are_numbered_from_one_with_blank_ones_counted():
    assert [(event["line"], event["text"]) for event in events_of("\n\none\n \t\ntwo")] == [(3, "one"), (5, "two")]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.rstrip().encode(),
        lambda text: (text + "\n\n").encode(),
    ],
    ids=["crlf", "bom", "powershell", "no-final-newline", "blank-lines"],
)
def test_a_file_as_people_save_it_gives_the_same_events(save):
    text = f"25/03/01 04:00:07 ERROR Executor: café\n{JAVA}\n{SPARK_INFO}\n{PYTHON}\n"
    saved, clean = ([event | {"path": ""} for event in events_of(content)] for content in (save(text), text))
    assert saved == clean


def test_files_that_were_joined_with_their_byte_order_marks_give_the_same_events():
    text = f"25/03/01 04:00:07 ERROR Executor: no column '\ufeffid'\n{JAVA}\n"
    joined, clean = (
        [it | {"path": ""} for it in events_of(text.encode(codec) * 3)] for codec in ("utf-8-sig", "utf-8")
    )
    assert joined == clean
    assert "\ufeffid" in joined[0]["text"]


@pytest.mark.parametrize(
    "paint",
    [
        lambda line: f"\x1b[31m{line}\x1b[0m",
        lambda line: f"\x1b[01;31m\x1b[K{line}\x1b[m\x1b[K",
        lambda line: re.sub(r'"[^"]*"|^[\w.]+(?:Error|Exception)', "\x1b[1;35m\\g<0>\x1b[0m", line),
        lambda line: line.replace("\t", "    ").replace(" ", "\xa0"),
    ],
    ids=["lines", "grep", "python", "from-a-page"],
)
def test_coloured_and_pasted_traces_are_the_same_errors(paint):
    text = f"25/03/01 04:00:07 ERROR Executor: failed\n{JAVA}\n{SPARK_INFO}\n{PYTHON}\n"
    coloured, plain = (
        [(it["line"], it["level"], it["exception"], it["fingerprint"]) for it in events_of(content)]
        for content in ("\n".join(map(paint, text.splitlines())), text)
    )
    assert coloured == plain


def test_odd_bytes_lose_no_line():
    found = [
        event["text"]
        for event in events_of(b"x^ starts like zlib\nnul \0 inside\nbad \xff\xfe bytes\n10%\r20%\nlast\n")
    ]
    assert found == ["x^ starts like zlib", "nul \0 inside", "bad \ufffd\ufffd bytes", "10%\r20%", "last"]


def test_an_endless_record_goes_on_as_new_events():
    lines = ["java.lang.StackOverflowError"] + ["\tat a.B.c(B.java:1)"] * (2 * MAX_RECORD_LINES)
    events = events_of("\n".join(lines))
    assert [event["line"] for event in events] == [1, MAX_RECORD_LINES + 1, 2 * MAX_RECORD_LINES + 1]
    assert "\n".join(event["text"] for event in events) == "\n".join(lines)
