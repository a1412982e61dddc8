"""The abbreviations of time zones that can follow a time stamp, and their offsets from UTC."""

from datetime import UTC, datetime, timedelta
from functools import cache

# Each offset in hours, with the abbreviations that usually mean it. The time zone database and Java write these.
_NAMES_BY_OFFSET = {
    -11: "SST",
    -10: "HST",
    -9: "AKST HDT",
    -8: "AKDT PST",
    -7: "MST PDT",
    -6: "CST MDT",
    -5: "CDT COT EST PET",
    -4: "AST CLT EDT",
    -3.5: "NST",
    -3: "ADT ART BRT CLST",
    -2.5: "NDT",
    0: "WET",
    1: "BST CET WAT WEST",
    2: "CAT CEST EET SAST",
    3: "EAT EEST IDT MSK TRT",
    4: "GST",
    5: "PKT",
    5.5: "IST",
    7: "ICT WIB",
    8: "AWST HKT MYT PHT SGT WITA",
    9: "JST KST WIT",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
_OFFSET_HOURS = {name: hours for hours, names in _NAMES_BY_OFFSET.items() for name in names.split()}
# CST is China's as well as Chicago's, IST is India's, Ireland's and Israel's, and AST is Arabia's as well as Halifax's.
# The rest are words too, with which a message can start.
_AMBIGUOUS = ("AST", "CST", "IST", "ART", "CAT", "COT", "EAT", "PET", "WEST", "WET", "WIT")
REGION = "(?:Africa|America|Asia|Atlantic|Australia|Europe|Pacific|US)/[A-Z][A-Za-z_/]+"
ZONE_NAME = "|".join(sorted(_OFFSET_HOURS, key=len, reverse=True))


def minutes_ahead_of_utc(name: str, zone: str) -> int:
    """Returns the offset that an abbreviation has in the log's own zone, or else the one that it usually has."""
    return _abbreviations_of(zone).get(name, round(_OFFSET_HOURS[name] * 60))


def is_known_region(name: str) -> bool:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return bool(ZoneInfo(name))
    except (ZoneInfoNotFoundError, OSError, ValueError):
        return False


def is_ambiguous(name: str, zone: str) -> bool:
    """Returns whether an abbreviation has several usual meanings, and the log's own zone does not choose one."""
    return name in _AMBIGUOUS and name not in _abbreviations_of(zone)


@cache
def _abbreviations_of(zone: str) -> dict[str | None, int]:
    from zoneinfo import ZoneInfo

    seasons = (datetime(datetime.now(UTC).year, month, 1, tzinfo=ZoneInfo(zone)) for month in (1, 7))
    return {day.tzname(): (day.utcoffset() or timedelta()) // timedelta(minutes=1) for day in seasons}
