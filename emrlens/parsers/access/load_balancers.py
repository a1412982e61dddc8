"""The load balancers of AWS. The classic one writes as the Application Load Balancer does, without the first word."""

import polars as pl

from emrlens.parsers.access.parts import QUOTED, WORD, Format, groups, request_steps, unescaped

_STAMP = r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+Z"
_SECONDS = r"-?[0-9.]+"
_PHASES = [pl.col(phase).cast(pl.Float64, strict=False) for phase in ("receiving", "waiting", "answering")]

FORMAT = Format(
    "alb",
    rf'^(?:(?:https?|h[0-9]|grpcs|wss?) )?{_STAMP}(?: {WORD}){{3}}(?: {_SECONDS}){{3}}(?: [0-9-]+){{4}} "',
    groups(
        rf"^(?:[a-z][a-z0-9]* )?(?P<stamp>{_STAMP}) {WORD} (?P<client>{WORD}) {WORD} (?P<receiving>{WORD})"
        rf" (?P<waiting>{WORD}) (?P<answering>{WORD}) (?P<status>{WORD}) {WORD} {WORD} (?P<bytes>{WORD})"
        rf' "(?P<request>{QUOTED})"(?: "(?P<agent>{QUOTED}))?'
    ),
    (
        *request_steps(unescaped("request")),
        {
            "client": pl.col("client").str.replace(":[0-9]+$", "").str.strip_chars("[]"),
            "agent": unescaped("agent"),
            # A phase that never ended is -1.
            "took": pl.when(pl.min_horizontal(_PHASES) >= 0).then(pl.sum_horizontal(_PHASES).round(6)),
            "site": pl.col("url_site"),
        },
    ),
    "h2 2025-03-01T04:00:07.000000Z app/edge/7c1d0a9b 203.0.113.9:50122 10.0.4.7:80 0.001 0.248 0.001 200 200 96 5120"
    ' "GET https://cdn.example.com:443/acme/logo.png?v=2 HTTP/2.0" "curl/8.5 (x)" TLS_AES_128_GCM_SHA256 TLSv1.3 -',
)

# Each line of the Network Load Balancer is a TLS connection. Its time is in UTC, and does not say so.
NETWORK = Format(
    "nlb",
    rf"^tls [0-9]\.[0-9] {_STAMP}? net/",
    groups(
        rf"^tls {WORD} (?P<stamp>[^ Z]+)Z? {WORD} {WORD} (?P<client>{WORD}) {WORD} (?P<took>{WORD}) {WORD} {WORD}"
        rf" (?P<bytes>{WORD})(?:(?: {WORD}){{6}} (?P<site>{WORD}))?"
    ),
    (
        {
            "stamp": pl.col("stamp") + "Z",
            "client": pl.col("client").str.replace(":[0-9]+$", "").str.strip_chars("[]"),
            "took": pl.col("took").cast(pl.Float64, strict=False) / 1000,
        },
    ),
    "tls 2.0 2025-03-01T04:00:07 net/edge/7c1d0a9b 5f0e2d4c 203.0.113.9:50122 10.0.4.7:443 250 2 96 5120 -"
    " arn:aws:acm:eu-west-1:111122223333:certificate/0a1b - ECDHE-RSA-AES128-GCM-SHA256 tlsv12 - cdn.example.com - - -",
)
