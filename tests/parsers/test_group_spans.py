import re

import polars as pl
import pytest

from emrlens.parsers.group_spans import find_group_spans


@pytest.mark.parametrize(
    ("regex", "text"),
    [
        (r"^(?:(?P<a>\w+) \[(?P<b>[^\]()|]*)\] )", "é [é] rest"),
        (r"(?i)^(?:(x|yy)(?: (?P<a>A+))? (?:<(?P<b>a)>|(?P<c>a)))", "yy aa a"),
        (r"^(?:(?:\w+\.)+(?P<a>\w+):(?P<b>(?P<c> ?)\w{2}))", "one.two.Job: on"),
        (r"^(?:(?:ab)*(?P<a>ab)c)", "abababc"),
        (r"^(?:(?:x (?P<a>\w) )+(?P<b>y))", "x p x q y"),
    ],
)
def test_spans_hold_what_python_finds(regex, text):
    spans, found = find_group_spans(pl.Series([text]), regex, "abc").row(0, named=True), re.match(regex, text)
    assert spans["end"] == found.end()
    for name, value in found.groupdict().items():
        start = spans[f"{name}_start"]
        assert (None if start is None else text[start : start + spans[f"{name}_length"]]) == value


def test_a_regex_that_would_backtrack_takes_linear_time():
    spans = find_group_spans(pl.Series(["word " * 300 + "! x"]), r"^(?:(?:\w+\s?)+:|.*! (?P<a>x))", "a")
    assert spans["a_start"].item() == 1502
