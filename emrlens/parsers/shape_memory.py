"""A memory of what was worked out about shapes, by their hashes, since most batches bring few new ones."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

Traits = NDArray[np.uint8]  # a row for each shape
_MOST_REMEMBERED = 100_000
_NEVER_SEEN_AGAIN = 20_000  # So many new shapes in one batch are requests, or have random ids.


class ShapeMemory:
    def __init__(self, work_out: Callable[[pl.Series], Traits], width: int) -> None:
        """`work_out` is given the shapes that are new, and returns `width` traits for each."""
        self._work_out = work_out
        # The hashes in rising order, and a row of traits for each. Threads share it, so both are replaced at once.
        self._nothing = self._known = np.zeros(1, np.uint64), np.zeros((1, width), np.uint8)

    def traits_of(self, shapes: pl.Series) -> Traits:
        known, rows = self._known
        hashes = shapes.hash().to_numpy()
        traits: Traits = rows.take(places := known.searchsorted(hashes), axis=0, mode="clip")
        if len(new := np.flatnonzero(known.take(places, mode="clip") != hashes)):
            traits[new] = self._work_out(shapes[pl.Series(new, dtype=pl.UInt32)])
        if 0 < len(new) < _NEVER_SEEN_AGAIN:
            known, rows = self._nothing if len(known) > _MOST_REMEMBERED else (known, rows)
            new = new[hashes[new].argsort()]
            places = known.searchsorted(hashes[new])
            self._known = np.insert(known, places, hashes[new]), np.insert(rows, places, traits[new], axis=0)
        return traits
