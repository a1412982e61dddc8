"""Rows as JSON Lines, CSV and Parquet."""

import io
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import IO

import polars as pl
import polars.selectors as cs

# Valid in JSON as they are, but terminals obey some and line splitters others.
_ESCAPED_IN_JSON = {chr(code): f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}
_ISO_TIMES = (
    cs.datetime()
    .dt.replace_time_zone(None)
    .dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ")
    .str.replace("000Z", "Z", literal=True)
)
_FORMULA = r"^[ \t\r\n]*[=+@-]|^[\t\r]"


def json_of(page: pl.DataFrame, between: str = "\n") -> bytes:
    """An object for each row."""
    decimals = tuple(page.select(cs.decimal()).columns)
    whole = with_iso_times(page).select(_as_object(tuple(page.columns), decimals).str.join(between)).to_series()
    text: bytes = whole.cast(pl.Binary).item()
    if not text.isascii() or b"\x7f" in text:
        text = whole.str.replace_many(_ESCAPED_IN_JSON).cast(pl.Binary).item()
    return text


def as_json_lines(pages: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    for page in pages:
        yield from (json_of(page), b"\n") if page.height else ()


@lru_cache(32)
def _as_object(columns: tuple[str, ...], decimals: tuple[str, ...]) -> pl.Expr:
    line = pl.struct(pl.exclude("fields")).struct.json_encode()
    for name in decimals:  # Polars writes a decimal in quotes. Within a string, a quote is always escaped.
        line = line.str.replace(rf'([{{,]"{pl.escape_regex(name)}":)"([^"]*)"', "$1$2")
    if "fields" not in columns:
        return line
    start = (line.str.strip_suffix("}"), pl.lit(",")) if columns[1:] else (pl.lit("{"),)
    fields = pl.col("fields").fill_null("{}")  # it is JSON already
    return pl.concat_str(*start, pl.lit('"fields":'), fields, pl.lit("}"))


def as_csv(pages: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    """A spreadsheet takes none of it for a formula."""
    for number, page in enumerate(pages):
        flat = page.with_columns(cs.list().cast(pl.List(pl.String)).list.join(" "))
        text = with_iso_times(flat.with_columns(cs.string().str.replace(_FORMULA, "'$0")))
        text.write_csv(encoded := io.BytesIO(), include_header=number == 0)
        yield encoded.getvalue()


def write_parquet(pages: Iterable[pl.DataFrame], file: IO[bytes]) -> int:
    import pyarrow.parquet as pq

    tables = (page.with_columns(cs.enum().cast(pl.String)).to_arrow() for page in pages)
    first, rows = next(tables), 0
    with pq.ParquetWriter(file, first.schema, compression="zstd") as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            rows += table.num_rows
    return rows


def with_iso_times(page: pl.DataFrame) -> pl.DataFrame:
    return page.with_columns(_ISO_TIMES)
