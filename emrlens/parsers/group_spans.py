"""Where the named groups of a user's regex lie, found in polars so that it takes linear time.

Polars gives a group's text but not its place. So every stretch of the regex between two groups' edges becomes a group
of its own, and their lengths add up to the places.
"""

import re
from collections.abc import Collection
from functools import cache

import polars as pl

_TOKEN = re.compile(
    r"(?P<edge>\(\?[a-zA-Z-]*\)|\((?:\?P<(?P<name>\w+)>|\?[a-zA-Z-]*:)?|\)(?:[?*+]|\{[^}]*\})*|\|)"
    r"|(?:\\.|\[\^?\]?(?:\\.|\[:\w+:\]|[^\]\\])*\]|[^\\\[()|])+",
    re.DOTALL,
)


@cache
def _with_stretches(regex: str) -> tuple[str, dict[str, int]]:
    """Returns the new regex, and for each named group how many stretches come before it."""
    parts, before, count = [], {}, 0
    for token in _TOKEN.finditer(regex):
        if token["name"]:
            before[token["name"]] = count
        parts.append(token[0] if token["edge"] else f"(?P<__{count}>{token[0]})")
        count += not token["edge"]
    return f"(?P<__all>{''.join(parts)})", before


def find_group_spans(texts: pl.Series, regex: str, names: Collection[str]) -> pl.DataFrame:
    """Returns the `end` of the match, and NAME_start and NAME_length for each of these groups that the regex has."""
    rewritten, before = _with_stretches(regex)
    groups = texts.str.extract_groups(rewritten).struct.unnest().with_columns(__text=texts)
    spans = {"end": pl.col("__all").str.len_chars().fill_null(0)}
    for name in (name for name in names if name in before):
        text, length = pl.col("__text"), pl.col(name).str.len_chars()
        start = pl.sum_horizontal(0, *(pl.col(f"__{number}").str.len_chars() for number in range(before[name])))
        # A group that repeats gives only its last round, so the sum can fall short. The value is then looked for.
        skipped = text.str.slice(start).str.splitn(pl.col(name), 2).struct[0].str.len_chars()
        is_there = text.str.slice(start, length) == pl.col(name)
        spans[f"{name}_start"] = pl.when(is_there).then(start).when(~is_there).then(start + skipped)
        spans[f"{name}_length"] = length
    return groups.select(**spans).cast(pl.UInt32)
