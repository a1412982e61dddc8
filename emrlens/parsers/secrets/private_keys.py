"""The body of a private key in PEM, OpenSSH, PGP or PuTTY form. The lines around it are kept."""

import re
from collections.abc import Iterator

from emrlens.parsers.secrets.parts import Finder, Secret, each_line

BEGINS = r"BEGIN[ A-Z0]{0,30} (?:PRIVATE|SECRET) KEY(?: BLOCK)? ?-{3,5}|Private-Lines: 0+"
_BEGINS = re.compile(BEGINS)
_ENDS = re.compile(r"-{3,5} ?(?:END|BEGIN) |Private-MAC")
_BASE64 = r"(?:[A-Za-z0+/=]|\\+/)"
_ON_ONE_LINE = re.compile(rf" *+({_BASE64}{{8,}}+(?: {_BASE64}{{16,}}+)*(?: {_BASE64}++(?= *\Z))?)")
_LAST_WORD = re.compile(
    rf"(?:(?<![^\s\"'])|(?<=\\n))({_BASE64}++)(?:\.\.\.)?\\*[\"']?[ \t,+\\]*+(?:\Z|(?<=[\",])(?=[\"}}\]]))"
)
_HEADER = re.compile(r"Proc-Type: |DEK-Info: |Version: |Comment: ")
_SHORTEST_FULL_LINE = 16
_MOST_OTHER_LINES = 3


def find(view: str, is_cut: bool) -> Iterator[Secret]:
    for begin in _BEGINS.finditer(view):
        following = _BEGINS.search(view, begin.end())
        limit = following.start() if following else len(view)
        end = _ENDS.search(view, begin.end(), limit)
        yield from _in_body(view, begin.end(), end.start() if end else limit, is_whole=bool(end) or is_cut)


def _in_body(view: str, start: int, end: int, *, is_whole: bool) -> Iterator[Secret]:
    """Without the key's last line, a short word is taken for a part of it only after a full line."""
    others, follows_full_line = 0, False
    for first, last in each_line(view, start, end):
        found = _ON_ONE_LINE.match(view, first, last) if first == start else _LAST_WORD.search(view, first, last)
        if found and not _HEADER.search(view, first, last):
            is_full = len(found[1]) >= _SHORTEST_FULL_LINE
            is_alone = not view[first : found.start(1)].strip(" \t\"'")
            if is_full or follows_full_line or (is_alone and is_whole):
                yield Secret(*found.span(1))
            others, follows_full_line = 0, is_full
        elif (
            first < last and "***" not in view[first:last] and (others := others + 1) > _MOST_OTHER_LINES + is_whole * 3
        ):
            return


FINDER = Finder(BEGINS, find)
