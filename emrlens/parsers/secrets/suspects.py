"""Which shapes are worth putting to which finders. Polars answers that, so that Python sees few shapes."""

import polars as pl

from emrlens.columns import spaced
from emrlens.events import COLOUR_CODE
from emrlens.parsers.secrets import cookies, name_hints, named, phrases, tokens
from emrlens.parsers.secrets.finding import FINDERS
from emrlens.parsers.secrets.parts import REACH, Finder

# With the tokens in it too, this regex would have more states than polars keeps, and be several times slower.
_HINTS_BUT_TOKENS = "|".join(finder.hint for finder in FINDERS if finder is not tokens.FINDER)
_COLOURS = rf"{COLOUR_CODE}|\\+u000[bB]\[[0;]*[mK]"
_MOST_REMEMBERED = 100_000
_NEVER_SEEN_AGAIN = 20_000  # So many new shapes in one batch are requests, or have random ids.


class CleanShapes:
    """Remembers by their hashes the shapes that hold no secret, since most batches bring few new ones."""

    def __init__(self) -> None:
        self._hashes = pl.Series(dtype=pl.UInt64)  # Threads share it, so it is replaced and never changed.

    def has(self, hashes: pl.Series) -> pl.Series:
        return hashes.is_in(self._hashes.implode())

    def add(self, hashes: pl.Series) -> None:
        if 0 < len(hashes) < _NEVER_SEEN_AGAIN:
            self._hashes = pl.concat([self._hashes, hashes], rechunk=True).tail(_MOST_REMEMBERED)


def has_hint(shapes: pl.Series) -> pl.Series:
    shapes = _plain(shapes)
    return (shapes.str.contains(tokens.FINDER.hint) | shapes.str.contains(_HINTS_BUT_TOKENS)).fill_null(False)


def finders_by_shape(shapes: pl.Series, numbers: pl.Series) -> dict[int, list[Finder]]:
    """For those shapes with these numbers that have any hint, the finders whose hints they have."""
    if (numbers := numbers.filter(has_hint(shapes.gather(numbers)))).is_empty():
        return {}
    hinted = _plain(shapes.gather(numbers))
    finders_of = {number: [named.FINDER] for number in numbers.filter(name_hints.has_name(hinted))}
    for finder in FINDERS:
        if finder is named.FINDER:
            continue
        rows = hinted.str.contains(finder.hint).arg_true()
        if finder is cookies.FINDER and len(rows):
            rows = rows.filter(cookies.may_have_cookie(hinted.gather(rows)))
        for number in numbers.gather(rows):
            finders_of.setdefault(number, []).append(finder)
    return finders_of


def may_end_in_secret(shapes: pl.Series) -> pl.Series:
    """For texts that the end of a file cut short."""
    shapes = shapes.str.tail(REACH)
    return has_hint(shapes) | shapes.str.contains(phrases.HINT_IF_CUT)


def _plain(shapes: pl.Series) -> pl.Series:
    shapes = spaced(shapes)
    return shapes.str.replace_all(_COLOURS, "") if shapes.str.contains(r"\x1b|u000[bB]\[").any() else shapes
