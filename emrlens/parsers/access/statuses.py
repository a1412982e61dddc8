"""Which is the status when three numbers follow a request.

A log can have a duration or a length before the status, or after the bytes. Only the values tell which it is.
"""

from http import HTTPStatus

import polars as pl

_USUAL = (200, 201, 202, 204, 206, 301, 302, 303, 304, 307, 308, 400, 401, 403, 404, 405, 429, 499, 500, 502, 503, 504)
# nginx, load balancers and CDNs have these of their own.
_UNOFFICIAL = (0, 9, 444, 460, 463, 464, *range(494, 500), *range(520, 531), 561, 598, 599)
_KNOWN = ["0", *(f"{status:03}" for status in (*map(int, HTTPStatus), *_UNOFFICIAL))]


def status_steps() -> tuple[dict[str, pl.Expr], ...]:
    """Puts `status` and `bytes` right where a `third` number follows them. A line in doubt loses its `stamp`."""
    status, size, third, is_shifted = pl.col("status"), pl.col("bytes"), pl.col("third"), pl.col("is_shifted")
    first, second = (pl.when(third.is_not_null()).then(number) for number in (status, size))
    is_status = first.is_in(_KNOWN) | (first == "-")
    could_be_either = is_status & second.is_in([str(usual) for usual in _USUAL])
    return (
        {"is_shifted": ~is_status & second.is_in(_KNOWN), "is_doubtful": could_be_either | ~is_status},
        {
            "stamp": pl.when(third.is_null() | is_shifted | ~pl.col("is_doubtful")).then("stamp"),
            "status": pl.when(is_shifted).then(size).otherwise(status),
            "bytes": pl.when(is_shifted).then(third).otherwise(size),
        },
    )
