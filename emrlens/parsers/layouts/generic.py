"""What scripts and logging libraries commonly write, tried after the layouts of known programs."""

from emrlens.parsers.layouts.parts import (
    ANY_CASE_LEVEL,
    COLOUR,
    END,
    ISO_TIME,
    LEVEL,
    LOGGER,
    PLAIN_LEVEL,
    Field,
    Layout,
    maybe,
)

_TIME = (r"\[?", ISO_TIME, r"\]?")
_BETWEEN = rf"{COLOUR}(?:[ \t]+(?:[-|:] +)?|[:|] *){COLOUR}"

TIME_AND_LEVEL = (
    Layout(
        "time-level",
        (*_TIME, _BETWEEN, r"\[?", LEVEL, rf"(?: *\])?(?:{_BETWEEN}|(?m:$))"),
        "[2025-03-01 04:00:07,120] [WARNING] the message",
    ),
    Layout(
        "time-bracketed-level",
        (*_TIME, r" ?\[", ANY_CASE_LEVEL, r" *\]:?", END),
        "2025/03/01 04:00:07 [warn] the message",
    ),
    Layout(
        "time-logger-level",
        (*_TIME, _BETWEEN, r"[\[{]?", Field("logger", r"[^ \n\]}]+"), r"[\]}]?", _BETWEEN, PLAIN_LEVEL, _BETWEEN),
        "2025-03-01 04:00:07,120 - orders.load - WARNING - the message",
    ),
)

TIME_OR_LEVEL = (
    Layout("time", (*_TIME, rf"(?:{_BETWEEN}|(?m:$))"), "2025-03-01 04:00:07.120 the message"),
    Layout("python", (PLAIN_LEVEL, ":", LOGGER, ":"), "WARNING:root:the message"),
    Layout("level", (maybe("log0j:"), r"\[?", PLAIN_LEVEL, rf"\]?{COLOUR}(?: *:)? +"), "WARN the message"),
)
