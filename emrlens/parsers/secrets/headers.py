"""The values of HTTP headers that have a syntax of their own."""

import re
from collections.abc import Iterator

from emrlens.parsers.secrets.looks import is_sentence_word, look_of
from emrlens.parsers.secrets.parts import QUOTE, QUOTES, REACH, WORDS, Look, Secret
from emrlens.parsers.secrets.values import read_value, secret_in, secrets_at

_OPENING = rf"(?:\[|List\()?[bu]?{QUOTE}?"
_SCHEME = re.compile(
    rf"{_OPENING}(?P<scheme>[A-Za-z][\w-]{{0,30}})(?: ++|(?<=Bearer)\+|(?<=Basic)\+)"
    rf"(?P<account>[\w-]{{1,60}}:(?=[\w+/]{{8}}))?"
)
_PARAMETER = re.compile(rf"[ ,&]*([A-Za-z_-]{{1,40}})=(?={QUOTE}?[\w/+*])")
_SECRET_PARAMETERS = ("response", "signature", "mac", "sig", "token", "proof", "p")
_AFTER_VALUE = re.compile(f"{QUOTE}?")
_FIRST_COOKIE = re.compile(rf"{_OPENING}(?=[\w.$-]{{1,80}}=[^=\s])")
_COOKIE = re.compile(rf"(?:;[ +]?)?([\w.$-]{{1,80}})(?:=(?:{QUOTE}(?=\w))?((?:[^\s;,\\\]}}{QUOTES}]|, 00)*+))?")
_COOKIE_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite", "version")
_MOST_PARTS = 50


def in_authorization(view: str, start: int, needed: Look) -> Iterator[Secret]:
    """The scheme is kept, and so are the parameters that say who signed what."""
    found = _SCHEME.match(view, start)
    if not found:
        yield from secrets_at(view, start, needed)
        return
    position = found.end()
    if look_of(found["scheme"]) >= max(needed, Look.MIXED) and not found["scheme"].startswith(("AWS0", "GOOG0")):
        yield from secrets_at(view, start, needed)
    elif _PARAMETER.match(view, position):
        yield from _in_parameters(view, position)
    elif (value := read_value(view, position, position + REACH)) and not value.quote:
        word = value.text
        if not is_sentence_word(word) and word.lower() not in ("token", "auth", "header", "credentials", "scheme"):
            is_known = found["scheme"].lower() in WORDS["schemes"]
            yield from secrets_at(view, position, Look.ANY if is_known else max(needed, Look.COMPLEX))


def in_cookies(view: str, start: int, needed: Look) -> Iterator[Secret]:
    """The names and attributes are kept, and so are values such as a language."""
    first = _FIRST_COOKIE.match(view, start)
    if not first:
        yield from secrets_at(view, start, max(needed, Look.COMPLEX))
        return
    position = first.end()
    for _ in range(_MOST_PARTS):
        if not (cookie := _COOKIE.match(view, position, position + 20 * REACH)):
            return
        if cookie[2] and cookie[1].lower() not in _COOKIE_ATTRIBUTES:
            is_login = re.search("(?i)sess|sid|auth|token", cookie[1])
            yield from secret_in(view, *cookie.span(2), Look.ANY if is_login else Look.COMPLEX)
        position = cookie.end()
        if not view.startswith(";", position):
            return


def _in_parameters(view: str, position: int) -> Iterator[Secret]:
    for _ in range(_MOST_PARTS):
        parameter = _PARAMETER.match(view, position)
        if not parameter or not (value := read_value(view, parameter.end(), parameter.end() + REACH)):
            return
        if parameter[1].lower() in _SECRET_PARAMETERS:
            yield from secrets_at(view, parameter.end(), Look.ANY)
        closing = _AFTER_VALUE.match(view, value.end)
        position = closing.end() if closing and value.quote else value.end
