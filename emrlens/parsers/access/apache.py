"""The common and combined formats of Apache and nginx, also with the virtual host in front."""

import polars as pl

from emrlens.parsers.access.parts import BRACKETED_TIME, Format, request_steps
from emrlens.parsers.access.statuses import status_steps

# Splitting at quotes is several times faster than a regex. Escapes are out of the way meanwhile.
_ESCAPES = {
    "\n": '"',
    "\\\\": "\ufdd0",
    '\\"': "\ufdd1",
    ' "" [': " - [",
}  # Apache writes an empty user's name in quotes
_MEANT = {"\ufdd0": "\\\\", "\ufdd1": '"'}
_PARTS = ("start", "request", "outcome", "referrer", "gap", "agent", "rest")
_QUOTED = pl.col("text").str.replace_many(_ESCAPES).str.splitn('"', len(_PARTS))
_START, _OUTCOME, _WHO = (pl.col(name).struct for name in ("start", "outcome", "who"))
# Before the time stand the client, two names, and perhaps a site. A proxy can list several clients.
_HAS_SITE = _WHO[3].is_not_null() & ~_WHO[0].str.ends_with(",") & _WHO[1].str.contains("[.:]")
_AFTER_BYTES = pl.when(_OUTCOME[3] != "").then(_OUTCOME[3])
_IS_COMBINED = (_OUTCOME[3] == "") | (pl.col("is_shifted") & (pl.col("third") + " " == _AFTER_BYTES))

FORMAT = Format(
    "apache",
    rf'^[^ \n\[{{"]+(?: [^ \n\[]+){{2,8}} {BRACKETED_TIME} "',
    _QUOTED.struct.rename_fields(_PARTS),
    (
        *request_steps(pl.col("request").str.replace_many(_MEANT)),
        {
            "start": pl.col("start").str.splitn(" [", 2),
            "outcome": pl.when(pl.col("outcome").str.contains("^ [0-9-]+ (?:[0-9]+|-)(?: |$)"))
            .then("outcome")
            .str.splitn(" ", 4),
        },
        {"who": _START[0].str.splitn(" ", 4)},
        {"site": pl.when(_HAS_SITE).then(_WHO[0]).str.replace(":[0-9]+$", "")},
        {
            "stamp": pl.when(_OUTCOME[1].is_not_null()).then(_START[1].str.strip_suffix("] ")),
            "client": pl.when(pl.col("site").is_null()).then(_WHO[0]).otherwise(_WHO[1]).str.strip_suffix(","),
            "site": pl.coalesce("site", "url_site"),
            "status": _OUTCOME[1],
            "bytes": _OUTCOME[2],
            "third": _AFTER_BYTES.str.extract("^([0-9]+|-)(?: |$)"),
        },
        *status_steps(),
        {
            "referrer": pl.when(_IS_COMBINED).then(pl.col("referrer").str.replace_many(_MEANT)),
            "agent": pl.when(_IS_COMBINED, pl.col("gap") == " ").then(pl.col("agent").str.replace_many(_MEANT)),
        },
    ),
    'cdn.example.com:443 203.0.113.9 - - [01/Mar/2025:05:00:07 +0100] "GET /acme/logo.png?v=2 HTTP/1.1" 200 5120'
    ' "https://shop.example.org/cart" "curl/8.5 (x)"',
)
