"""The secrets of one text: what every finder finds in every view of it."""

import re
from collections.abc import Iterable, Iterator, Sequence

from emrlens.parsers.secrets import cookies, named, phrases, private_keys, programs, tokens
from emrlens.parsers.secrets.parts import MASK, Finder, Secret
from emrlens.parsers.secrets.views import views_of

_BARE_MASK = re.compile(r'(?<=[\w.-])(\\*+")\s?:\s?(\*\*\*)(?=\s*[,}])')


def _find_bare_masks(view: str, is_cut: bool) -> Iterator[Secret]:
    """Text that was stored earlier can have a mask without quotes as a JSON value, which makes the JSON invalid."""
    for found in _BARE_MASK.finditer(view) if MASK in view else ():
        yield Secret(*found.span(2), found[1])


FINDERS = (
    named.FINDER,
    private_keys.FINDER,
    tokens.FINDER,
    phrases.FINDER,
    programs.FINDER,
    cookies.FINDER,
    Finder(r'"[ \t\n]?:[ \t\n]?\*\*\*[ \t\n]*[,}]', _find_bare_masks),
)


def secrets_of(text: str, finders: Sequence[Finder] = FINDERS, *, is_cut: bool = False) -> list[Secret]:
    """In order, and not overlapping."""
    found = (
        view.in_text(secret)
        for view in views_of(text)
        for finder in finders
        for secret in finder.find(view.shape, is_cut)
        if secret.start < secret.end
    )
    merged: list[Secret] = []
    for secret in sorted(found, key=lambda secret: (secret.start, -secret.end, not secret.quote)):
        if merged and secret.start <= merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(secret.end, merged[-1].end))
        else:
            merged.append(secret)
    return [part for secret in merged for part in _without_damage(text, secret)]


def with_masks(text: str, secrets: Iterable[Secret]) -> str:
    parts: list[str] = []
    position = 0
    for start, end, quote in secrets:
        parts += text[position:start], quote, MASK, quote
        position = end
    return "".join(parts) + text[position:]


def _without_damage(text: str, secret: Secret) -> Iterator[Secret]:
    """No mask takes the place of a line break, or of half an escape."""
    start, end = secret.start, secret.end
    before = text[max(start - 16, 0) : start]
    if (len(before) - len(before.rstrip("\\"))) % 2:
        start -= 1
    for line in text[start:end].split("\n"):
        length = len(line.removesuffix("\r"))
        length -= (length - len(line[:length].rstrip("\\"))) % 2
        if length and (secret.quote or line != MASK):
            yield Secret(start, start + length, secret.quote)
        start += len(line) + 1
