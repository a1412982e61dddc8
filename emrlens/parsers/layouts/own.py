"""A user's own layout: a log4j conversion pattern, or a regex with named groups."""

import re

from emrlens.dialects import OwnLayout
from emrlens.exceptions import EmrlensError
from emrlens.parsers.headers import OWN_GROUPS
from emrlens.parsers.layouts.log4j import Converted, converted
from emrlens.query.moments import zone_named
from emrlens.query.values import groups_of
from emrlens.shapes import blind


def own_layout(written: str) -> OwnLayout:
    is_regex = re.search(r"\(\?P?<\w", written)
    if not (is_regex or "%" in written):
        raise EmrlensError("a layout is a log4j pattern such as '%d %p %c: %m%n', or a regex with named groups")
    regex, syntax, zone = Converted(re.sub(r"\(\?<(?=\w)", "(?P<", written)) if is_regex else converted(written)
    flags = re.match(r"(?:\(\?[a-z]+\))?", regex)[0]  # type: ignore[index]
    regex = f"{flags}^(?:{regex.removeprefix(flags)})"
    names = [name for name in groups_of(regex) if not name.isdigit()]
    if not (of_shapes := blind(regex).regex):
        raise EmrlensError("a layout's regex cannot have \\x or \\u escapes, nested sets or the x flag")
    extras = tuple(name for name in names if name not in OWN_GROUPS)
    return OwnLayout(regex, of_shapes, extras, syntax, zone and zone_named(zone))
