"""Where a value starts and ends."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from emrlens.parsers.secrets.looks import look_of
from emrlens.parsers.secrets.parts import GAP, LINE_BREAK, QUOTE, QUOTES, REACH, Look, Secret


class Value(NamedTuple):
    start: int
    end: int
    quote: str  # This opens it, and is empty for a bare value.
    text: str


# A Python prefix, a list or a wrapper can come before the value itself.
_OPENING = re.compile(
    rf"(?:(?:Some|Optional|Secret(?:Str|String|Bytes)?|List|Array|Seq)[(\[]|\[{GAP}*+(?={QUOTE})|\[(?=[^\s\[\]{{,]+\]))?"
    rf"(?:(?:[bruNE$]|rb)?(?P<quote>\"\"\"|'''|{QUOTE}))?"
)
_NEXT_ITEM = re.compile(rf"{QUOTE},{GAP}*+(?={QUOTE})")
_QUOTE_OR_LINE_END = re.compile(rf"(?<!\\)(\\*+)([{QUOTES}])|\r?\n")
_ENDS_JSON_STRING = re.compile(rf"\s*(?:[}}\]]+(?:,|\s*$|{QUOTE})|[,:]\s*(?:{QUOTE}|[\[{{0-]|true|false|null))", re.M)
_NEXT_NAME = r"[A-Za-z_][\w.-]{0,60}"
_BARE = re.compile(
    rf"""(?:[^\s{QUOTES}\\,;&<\[]++
    |\[(?!\\+[rn])
    |\\++(?![nrt\s{QUOTES}]|\Z)
    |['`](?=[A-Za-z0])
    |(?<![)\]}}]),(?!{_NEXT_NAME}[=:]|-|[({{\[])
    |;(?!{_NEXT_NAME}(?:\ [A-Za-z]+){{0,2}}=)
    |&(?!{_NEXT_NAME}=|&)
    |<(?!/|br\b)
    )++""",
    re.VERBOSE,
)
_ENDS_STRING = re.compile(rf"{QUOTE}(?:\s*+(?:[,)\]}}]|:\s*[\[{{0\"\\tfn-]|\Z)| [+%] |\+\w+[)+]|\.format|\n)")
_STRUCTURE = re.compile(
    rf"\{{(?:\s|\}}|{QUOTE}|\\+n|[\w.-]+[=:]|\Z)|\[(?!{GAP}*+{QUOTE}|[^\s\[\]{{,]+\])"
    rf"|\((?:[\s)]|{QUOTE}|[A-Za-z_]+[ ,)/=])|[|>][+-]?(?:\s|\\+n|\Z)"
)
_ENDS_KEY = re.compile(r'\\*" ?:')
_ENDS_LINE = re.compile(rf"{QUOTE}?[,;)|]? *+\\?(?:{LINE_BREAK}|\Z|\")")
_CODE = re.compile(
    r"(?:[a-z_][A-Za-z_]*+0?|[A-Z][a-z]{2}[A-Za-z]*+)(?:\.[A-Za-z_]\w*+)*+[(\[](?:[A-Za-z_.]*+(?:[,)\]].*|=.*)?)"
    r"|(?:self|this|args|os|settings|config|conf|cfg|conn|options|opts|params)\.[A-Za-z_.]+"
)
_INNER_QUOTE = re.compile(r"''(?=\w)")  # SQL writes a quote within a string twice.
_CLOSERS = {")": "(", "]": "[", "}": "{", ">": "<"}


def read_value(view: str, start: int, limit: int) -> Value | None:
    """The quoted or bare value at a position. It is read no further than `limit`.

    The next key of a JSON object is no value.
    """
    opening = _OPENING.match(view, start, limit)
    assert opening  # Every part of the regex is optional.
    start = opening.end()
    if quote := opening["quote"]:
        end = _closing_quote(view, start, limit, quote)
        is_key = _ENDS_KEY.match(view, end) and view[max(start - 20, 0) : opening.start("quote")].rstrip().endswith(",")
        ends_string = opening.start("quote") > opening.start() and _ENDS_STRING.match(
            view, opening.start("quote"), limit
        )
        return None if is_key or ends_string else Value(start, end, quote, view[start:end])
    bare = _BARE.match(view, start, limit)
    text = _without_punctuation(bare[0]) if bare else ""
    return Value(start, start + len(text), "", text) if text else None


def starts_no_value(view: str, start: int, *, may_be_in_string: bool) -> bool:
    """Whether an object or a block starts at a position, or the string ends that the name is a part of."""
    ends_string = may_be_in_string and _ENDS_STRING.match(view, start, start + REACH)
    return bool(ends_string or _STRUCTURE.match(view, start, start + REACH))


def ends_line(view: str, value: Value) -> bool:
    return bool(_ENDS_LINE.match(view, value.end)) or len(value.text) > REACH // 2


def is_code(bare: str) -> bool:
    """Whether a bare value is a call, an item or an attribute."""
    return bool(_CODE.fullmatch(bare))


def secrets_at(view: str, start: int, needed: Look) -> Iterator[Secret]:
    """The value at a position, or each one of a list there, if it has the look that is needed."""
    is_list = view.startswith("[", start)
    while value := read_value(view, start, start + REACH):
        if look_of(value.text) < needed:
            return
        if value.end > start + REACH // 2:
            value = read_value(view, start, len(view)) or value
        yield Secret(value.start, value.end)
        if not (is_list and (following := _NEXT_ITEM.match(view, value.end))):
            return
        start = following.end()


def secret_in(view: str, start: int, end: int, needed: Look) -> Iterator[Secret]:
    """The text of a range, if it has the look that is needed."""
    if start < end and look_of(view[start : min(end, start + REACH)]) >= needed:
        yield Secret(start, end)


def _closing_quote(view: str, start: int, limit: int, opening: str) -> int:
    """A string that is never closed ends with its line, or with the JSON string that it is in."""
    depth, position = opening.count("\\"), start
    open_within: set[int] = set()  # These are the depths of the double quotes that were opened within the value.
    while found := _QUOTE_OR_LINE_END.search(view, position, limit):
        if not found[2]:
            return found.start()
        # Each level of escaping doubles the backslashes and adds one. Any others before a quote are part of the value.
        count, quote, position = len(found[1]), found.start(2), found.end()
        its_depth = depth if count == depth else (count ^ (count + 1)) >> 1
        if opening == "'" and quote > start and (inner := _INNER_QUOTE.match(view, quote, limit)):
            position = inner.end()
        elif found[2] == opening[-1] and its_depth <= depth:
            return quote - its_depth
        elif found[2] == '"' != opening[-1]:
            if its_depth not in open_within and _ENDS_JSON_STRING.match(view, position, position + REACH):
                return quote - its_depth
            open_within ^= {its_depth}
    return min(limit, len(view))


def _without_punctuation(bare: str) -> str:
    """Without what belongs to the sentence or the brackets around it."""
    end = len(bare.rstrip(",;)]}>\\"))
    if (
        end < len(bare)
        and bare[end] in _CLOSERS
        and bare.count(_CLOSERS[bare[end]], 0, end) > bare.count(bare[end], 0, end)
    ):
        end += 1
    return bare[:end]
