"""Which lines stay in the record of the line before them, because a secret may go on from one to the other."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from emrlens.columns import as_bits, as_text, spaced, uncoloured
from emrlens.parsers.limits import MAX_ANALYSED_CHARACTERS
from emrlens.parsers.secrets import lines
from emrlens.parsers.shape_memory import ShapeMemory, Traits

# Each way in which a name and its value can be on two lines: what the first must be, and what the second.
_PAIRS = (
    (lines.IS_FIELD, lines.IS_OTHER_FIELD),
    (lines.AWAITS_VALUE, lines.IS_VALUE),
    (lines.GOES_ON, lines.IS_ARGUMENT),
)
# Each kind of block that a secret can fill: the line that opens it, and the lines that go on with it.
_BLOCKS = ((lines.OPENS_KEY, lines.CONTINUES_KEY), (lines.OPENS_BLOCK, r"^[ \t]"))
_TRAITS = [*zip(*_PAIRS, strict=True), *zip(*_BLOCKS, strict=True)]
_OPENS = 2  # Its place among the traits.


def find_tied_lines(
    shapes: pl.Series, numbers: NDArray[np.intp], may_lead: NDArray[np.bool_], is_headerless: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """The shapes are bytes, with their line ends. The others have an entry for each line that is not blank."""
    leaders = np.flatnonzero(may_lead[:-1])
    wanted = np.unique(numbers[np.append(leaders, leaders + 1)])
    traits = np.zeros((len(shapes), len(_TRAITS)), np.uint8)
    traits[wanted] = _MEMORY.traits_of(shapes[pl.Series(wanted, dtype=pl.UInt32)])
    if has_blocks := traits[:, _OPENS].any():
        traits = _MEMORY.traits_of(shapes)
    leads, follows, opens, continues = traits.T
    tied = np.zeros(len(numbers), np.bool_)
    tied[leaders + 1] = (leads[numbers[leaders]] & follows[numbers[leaders + 1]] != 0) & is_headerless[leaders + 1]
    return tied | _find_lines_in_blocks(opens[numbers] * may_lead, continues[numbers]) if has_blocks else tied


def _find_lines_in_blocks(opens: NDArray[np.uint8], continues: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Marks the lines that go on with a block that was opened above them, with no other line between."""
    places, inside = np.arange(len(opens)), np.zeros(len(opens), np.bool_)
    for bit in (1 << place for place in range(len(_BLOCKS))):
        last_opener = np.maximum.accumulate(np.where(opens & bit, places, -1))
        last_other = np.maximum.accumulate(np.where(continues & bit, 0, places))
        inside[1:] |= last_opener[:-1] >= last_other[1:]
    return inside


def _work_out_traits(shapes: pl.Series) -> Traits:
    plain = uncoloured(spaced(as_text(shapes)).str.head(MAX_ANALYSED_CHARACTERS)).to_frame("shape")
    traits = (as_bits(*map(pl.col("shape").str.contains, regexes)) for regexes in _TRAITS)
    return plain.select(trait.alias(str(place)) for place, trait in enumerate(traits)).to_numpy()


_MEMORY = ShapeMemory(_work_out_traits, len(_TRAITS))
