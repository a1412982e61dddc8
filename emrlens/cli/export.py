"""Rows for programs to read: JSON Lines and CSV."""

import io
import sys
from collections.abc import Iterable
from typing import Literal

import polars as pl
import polars.selectors as cs

# Valid in JSON as they are, but terminals obey some and line splitters others.
_ESCAPED_IN_JSON = {chr(code): f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}
_FORMULA = r"^[ \t\r\n]*[=+@-]|^[\t\r]"
_TERMINAL_CONTROLS = {
    chr(code): f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\t\n"
}


def print_json(pages: Iterable[pl.DataFrame]) -> None:
    for page in pages:
        line = pl.struct(pl.exclude("fields")).struct.json_encode()
        if "fields" in page.columns:  # it is JSON already
            line = pl.concat_str(
                line.str.strip_suffix("}"), pl.lit(',"fields":'), pl.col("fields").fill_null("{}"), pl.lit("}")
            )
        lines = _with_iso_times(page).select(line.str.replace_many(_ESCAPED_IN_JSON))
        _write(lines, include_header=False, quote_style="never")


def print_csv(pages: Iterable[pl.DataFrame]) -> None:
    for number, page in enumerate(pages):
        flat = page.with_columns(cs.list().cast(pl.List(pl.String)).list.join(" "))
        text = flat.with_columns(cs.string().str.replace(_FORMULA, "'$0"))
        if sys.stdout.isatty():
            text = text.with_columns(cs.string().str.replace_many(_TERMINAL_CONTROLS))
        _write(_with_iso_times(text), include_header=number == 0)


def _with_iso_times(page: pl.DataFrame) -> pl.DataFrame:
    with_microseconds = cs.datetime().dt.replace_time_zone(None).dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ")
    return page.with_columns(with_microseconds.str.replace("000Z", "Z", literal=True))


def _write(rows: pl.DataFrame, *, include_header: bool, quote_style: Literal["never"] | None = None) -> None:
    encoded = io.BytesIO()  # polars would turn a closed pipe into an error of its own
    rows.write_csv(encoded, include_header=include_header, quote_style=quote_style)
    sys.stdout.buffer.write(encoded.getbuffer())
