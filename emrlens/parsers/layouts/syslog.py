"""Syslog, as sent (RFC 5424 and RFC 3164) and as rsyslog writes it to disk."""

from emrlens.parsers.layouts.parts import (
    ANY_CASE_LEVEL,
    CLOCK,
    END,
    HALF_OF_DAY,
    MONTH,
    Field,
    Layout,
    Part,
    maybe,
    time,
)
from emrlens.parsers.zone_names import ZONE_NAME

_PRIORITY = ("<", Field("priority", "0{1,3}"), ">")
_RFC_3339 = rf"0000-00-00T{CLOCK}(?:Z|[+-]00:?00)"
_TIME_OF_RFC_3164 = time(f"{MONTH} [ 0]?0 {CLOCK}{HALF_OF_DAY}(?: (?:UTC|GMT|{ZONE_NAME}))?")
_HOST = Field("host", r"[A-Za-z0_](?:[A-Za-z0_.:-]*[A-Za-z0])?|[A-Fa-f0:]*::[A-Fa-f0:.]*")
# Only after a pid may the space be missing, or the scheme of a URL would be a tag.
_PROCESS = (Field("logger", r"[^ \n\[\]:]+"), maybe(r"\[", Field("pid", "0+")), rf"(?:\]: ?|:{END})")
_LEVEL_IN_MESSAGE = maybe(ANY_CASE_LEVEL, ":", END)
_STRUCTURED_DATA = r'(?:-|(?:\[(?:[^\]"\n]|"(?:[^"\\\n]|\\.)*")*\])+)'


def _unless_nil(name: str, regex: str = r"(?:[^ \n-]|-[^ \n])[^ \n]*") -> tuple[Part, ...]:
    return (maybe(Field(name, regex)), "-? ")


# Each header up to its message. Wrappers use them too.
RFC_5424 = (
    *_PRIORITY,
    "0 ",
    *_unless_nil("time", _RFC_3339),
    *_unless_nil("host"),
    *_unless_nil("logger"),
    *_unless_nil("pid"),
    rf"[^ \n]+ {_STRUCTURED_DATA}{END}\u{{feff}}?",
)
RFC_3164 = (maybe(*_PRIORITY), _TIME_OF_RFC_3164, " ", maybe(_HOST, " +"), maybe(*_PROCESS))
RSYSLOG = (maybe(*_PRIORITY), time(_RFC_3339), " ", _HOST, " ", *_PROCESS)

LAYOUTS = (
    Layout(
        "rfc-5424",
        (*RFC_5424, _LEVEL_IN_MESSAGE),
        '<12>1 2025-03-01T05:00:07.12+01:00 edge-2 relay 811 - [origin note="a \\] b"] the message',
    ),
    Layout("rfc-3164", (*RFC_3164, _LEVEL_IN_MESSAGE), "Mar  1 04:00:07 edge-2 ./relay.sh[811]: WARNING: the message"),
    Layout(
        "rsyslog", (*RSYSLOG, _LEVEL_IN_MESSAGE), "<12>2025-03-01T04:00:07.120000+00:00 edge-2 relay[811]: the message"
    ),
)
