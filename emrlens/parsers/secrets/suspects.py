"""Which shapes are worth putting to which finders. Polars answers that, so that Python sees few shapes."""

from functools import reduce
from operator import or_

import polars as pl

from emrlens.columns import spaced, uncoloured
from emrlens.parsers.secrets import name_hints, named, phrases, tokens
from emrlens.parsers.secrets.finding import FINDERS
from emrlens.parsers.secrets.parts import REACH, Finder
from emrlens.parsers.secrets.views import NAMED_ESCAPE, NUMBERED_ESCAPE

# Only decoding can show what these hold, so they are put to every finder.
_ENCODED = (
    rf"{name_hints.NAME_ENDING} ?(?:{NUMBERED_ESCAPE}|{NAMED_ESCAPE})"
    r"|%0[Aa]%0[Ff]%0[Ff][A-Za-z0_.-]*%0[Aa][^ \t\n]*%00"
)
_OTHER_FINDERS = [finder for finder in FINDERS if finder is not named.FINDER]
# One regex for all hints has more states than polars keeps, and takes longer than these three together.
_NAMED_HINTS = f"{named.FINDER.hint}|{_ENCODED}"
_OTHER_HINTS = tokens.FINDER.hint, "|".join(finder.hint for finder in _OTHER_FINDERS if finder is not tokens.FINDER)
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
    return _matches_any(_plain(shapes), _NAMED_HINTS, *_OTHER_HINTS)


def finders_by_shape(shapes: pl.Series, numbers: pl.Series) -> dict[int, list[Finder]]:
    """For those shapes with these numbers that have any hint, the finders whose hints they have."""
    chosen = pl.DataFrame({"number": numbers, "shape": _plain(shapes.gather(numbers))})
    with_names, others = _having(chosen, _NAMED_HINTS), _having(chosen, *_OTHER_HINTS)
    finders_of: dict[int, list[Finder]] = {}
    for finder in _OTHER_FINDERS if others.height else ():
        for number in _having(others, finder.hint)["number"]:
            finders_of.setdefault(number, []).append(finder)
    if with_names.height:
        for number in with_names["number"].filter(name_hints.has_name(with_names["shape"])):
            finders_of.setdefault(number, []).append(named.FINDER)
        finders_of |= {number: list(FINDERS) for number in _having(with_names, _ENCODED)["number"]}
    return finders_of


def may_end_in_secret(shapes: pl.Series) -> pl.Series:
    """For texts that the end of a file cut short."""
    shapes = shapes.str.tail(REACH)
    return has_hint(shapes) | shapes.str.contains(phrases.HINT_IF_CUT)


def _plain(shapes: pl.Series) -> pl.Series:
    return uncoloured(spaced(shapes))


def _having(shapes: pl.DataFrame, *regexes: str) -> pl.DataFrame:
    return shapes.filter(_matches_any(shapes["shape"], *regexes))


def _matches_any(shapes: pl.Series, *regexes: str) -> pl.Series:
    return reduce(or_, map(shapes.str.contains, regexes)).fill_null(False)
