"""The views of a text that finders read: shapes in ASCII, without colours, and with encoded characters decoded."""

import html
import re
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from emrlens.events import COLOUR_CODE, HARD_SPACE
from emrlens.parsers.secrets.parts import OTHER_DOUBLE_QUOTE, OTHER_SINGLE_QUOTE, Secret

# Each choice starts with a plain character, which lets Python pass quickly over the others.
_MARKUP = re.compile(
    rf"({COLOUR_CODE}|&(?:amp;)?(?:quot|apos|lt|gt|nbsp|#[0-9]{{2,3}}|#x[0-9A-Fa-f]{{2}});|&amp;"
    r"|\\(?<!\\\\)\\*+u00(?:1[bB]\[[0-9;]*[mK]|[2-7][0-9A-Fa-f])"
    # A shell and CSV write a quote within a quoted text like this.
    r"""|''?(?:\\'|"'")''?|""(?<!["\\]"")(?=\w)|""(?<=\w"")(?!"))"""
)
_PERCENT = re.compile("(%[0-7][0-9A-Fa-f])")
_MOST_PERCENT_LAYERS = 2
_OTHER_QUOTES = {'"': OTHER_DOUBLE_QUOTE, "'": OTHER_SINGLE_QUOTE, "\\": "\x7f"}
_STAND_INS = {
    HARD_SPACE: " ",
    **dict.fromkeys("\u201c\u201d", OTHER_DOUBLE_QUOTE),
    **dict.fromkeys("\u2018\u2019", OTHER_SINGLE_QUOTE),
}
_DIGITS_ALIKE = bytes.maketrans(b"123456789", b"000000000")


class View(NamedTuple):
    shape: str
    in_text: Callable[[Secret], Secret]  # It gives the place in the text of a secret that was found in the shape.


def views_of(text: str) -> Iterator[View]:
    """A percent sign can be a part of a password, so a text is read both before and after those are decoded."""
    text, in_text = _decoded(text, _MARKUP, lambda secret: secret)
    yield View(_shape(text), in_text)
    for _ in range(_MOST_PERCENT_LAYERS):
        if not _PERCENT.search(text):
            return
        text, in_text = _decoded(text, _PERCENT, in_text)
        yield View(_shape(text), in_text)


def has_numbered_escape(shape: str) -> bool:
    """The shape of such an escape does not say which character it stands for."""
    return any(start in shape for start in ("%0", "\\u000", "&#"))


def _shape(text: str) -> str:
    if not text.isascii():
        for character, stand_in in _STAND_INS.items():
            text = text.replace(character, stand_in)
        text = re.sub(r"[^\x00-\x7f]", "\x7f", text)
    return text.encode().translate(_DIGITS_ALIKE).decode()


def _decoded(
    text: str, escape: re.Pattern[str], in_text: Callable[[Secret], Secret]
) -> tuple[str, Callable[[Secret], Secret]]:
    if len(parts := escape.split(text)) == 1:
        return text, in_text
    starts = array("q", accumulate(map(len, parts), initial=0))
    parts[1::2] = map(_character, parts[1::2])
    new_starts = array("q", accumulate(map(len, parts), initial=0))

    def extent(place: int) -> tuple[int, int]:
        """Where the character at a place was before decoding. The odd parts are the escapes."""
        part = bisect_right(new_starts, place) - 1
        start = starts[part] + place - new_starts[part]
        return start, starts[part + 1] if part % 2 else start + 1

    def before_decoding(secret: Secret) -> Secret:
        return in_text(secret._replace(start=extent(secret.start)[0], end=extent(secret.end - 1)[1]))

    return "".join(parts), before_decoding


@lru_cache(1000)
def _character(escape: str) -> str:
    if "[" in escape:  # It sets a colour.
        return ""
    if escape[0] in "\"'":
        return _OTHER_QUOTES[escape[0]]
    character = html.unescape(html.unescape(escape)) if escape[0] == "&" else chr(int(escape[-2:], 16))
    return _OTHER_QUOTES.get(character, character)
