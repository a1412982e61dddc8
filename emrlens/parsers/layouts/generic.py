"""What scripts and logging libraries commonly write, tried after the layouts of known programs."""

from emrlens.parsers.layouts.parts import (
    ANY_CASE_LEVEL,
    CLOCK,
    COLOUR,
    END,
    ISO_TIME,
    LEVEL,
    LOGGER,
    PLAIN_LEVEL,
    Field,
    Keeps,
    Layout,
    level,
    maybe,
    thread,
    time,
)

_TIME = (r"\[?", ISO_TIME, r"\]?")
_BETWEEN = rf"{COLOUR}(?:[ \t]+(?:[-|:] +)?|[:|] *){COLOUR}"

_GLOG_TIME = time(f"(?:0000)?0000 {CLOCK}")  # with or without the year
GLOG_START = f"[IWEF]{_GLOG_TIME.regex} "


def _glog(name: str, letters: str, keeps: Keeps) -> Layout:
    parts = (
        level(f"[{letters}]"),
        _GLOG_TIME,
        " +",
        thread("[0a-fx]+"),
        " ",
        Field("logger", r"[^ :\n]+"),
        r":0+\]",
        END,
    )
    return Layout(name, parts, f"{letters[0]}0301 04:00:07.120000     811 server.go:42] the message", keeps)


# After an error, Go's and C++'s traces follow without indents.
GLOG_ERROR, GLOG = _glog("glog-error", "EF", Keeps.ALL), _glog("glog", "WI", Keeps.NONE)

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
