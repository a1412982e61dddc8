"""Text as a shape, in which every digit is 0, and the digits that fill it.

Logs have few distinct shapes, so most questions about a million lines can be put to a few thousand shapes.
The split loses nothing: `restore` gives the text back.
"""

import re
import signal
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import polars as pl

from emrlens.columns import distinct, on_all_cores

if TYPE_CHECKING:  # numpy is slow to import, and only ingest needs it
    import numpy as np
    from numpy.typing import NDArray

signal.siginterrupt(signal.SIGINT, True)  # as it was before polars, after which Ctrl-C would not end a wait on a pipe

Bytes: TypeAlias = "NDArray[np.uint8]"
_CACHE_BYTES = 1 << 17
_AS_BYTES = pl.col("shape", "digits").str.join("").cast(pl.Binary).cast(pl.List(pl.UInt8))
_LENGTH = pl.col("shape").str.len_bytes().cast(pl.Int64)
_START = _LENGTH.cum_sum() - _LENGTH


class Split(NamedTuple):
    shape: Bytes
    digits: Bytes
    digit_bits: bytearray  # one for each byte of the text, and then zeros
    line_starts: "NDArray[np.int32]"  # 0, and the offset after each newline

    def digits_before(self, offsets: "NDArray[np.int32]") -> "NDArray[np.int32]":
        import numpy as np

        words = np.frombuffer(self.digit_bits, "<u8")
        through, word = np.cumsum(np.bitwise_count(words), dtype=np.int32), offsets >> 6
        counts: NDArray[np.int32] = through[word] - np.bitwise_count(words[word] >> (offsets & 63).astype(np.uint64))
        return counts


def split(text: bytes) -> Split:
    import numpy as np
    import pyarrow as pa

    whole = np.frombuffer(text, np.uint8)
    shape, digit_bits, line_starts = np.empty_like(whole), bytearray(), [np.zeros(1, np.intp)]
    for start in range(0, len(whole), _CACHE_BYTES):
        part = slice(start, start + _CACHE_BYTES)
        value = whole[part] - np.uint8(ord("0"))
        is_digit = value < 10
        value *= is_digit.view(np.uint8)
        np.subtract(whole[part], value, out=shape[part])
        digit_bits += np.packbits(is_digit, bitorder="little").data
        line_starts.append((whole[part] == ord("\n")).nonzero()[0] + (start + 1))
    digit_bits += bytes(16 - len(digit_bits) % 8)
    are_digits = pa.Array.from_buffers(pa.bool_(), len(whole), [None, pa.py_buffer(digit_bits)])
    digits = pl.Series(whole).filter(pl.Series(are_digits)).to_numpy()
    return Split(shape, digits, digit_bits, np.concatenate(line_starts, dtype=np.int32, casting="same_kind"))


def restore(shapes: pl.Series, digits: pl.Series) -> pl.Series:
    """The texts, given each one's shape and digits."""
    if shapes.is_empty():
        return pl.Series("text", [], pl.String)
    rows = pl.DataFrame([shapes.alias("shape"), digits.alias("digits")])
    text, fillings = (column[0] for column in rows.select(_AS_BYTES).get_columns())
    text.scatter((text == ord("0")).arg_true(), fillings)
    whole = pl.lit(text.implode().cast(pl.Binary)).first()
    return rows.select(text=whole.bin.slice(_START, _LENGTH).cast(pl.String)).to_series()


def _count_digits(shapes: pl.Series) -> pl.Series:
    return shapes.str.count_matches("0", literal=True)


def _cut_digits(digits: pl.Series, starts: pl.Series, lengths: pl.Series, rows: pl.Series | None = None) -> pl.Series:
    """As bytes, which need not be counted from the start of each text as characters are."""
    written = digits.cast(pl.Binary)
    parts = pl.lit(written if rows is None else written[rows]).bin.slice(pl.lit(starts), pl.lit(lengths))
    return pl.select(digits=parts.cast(pl.String)).to_series()


class Blinded(NamedTuple):
    """A regex that matches the shape of every text that the original regex matches."""

    regex: str
    exact: bool  # it matches no other text's shape


_REGEX_PARTS = re.compile(
    r"(?P<opaque>\\[xuU0-9]|\(\?[a-zA-Z]*x|\[\^?\])|\\.|\{[0-9, ]+\}|\(\?P?<\w+>"
    r"|(?P<set>\[(?:\\[^xuU]|[^\[\]\\])*\])|(?P<nested>\[)|(?P<digit>[0-9])",
    re.DOTALL,
)


@lru_cache(256)
def blind(regex: str) -> Blinded:
    exact, understood = True, True

    def without_digits(part: re.Match[str]) -> str:
        nonlocal exact, understood
        if part["opaque"] or part["nested"]:
            understood = False
        elif part["digit"] or re.search("[0-9]", (part["set"] or "").replace("0-9", "")):
            exact = False
            return "0" if part["digit"] else "(?s:.)"
        return part[0]

    blinded = _REGEX_PARTS.sub(without_digits, regex)
    return Blinded(blinded, exact) if understood else Blinded("", exact=False)


@dataclass(frozen=True)
class ShapedTexts:
    """A column of texts, kept as distinct shapes and, for each row, the number of its shape and its digits."""

    shapes: pl.Series
    shape_numbers: pl.Series
    digits: pl.Series

    @classmethod
    def of(cls, texts: pl.Series) -> "ShapedTexts":
        """With a shape for each text."""
        numbers = pl.int_range(len(texts), dtype=pl.UInt32, eager=True)
        return cls(texts.str.replace_all("[1-9]", "0"), numbers, texts.str.replace_all("[^0-9]+", ""))

    def rows_where(self, shape_is_wanted: pl.Series) -> pl.Series:
        return (shape_is_wanted[self.shape_numbers] if shape_is_wanted.any() else shape_is_wanted).arg_true()

    def restore(self, rows: pl.Series | slice) -> pl.Series:
        return restore(self.shapes[self.shape_numbers[rows]], self.digits[rows])

    def candidates(self, regex: str) -> pl.DataFrame:
        """The `row` and `text` of every text that matches, and of some that differ from a match in digits alone."""
        rows = self.rows_where(on_all_cores(self.shapes, pl.col("text").str.contains(blind(regex).regex)))
        return pl.DataFrame({"row": rows, "text": self.restore(rows)})

    def clipped(self, characters: int) -> "ShapedTexts":
        """With only the start of any longer text."""
        if not (self.shapes.str.len_bytes() > characters).any():
            return self
        shapes = self.shapes.str.head(characters)
        digit_counts = _count_digits(shapes).gather(self.shape_numbers)
        digits = pl.select(pl.lit(self.digits).str.head(pl.lit(digit_counts))).to_series()
        return ShapedTexts(shapes, self.shape_numbers, digits)

    def replaced(self, rows: pl.Series, texts: list[str]) -> "ShapedTexts":
        """With other texts in these rows. The old shapes are gone, unless another row has them."""
        return self.with_rows(rows, ShapedTexts.of(pl.Series(texts, dtype=pl.String))).compacted()

    def with_rows(self, rows: pl.Series, new: "ShapedTexts") -> "ShapedTexts":
        """With other texts in these rows. Their shapes are added after the present ones."""
        numbers = self.shape_numbers.clone().scatter(rows, new.shape_numbers + len(self.shapes))
        digits = pl.concat([self.digits, new.digits])
        source = pl.int_range(len(self.digits), dtype=pl.UInt32, eager=True)
        source.scatter(rows, pl.int_range(len(self.digits), len(digits), dtype=pl.UInt32, eager=True))
        return ShapedTexts(pl.concat([self.shapes, new.shapes]), numbers, digits.gather(source))

    def taken(self, rows: pl.Series) -> "ShapedTexts":
        """These rows, with all the shapes."""
        return ShapedTexts(self.shapes, self.shape_numbers.gather(rows), self.digits.gather(rows))

    def sliced(self, starts: pl.Series, lengths: pl.Series | None) -> "ShapedTexts":
        """A part of each text, given in characters for each shape. Without a length, it goes on to the end."""
        shapes = self.shapes.str.slice(pl.lit(starts), None if lengths is None else pl.lit(lengths))
        counts = (_count_digits(part)[self.shape_numbers] for part in (self.shapes.str.head(pl.lit(starts)), shapes))
        return ShapedTexts(shapes, self.shape_numbers, _cut_digits(self.digits, *counts))

    def lines(self) -> "tuple[ShapedTexts, pl.Series]":
        """Every line of every text, and the row that each is from."""
        split_shapes = self.shapes.str.split("\n")
        counts, shapes = split_shapes.list.len(), split_shapes.explode()
        firsts, within = counts.cum_sum() - counts, _count_digits(shapes).cast(pl.Int64)
        own_counts = counts[self.shape_numbers]
        rows = pl.int_range(len(self.digits), dtype=pl.UInt32, eager=True).repeat_by(own_counts).explode()
        own_firsts = firsts[self.shape_numbers][rows]
        places = pl.int_range(len(rows), dtype=pl.UInt32, eager=True) - (own_counts.cum_sum() - own_counts)[rows]
        places, before = own_firsts + places, within.cum_sum() - within
        digits = _cut_digits(self.digits, before[places] - before[own_firsts], within[places], rows)
        shapes, numbers = distinct(shapes)
        return ShapedTexts(shapes, numbers[places], digits), rows

    def joined(self, groups: pl.Series, separator: str) -> "ShapedTexts":
        """One text for each group of rows. The groups are numbered from 0, in the order of their first rows."""
        firsts = self.taken(groups.is_first_distinct().arg_true())
        rows = pl.DataFrame({"group": groups, "number": self.shape_numbers, "digits": self.digits})
        if (rows := rows.filter(groups.is_duplicated())).is_empty():
            return firsts
        wholes = rows.with_columns(shape=self.shapes[rows["number"]]).group_by("group").agg("shape", "digits")
        shapes, numbers = distinct(wholes["shape"].list.join(separator))
        return firsts.with_rows(wholes["group"], ShapedTexts(shapes, numbers, wholes["digits"].list.join("")))

    def filtered(self, is_kept: pl.Series, spans: pl.DataFrame) -> "tuple[ShapedTexts, pl.DataFrame]":
        """Some rows, compacted. `spans` has a row for each shape, before and after.

        Shapes that are alike stay apart where their spans differ.
        """
        _, alike = distinct(spans.with_columns(shape=self.shapes).to_struct())
        examples = alike.is_first_distinct().arg_true()
        used, numbers = distinct(alike[self.shape_numbers.filter(is_kept)])
        return ShapedTexts(self.shapes[examples[used]], numbers, self.digits.filter(is_kept)), spans[examples[used]]

    def compacted(self) -> "ShapedTexts":
        """With each shape once, and only those in use."""
        shapes, numbers = distinct(self.shapes)
        numbers = numbers[self.shape_numbers]
        used = pl.repeat(False, len(shapes), eager=True).scatter(numbers.unique(), True)
        if not used.all():
            shapes, numbers = shapes.filter(used), (used.cum_sum() - used.cast(pl.UInt32))[numbers]
        return ShapedTexts(shapes, numbers, self.digits)
