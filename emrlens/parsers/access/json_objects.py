"""Access logs with a JSON object on each line, from CloudFront, nginx, Apache, Envoy, Caddy and Traefik."""

from collections.abc import Iterator

import polars as pl

from emrlens.parsers.access import w3c
from emrlens.parsers.access.parts import request_steps
from emrlens.parsers.layouts.json_lines import IS_HISTORY

SAMPLE = (
    '{"time_iso8601": "2025-03-01T05:00:07+01:00", "remote_addr": "203.0.113.9", "host": "cdn.example.com", "request":'
    ' "GET /acme/logo.png?v=2 HTTP/1.1", "status": 200, "body_bytes_sent": "5120", "request_time": 0.25,'
    ' "http_referer": "https://shop.example.org/cart", "http_user_agent": "curl/8.5 (x)"}'
)
_SERVERS_BYTES = "body_bytes_sent bytes_sent bytesSent DownstreamContentSize"
_ANYONES_BYTES = "bytes size response_size response_bytes responseSize bytes_out bytesOut bytes_written"
# The first key that has a value counts. A slash leads into an object or a list.
_KEYS = {
    "stamp": "time_iso8601 time_local StartUTC start_time @timestamp timestamp time ts msec",
    "client": "remote_addr client_ip clientip remote_ip remoteIP ClientHost downstream_remote_address"
    " request/client_ip request/remote_ip",
    "peer": "client ip",
    "message": "msg message",
    "site": "host http_host server_name vhost authority RequestHost request/host",
    "verb": "request_method method RequestMethod request/method",
    "path": "request_uri RequestPath request/uri",
    "request": "request",
    "stem": "uri url path",
    "status": "status status_code statusCode response_code DownstreamStatus",
    "sent": _SERVERS_BYTES,
    "size": _ANYONES_BYTES,
    "agent": "http_user_agent user_agent userAgent agent request_User-Agent request/headers/User-Agent/0",
    "referrer": "http_referer http_referrer referer referrer request_Referer request/headers/Referer/0",
    "took": "request_time",
}
_IS_OBJECT = r'^[ \t]*\{[ \t]*"'
_OF_CLOUDFRONT = r'"(?i-u:sc[-_]bytes)"[ \t]*:'
_TEXT = pl.col("text")


def _has_key(names: str) -> str:
    return rf'"(?:{"|".join(names.split())})"[ \t]*:'


def may_be_requests(shapes: pl.Series) -> pl.Series:
    """Marks the objects that have keys for a status and for bytes."""
    if not (is_object := shapes.str.contains(_IS_OBJECT)).any():
        return is_object
    has = pl.when(is_object & ~shapes.str.contains(IS_HISTORY)).then(shapes).str.contains
    is_likely = has(_OF_CLOUDFRONT) | (
        has(_has_key(_KEYS["status"])) & has(_has_key(f"{_SERVERS_BYTES} {_ANYONES_BYTES}"))
    )
    return pl.select(is_likely.fill_null(False)).to_series()


def requests_in(lines: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Reads each `row` and `text` that `may_be_requests` marked."""
    lines = lines.with_columns(_TEXT.str.split_exact("\n", 0).struct[0].alias("text"))
    is_cloudfront = lines["text"].str.contains(_OF_CLOUDFRONT)
    if is_cloudfront.any():
        yield _of_cloudfront(lines.filter(is_cloudfront))
    if not is_cloudfront.all():
        yield _of_servers(lines.filter(~is_cloudfront))


def _of_cloudfront(lines: pl.DataFrame) -> pl.DataFrame:
    """Its keys are the names of its W3C columns."""
    written = lines["text"].str.extract_all(r'"[A-Za-z_()-]+"[ \t]*:').explode(empty_as_null=False).unique()
    names = {key: key.lower().replace("_", "-") for key in written.str.strip_chars('": \t')}
    lines = lines.select("row", **{f"key {key}": _value(key) for key, name in names.items() if name in w3c.KNOWN_NAMES})

    def value_of(wanted: str) -> list[pl.Expr]:
        return [pl.col(f"key {key}") for key, name in names.items() if name == wanted]

    return w3c.read_columns(lines, value_of, "cloudfront").drop_nulls("bytes")


def _of_servers(lines: pl.DataFrame) -> pl.DataFrame:
    # Each value takes a parse of the line, so only those keys are read that some line has.
    paths = {path for names in _KEYS.values() for path in names.split()}
    values = lines.select("row", **{path: _value(path) for path in paths if _is_present(path, lines["text"])})

    def first_of(names: str) -> pl.Expr:
        columns = (pl.col(path) for path in names.split() if path in values.columns)
        texts = (pl.when(~value.is_in(["", "-"]) & ~value.str.starts_with("{")).then(value) for value in columns)
        return pl.coalesce(*texts, pl.lit(None, pl.String))

    found = values.select("row", **{key: first_of(names) for key, names in _KEYS.items()})
    # A program's `client` can be the name of a library, so only an address or a host's name counts.
    peer = pl.when(pl.col("peer").str.contains("[.:]|^localhost$")).then("peer")
    found = found.filter(pl.col("message").is_null() | _is_served(peer)).with_columns(
        client=pl.coalesce("client", peer)
    )
    # Any program may log a size and a status, but only a server has a client too.
    size = pl.when(pl.col("client").is_not_null()).then("size")
    request = pl.col("request")
    whole_request = pl.when(request.str.contains(" ", literal=True)).then(request)
    target = pl.concat_str(pl.col("verb").fill_null("-"), pl.coalesce("path", request, "stem"), separator=" ")
    for step in request_steps(pl.coalesce(whole_request, target)):
        found = found.with_columns(**step)
    return found.with_columns(
        access_log=pl.lit("json"),
        bytes=pl.coalesce("sent", size),
        site=pl.coalesce("site", "url_site").str.replace(":[0-9]+$", ""),
        client=pl.col("client").str.replace(r"^([0-9.]+):[0-9]+$", "$1"),
    ).filter(pl.col("bytes").is_not_null(), pl.col("url").is_not_null(), pl.col("status").str.contains("^[0-9]{1,3}$"))


def _is_served(peer: pl.Expr) -> pl.Expr:
    """Whether a record with a message tells of a request that its program answered, and not of one that it made."""
    has_client = pl.col("client").is_not_null() | (peer.is_not_null() & pl.col("verb").is_not_null())
    is_local = pl.col("stem").str.starts_with("/") | pl.col("agent").is_not_null()
    has_servers_target = pl.col("path").is_not_null() | pl.col("request").str.contains("^(?:[A-Z]+ )?/")
    return has_servers_target | (has_client & is_local)


def _is_present(path: str, texts: pl.Series) -> bool:
    return all(texts.str.contains(f'"{key}"', literal=True).any() for key in path.split("/") if not key.isdigit())


def _value(path: str) -> pl.Expr:
    return _TEXT.str.json_path_match(
        "$" + "".join(f"[{key}]" if key.isdigit() else f"['{key}']" for key in path.split("/"))
    )
