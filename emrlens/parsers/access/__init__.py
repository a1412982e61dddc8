"""Access logs: requests with the same typed fields, whatever wrote them.

Each format but W3C and JSON is a `Format`. The first that can read a line has it.

apache           the common and combined formats of Apache and nginx
apache_variants  what people make of those formats
statuses         which number is the status, where those have one too many
s3               S3's server access logs
load_balancers   ALB, NLB and the classic ELB
w3c              CloudFront, IIS and any other log with a `#Fields` line
json_objects     an object on each line
unparsed         the lines of an access log that none of these could read
parts            what they share
"""

from collections.abc import Iterator

import polars as pl

from emrlens.events import REQUEST_KEYS
from emrlens.parsers.access import apache, apache_variants, json_objects, load_balancers, s3, w3c
from emrlens.parsers.masks import WILD
from emrlens.shapes import ShapedTexts

FORMATS = (
    s3.FORMAT,
    apache.FORMAT,
    load_balancers.FORMAT,
    load_balancers.NETWORK,
    apache_variants.CLIENT_FIRST,
    apache_variants.TIME_FIRST,
)
ANY_START = "|".join((*(it.start for it in FORMATS), w3c.CLOUDFRONT_START))
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_RESTORED_AT_ONCE = 20_000


def requests_in(
    texts: ShapedTexts, starts: pl.Series, columns: pl.Series | None, whole: pl.Series | None
) -> pl.DataFrame | None:
    """`row`, `stamp` and the REQUEST_KEYS.

    `starts` marks the shapes that match ANY_START, and `columns` has the `#Fields` line in force at each row.
    `whole` has those texts that need not be restored.
    """
    objects = json_objects.may_be_requests(texts.shapes)
    if columns is None and not (starts | objects).any():
        return None
    is_wanted = (starts | objects).gather(texts.shape_numbers)
    rows = (is_wanted if columns is None else is_wanted | columns.is_not_null()).arg_true()
    found: list[pl.DataFrame] = []
    for some in rows.to_frame("row").iter_slices(_RESTORED_AT_ONCE):
        known_texts = None if whole is None else whole.gather(some["row"])
        lines = some.with_columns(
            text=texts.restore(some["row"]) if known_texts is None or known_texts.has_nulls() else known_texts,
            columns=pl.lit(None, pl.String) if columns is None else columns.gather(some["row"]),
        )
        # Requests that are parted by CR alone would be billed as one.
        lines = lines.filter(~pl.col("text").str.contains("\r[^\r\n]"))
        is_object = objects.gather(texts.shape_numbers.gather(lines["row"]))
        parts = [*_read_formats(lines.filter(~is_object))]
        if is_object.any():
            parts += json_objects.requests_in(lines.filter(is_object))
        found += map(_typed, parts)
    requests = pl.concat(found).sort("row") if found else None
    return requests if requests is not None and requests.height else None


def _read_formats(lines: pl.DataFrame) -> Iterator[pl.DataFrame]:
    for known in FORMATS:
        if lines.height and (fits := lines["text"].str.contains(known.start)).any():
            own = lines.filter(fits).select("row", known.parts.alias("parts")).unnest("parts")
            for step in known.steps:
                own = own.with_columns(**step)
            yield own.drop_nulls("stamp").with_columns(access_log=pl.lit(known.name))
            lines = lines.filter(~fits.scatter(fits.arg_true(), own["stamp"].is_not_null()))
    if lines.height:
        yield from w3c.requests_in(lines)


def masks_of(shapes: pl.Series) -> pl.Series:
    """Of shapes that match ANY_START. All but the method is a value."""
    method = shapes.str.extract(r'["\t](?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|CONNECT)[ \t]', 0)
    return method.str.strip_chars('" \t').fill_null("request") + f" {WILD}"


def _typed(written: pl.DataFrame) -> pl.DataFrame:
    """A dash is no value. A line whose bytes are not a number is not taken for a request."""

    def typed(key: str, kind: type) -> pl.Expr:
        value = pl.col(key) if key in written.columns else pl.lit(None, pl.String)
        if kind is str:
            return pl.when(value != "-", value != "").then(value).alias(key)
        number = value.cast(kind, strict=False)
        return pl.when(number >= 0, number.is_finite()).then(number).alias(key)

    stamp = typed("stamp", str)
    if written["stamp"].str.contains("/[A-Z]{2}|/[a-z]|[0-9][tz]").any():  # It is in another letter case.
        stamp = stamp.str.to_uppercase().str.replace_many({f"/{month.upper()}/": f"/{month}/" for month in _MONTHS})
    written = written.filter(typed("bytes", str).is_null() | typed("bytes", int).is_not_null())
    return written.select("row", stamp, *(typed(key, kind) for key, kind in REQUEST_KEYS.items()))
