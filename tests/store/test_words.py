import json
import re

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from emrlens.store.cluster.words import maybe_matching

PARTS = st.recursive(
    st.sampled_from(["abc", "cab", "bca", "b", r"\d", r"\b", "[a)|]", r"\(", ".", " ", "(?i)", r"\pL", "abc?", "cabb{0,2}", "a+"]),
    lambda inner: st.tuples(inner, inner).map("".join) | st.tuples(inner, inner).map("|".join) | st.tuples(inner, st.sampled_from(["", "?", "*", "+?"])).map(lambda it: f"(?:{it[0]}){it[1]}"),
)  # fmt: skip


@given(PARTS, st.lists(st.lists(st.sampled_from(["abc", "cab", "bca", "ab", "1", " ", "("])).map("".join), min_size=30))
def test_no_match_of_a_regex_is_ruled_out(regex, texts):
    query = maybe_matching("text", regex)
    words, of_inner = (
        [""] if query is True else re.findall(rf'"{field}": "\*([^"*]*)\*"', json.dumps(query))
        for field in ("text", "inner")
    )
    assert words == of_inner
    texts = pl.Series(texts)
    assert texts.filter(texts.str.contains(regex)).str.contains_any(words).all()


def test_a_regex_is_narrowed_by_a_word_of_each_alternative():
    query = maybe_matching("text", r"Lost \d+|(?:Killed|Preempted) by")
    assert re.findall(r'"text": "([^"]*)"', json.dumps(query)) == ["*killed*", "*lost*", "*preempted*"]
