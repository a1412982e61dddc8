"""Where the fields of a header lie in each shape, and how to cut them from a text."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import polars as pl
import polars.selectors as cs

from emrlens.columns import distinct
from emrlens.dialects import OwnLayout
from emrlens.parsers.group_spans import find_group_spans
from emrlens.parsers.layouts import LAYOUTS, json_lines, logfmt
from emrlens.parsers.layouts.parts import COLOUR, Field, Layout, Maybe, Part

HEADER_FIELDS = ("time", "level", "priority", "logger", "thread", "host", "pid", "message")
OWN_GROUPS = tuple(field for field in HEADER_FIELDS if field != "priority")  # that a user's layout can name
SPAN_COLUMNS = tuple(f"{field}_{edge}" for field in HEADER_FIELDS for edge in ("start", "length"))
# A wrapped record is stored with the shape and the digits of its inner text, and its spans are within that text.
INNER, INNER_DIGITS = "inner", "inner_digits"
# Spark draws its progress bar without ending the line: `\r[Stage 1:==>   (1 + 1) / 4]\r`. Spaces rub it out.
BEFORE_HEADER = rf"(?:\[Stage 0+:[ 0=>(+)/-]*\]|\r(?: +\r)?)*{COLOUR}"
_LONGEST_OWN_HEADER = 2000
_HEADERS = [layout for layout in LAYOUTS if layout is not logfmt.LAYOUT]  # whose fields come in any order
_SHAPE = pl.col("shape")


def regex_of(layout: Layout) -> str:
    """It captures nothing, and so compiles sooner."""
    return f"^{BEFORE_HEADER}{_joined(layout.parts)}"


def any_header(layouts: Iterable[Layout]) -> str:
    return f"^{BEFORE_HEADER}(?:{'|'.join(_joined(layout.parts) for layout in layouts)})"


def _joined(parts: Iterable[Part]) -> str:
    def grouped(part: Part) -> str:
        if isinstance(part, Maybe):
            return f"(?:{_joined(part.parts)})?"
        return f"(?:{part.regex if isinstance(part, Field) else part})"

    return "".join(map(grouped, parts))


@cache
def _compiled(layout: Layout) -> tuple[str, tuple[str | None, ...]]:
    """A regex whose groups cover the whole header, so that their lengths add up to offsets; and each group's field."""
    fields: list[str | None] = []

    def grouped(part: Part) -> str:
        if isinstance(part, Maybe):
            return f"(?:{''.join(map(grouped, part.parts))})?"
        fields.append(part.name if isinstance(part, Field) else None)
        return f"({part.regex if isinstance(part, Field) else part})"

    return "^" + "".join(map(grouped, (BEFORE_HEADER, *layout.parts))), tuple(fields)


def own_layout_of(shapes: pl.Series, own: Sequence[OwnLayout]) -> pl.Series:
    """For each shape, the number of the first that fits."""
    fitting = (pl.when(shapes.str.contains(it.of_shapes)).then(number) for number, it in enumerate(own))
    return pl.select(pl.coalesce(pl.repeat(None, len(shapes), dtype=pl.Int32), *fitting)).to_series()


def find_spans(shapes: pl.Series, own: Sequence[OwnLayout] = ()) -> pl.DataFrame:
    """For each shape, `is_json` and the SPAN_COLUMNS, in characters. A field that it lacks has no start.

    `is_json` is true of logfmt too, whose values have the same escapes.
    """
    left, layout_of = shapes.to_frame("shape").with_row_index("number"), own_layout_of(shapes, own)
    of_own = [_own_spans(left.filter(layout_of == number), layout) for number, layout in enumerate(own)]
    is_json = shapes.str.contains(json_lines.IS_OBJECT) & layout_of.is_null()
    is_logfmt = shapes.str.contains(logfmt.IS_LOGFMT) & layout_of.is_null()
    objects, pairs, left = (
        left.filter(is_json),
        left.filter(is_logfmt),
        left.filter(~is_json & ~is_logfmt & layout_of.is_null()),
    )
    found = [*of_own, *(_object_spans(objects) if objects.height else ())]
    found += [_logfmt_spans(pairs)] if pairs.height else []
    found.append(left.select("number").hstack(_header_spans(left["shape"])))
    every_column = pl.DataFrame(schema=dict.fromkeys(("number", *SPAN_COLUMNS), pl.UInt32))
    return (
        pl.concat([every_column, *found], how="diagonal")
        .sort("number")
        .drop("number")
        .with_columns(is_json=is_json | is_logfmt)
    )


def _header_spans(shapes: pl.Series) -> pl.DataFrame:
    """Finding a header's end is many times faster than capturing its fields, which is done once for each header."""
    length = shapes.str.len_bytes() - shapes.str.replace(any_header(_HEADERS), "").str.len_bytes()
    # With the next byte, on which a layout that allows the line to end there depends.
    header = pl.lit(shapes.cast(pl.Binary)).bin.slice(0, length + 1)
    _, numbers = distinct(pl.select(pl.struct(header=header, length=length)).to_series())
    left = pl.DataFrame({"number": numbers, "shape": shapes, "length": length}).filter(numbers.is_first_distinct())
    found = [left.filter(length=0).select("number", message_start=pl.lit(0, pl.UInt32))]
    left = left.filter(pl.col("length") > 0)
    for layout in _HEADERS:
        if not left.is_empty() and (fits := left["shape"].str.contains(regex_of(layout))).any():
            found.append(layout_spans(left.filter(fits), layout))
            left = left.filter(~fits)
    return pl.concat(found, how="diagonal").sort("number").drop("number")[numbers]


def layout_spans(shapes: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Of a frame with `number` and `shape`, all of whose shapes the layout fits."""
    regex, fields = _compiled(layout)
    groups = shapes["shape"].str.extract_groups(regex).struct.unnest()
    start = pl.zeros(shapes.height, pl.UInt32, eager=True)
    spans = {"number": shapes["number"]}
    for field, group in zip(fields, groups, strict=True):
        length = group.str.len_chars()
        if field:
            spans |= {f"{field}_start": start + length * 0, f"{field}_length": length}
        start = start + length.fill_null(0)
    return pl.DataFrame({**spans, "message_start": start})


def _own_spans(shapes: pl.DataFrame, layout: OwnLayout) -> pl.DataFrame:
    spans = find_group_spans(shapes["shape"].str.head(_LONGEST_OWN_HEADER), layout.of_shapes, OWN_GROUPS)
    message_start = pl.coalesce(cs.by_name("message_start", require_all=False), "end")
    spans = spans.with_columns(shapes["number"], message_start=message_start)
    return spans.drop("end", "message_length", strict=False)


def _logfmt_spans(pairs: pl.DataFrame) -> pl.DataFrame:
    """A message that was not quoted goes on over the words after it that are no pairs."""
    spans = value_spans(pairs, logfmt.BEFORE_VALUES, logfmt.BARE_VALUE)
    start, length = pl.col("message_start"), pl.col("message_length")
    rest = pl.when(_SHAPE.str.slice(start - 1, 1) == "=").then(_SHAPE.str.slice(start + length))
    words = rest.str.extract(logfmt.MORE_WORDS, 0).str.strip_chars_end().str.len_chars()
    return spans.hstack([pairs["shape"]]).with_columns(length + words.fill_null(0)).drop("shape")


def _object_spans(objects: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    ordinary = objects.select(pl.when(~_SHAPE.str.contains(json_lines.IS_HISTORY)).then(_SHAPE)).to_series()
    has_key = ordinary.str.contains(json_lines.key(*json_lines.KEYS)).fill_null(False)
    return _json_spans(objects.filter(has_key)), objects.filter(~has_key).select("number")


def _json_spans(shapes: pl.DataFrame) -> pl.DataFrame:
    def has(key: str) -> bool:
        return shapes.height > 0 and shapes["shape"].str.contains(key).any()

    spans = value_spans(
        shapes, {field: json_lines.before_value(field) for field in json_lines.KEYS if has(json_lines.key(field))}
    )
    for field, (key, before) in json_lines.FALLBACKS.items():
        if has(key):
            others = value_spans(shapes, {field: before}).drop("number")
            spans = spans.with_columns(
                spans[other.name].fill_null(other) if other.name in spans else other for other in others
            )
    return spans


def value_spans(shapes: pl.DataFrame, before_values: Mapping[str, str], bare_value: str = "[0.]+") -> pl.DataFrame:
    """Of fields whose values follow a key. `before_values` has for each a regex that matches up to its value."""
    spans = shapes.select("number")
    length = shapes["shape"].str.len_chars()
    for field, before in before_values.items():
        # Removing a match is many times faster than capturing it.
        rest = shapes["shape"].str.replace(before, "")
        quoted = rest.str.starts_with('"')
        after = rest.str.replace(rf'^(?:"{json_lines.STRING_BODY}|{bare_value})', "")
        rest_length, quote = rest.str.len_chars(), quoted.cast(pl.UInt32)
        value_length = rest_length - after.str.len_chars()
        found = pl.when((rest_length < length) & (value_length > 0))
        spans = spans.with_columns(
            found.then(length - rest_length + quote).alias(f"{field}_start"),
            found.then(value_length - quote).alias(f"{field}_length"),
        )
    return spans


def cut(field: str, text: pl.Expr) -> pl.Expr:
    """A header field as it is written in a text or shape, in a frame that has the spans."""
    return text.str.slice(pl.col(f"{field}_start"), pl.col(f"{field}_length"))


def value_of(field: str, text: pl.Expr) -> pl.Expr:
    """Like `cut`, with JSON's escapes undone. An object without a message is its own message."""
    return pl.coalesce(unescaped(cut(field, text)), *([text] if field == "message" else [])).alias(field)


def unescaped(written: pl.Expr) -> pl.Expr:
    """Of what `cut` gave."""
    quoted = pl.when(is_escaped(written)).then(pl.concat_str(pl.lit('"'), written, pl.lit('"')))
    return pl.coalesce(quoted.str.json_path_match("$"), written)


def is_escaped(written: pl.Expr) -> pl.Expr:
    return pl.when("is_json").then(written).str.contains("\\", literal=True).fill_null(False)


def digits_before(field: str) -> pl.Expr:
    """Where a field starts among the digits of the texts of a shape."""
    return _SHAPE.str.head(pl.col(f"{field}_start")).str.count_matches("0", literal=True)
