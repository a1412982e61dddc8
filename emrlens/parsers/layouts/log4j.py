"""A log4j conversion pattern, of version 1 or 2, to a regex."""

import re
from typing import NamedTuple

from emrlens.events import COLOUR_CODE
from emrlens.exceptions import EmrlensError
from emrlens.parsers.layouts.parts import MONTH
from emrlens.parsers.zone_names import ZONE_NAME

_SETTING = re.compile(r"(?i)^[\w.-]*(?:ConversionPattern|\.pattern)\s*[=:]\s*")
_COLOURED = re.compile(r"%(?:highlight|style)\{((?:[^{}]|\{[^{}]*\})*)\}(?:\{[^{}]*\})?")
_WORD, _ANYTHING, _NUMBER = r"[^ \n]+?", r"[^\n]*?", "[0-9]+"
# Each field, the regex of its value, and the conversions that write it.
_CONVERSIONS = {
    name: (field, regex)
    for field, regex, names in (
        ("level", "[A-Za-z]+", "p level"),
        ("logger", _WORD, "c logger C class"),
        ("thread", _ANYTHING, "t tn thread threadName"),
        ("pid", _NUMBER, "pid processId"),
        ("time", "", "d date"),
        ("message", "", "m msg message"),
        (None, _WORD, "F file M method l location u uuid"),
        (None, r"[0-9?]+", "L line r relative T tid threadId tp threadPriority sn sequenceNumber N nano"),
        (None, _ANYTHING, "x NDC X mdc MDC K map marker markerSimpleName"),
        (None, "", "n ex exception throwable xEx xException xThrowable rEx rException rThrowable"),
    )
    for name in names.split()
}
_PART = re.compile(
    rf"%(?P<width>-?[0-9]+)?(?:\.-?[0-9]+)?(?P<name>{'|'.join(sorted(_CONVERSIONS, key=len, reverse=True))})"
    r"(?:\{(?P<option>[^}]*)\})?(?:\{(?P<zone>[^}]*)\})?|%(?P<unknown>[^%][A-Za-z]*|$)|%?(?P<literal>.)"
)
_NAMED_DATES = {
    "DEFAULT": "yyyy-MM-dd HH:mm:ss,SSS",
    "ISO8601": "yyyy-MM-dd HH:mm:ss,SSS",
    "ISO8601_BASIC": "yyyyMMdd'T'HHmmss,SSS",
    "COMPACT": "yyyyMMddHHmmssSSS",
    "DATE": "dd MMM yyyy HH:mm:ss,SSS",
    "ABSOLUTE": "HH:mm:ss,SSS",
}
_EPOCHS = {"UNIX": "(?P<epoch>0{10})", "UNIX_MILLIS": "(?P<epoch>0{10})(?P<fraction>000)"}
_OFFSET = r"(?:(?P<utc>Z|UTC|GMT)|(?P<sign>[+-])(?P<zone_hours>00)(?::?(?P<zone_minutes>00))?)"
_DATE_PARTS = {
    "yy": "(?P<year>00)",
    "y+": "(?P<year>0000)",
    "MMM+": f"(?P<month_name>{MONTH})[a-z]*",
    "M+": "(?P<month>00?)",
    "d+": "(?P<day>00?)",
    "H+|h+": "(?P<hour>00?)",
    "m+": "(?P<minute>00?)",
    "s+": "(?P<second>00?)",
    "S+|n+": "(?P<fraction>0{1,6})0*",
    "a": "(?P<half>[AP])M",
    "E+": "[A-Za-z]+",
    "Z+|X+|x+": _OFFSET,
    "z+": f"(?:{_OFFSET}|(?P<zone_name>{ZONE_NAME})|[A-Z]{{2,5}})",
}


class Converted(NamedTuple):
    regex: str
    time_syntax: str | None = None  # of the shape of its stamps; see `times`
    zone: str | None = None


def converted(written: str) -> Converted:
    """Of the value in log4j.properties, or of its whole line."""
    pattern = _COLOURED.sub("\x1b\\1\x1b", _SETTING.sub("", written.strip()))
    pattern = re.sub(r"\\(.)", lambda escape: "\t" if escape[1] == "t" else escape[1], pattern)
    result, named = Converted(""), set[str]()
    for part in _PART.finditer(pattern):
        if part["unknown"] is not None:
            raise EmrlensError(f"%{part['unknown']} is not a conversion that emrlens knows; give a regex instead")
        if part["literal"]:
            regex = {"\x1b": f"{COLOUR_CODE}*", " ": " +"}.get(part["literal"]) or _literal(part["literal"])
        elif _CONVERSIONS[part["name"]][0] == "message":
            break
        else:
            field, regex = _CONVERSIONS[part["name"]]
            if field == "time":
                syntax = _date_syntax(part["option"] or "DEFAULT")
                regex = re.sub(r"0(?!\})", "[0-9]", re.sub(r"\?P<\w+>", "?:", syntax))
                is_dated = "<day>" in syntax or "<epoch>" in syntax
                field = field if is_dated else None
                result = result._replace(time_syntax=syntax, zone=part["zone"]) if is_dated else result
            elif part["name"] in ("X", "mdc", "MDC") and re.fullmatch(r"[A-Za-z_]\w*", part["option"] or ""):
                field = part["option"]
            regex = f"(?P<{field}>{regex})" if field and field not in named else regex
            regex = f" *{regex} *" if part["width"] else regex
            named.add(field or "")
        result = result._replace(regex=result.regex + regex)
    if not named & {"time", "level"}:
        raise EmrlensError("it needs %d with a date, or %p, before %m")
    return result._replace(regex=re.sub(r"(?: \+)+$", "(?: |(?m:$))", result.regex))


def _date_syntax(option: str) -> str:
    if (name := option.upper()) in _EPOCHS:
        return _EPOCHS[name]
    syntax = ""
    for part in re.finditer(r"'([^']*)'|([A-Za-z])\2*|.", _NAMED_DATES.get(name, option)):
        known = [regex for letters, regex in _DATE_PARTS.items() if re.fullmatch(letters, part[0])]
        if part[2] and not known:
            raise EmrlensError(f"{part[0]} in %d{{{option}}} is not a part of a date that emrlens knows")
        syntax += known[0] if part[2] else "".join(map(_literal, part[1] or part[0]))
    # Version 2 writes ISO8601 with a T, and version 1 with a space.
    return syntax.replace(r"\ ", "[ T]") if name == "ISO8601" else syntax


def _literal(character: str) -> str:
    return "\\t" if character == "\t" else re.escape(character)
