"""Cookies without the word "Cookie" before them, as in the column that CloudFront and IIS have for them.

A name such as `sessionid` is also that of the harmless ids of Hive, Tez, Livy and ZooKeeper. So it counts only in a row
of an access log, while a name that only a web framework uses counts anywhere.
"""

import re
from collections.abc import Iterator

import polars as pl

from emrlens.parsers.secrets.headers import in_cookies
from emrlens.parsers.secrets.parts import QUOTE, QUOTES, REACH, Finder, Look, Secret, each_line
from emrlens.parsers.secrets.values import secret_in

# These start a name, and the next end one.
_OF_FRAMEWORKS = (
    r"asp\.net_sessionid|\.aspxauth|\.aspxroles|aspsessionid|\.aspnet(?:core)?\.|fedauth|jsessionid|phpsessid"
    r"|connect\.sid|laravel_session|wordpress_(?:logged_in|sec)|remember_web|s?sess[0a-f]{8}"
)
_OF_LOGINS = r"sess(?:ion)?(?:[_.-]?(?:id|key))?|sid|auth|token|remember[_-]?me"
_FRAMEWORKS_NAME = re.compile(rf"(?i:{_OF_FRAMEWORKS})")
# ProcessId and classid end in the same letters as SID and user_sid.
_LOGINS_NAME = re.compile(rf"(?i:{_OF_LOGINS})$(?<![a-z]s[Ii][Dd])")
_CLEAR_HINT = rf"(?i-u:(?:{_OF_FRAMEWORKS})[a-z0_.-]*=|\(cookie\))"
_HINT = f"{_CLEAR_HINT}|(?i-u:{_OF_LOGINS})="
_HAS_HINT = re.compile(_HINT.replace("(?i-u:", "(?i:"))
# IIS writes the space after a semicolon as +, and CloudFront as %20 or %2520.
_SPACE = r"(?:[ +]|%0{2,4})"
_COOKIE = re.compile(
    rf"(?:(?P<joint>;{_SPACE})|(?<![^\s,;|{QUOTES}])|(?<=\\t))(?P<name>[\w.$-]{{1,100}}+)="
    rf"(?:{QUOTE}(?=\w))?(?P<value>[^\s,;|\\{QUOTES}]*+)(?=(?P<more>;{_SPACE})?)"
)
_KEY_OF_COLUMN = re.compile(rf"(?i:\(cookie\)){QUOTE}? ?[:=] ?")
_CELL_BREAK = rf"[\s,;|\\{QUOTES}]"
_LEVELS = "(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|FATAL)"
_LEVEL = re.compile(rf"""(?<![^\s\[|"]){_LEVELS}\b|[\["](?i:{_LEVELS})[\]"]""")
_IS_PROGRAMS_LINE = rf"^[0 :,./TZ+\[\]-]*[ \[]{_LEVELS}[ \]][^\n\\%]*$"
# A row starts as W3C's do, or has two of these cells: a path, a method, a status and an address.
_ADDRESS = r"0{1,3}(?:\.0{1,3}){3}"
_STARTS_AS_A_ROW = rf"^0000-00-00(?:[\t,;|]00:00:00[\t,;|]| 00:00:00 {_ADDRESS} )"
_TELLING_CELLS = tuple(
    rf"(?:^|{_CELL_BREAK}|\\t){cell}"
    for cell in ("/", *(f"(?:{it})(?:$|{_CELL_BREAK})" for it in ("GET|HEAD|POST|PUT|PATCH|DELETE", "000", _ADDRESS)))
)


def may_have_cookie(shapes: pl.Series) -> pl.Series:
    """Of shapes with the hint. Some programs log the id of a session on every line, and Python need not read those."""
    has = pl.col("shape").str.contains
    has_cells = pl.sum_horizontal(map(has, _TELLING_CELLS)) > 1
    may_be_row = (has_cells | has(_STARTS_AS_A_ROW.removeprefix("^"))) & ~has(_IS_PROGRAMS_LINE)
    return shapes.to_frame("shape").select(has(_CLEAR_HINT) | may_be_row).to_series()


def find(view: str, is_cut: bool) -> Iterator[Secret]:
    passed = 0
    for key in _KEY_OF_COLUMN.finditer(view):
        for secret in in_cookies(view, key.end(), Look.MIXED) if key.end() >= passed else ():
            passed = secret.end
            yield secret
    for start, end in each_line(view, 0, len(view)) if _HAS_HINT.search(view) else ():
        if _HAS_HINT.search(view, start, end):
            yield from _in_line(view, start, end)


def _in_line(view: str, start: int, end: int) -> Iterator[Secret]:
    """In a row with a login's cookie, the others of the list are treated as they are in the header."""
    cookies = list(_COOKIE.finditer(view, start, end))
    logins = [it for it in cookies if _FRAMEWORKS_NAME.match(it["name"]) or _LOGINS_NAME.search(it["name"])]
    if not logins:
        return
    is_row = _is_row(view[start:end], logins[0].start() - start)
    for cookie in logins:
        if is_row:
            # The column of the query has names like these too, and what follows its & is another parameter.
            length = len(re.split(r"&(?=[\w.-]+=)", cookie["value"], maxsplit=1)[0])
            yield from secret_in(view, cookie.start("value"), cookie.start("value") + length, Look.ANY)
        elif _FRAMEWORKS_NAME.match(cookie["name"]):
            yield from secret_in(view, *cookie.span("value"), Look.COMPLEX)
    for cookie in cookies if is_row else ():
        if cookie["joint"] or cookie["more"]:
            yield from secret_in(view, *cookie.span("value"), Look.COMPLEX)


def _is_row(line: str, first_login: int) -> bool:
    if re.match(_STARTS_AS_A_ROW, line):
        return True
    has_level = _LEVEL.search(line, 0, min(first_login, REACH))
    return not has_level and sum(bool(re.search(cell, line)) for cell in _TELLING_CELLS) > 1


FINDER = Finder(_HINT, find)
