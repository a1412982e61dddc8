"""The fields that a segment has no column for, made from those that it has."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import chain

import polars as pl

from emrlens import deadlines
from emrlens.columns import merged_objects, spread
from emrlens.events import ACCESS_LOG, EXTRA_PREFIX, FIELDS_BUT_PATTERN, HISTORY_FIELDS, REQUEST_KEYS
from emrlens.parsers import headers
from emrlens.parsers.headers import INNER, INNER_DIGITS
from emrlens.parsers.layouts.json_lines import IS_OBJECT, OBJECT_START
from emrlens.query.fields import is_extra
from emrlens.shapes import ShapedTexts, restore
from emrlens.store.origins import ORIGIN_FIELDS, joined
from emrlens.store.protocol import Generation

HEADER_FIELDS = ("logger", "thread", "message")
_WHOLE_AT_ONCE = 20_000
_TEXT, _SHAPE = pl.col("text"), pl.col("shape")
_REQUEST = pl.struct(*REQUEST_KEYS).struct.json_encode()


def with_fields(events: pl.DataFrame, shapes: pl.DataFrame, fields: Collection[str]) -> pl.DataFrame:
    """A request's own number keeps its type, unless other events have that key too."""
    deadlines.check()
    made = [shapes["mask"][events["shape"]]] if "mask" in fields else []
    own = shapes[events["shape"]] if "digits" in events and "shape" in shapes else None
    if own is not None:
        made += _from_texts(own, events, fields)
    if extras := [field for field in fields if is_extra(field)]:
        objects = events["fields"] if own is None else _objects(own, events)
        if extras != ["fields"] or "access_log" in events or objects.null_count() < len(objects):
            events = events.with_columns(_extra(field, objects, events).alias(field) for field in extras)
    return events.hstack(made)


def inner_shapes(shapes: pl.DataFrame) -> pl.Series:
    """The shapes that the spans are within: a wrapped record's inner one, and any other's own."""
    return shapes[INNER].fill_null(shapes["shape"]).alias("shape") if INNER in shapes else shapes["shape"]


def _inner_digits(events: pl.DataFrame) -> pl.Series:
    return events[INNER_DIGITS].fill_null(events["digits"]) if INNER_DIGITS in events else events["digits"]


def _from_texts(own: pl.DataFrame, events: pl.DataFrame, fields: Collection[str]) -> list[pl.Series]:
    """`own` has the shape of each event. Only a wrapped event has an INNER text."""
    cut = tuple(field for field in HEADER_FIELDS if field in fields)
    is_wrapped = own[INNER].is_not_null() if INNER in own else pl.repeat(False, own.height, eager=True)
    made = [restore(own["shape"], events["digits"])] if "text" in fields else []
    if cut or INNER in fields:
        inner = made[0] if made and not is_wrapped.any() else restore(inner_shapes(own), _inner_digits(events))
        made += own.hstack([inner]).select(_cutters(cut, has_json=own["is_json"].any())).get_columns()
        made += [inner.set(~is_wrapped, None).alias(INNER)] if INNER in fields else []
    return made


def _objects(own: pl.DataFrame, events: pl.DataFrame) -> pl.Series:
    """The `fields` of each event. A JSON record's are its own keys, and a JSON wrapper adds its keys."""

    def first_lines(shapes: pl.Series, digits: pl.Series, rows: pl.Series) -> pl.Series:
        lines = restore(shapes[rows], digits[rows]).str.replace(r"(?s)\n.*", "")
        return spread(pl.DataFrame({"row": rows, "fields": lines}), own.height)[0]

    objects = events["fields"]
    if INNER not in own:
        rows = (own["is_json"] & objects.is_null()).arg_true()
        return objects.fill_null(first_lines(own["shape"], events["digits"], rows)) if len(rows) else objects
    shapes, is_wrapped = inner_shapes(own), own[INNER].is_not_null()
    is_of_history = objects.str.starts_with(HISTORY_FIELDS).fill_null(False)
    is_object = own["is_json"] & shapes.str.contains(OBJECT_START) & ~is_of_history
    objects = merged_objects(objects, first_lines(shapes, _inner_digits(events), is_object.arg_true()))
    in_object = (is_wrapped & own["shape"].str.contains(IS_OBJECT)).arg_true()
    return merged_objects(first_lines(own["shape"], events["digits"], in_object), objects)


@cache
def _cutters(fields: tuple[str, ...], *, has_json: bool) -> list[pl.Expr]:
    cut = headers.value_of if has_json else headers.cut
    return [cut(field, _TEXT).alias(field) for field in fields]


class Cuts:
    """The mask, logger or thread of some shapes. A shape and the digits within the field stand for its value."""

    def __init__(self, shapes: pl.DataFrame, fields: Collection[str]) -> None:
        self._shapes = shapes.select(*["mask"] * ("mask" in fields))
        shapes = shapes.with_columns(inner_shapes(shapes)) if INNER in shapes else shapes
        self._cuts = {
            field: shapes.select(
                "is_json",
                shape=headers.cut(field, _SHAPE),
                before=headers.digits_before(field),
                within=headers.cut(field, _SHAPE).str.count_matches("0", literal=True),
            )
            for field in fields
            if field != "mask"
        }
        self.has_digits = any(cut["within"].sum() for cut in self._cuts.values())

    def first_alike(self, numbers: pl.Series) -> pl.Series:
        """For each of these shapes, the first that has the same in every field. Far fewer are left to group by."""
        cuts = (cut.select(pl.col("is_json", "shape").name.suffix(field)) for field, cut in self._cuts.items())
        values = pl.DataFrame([*self._shapes, *chain(*cuts)])
        firsts = values.with_row_index("first").select(pl.first("first").over(values.columns)).to_series()
        return firsts.gather(numbers).alias(numbers.name)

    def digits_of(self, events: pl.DataFrame) -> list[pl.Series]:
        """A column for each field but the mask. The events have `shape`, and `digits` if it `has_digits`."""
        digits = _inner_digits(events) if self.has_digits else pl.repeat("", events.height, eager=True)
        within = pl.lit(digits).str.slice(pl.col("before"), pl.col("within"))
        return [
            cut.select("before", "within")[events["shape"]].select(within.alias(field)).to_series()
            for field, cut in self._cuts.items()
        ]

    def filled(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With values in place of what `digits_of` gave."""
        rows = rows.hstack(self._shapes[rows["shape"]]) if self._shapes.width else rows
        for field, cut in self._cuts.items():
            own = cut[rows["shape"]]
            written = restore(own["shape"].fill_null(""), rows[field].fill_null("")).set(own["shape"].is_null(), None)
            rows = rows.with_columns(own.hstack([written]).select(headers.unescaped(_TEXT).alias(field)))
        return rows


def _extra(field: str, objects: pl.Series, events: pl.DataFrame) -> pl.Expr:
    key, has_requests = field.removeprefix(EXTRA_PREFIX), "access_log" in events.columns
    if field == "fields":
        whole = pl.lit(objects).str.json_path_match("$")
        if not has_requests:
            return whole
        # A server's JSON record keeps its own keys. Any other request's are added to those of its wrappers.
        requests = events.select(pl.when(pl.col("access_log") != "json").then(_REQUEST)).to_series()
        if objects.is_null().all():
            return pl.lit(requests)
        return pl.lit(merged_objects(objects, requests)).str.json_path_match("$")
    if field == ACCESS_LOG:
        return pl.col(key) if has_requests else pl.lit(None, pl.String)
    if key in REQUEST_KEYS and key in events.columns and objects.is_null().all():
        return pl.col(key)
    typed = [pl.col(key).cast(pl.String)] if key in REQUEST_KEYS and key in events.columns else []
    return pl.coalesce(*typed, key_in(objects, key))


def key_in(objects: pl.Series, key: str) -> pl.Expr:
    paths = dict.fromkeys((f"$['{key}']", "$" + "".join(f"['{part}']" for part in key.split("."))))
    # Parsing JSON takes many times as long as looking for the key.
    last = f'{key.rpartition(".")[2]}"'
    likely = pl.when(objects.str.contains(last, literal=True)).then(objects)
    found = pl.select(pl.coalesce(likely.str.json_path_match(path) for path in paths)).to_series()
    others = (found.is_null() & objects.str.contains(f"(?i){pl.escape_regex(last)}")).arg_true()
    if others.is_empty():
        return pl.lit(found)
    respelt = objects[others]  # A key in another letter case counts where there is none as it was typed.
    for name in {key, *key.split(".")}:
        respelt = respelt.str.replace_all(rf'(?i)"{pl.escape_regex(name)}"\s*:', f'"{name}":')
    return pl.lit(
        found.scatter(others, pl.select(pl.coalesce(respelt.str.json_path_match(path) for path in paths)).to_series())
    )


def whole_events(
    texts: ShapedTexts, spans: pl.DataFrame, rows: pl.DataFrame, logs: Sequence[Generation], extras: Sequence[str] = ()
) -> Iterator[pl.DataFrame]:
    """What a sink is given, with every field but `pattern`, and with INNER, `mask`, `generation` and these extras."""
    shapes = spans.with_columns(shape=texts.shapes)
    schema = {"generation": pl.Int64} | dict.fromkeys(ORIGIN_FIELDS, pl.String)
    origins = pl.DataFrame([(it.id, it.path, *it.origin) for it in logs], schema, orient="row").unique("generation")
    for some in (
        rows.drop("log", strict=False)
        .with_columns(shape=texts.shape_numbers, digits=texts.digits)
        .iter_slices(_WHOLE_AT_ONCE)
    ):
        events = joined(with_fields(some, shapes, ("text", INNER, *HEADER_FIELDS, "mask", "fields", *extras)), origins)
        yield events.select(
            *FIELDS_BUT_PATTERN, INNER, "mask", "generation", *(pl.col(it).cast(pl.String) for it in extras)
        )


def name_of(texts: ShapedTexts, rows: pl.DataFrame) -> int:
    """For what a sink is given. A task that runs twice gives the same name, so its work replaces itself."""
    from xxhash import xxh3_64_intdigest

    sizes = texts.shapes.str.len_bytes().gather(texts.shape_numbers).cast(pl.Int64)
    pieces = rows.with_columns(size=sizes).group_by("generation").agg(pl.min("line"), pl.len(), pl.sum("size"))
    return xxh3_64_intdigest(repr(sorted(pieces.rows())).encode()) >> 1
