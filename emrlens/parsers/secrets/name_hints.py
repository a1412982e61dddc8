"""Which shapes may have a secret with a name. Words such as "key" and "session" are on every line of some logs."""

import re
from functools import cache

import polars as pl

from emrlens.parsers.secrets.names import CLEAR_STEMS, SHORT_STEMS, VAGUE_STEMS, look_needed
from emrlens.parsers.secrets.parts import QUOTES, Look

_CLEAR = rf"(?i-u:{'|'.join(CLEAR_STEMS)})[A-Za-z0_.-]*"
_VAGUE = rf"(?:(?i-u:{'|'.join(VAGUE_STEMS)})[A-Za-z0_.-]*|(?i-u:{'|'.join(SHORT_STEMS)})(?:[0_.-][A-Za-z0_.-]*)?)"
NAME_ENDING = f"(?:{_CLEAR}|{_VAGUE})"  # This matches from the stem of a name to its end.
# Most names in logs are those of classes and files, and no syntax starts with what follows them.
_QUOTES = f"{QUOTES}\u201c\u201d\u2018\u2019"
# A quoted name that ends its line is mostly an item of a YAML list, unless it is an option or a label follows.
_CLOSING_QUOTE = rf"""[{_QUOTES}](?:[^\n]|\n[ \t]*[A-Za-z"]|$)"""
_SIGN = (
    rf"(?:[ \t]*[=:,>|\r\n\\<\])]|[ \t]+[{_QUOTES}]|{_CLOSING_QUOTE}"
    rf"| ?(?:%0|&[#a-z])| ->| \.\.|\((?:[bu]?[%&{_QUOTES}]|[ \t\n\\]))"
)
# Only a setting or an option is tied to its value by a space alone.
_TIED = (
    rf"(?:{NAME_ENDING}(?:{_SIGN}|[_.-][A-Za-z0_.-]*[ \t])"
    rf"|[_.-][A-Za-z0]*{NAME_ENDING}[ \t]|-[A-Za-z0]*{NAME_ENDING}[{_QUOTES}])"
)
HINT = rf"(?:{_TIED}|{_CLEAR}[ \t])"
_WHOLE_NAME = rf"(?:[A-Za-z]+ )??[A-Za-z0_.-]*{HINT}"

# A name that needs a random value counts only if a likely one follows it closely.
_GAP = "(?:[^A-Za-z0]{0,20}(?:[Vv]alue|[bu]|Some)|u?ot;[:=]&quot)?[^A-Za-z0]{0,20}"
_CHARACTER = "[A-Za-z0_+/=.~:%-]"
_WITH_VALUE = {
    Look.RANDOM: f"{_TIED}{_GAP}{_CHARACTER}*(?:0|[a-z][A-Z]){_CHARACTER}{{6}}",
    Look.RANDOM_CASE: f"{_TIED}{_GAP}{_CHARACTER}*(?:[a-z]0*[A-Z]|[A-Z]0+[a-z]){_CHARACTER}{{2}}",
}
_NEARBY = 80


def is_hinted(view: str, start: int, end: int, needed: Look) -> bool:
    """Whether polars would have picked a text for this name. Otherwise one name's fate would depend on the others."""
    return bool(_in_python(needed).search(view, start, end + _NEARBY))


@cache
def _in_python(needed: Look) -> re.Pattern[str]:
    return re.compile(_WITH_VALUE.get(needed, HINT).replace("(?i-u:", "(?i:"))


def has_name(shapes: pl.Series) -> pl.Series:
    """Python judges each distinct name once."""
    names = shapes.str.extract_all(_WHOLE_NAME)
    looks = {name: int(_least_look(name)) for name in names.explode().drop_nulls().unique()}
    if not looks:
        return pl.repeat(False, len(shapes), eager=True)
    least = names.list.eval(pl.element().replace_strict(looks, return_dtype=pl.UInt8)).list.min()
    is_suspect = (least < Look.RANDOM).fill_null(False)
    for look, regex in _WITH_VALUE.items():
        if len(numbers := (least == look).arg_true()):
            is_suspect.scatter(numbers, shapes[numbers].str.contains(regex))
    return is_suspect


def _least_look(found: str) -> Look:
    """A name can start with the end of an escape such as \\n, and the word before "key" can make it secret."""
    word_before, name = re.findall(r"(?:(\w+) (?=-*\w))?((?:[\w.]|-(?!>))*)", found)[0]
    name = name.rstrip(".")
    unescaped = re.sub("^(?:[nrt]|(?:u00)?0+[A-Fa-f])", "", name)
    return min(look_needed(name), look_needed(name, word_before), look_needed(unescaped))
