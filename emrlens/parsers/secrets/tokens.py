"""Tokens that are secret wherever they stand. Their forms are in tokens.toml."""

import re
from collections.abc import Iterator
from functools import cache

from emrlens.parsers.secrets.parts import REACH, Finder, Look, Secret, read_data
from emrlens.parsers.secrets.values import secret_in

TOKENS = read_data("tokens.toml")["token"]
_STARTS_WORD = r"(?:(?<![A-Za-z0])|(?<=\\[nrt]))"
_CUT_OFF = r"[\w+/=.~-]{4,300}+\Z"


@cache
def _tokens() -> re.Pattern[str]:
    """The last group that matches is the secret."""
    kinds = (f"{token.get('after', '')}({token.get('start', '')}{token['rest']})" for token in TOKENS)
    return re.compile(f"{_STARTS_WORD}(?:{'|'.join(kinds)})")


@cache
def _cut_off_token() -> re.Pattern[str]:
    kinds = (f"{token.get('after', '')}({token.get('start', '')}{_CUT_OFF})" for token in TOKENS)
    return re.compile(f"{_STARTS_WORD}(?:{'|'.join(kinds)})")


def find(view: str, is_cut: bool) -> Iterator[Secret]:
    for found in _tokens().finditer(view):
        start, end = found.span(found.lastindex or 0)
        # A name such as npm_config_cache can start like a token, and so can a part of any long base64.
        is_name = re.fullmatch("[a-z]+(?:[_-][a-z]+){3,}", view[start:end])
        if not (is_name or view.startswith(("+", "="), end)):
            yield Secret(start, end)
    if is_cut and (cut_off := _cut_off_token().search(view, max(len(view) - REACH, 0))):
        yield from secret_in(view, *cut_off.span(cut_off.lastindex or 0), Look.COMPLEX)


_STARTS = "|".join(f"{token.get('after', '')}{token.get('start', '')}" for token in TOKENS)
_HINT = rf"(?:^|[^A-Za-z0]|\\[nrt]|[%u]0+[A-Fa-f]?)(?:{_STARTS})[A-Za-z0_+/=.~-]{{4}}"
FINDER = Finder(_HINT, find)
