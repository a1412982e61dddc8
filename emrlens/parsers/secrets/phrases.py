"""Secrets that their place shows, such as the password in a URL. The places are in phrases.toml."""

import re
from collections.abc import Iterator
from typing import Any

from emrlens.parsers.secrets.parts import QUOTE, QUOTES, Finder, Look, Secret, read_data
from emrlens.parsers.secrets.values import secret_in, secrets_at, starts_no_value

PHRASES = read_data("phrases.toml")["phrase"]


def find(view: str, is_cut: bool) -> Iterator[Secret]:
    for phrase in PHRASES:
        if is_cut or not phrase.get("only_if_cut"):
            yield from _in_phrase(view, phrase)


def _in_phrase(view: str, phrase: dict[str, Any]) -> Iterator[Secret]:
    needed, passed = Look[phrase.get("look", "any").upper()], 0
    for found in re.finditer(phrase["regex"].replace("<quote>", QUOTE).replace("<quotes>", QUOTES), view):
        if found.lastindex:
            yield from secret_in(view, *found.span(found.lastindex), needed)
        elif found.end() >= passed and not starts_no_value(view, found.end(), may_be_in_string=True):
            for secret in secrets_at(view, found.end(), needed):
                passed = secret.end
                yield secret


FINDER = Finder("|".join(phrase["hint"] for phrase in PHRASES if not phrase.get("only_if_cut")), find)
HINT_IF_CUT = "|".join(phrase["hint"] for phrase in PHRASES if phrase.get("only_if_cut"))
