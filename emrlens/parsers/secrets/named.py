"""Secrets that have a name beside them: each name is found by its stem, judged, and put to every syntax."""

import re
from collections.abc import Iterator

import polars as pl

from emrlens.parsers.secrets import assignments, documents, syntaxes
from emrlens.parsers.secrets.names import CLEAR_STEMS, SHORT_STEMS, VAGUE_STEMS, look_needed
from emrlens.parsers.secrets.parts import QUOTES, REACH, Finder, Look, Secret, line_before
from emrlens.parsers.secrets.ties import Name

SYNTAXES = (
    assignments.assignment,
    syntaxes.option,
    syntaxes.pair,
    syntaxes.setter,
    syntaxes.spaced,
    documents.element,
    documents.labelled,
    documents.next_line,
)
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0_.-"
_REST_OF_NAME = re.compile(r"(?:[\w.]|-(?!>))*+")
_WORDS_BEFORE = re.compile(r"(?:[A-Za-z0]+ ){1,2}$")
_LONGEST_NAME = 200


def find(view: str, is_cut: bool) -> Iterator[Secret]:
    passed = 0
    for stem in _stems(view):
        if stem < passed:
            continue
        rest = _REST_OF_NAME.match(view, stem)
        assert rest  # It can be empty.
        passed = rest.end()
        if name := _name_at(view, stem, passed):
            for syntax in SYNTAXES:
                for secret in syntax(name):
                    yield secret
                    if secret.end > name.end + REACH:  # Reading a long value again for each name in it is not linear.
                        passed = max(passed, secret.end)


def _stems(view: str) -> list[int]:
    """Where the stems are. A search for each is several times faster than one regex for all."""
    lowered, places = view.lower(), []
    for stem in (*CLEAR_STEMS, *VAGUE_STEMS, *SHORT_STEMS):
        place = lowered.find(stem)
        while place >= 0:
            places.append(place)
            place = lowered.find(stem, place + 1)
    return sorted(places)


def _name_at(view: str, stem: int, end: int) -> Name | None:
    earliest = max(stem - _LONGEST_NAME, 0)
    start = earliest + len(view[earliest:stem].rstrip(_NAME_CHARACTERS))
    if end - start > _LONGEST_NAME:
        return None
    if view[start - 1 : start + 1] in ("\\n", "\\t", "\\r"):
        start += 1
    text = view[start:end]
    if text.endswith(".") or (needed := look_needed(text)) == Look.NEVER:
        return None
    before = line_before(view, start)
    if text.isalpha() and (words := _WORDS_BEFORE.search(before[-40:])):
        needed = look_needed(text, words[0])
    return Name(view, text, start, end, before, needed) if needed < Look.NEVER else None


# This matches from the stem of a name to its end.
NAME_ENDING = (
    rf"(?i-u:(?:{'|'.join((*CLEAR_STEMS, *VAGUE_STEMS))})[a-z0_.-]*|(?:{'|'.join(SHORT_STEMS)})(?:[0_.-][a-z0_.-]*)?)"
)
# Most names in logs are those of classes and files, and no syntax starts with what follows them.
_TIE = rf"""(?:[ \t=:,>|\r\n\\<\]){QUOTES}\u201c\u201d\u2018\u2019]|\((?:[bu]?[{QUOTES}\u201c\u2018&]|[ \t\n\\]))"""
FINDER = Finder(f"{NAME_ENDING}{_TIE}", find)


def has_name(shapes: pl.Series) -> pl.Series:
    """Which shapes have a name that may be secret. Python judges each distinct name once."""
    names = shapes.str.extract_all(f"[A-Za-z0_.-]*{FINDER.hint}")
    secret = [name for name in names.explode().drop_nulls().unique() if _may_be_secret(name)]
    return names.list.eval(pl.element().is_in(pl.Series(secret, dtype=pl.String).implode())).list.any()


def _may_be_secret(name_and_tie: str) -> bool:
    """A first letter can be that of an escape such as \\n."""
    name = _REST_OF_NAME.match(name_and_tie)
    assert name  # It can be empty.
    return min(look_needed(name[0]), look_needed(name[0][1:]) if name[0][0] in "nrt" else Look.NEVER) < Look.NEVER
