"""logfmt: a line of `key=value` pairs, one of which is a time or a level. Quoted values have JSON's escapes."""

import polars as pl

from emrlens.parsers.layouts import json_lines
from emrlens.parsers.layouts.parts import LEVEL_WORD, Layout

_KEY = "[A-Za-z_@][A-Za-z0_.@/-]*"
_VALUE = rf'(?:"{json_lines.STRING_BODY}"|[^ "\n]*)'
_PAIR = f"{_KEY}={_VALUE}"
_WORD = r'[^ "=\n]+'  # a key without a value, or the rest of a value that was not quoted
_PAIR_OR_WORD = f"(?:{_PAIR}|{_WORD})"
_WHOLE_PAIR = rf'{_KEY}=(?:"{json_lines.STRING_BODY}"|(?:\[[^\]"=\n]*\]|[^ "\n])*)'  # Go prints a list as `[a b]`
_KEYS = {field: "|".join(names) for field, names in json_lines.KEYS.items()} | {
    "time": "time|timestamp|ts|t|@timestamp"
}
_HEADER_PAIR = (
    rf'(?:{_KEYS["time"]})=(?:"0000-00-00[^"\n]*"|0000-00-00[^ "\n]*)'
    rf'|(?:{_KEYS["level"]})="?(?i-u:{LEVEL_WORD})"?'
)
_LINE = (
    rf"(?:{_PAIR} +(?:{_PAIR_OR_WORD} +)*(?:{_HEADER_PAIR})|(?:{_HEADER_PAIR}) +(?:{_WORD} +)*{_PAIR})"
    rf"(?: +{_PAIR_OR_WORD})* *(?m:$)"
)

IS_LOGFMT = f"^{_LINE}"
# As it is inside a JSON string, where each of its quotes has a backslash.
IS_ESCAPED_LOGFMT = (
    rf'^(?:{_KEY}=[^\n]* )?(?:(?:{_KEYS["time"]})=\\"0000-00-00|(?:{_HEADER_PAIR}) [^\n]*=\\")'
    rf'|^{_KEY}=[^\n]*\\" (?:[^\n]* )?(?:{_HEADER_PAIR})(?: |$)'
)
BARE_VALUE = r"[^ \n]+"
MORE_WORDS = rf"^(?: +{_WORD})+(?: |(?m:$))"
# For each field of a header, a regex that matches up to its value.
BEFORE_VALUES = {field: rf"^(?:{_PAIR_OR_WORD} +)*?(?:{names})=" for field, names in _KEYS.items()}
LAYOUT = Layout("logfmt", (_LINE,), 'time=2025-03-01T04:00:07.120Z level=warn msg="the message" attempt=3')


def as_json(shapes: pl.Series) -> pl.Series:
    """The pairs of each shape's first line as an object of strings, with the digits in the order that they had."""
    key, value = (pl.element().str.splitn("=", 2).struct[number] for number in range(2))
    # A backslash that starts none of JSON's escapes stands for itself.
    quoted = value.str.replace_all(r'(\\["\\/bfnrt]|\\u[0a-fA-F]{4})|(\\)', "${1}${2}${2}")
    bare = pl.lit('"') + value.str.replace_all("\\", "\\\\", literal=True) + pl.lit('"')
    member = pl.lit('"') + key + pl.lit('":') + pl.when(value.str.starts_with('"')).then(quoted).otherwise(bare)
    members = shapes.str.replace(r"(?s)\n.*", "").str.extract_all(_WHOLE_PAIR).list.eval(member).list.join(",")
    return "{" + members.str.replace_all("\t", r"\t", literal=True).str.replace_all(r"[\x00-\x1f]", "") + "}"
