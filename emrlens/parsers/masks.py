"""A message without the parts that vary from one occurrence to the next.

It treats all digits alike, so a shape can be masked in place of each of its texts.
"""

import polars as pl
from xxhash import xxh3_64_hexdigest

from emrlens.columns import distinct, on_all_cores, only_with
from emrlens.events import COLOUR_CODE

WILD = "<*>"
LONGEST_MASKED = 2000  # characters of a message's first line; the rest tells no two messages apart
_TEXT = pl.col("text")
_EDGE, _NO_EDGE = r"(?-u:\b)", r"(?-u:\B)"
_IN_WORD = "[A-Za-z0-9_.@+/-]"
_IN_PATH = r"""[^ ,;|)'"\]]"""
_DAY, _MONTH = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)", "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_DOMAINS = r"com|net|org|edu|gov|info|internal|local|localdomain|[a-z0-9-]+\.[a-z]{2}"
_VARIABLES = (
    rf"(?:{_EDGE}[A-Za-z][A-Za-z0-9+.-]*(?::[a-z0-9]+)?:|{_NO_EDGE}\.*)/{_IN_PATH}+",  # URLs and paths
    rf"{_EDGE}[A-Za-z]:\\{_IN_PATH}*",
    rf"{_EDGE}(?:{_DAY},? )?(?:[0-9]+ )?{_MONTH} [0-9]+",
    rf"{_EDGE}(?:[js]-[0-9A-Z]{{8,}}|[0-9a-f]{{8,}}|[0-9a-fA-F]{{2}}(?::[0-9a-fA-F]{{2}}){{3,}}){_EDGE}",
    r"Request ID: [^ ;,)]+",
    # Any word with a number in it, except for a single digit between letters, as in Py4J or s3a.
    rf"(?:{_NO_EDGE}-)?{_EDGE}(?:[A-Za-z_]{_IN_WORD}*?)?(?:{_EDGE}[0-9]|_[0-9]|[0-9][A-Za-z]*[0-9]|[0-9]{_EDGE})"
    rf"(?:{_IN_WORD}*[A-Za-z0-9])?",
)
_ADDRESS = rf"{_EDGE}(?:[a-z0-9_.+-]+@)?(?:[a-z0-9-]+\.)+(?:{_DOMAINS})([^A-Za-z0-9_.]|\.? |\.?$)"
_UNIT = rf"(?: (?:[KMGT]i?B|kB|B){_EDGE})?"
_VALUE = rf"<\*>{_UNIT}"
_IN_BRACKETS = rf"[(\[{{](?:{_VALUE}[^A-Za-z()\[\]{{}}]*)*[)\]}}]"
_RUN = rf"{_VALUE}(?:[^A-Za-z]*?(?:{_IN_BRACKETS}|{_VALUE}))*"
# What is left of a header that no layout knows, or that a line has from the log that it was copied from.
_LEVEL = r"(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|SEVERE|FATAL)"
_HEADER = rf"^(?:[^ ]+ ){{0,8}}?[^ ]*[0-9]{{2}}[:.][0-9]{{2}}[:.][0-9]{{2}}[^ ]*(?: [^ ]+){{0,6}}? \[?{_LEVEL}\]?:? "


def mask(message: pl.Expr) -> pl.Expr:
    return _finished(_without_values(_first_line(message)))


def masks_of(shapes: pl.Series) -> pl.Series:
    """Of messages' shapes. Each step leaves many of them alike, and the next is taken once for those."""
    lines, numbers = distinct(shapes.to_frame("text").select(text=_first_line(_TEXT)).to_series())
    masked, of_lines = distinct(on_all_cores(lines, _without_values(_TEXT)))
    return masked.to_frame().select(mask=_finished(_TEXT)).to_series()[of_lines[numbers]]


def _first_line(message: pl.Expr) -> pl.Expr:
    return message.str.head(LONGEST_MASKED).str.split_exact("\n", 0).struct[0]


def _without_values(line: pl.Expr) -> pl.Expr:
    plain = line.str.replace_all(f"{COLOUR_CODE}+", "").str.replace_all(r"(?:  | \t|\t)[ \t]*", " ")
    headless = pl.coalesce(only_with(_LEVEL, plain).str.replace(_HEADER, ""), plain)
    return headless.str.replace_all("|".join(_VARIABLES), WILD)


def _finished(masked: pl.Expr) -> pl.Expr:
    return masked.str.replace_all(_ADDRESS, f"{WILD}$1").str.replace_all(_RUN, WILD).str.strip_chars()


def short_ids(keys: pl.Series) -> pl.Series:
    """An id for each key that is the same on every machine and in every version, which polars' own hash is not."""
    once, numbers = distinct(keys)
    return pl.Series(keys.name, [xxh3_64_hexdigest(key.encode())[:12] for key in once.to_list()], pl.String)[numbers]
