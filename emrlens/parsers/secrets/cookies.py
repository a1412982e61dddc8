"""Cookies without the word "Cookie" before them, as in the column that CloudFront and IIS have for them.

A name such as `sessionid` is also that of the harmless ids of Hive, Tez, Livy and ZooKeeper. So it counts only in a row
of an access log, while a name that only a web framework uses counts anywhere.
"""

import re
from collections.abc import Iterator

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
_HINT = rf"(?i-u:(?:{_OF_FRAMEWORKS})[a-z0_.-]*=|(?:{_OF_LOGINS})=|\(cookie\))"
_HAS_HINT = re.compile(_HINT.replace("(?i-u:", "(?i:"))
# IIS writes the space after a semicolon as +, and CloudFront as %20 or %2520.
_SPACE = r"(?:[ +]|%0{2,4})"
_COOKIE = re.compile(
    rf"(?:(?P<joint>;{_SPACE})|(?<![^\s,;|{QUOTES}])|(?<=\\t))(?P<name>[\w.$-]{{1,100}}+)="
    rf"(?:{QUOTE}(?=\w))?(?P<value>[^\s,;|\\{QUOTES}]*+)(?=(?P<more>;{_SPACE})?)"
)
_KEY_OF_COLUMN = re.compile(rf"(?i:\(cookie\)){QUOTE}? ?[:=] ?")
_CELL_BREAK = re.compile(rf"\\++t|[\s,;|\\{QUOTES}]")
_LEVEL = re.compile(
    r"\b(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|FATAL)\b|[\[=\"](?:debug|info|warn(?:ing)?|error)[\]\" ]"
)
# A row has at least two of these cells: a path, a method, a status and an address. Or it starts as W3C's do.
_TELLING_CELLS = tuple(
    map(re.compile, ("/.*", "GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS", "000", r"0{1,3}(?:\.0{1,3}){3}"))
)
_STARTS_AS_A_ROW = re.compile(r"0000-00-00[\t,;|]00:00:00[\t,;|]|0000-00-00 00:00:00 0{1,3}(?:\.0{1,3}){3} ")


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
    if _LEVEL.search(line, 0, min(first_login, REACH)):
        return False
    cells = _CELL_BREAK.split(line)
    return bool(_STARTS_AS_A_ROW.match(line)) or sum(any(map(it.fullmatch, cells)) for it in _TELLING_CELLS) > 1


FINDER = Finder(_HINT, find)
