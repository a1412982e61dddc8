"""What logs do not say of themselves, and users say for them."""

import re
import zlib
from typing import NamedTuple

from emrlens.events import RULES_VERSION


class OwnLayout(NamedTuple):
    regex: str
    of_shapes: str
    extras: tuple[str, ...]  # its named groups that are no header fields, which become keys of `fields`
    time_syntax: str | None
    zone: str | None


class Dialect(NamedTuple):
    zone: str = "UTC"  # of times that name none
    layouts: tuple[OwnLayout, ...] = ()  # tried before the built-in ones
    is_zone_stated: bool = False  # the user gave it, so it overrides the zone that a log was first read in

    @property
    def rules(self) -> str:
        """Names the rules and layouts by which events are derived, so that a change in either can be noticed."""
        return f"{RULES_VERSION} {zlib.crc32(repr(self.layouts).encode()):x}"


class Dialects(NamedTuple):
    usual: Dialect = Dialect()
    by_path: tuple[tuple[str, Dialect], ...] = ()  # each after a regex; the first that matches counts

    def of(self, path: str, earlier_zone: str | None = None) -> Dialect:
        """Returns a file's dialect. A log stays in the zone that it was read in before, unless another is stated."""
        dialect = next((dialect for regex, dialect in self.by_path if re.match(regex, path)), self.usual)
        return dialect if dialect.is_zone_stated or not earlier_zone else dialect._replace(zone=earlier_zone)
