"""Secrets that have a name beside them: each name is found by its stem, judged, and put to every syntax."""

import re
from collections.abc import Iterator

from emrlens.parsers.secrets import assignments, documents, name_hints, syntaxes
from emrlens.parsers.secrets.names import CLEAR_STEMS, SHORT_STEMS, VAGUE_STEMS, look_needed
from emrlens.parsers.secrets.parts import REACH, Finder, Look, Secret, line_before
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
            if stem not in SHORT_STEMS or not lowered[place + len(stem) : place + len(stem) + 1].isalpha():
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
    text = view[start:end].rstrip(".")
    if (needed := look_needed(text)) == Look.NEVER:
        return None
    before = line_before(view, start)
    if text.isalpha() and (words := _WORDS_BEFORE.search(before[-40:])):
        needed = look_needed(text, words[0])
    if needed == Look.NEVER or not name_hints.is_hinted(view, start, end, needed):
        return None
    return Name(view, text, start, start + len(text), before, needed)


FINDER = Finder(name_hints.HINT, find)
