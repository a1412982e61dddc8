import json

import pytest
from helpers import events_of

HEADER = "2025-03-01 04:00:07,120 ERROR [main] app.Job: "


def java(message="row 7", line=10, frame="com.shop.Job.run", cause="java.lang.ArithmeticException"):
    return f"{HEADER}failed\njava.io.IOException: {message}\n\tat {frame}(Job.java:{line})\nCaused by: {cause}: {message}\n\t... {line} more"


def python(folder="/mnt/tmp/a1", line=3, function="price", key="'a'"):
    return f'Traceback (most recent call last):\n  File "{folder}/job.py", line {line}, in {function}\n    row[key]\nKeyError: {key}'


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (java(), java(message="another row", line=99), True),
        (java(frame="com.shop.Job$$Lambda$41/0x0000000801a.apply"), java(frame="com.shop.Job$$Lambda$977/0x00000008fe2c.apply"), True),
        (java(frame="sun.reflect.GeneratedMethodAccessor12.invoke"), java(frame="sun.reflect.NativeMethodAccessorImpl.invoke0"), True),
        (java(), java(frame="com.shop.Other.run"), False),
        (java(), java(cause="java.lang.NullPointerException"), False),
        (java("Status Code: 403; Request ID: A1"), java("Status Code: 503; Request ID: A1"), False),
        (python(), python("/mnt1/yarn/container_1_2", 30, key="'b'"), True),
        (python(), python(function="total"), False),
        (f"{HEADER}Lost executor 3 on ip-10-0-0-1.ec2.internal at s3://a/b", f"{HEADER}Lost executor 41 on ip-10-9-9-77.ec2.internal at s3://c/d/e", True),
        (f"{HEADER}ended with exit code 137", f"{HEADER}ended with exit code 143", False),
        (f"{HEADER}disk is full", f"{HEADER}disk is gone", False),
    ],
)  # fmt: skip
def test_fingerprints(one, other, same):
    first, second = (event["fingerprint"] for event in events_of(f"{one}\n25/03/01 04:00:07 INFO A: between\n{other}\n") if event["level"] != "INFO")  # fmt: skip
    assert first
    assert second
    assert (first == second) == same


@pytest.mark.parametrize(
    ("text", "exception"),
    [
        (java(), "java.lang.ArithmeticException"),
        (python(), "KeyError"),
        (f"{python()}\n\nDuring handling of the above exception, another exception occurred:\n\n{python().replace('KeyError', 'TypeError')}", "KeyError"),
        ('Exception in thread "main" com.shop.Py4JFailure: no\n\tat com.shop.A.b(A.java:1)', "com.shop.Py4JFailure"),
        ("FAILED: SemanticException [Error 10001]: Table not found", "SemanticException"),
        (json.dumps({"level": "ERROR", "msg": "x", "exception": {"class": "java.io.EOFException", "msg": "y", "stacktrace": [{"class": "a.B", "method": "c"}]}}), "java.io.EOFException"),
    ],
)  # fmt: skip
def test_the_innermost_exception(text, exception):
    [event] = events_of(text + "\n")
    assert event["exception"] == exception
    assert event["fingerprint"]


@pytest.mark.parametrize(
    "line",
    [
        "exec java -XX:OnOutOfMemoryError='kill -9 %p' -XX:+HeapDumpOnOutOfMemoryError",
        "2025-03-01T04:00:07.120Z INFO redirectError to /mnt/var/log/stderr",
        "25/03/01 04:00:07 WARN Job: slow",
        "25/03/01 04:00:07 INFO Client: retrying after java.net.ConnectException: refused",
        "\t\tIO_ERROR=0",
    ],
)
def test_alarming_words_alone_are_no_error(line):
    assert [event["fingerprint"] for event in events_of(line + "\n")] == [None]
