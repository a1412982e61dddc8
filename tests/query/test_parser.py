import pytest
from helpers import at
from hypothesis import given
from hypothesis import strategies as st

from emrlens import QueryError
from emrlens.query.filters import And, Contains, Not, Or, Regex
from emrlens.query.hints import hints
from emrlens.query.moments import parse_moment
from emrlens.query.parser import MAX_NESTING, MAX_QUERY_CHARACTERS, MAX_TERMS, parse_query

A, B, C = (Contains("text", word) for word in "abc")


@pytest.mark.parametrize(
    ("query", "parsed"),
    [
        ("a b OR c", Or((And((A, B)), C))),
        ("a AND (b OR c)", And((A, Or((B, C))))),
        ("NOT a b", And((Not(A), B))),
        (r'"say \"a\" OR b"', Contains("text", 'say "a" OR b')),
        (r"/a\/\d+/", Regex("text", r"a/\d+")),
    ],
)
def test_structure(query, parsed):
    assert parse_query(query) == parsed


@pytest.mark.parametrize("word", ["s3://bucket/x", "10.0.0.1:8030", "/mnt/var/log/", "Job.run(Job.java:10)", "ORDER", "not", "-104", "Exception:", "a*b"])  # fmt: skip
def test_what_is_pasted_from_a_log_is_a_word(word):
    assert parse_query(word) == Contains("text", word)


@pytest.mark.parametrize(
    ("query", "reason", "under"),
    [
        ('a "b', "never closed", '"b'),
        ("(a OR b", "closing parenthesis", ""),
        ("a ) b", "closes nothing", ") b"),
        ("a OR", "missing", ""),
        ("level:EROR", "Did you mean ERROR", "EROR"),
        ("status:[500 599]", r"\[LOW TO HIGH\]", "599]"),
        ("a /b(/", "bad regex", "/b(/"),
        ("time:>soon", "not a time", "soon"),
        ("line:ten", "is a number", "ten"),
    ],
)
def test_a_mistake_has_a_caret_under_it(query, reason, under):
    with pytest.raises(QueryError, match=reason) as raised:
        parse_query(query)
    _, excerpt, caret = str(raised.value).split("\n")
    assert excerpt[caret.index("^") :] == under


def test_a_misspelt_field_gets_a_suggestion():
    [hint] = hints(parse_query("levle:ERROR s3://bucket/x password:x"))
    assert "Did you mean level:ERROR?" in hint


@pytest.mark.parametrize("query", ["a" * (MAX_QUERY_CHARACTERS + 1), "a " * (MAX_TERMS + 1), "NOT " * (MAX_NESTING + 1) + "a", "(a " * 5000 + ")" * 5000], ids=["long", "wide", "deep", "deeper"])  # fmt: skip
def test_limits_are_refused(query):
    with pytest.raises(QueryError, match=r"longer than|more than"):
        parse_query(query)


@given(st.lists(st.sampled_from([*'()[]{}"/\\*<>=|: a1', "level:", "time:", "fields.", " TO ", " OR ", "NOT "]), max_size=8).map("".join))  # fmt: skip
def test_any_text_is_a_filter_or_a_query_error(query):
    try:
        outcome = parse_query(query)
    except QueryError as error:
        outcome = error.reason
    assert outcome


@pytest.mark.parametrize(
    ("moment", "expected"),
    [("2h", "2025-03-01T10:30"), ("-1h30m", "2025-03-01T11:00"), ("Yesterday", "2025-02-28"), ("2025-01-02", "2025-01-02"), ("2025-01-02T03:00+01:00", "2025-01-02T02:00")],
)  # fmt: skip
def test_moments(moment, expected):
    assert parse_moment(moment, now=at("2025-03-01T12:30")) == at(expected).timestamp() * 1e6
