"""A message without the parts that vary from one occurrence to the next."""

import polars as pl
from xxhash import xxh3_64_hexdigest

LONGEST_MASKED = 2000  # characters of a message's first line; the rest tells no two messages apart
_ID = "[A-Za-z0-9_.:@+/-]"
_VARIABLES = (
    r"""(?P<kept>^|[ \t=('"\[,])(?:[A-Za-z][A-Za-z0-9:+.-]*:)?/[^ \t,;)'"\]]+""",  # URLs and paths
    r"(?P<kept>Request ID: )[^ ;,)]+",
    r"(?P<kept>^|[^A-Za-z0-9])(?:[js]-[0-9A-Z]{8,}|[0-9a-f]{8,}(?-u:\b))",
    # Any word with a number in it, except for a single digit between letters, as in Py4J or s3a.
    rf"(?P<kept>^|[^A-Za-z0-9_])-?(?:[A-Za-z_]{_ID}*?)?(?:(?-u:\b)[0-9]|_[0-9]|[0-9][A-Za-z]*[0-9]|[0-9](?-u:\b))"
    rf"(?:{_ID}*[A-Za-z0-9])?",
)


def mask(message: pl.Expr) -> pl.Expr:
    masked = message.str.head(LONGEST_MASKED).str.replace(r"(?s)\n.*", "")
    for variable in _VARIABLES:
        masked = masked.str.replace_all(variable, "${kept}<*>")
    return masked.str.replace_all(r"<\*>(?:[^A-Za-z ]*<\*>)+", "<*>").str.strip_chars()


def short_ids(keys: pl.Series) -> pl.Series:
    """An id for each key that is the same on every machine and in every version, which polars' own hash is not."""
    distinct = keys.unique()
    ids = pl.Series([xxh3_64_hexdigest(key.encode())[:12] for key in distinct], dtype=pl.String)
    return keys.replace_strict(distinct, ids, return_dtype=pl.String)
