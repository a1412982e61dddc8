"""Which shapes are worth putting to which finders. Polars answers that, so that Python sees few shapes."""

import polars as pl

from emrlens.columns import spaced, uncoloured
from emrlens.parsers.secrets import named, phrases
from emrlens.parsers.secrets.finding import FINDERS
from emrlens.parsers.secrets.parts import Finder
from emrlens.parsers.secrets.views import NAMED_ESCAPE, NUMBERED_ESCAPE

# Only decoding can show what these hold, so they are put to every finder.
_ENCODED = (
    rf"{named.NAME_ENDING}(?:{NUMBERED_ESCAPE}|{NAMED_ESCAPE})"
    r"|%0[Aa]%0[Ff]%0[Ff][A-Za-z0_.-]*%0[Aa][^ \t\n]*%00"
)
_OTHER_FINDERS = [finder for finder in FINDERS if finder is not named.FINDER]
_OTHER_HINTS = "|".join((_ENCODED, *(finder.hint for finder in _OTHER_FINDERS)))
_ANY_HINT = f"{named.FINDER.hint}|{_OTHER_HINTS}"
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
    return _plain(shapes).str.contains(_ANY_HINT).fill_null(False)


def finders_by_shape(shapes: pl.Series, numbers: pl.Series) -> dict[int, list[Finder]]:
    """For those shapes with these numbers that have any hint, the finders whose hints they have."""
    hinted = _having(pl.DataFrame({"number": numbers, "shape": _plain(shapes.gather(numbers))}), _ANY_HINT)
    if hinted.is_empty():
        return {}
    finders_of = {number: [named.FINDER] for number in hinted["number"].filter(named.has_name(hinted["shape"]))}
    if (others := _having(hinted, _OTHER_HINTS)).is_empty():
        return finders_of
    for finder in _OTHER_FINDERS:
        for number in _having(others, finder.hint)["number"]:
            finders_of.setdefault(number, []).append(finder)
    return finders_of | {number: list(FINDERS) for number in _having(others, _ENCODED)["number"]}


def may_end_in_secret(shapes: pl.Series) -> pl.Series:
    """For texts that the end of a file cut short."""
    return has_hint(shapes) | shapes.str.contains(phrases.HINT_IF_CUT)


def _plain(shapes: pl.Series) -> pl.Series:
    return uncoloured(spaced(shapes))


def _having(shapes: pl.DataFrame, regex: str) -> pl.DataFrame:
    return shapes.filter(shapes["shape"].str.contains(regex))
