"""What the formats of access logs are made of."""

from typing import NamedTuple

import polars as pl

QUOTED = r'(?:[^"\\\n]|\\.)*'
WORD = r"[^ \n]+"
ADDRESS = r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}|[0-9a-fA-F:]*::[0-9a-fA-F:.]*|(?:[0-9a-fA-F]{1,4}:){7}[0-9a-fA-F]{1,4}"
BRACKETED_TIME = r"\[[0-9]{1,2}/[A-Z][a-z][a-z]/[0-9]{4}:[^\]\n]*\]"


class Format(NamedTuple):
    name: str
    start: str  # tells it from other logs, and treats all digits alike
    parts: pl.Expr  # of a `text`: a struct
    steps: tuple[dict[str, pl.Expr], ...]  # that make `stamp` and request keys of the parts
    sample: str  # 203.0.113.9 got 5120 bytes of /acme/logo.png?v=2 at 04:00:07 UTC on 1 March 2025


def groups(regex: str) -> pl.Expr:
    return pl.col("text").str.extract_groups(regex)


def unescaped(name: str) -> pl.Expr:
    return pl.col(name).str.replace_all(r"\"", '"', literal=True)


def request_steps(request: pl.Expr) -> tuple[dict[str, pl.Expr], ...]:
    """method, url and url_site, from a request such as GET /a HTTP/1.1. Only a proxy's names the site."""
    words, target, unusual = pl.col("words").struct, pl.col("target"), pl.col("unusual")
    url = unusual.str.replace(r" HTTPS?/[0-9.]+$| - *$", "").str.replace(r"^https?://[^/?]*", "").replace("", "/")
    return (
        {"words": request.str.splitn(" ", 2)},
        {"target": words[1].str.strip_suffix(" HTTP/1.1")},
        # A regex takes long, and most requests need none.
        {"unusual": pl.when(target.str.contains(" ", literal=True) | ~target.str.starts_with("/")).then(target)},
        {
            "method": pl.when(target.is_not_null()).then(words[0]),
            "url": pl.coalesce(url, target),
            "url_site": unusual.str.extract(r"^https?://(\[[^\]]*\]|[^/?: ]+)"),
        },
    )
