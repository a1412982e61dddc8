"""What people make of the common format: more or fewer fields, ISO times, quoted numbers, or the time first.

A line must start with its client, or with a time and then its client's address. HTTP libraries log the requests that
they send in much the same words, and those are not to be billed.
"""

import re

import polars as pl

from emrlens.parsers.access.parts import ADDRESS, QUOTED, Format, groups, request_steps, unescaped
from emrlens.parsers.access.statuses import status_steps

_GAP = r"[ \t]+"
_NAME = r"(?:[A-Za-z0-9_-]+\.)+[A-Za-z][A-Za-z0-9-]*|localhost"
_PORT = r"(?::[0-9]+)?"
_OTHER_FIELDS = rf'(?:(?:"[^"\n]*"|[^ \t\n"]+){_GAP})*?'
_TIME = (
    r'[\["]?(?P<stamp>(?:[0-9]{1,2}/[A-Za-z]{3}/[0-9]{4}[: ]|[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt ])[0-9:.,]+'
    r'(?: ?(?:[Zz]|UTC|[+-][0-9:]+))?)[\]"]?'
)
_SITE = rf'(?:"?(?P<site>{_NAME}){_PORT}"?{_GAP})?'
_REQUEST = rf'"(?P<request>[A-Za-z]+ {QUOTED}|-|)"{_GAP}'
# The status can stand before the request. Then nothing but the bytes may stand between the request and the referrer.
_OUTCOME = (
    rf'(?:{_REQUEST}"?(?P<status>[0-9]{{3}})"?{_GAP}"?(?P<bytes>[0-9]+|-)"?(?:{_GAP}|\n|$)'
    rf'(?:(?:(?P<third>[0-9]+|-)|"(?P<third_quoted>[0-9]+)")(?:{_GAP}|\n|$))?'
    rf'(?:"(?P<referrer>{QUOTED})"(?:{_GAP}"(?P<agent>{QUOTED})")?)?'
    rf'|(?P<status_first>[0-9]{{3}}){_GAP}"(?P<request_later>[A-Za-z]+ {QUOTED})"{_GAP}(?P<bytes_later>[0-9]+|-)'
    rf'(?:{_GAP}"(?P<referrer_later>{QUOTED})"(?:{_GAP}"(?P<agent_later>{QUOTED})")?|\n|$))'
)


def _variant(beginning: str, sample: str) -> Format:
    regex = rf"^[ \t]*{beginning}{_OTHER_FIELDS}{_OUTCOME}"
    return Format(
        "apache",
        re.sub(r"\(\?P<\w+>", "(?:", regex),
        groups(regex),
        (
            {key: pl.coalesce(key, f"{key}_later") for key in ("request", "bytes", "referrer", "agent")},
            *request_steps(unescaped("request")),
            {
                "status": pl.coalesce("status", "status_first"),
                "third": pl.coalesce("third", "third_quoted"),
                "site": pl.coalesce("site", "url_site"),
                "referrer": unescaped("referrer"),
                "agent": unescaped("agent"),
            },
            *status_steps(),
        ),
        sample,
    )


_END = '"https://shop.example.org/cart" "curl/8.5 (x)"'
CLIENT_FIRST = _variant(
    rf'{_SITE}"?(?P<client>{ADDRESS}|{_NAME}|unix:){_PORT}(?:,[^"\n]*"|[",])?{_GAP}{_OTHER_FIELDS}{_TIME}{_GAP}',
    f'cdn.example.com 203.0.113.9 - [2025-03-01T05:00:07+01:00] 407 "GET /acme/logo.png?v=2 HTTP/1.1" 200 5120 {_END}',
)
TIME_FIRST = _variant(
    rf'{_TIME}{_GAP}{_SITE}"?(?P<client>{ADDRESS}){_PORT}[",]?{_GAP}',
    f'[01/Mar/2025:04:00:07 +0000] cdn.example.com 203.0.113.9 200 "GET /acme/logo.png?v=2 HTTP/1.1" 5120 {_END}',
)
