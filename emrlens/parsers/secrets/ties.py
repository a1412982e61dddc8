"""A secret's name in its place, from which each syntax looks for the value that is tied to it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from emrlens.parsers.secrets import headers
from emrlens.parsers.secrets.parts import REACH, Look, Secret
from emrlens.parsers.secrets.values import secrets_at

_SHORTEST_SETTING = {"secret": 3, "pass": 6, "pw": 3, "token": 10}


class Name(NamedTuple):
    view: str
    text: str
    start: int
    end: int
    before: str  # This is the part of its line that comes before it.
    needed: Look

    def after(self, regex: re.Pattern[str]) -> re.Match[str] | None:
        return regex.match(self.view, self.end, self.end + REACH)

    def ends_with(self, *words: str) -> bool:
        return self.text.lower().endswith(words)

    def secrets_at(self, start: int, needed: Look) -> Iterator[Secret]:
        if self.ends_with("authorization", "auth", "auth_header", "authheader"):
            return headers.in_authorization(self.view, start, needed)
        if self.ends_with("cookie", "cookies"):
            return headers.in_cookies(self.view, start, needed)
        return secrets_at(self.view, start, needed)

    def needed_in_setting(self, value: str) -> Look:
        """Words such as "token" have other meanings in a sentence, but seldom when they are given one long word."""
        is_one_word = re.search("[a-z]", value) and " " not in value
        fits = any(self.ends_with(word) and len(value) >= length for word, length in _SHORTEST_SETTING.items())
        return Look.ANY if self.needed == Look.MIXED and is_one_word and fits else self.needed
