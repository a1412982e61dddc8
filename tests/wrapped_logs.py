"""A log with traces, and ways to put it inside each wrapper."""

import json
import re

from emrlens.parsers.wrappers.parts import CSV_ESCAPES, JSON_ESCAPES, PAYLOAD

SPARK_LOG = """\
25/03/01 04:00:01 INFO SparkContext: Running Spark version 3.5.1
25/03/01 04:00:01 INFO Client: Submitted application application_1740801000000_0007
25/03/01 04:00:02 WARN NativeCodeLoader: Unable to load native-hadoop library for your platform... using builtin-java classes where applicable
2025-03-01 04:00:03,120 WARN [reader 2] app.Reader: row 17 of "orders" has <none> & a tab\there, in C:\\new café
and a second line
25/03/01 04:00:04 ERROR Executor: Exception in task 0.0 in stage 3.0 (TID 9)
java.lang.IllegalStateException: no rows
\tat com.shop.Orders.<init>(Orders.java:41)
\tat com.shop.Main.main(Main.java:12)
Caused by: java.io.FileNotFoundException: s3://shop/orders/part-0007
\tat com.shop.Files.open(Files.java:88)
\t... 2 more
25/03/01 04:00:05 INFO DAGScheduler: Job 0 failed: count at job.py:14, took 2.5 s
Traceback (most recent call last):
  File "/home/etl/job.py", line 14, in <module>
    prices["eur"] += 2
    ~~~~~~^^^^^^^
KeyError: 'eur'
25/03/01 04:00:06 INFO SparkContext: Invoking stop() from shutdown hook
"""
DERIVED = ("level", "logger", "thread", "message", "exception", "fingerprint", "pattern", "noise", "time")


def as_go_writes(text):
    """Docker escapes more characters than JSON needs."""
    return re.sub(r"[<>&]|\\.", lambda found: _GO_ESCAPES.get(found[0], found[0]), json.dumps(text)[1:-1])


_GO_ESCAPES = {"<": r"\u003c", ">": r"\u003e", "&": r"\u0026", r"\t": r"\u0009"}


def wrapped_line(wrapper, line):
    line = line.strip() if wrapper.strips_indents else line
    if wrapper.escapes is JSON_ESCAPES or '"PAYLOAD"}' in wrapper.sample:
        line = as_go_writes(line)
    elif wrapper.escapes is CSV_ESCAPES:
        line = line.replace('"', '""')
    elif wrapper.escapes:
        line = line.replace("\t", "#011")
    return wrapper.sample.replace(PAYLOAD, line)


def wrapped(text, *wrappers):
    """The first wrapper is the outermost."""
    for wrapper in reversed(wrappers):
        text = "".join(wrapped_line(wrapper, line) + "\n" for line in text.removesuffix("\n").split("\n"))
    return text


def docker(part, stream="stderr"):
    return f'{{"log":"{as_go_writes(part)}","stream":"{stream}","time":"2025-03-01T04:00:07.120000001Z"}}\n'


def cri(part, stream="stderr"):
    flag = "F" if part.endswith("\n") else "P"
    return f"2025-03-01T04:00:07.120000001Z {stream} {flag} {part.removesuffix(chr(10))}\n"


def in_parts(text, runtime, size):
    lines = text.splitlines(keepends=True)
    return "".join(runtime(line[start : start + size]) for line in lines for start in range(0, len(line), size))
