"""What several packages do with a column of text."""

import polars as pl

from emrlens.events import BYTE_ORDER_MARK, COLOUR_CODE, HARD_SPACE, HISTORY_FIELDS

_MARK = f"(?m)^{BYTE_ORDER_MARK}"  # within a line, it may be what an error is about


def as_text(raw: pl.Series) -> pl.Series:
    """Of whole lines: without CR at their ends, the byte order marks of joined files, or the last newline."""
    try:
        texts = raw.cast(pl.String)
    except pl.exceptions.ComputeError:  # polars has no lossy cast
        texts = pl.Series([text.decode(errors="replace") for text in raw], dtype=pl.String)
    if len(rows := texts.str.contains(f"\r|{BYTE_ORDER_MARK}").arg_true()):
        texts.scatter(rows, texts[rows].str.replace_all("\r\n", "\n", literal=True).str.replace_all(_MARK, ""))
    return texts.str.strip_suffix("\n")


def uncoloured(texts: pl.Series) -> pl.Series:
    return texts.str.replace_all(f"{COLOUR_CODE}+", "") if texts.str.contains("\x1b", literal=True).any() else texts


def spaced(texts: pl.Series) -> pl.Series:
    """With plain spaces for hard ones, so that every character keeps its place."""
    has_any = texts.str.contains(HARD_SPACE, literal=True).any()
    return texts.str.replace_all(HARD_SPACE, " ", literal=True) if has_any else texts


def only_with(words: str, text: pl.Expr) -> pl.Expr:
    """Null for the rest, which a slow regex then passes over. Plain words are found many times faster."""
    return pl.when(text.str.contains(words)).then(text)


def as_bits(*flags: pl.Expr) -> pl.Expr:
    """Returns one byte for up to eight flags, the first in its lowest bit. A null counts as false."""
    return pl.sum_horizontal(flag.cast(pl.UInt8) * (1 << place) for place, flag in enumerate(flags)).cast(pl.UInt8)


def on_all_cores(texts: pl.Series, of_text: pl.Expr) -> pl.Series:
    """For an expression of the column `text` that is slow. A method of a Series would use one."""
    return texts.to_frame("text").lazy().select(of_text).collect(engine="streaming").to_series()


def distinct(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each value once, in the order of their coming, and the number of each row's."""
    rows = values.to_frame("value").with_row_index("row")
    firsts = rows.select(pl.col("row").first().over("value")).to_series()
    is_first = firsts == rows["row"]
    return values.filter(is_first), (is_first.cum_sum() - is_first.cast(pl.UInt32))[firsts]


def spread(some: pl.DataFrame, count: int) -> list[pl.Series]:
    """Columns of `count` rows, null except in the rows that `some` names."""
    if some.is_empty():
        return some.drop("row").clear(count).get_columns()
    source = pl.repeat(None, count, dtype=pl.UInt32, eager=True)
    source.scatter(some["row"], pl.int_range(some.height, dtype=pl.UInt32, eager=True))
    return [column.gather(source) for column in some.drop("row")]


def merged_objects(outer: pl.Series, inner: pl.Series) -> pl.Series:
    """Of two columns of JSON objects, either of which may be null. A key that both have takes the inner value.

    A record of history stays as it is, since it is known by how its fields start.
    """
    is_sound = outer.str.json_path_match("$").is_not_null() if inner.null_count() < len(inner) else outer.is_null()
    both = outer.str.strip_chars_end().str.strip_suffix("}") + "," + inner.str.strip_chars_start().str.strip_prefix("{")
    can_merge = (is_sound & ~inner.str.starts_with(HISTORY_FIELDS)).fill_null(False)
    return both.zip_with(can_merge, inner.fill_null(outer)).alias(inner.name)


def as_lines(texts: pl.Series) -> bytes:
    lines: bytes = (texts + "\n").str.join("").cast(pl.Binary).item()
    return lines
