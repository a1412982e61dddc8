"""W3C extended logs, whose `#Fields` line names their columns, and CloudFront's plain logs, which lack it."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import MAXYEAR, MINYEAR, UTC, datetime, timedelta
from urllib.parse import unquote

import polars as pl

from emrlens.events import RTMP
from emrlens.shapes import ShapedTexts

_DELIMITERS = "\t,;| "  # A log's is the first of these that parts most of its columns.
_DELIMITER = f"[{_DELIMITERS}]"
_STANDARD_START = r"[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9:]{8} [A-Z0-9-]+ [0-9]+ [0-9a-fA-F.:]+ [A-Z]+ "
_STANDARD_COLUMNS = (
    "date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) cs(User-Agent)"
    " cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id x-host-header cs-protocol cs-bytes time-taken"
)
# The columns that CloudFront writes unless others are chosen, by how a line starts. The last are its real-time logs'.
_DEFAULT_COLUMNS = {
    "^" + start.replace(" ", _DELIMITER): columns
    for start, columns in {
        _STANDARD_START: _STANDARD_COLUMNS,
        f"[0-9]{{10,13}} {_STANDARD_START}": f"timestamp {_STANDARD_COLUMNS}",
        f"E[A-Z0-9]+ {_STANDARD_START}": f"DistributionId {_STANDARD_COLUMNS}",
        f"[0-9]{{10,13}} E[A-Z0-9]+ {_STANDARD_START}": f"timestamp DistributionId {_STANDARD_COLUMNS}",
        r"[0-9]{10}\.[0-9]{3} [0-9a-fA-F.:]+ [0-9]+\.[0-9]+ [0-9]{3} [0-9]+ [A-Z]+ https? ": (
            "timestamp c-ip time-to-first-byte sc-status sc-bytes cs-method cs-protocol cs-host cs-uri-stem cs-bytes"
            " x-edge-location x-edge-request-id x-host-header time-taken cs-protocol-version c-ip-version"
            " cs-user-agent cs-referer cs-cookie cs-uri-query"
        ),
    }.items()
}
CLOUDFRONT_START = "|".join(_DEFAULT_COLUMNS)
SAMPLE = (
    "#Version: 1.0\n#Fields: time date sc-bytes c-ip cs-method x-edge-location x-host-header cs-uri-stem cs-uri-query"
    " sc-status cs(Referer) cs(User-Agent) time-taken\n04:00:07\t2025-03-01\t5120\t203.0.113.9\tGET\tFRA2"
    "\tcdn.example.com\t/acme/logo.png\tv=2\t200\thttps://shop.example.org/cart\tcurl/8.5%2520(x)\t0.250"
)
# A line can also name the columns without `#Fields:`.
BARE_NAMES = rf"(?:[A-Za-z()-]+{_DELIMITER})*sc-bytes(?:{_DELIMITER}[A-Za-z()-]+)+(?:\n|$)"
_DIRECTIVE = rf"^(?:(?i:#Fields):|{BARE_NAMES})"
_DATE_DIRECTIVE = r"^(?i:#(?:Start-)?Date):"
_DATE_FORMATS = ("%Y-%m-%d %H:%M:%S", "%d-%b-%Y %H:%M:%S", "%Y-%m-%d", "%d-%b-%Y")
_WRITTEN_WITHIN = timedelta(minutes=10)  # The `#Date` line can be so much later than the first requests under it.
# The first that has a value counts.
_NAMES = {
    "client": ("c-ip",),
    "site": ("x-host-header", "cs(host)", "cs-host", "s-sitename"),
    "method": ("cs-method",),
    "stem": ("cs-uri-stem", "cs-uri", "cs-uri-path"),
    "query": ("cs-uri-query",),
    "status": ("sc-status",),
    "bytes": ("sc-bytes", "bytes"),
    "agent": ("cs(user-agent)", "cs-user-agent", "c-user-agent"),
    "referrer": ("cs(referer)", "cs(referrer)", "cs-referer", "c-referrer"),
    "took": ("time-taken",),
    "date": ("date",),
    "time": ("time",),
    "timestamp": ("timestamp", "timestamp(ms)"),
}
KNOWN_NAMES = {name for names in _NAMES.values() for name in names}
_OF_IIS = {"sc-win32-status", "sc-substatus", "s-sitename", "s-port"}
_TEXT = pl.col("text")


def columns_in_force(texts: ShapedTexts, logs: pl.Series, at_start: pl.Series) -> pl.Series | None:
    """For each row, the last `#Fields` line of its log. `at_start` has each log's from before these rows.

    If it names no column with a date, the last `#Date` line follows it on a second line.
    """
    rows = texts.rows_where(texts.shapes.str.contains(f"{_DIRECTIVE}|{_DATE_DIRECTIVE}"))
    if rows.is_empty() and at_start.is_null().all():
        return None
    lines = pl.Series(_with_dates(texts.restore(rows), logs.gather(rows), at_start), dtype=pl.String)
    rows, lines = rows.filter(lines.is_not_null()), lines.drop_nulls()
    if rows.is_empty() and at_start.is_null().all():
        return None
    known = pl.Enum(pl.concat([lines, at_start.drop_nulls()]).unique())
    number = pl.repeat(None, len(logs), dtype=pl.UInt32, eager=True)
    number.scatter(rows, pl.int_range(len(rows), dtype=pl.UInt32, eager=True))
    stated = pl.DataFrame({"log": logs, "columns": lines.cast(known).gather(number)})
    return stated.select(pl.col("columns").forward_fill().over("log").fill_null(at_start.cast(known).gather(logs)))[
        :, 0
    ]


def _with_dates(directives: pl.Series, logs: pl.Series, at_start: pl.Series) -> list[str | None]:
    """What is in force after each of these lines. The `#Date` line can come before the names or after them."""
    known: dict[int, tuple[str, str]] = {}
    in_force: list[str | None] = []
    for log, line in zip(logs, directives.str.replace(r"(?s)\n.*", ""), strict=True):
        fields, date = known.get(log) or (at_start[log] or "").partition("\n")[::2]
        fields, date = known[log] = (fields, line) if re.match(_DATE_DIRECTIVE, line) else (line, date)
        needs_date = fields and date and {"date", *_NAMES["timestamp"]}.isdisjoint(_names_in(fields))
        in_force.append(f"{fields}\n{date}" if needs_date else fields or None)
    return in_force


def _names_in(fields: str) -> list[str]:
    return re.sub(r"^#fields:|[^!-~\s]", "", re.sub(_DELIMITER, " ", fields).lower()).split()


def _moment_in(directive: str) -> datetime | None:
    written = " ".join(directive.partition(":")[2].split()[:2]).partition(".")[0]
    for form in _DATE_FORMATS:
        with suppress(ValueError):
            moment = datetime.strptime(written, form).replace(tzinfo=UTC)
            return moment if MINYEAR < moment.year < MAXYEAR else None
    return None


def _dated(requests: pl.DataFrame, begun: datetime) -> pl.DataFrame:
    """A time of day that is earlier than the log's start is one of the next day."""
    time, earliest = pl.col("time"), max(begun - _WRITTEN_WITHIN, begun.replace(hour=0, minute=0, second=0))
    same_day, next_day = (pl.lit(f"{day:%Y-%m-%d}T") for day in (begun, begun + timedelta(days=1)))
    day = pl.when(time < f"{earliest:%H:%M}").then(next_day).otherwise(same_day)
    return requests.with_columns(stamp=day + time.fill_null(f"{begun:%H:%M:%S}") + "Z")


def requests_in(lines: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Reads each `row` and `text`, by the `columns` in force or else by CloudFront's defaults."""
    lines = lines.filter(~_TEXT.str.contains(f"^#|{_DIRECTIVE}")).with_columns(
        _TEXT.str.split_exact("\n", 0).struct[0].alias("text"), pl.col("columns").cast(pl.String)
    )
    unnamed = pl.when(pl.col("columns").is_null()).then(_TEXT)
    defaults = (pl.when(unnamed.str.contains(start)).then(pl.lit(names)) for start, names in _DEFAULT_COLUMNS.items())
    lines = lines.with_columns(columns=pl.coalesce("columns", *defaults)).drop_nulls("columns")
    for (columns,), alike in lines.partition_by("columns", as_dict=True).items():
        fields, _, date = str(columns).partition("\n")
        names, begun = _names_in(fields), _moment_in(date) if date else None
        if any(name in names for name in (*_NAMES["stem"], "sc-bytes", "sc-status")):
            for requests in _split(alike, names, may_have_more=columns in _DEFAULT_COLUMNS.values()):
                yield _dated(requests, begun) if begun else requests


def _split(lines: pl.DataFrame, names: list[str], *, may_have_more: bool) -> Iterator[pl.DataFrame]:
    def value_of(name: str) -> list[pl.Expr]:
        return [pl.col("values").list.get(names.index(name), null_on_oob=True)] if name in names else []

    is_cloudfront = any(name.startswith(("x-edge-", "x-host-header", "distributionid")) for name in names)
    kind = RTMP if "x-cf-status" in names else "cloudfront" if is_cloudfront else "w3c"
    # A line that was cut short is read if it has its bytes and most of its columns.
    fewest = 1 + max([len(names) // 2, *(names.index(name) for name in _NAMES["bytes"] if name in names)])
    count = pl.col("values").list.len()
    for delimiter in _DELIMITERS:
        if lines.is_empty():
            return
        lines = lines.with_columns(values=_values(delimiter))
        fits = count >= fewest
        if delimiter in ",;|":  # A value can hold one of these, and then the columns after it are out of place.
            results = (value.str.contains("^[A-Za-z]+$").fill_null(True) for value in value_of("x-edge-result-type"))
            fits = pl.all_horizontal(fits, *results, may_have_more or count <= len(names))
        if (own := lines.filter(fits)).height:
            yield read_columns(own, value_of, kind, is_iis=not _OF_IIS.isdisjoint(names))
            lines = lines.filter(~fits)


def _values(delimiter: str) -> pl.Expr:
    if delimiter == "\t":
        return _TEXT.str.split("\t")
    if delimiter == " ":
        value = _TEXT.str.extract_all(r'"(?:[^"]|"")*"|[^ ]+')
        return value.list.eval(pl.element().str.strip_chars('"'))
    # No value starts with an encoded space, so a delimiter before one is a part of a user agent.
    value = (_TEXT + delimiter).str.extract_all(
        rf'(?:"(?:[^"]|"")*"|(?:[{delimiter}]%(?:25)?20|[^{delimiter}])*)[{delimiter}]'
    )
    return value.list.eval(pl.element().str.strip_suffix(delimiter).str.strip_chars('"'))


def read_columns(
    lines: pl.DataFrame, value_of: Callable[[str], list[pl.Expr]], kind: str, *, is_iis: bool = False
) -> pl.DataFrame:
    """Makes requests of W3C columns. `value_of` gives the column with a name in lower case, if there is one."""

    def column(known: tuple[str, ...]) -> pl.Expr:
        found = (value for name in known for value in value_of(name))
        return pl.coalesce(*(pl.when(value != "-").then(value) for value in found), pl.lit(None, pl.String))

    found = lines.select("row", **{key: column(known) for key, known in _NAMES.items()})
    stem, date = pl.col("stem"), pl.col("date")
    lacks_query = pl.col("query").is_not_null() & ~stem.str.contains("?", literal=True)
    return found.filter(~pl.col("status").str.contains("[^0-9]").fill_null(False)).with_columns(
        access_log=pl.lit(kind),
        stamp=pl.coalesce(date + "T" + pl.col("time") + "Z", "timestamp", date + "T00:00:00Z"),
        url=pl.when(lacks_query).then(stem + "?" + pl.col("query")).otherwise(stem),
        agent=pl.col("agent").map_batches(lambda agents: _decoded(agents, is_iis=is_iis), pl.String),
        took=pl.col("took").cast(pl.Float64, strict=False) / (1000 if is_iis else 1),
    )


def _decoded(agents: pl.Series, *, is_iis: bool) -> pl.Series:
    """IIS writes a space as +. CloudFront writes it as %20, or as %2520."""
    distinct = agents.drop_nulls().unique()
    plain = [agent.replace("+", " ") if is_iis else unquote(unquote(agent)) for agent in distinct]
    return agents.replace(distinct, pl.Series(plain, dtype=pl.String))
