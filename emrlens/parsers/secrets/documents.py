"""The ways in which XML, YAML and lists of settings tie a value to a name, often over several lines."""

import re
from collections.abc import Iterator

from emrlens.parsers.secrets.looks import is_sentence_word
from emrlens.parsers.secrets.parts import BLANK, GAP, LINE_BREAK, QUOTE, REACH, Look, Secret
from emrlens.parsers.secrets.ties import Name
from emrlens.parsers.secrets.values import ends_line, read_value, secret_in, secrets_at

_CONTENT = re.compile(
    rf"{GAP}*+(?:<!\[CDATA\[(?P<data>[^\n\"]*?)\]\]>|(?P<text>(?:[^<\n\"\\]|<(?=[^/]*+</)(?![/a-z!])|\\(?![n\"])|\"(?=\w))++))"
)
_END_OF_TAG = re.compile(r"(?: [^<>\n]{0,100})?(?<!/)>")
_CLOSING_TAG = re.compile(rf"(?:\]\]>)?{GAP}*+(?:<\\?/|\Z)")


def element(name: Name) -> Iterator[Secret]:
    """<name>value</name>."""
    if re.search(r"<(?:\w+:)?$", name.before[-20:]) and (found := name.after(_END_OF_TAG)):
        for secret in _in_element(name.view, found.end(), name.needed):
            is_usage = name.view[found.end()] == " " and not name.view.startswith("<", secret.end)
            if _CLOSING_TAG.match(name.view, secret.end) and not is_usage:
                yield secret


def _in_element(view: str, start: int, needed: Look) -> Iterator[Secret]:
    if found := _CONTENT.match(view, start, start + 20 * REACH):
        start, end = found.span(found.lastgroup or 0)
        yield from secret_in(view, start, start + len(view[start:end].rstrip()), needed)


_TIE = rf"{QUOTE}?{BLANK}*+(?:[:=]|->|=>){BLANK}*+"
_VALUE_LABEL = rf"{QUOTE}?(?:[A-Za-z_]{{0,12}}[Vv]alue|VALUE|val|v|S){_TIE}"
_NAME_LABEL = (
    r"(?:[Nn]ame|[Kk]ey|NAME|KEY|[Pp]roperty|[Vv]ariable|[Ss]etting|[Pp]aram(?:eter)?|[Hh]eader|[Tt]ype|\bk|\bid)"
)
_BETWEEN = rf"{QUOTE}?[,;]?{GAP}*+"
_OTHER_FIELD = (
    rf"{QUOTE}?(?!\w{{0,20}}(?i:name|key|value)\b)\w{{1,20}}+{_TIE}"
    rf"(?:{QUOTE}[\w.:/ -]{{0,80}}+|[\w.:/-]{{1,80}}+){_BETWEEN}"
)
_LABELLED = re.compile(rf"{_NAME_LABEL}(?:{_TIE}| )[bu]?{QUOTE}?[\w/:-]*$")
_VALUE_AFTER = re.compile(rf"{_BETWEEN}(?:{_OTHER_FIELD}){{0,2}}?(?:with )?{_VALUE_LABEL}")
_VALUE_WITHIN = re.compile(
    rf"{QUOTE}?{BLANK}*+[:=]{BLANK}*+(?:\{{|{LINE_BREAK}){GAP}*+(?:{_OTHER_FIELD}){{0,2}}?{_VALUE_LABEL}"
)
_VALUE_BEFORE = re.compile(rf"(?<![\w-]){_VALUE_LABEL}")
_UP_TO_NAME = re.compile(rf"{_BETWEEN}(?:{_OTHER_FIELD}){{0,2}}?{QUOTE}?\w{{0,12}}{_NAME_LABEL}{_TIE}{QUOTE}?[\w/:-]*")
_OTHER_ELEMENTS = rf"{GAP}*+(?:<(?:description|final|source|type)>[^<]*+</\w+>{GAP}*+)*"
_VALUE_ELEMENT = re.compile(rf"{GAP}*+<\\?/(?i:name|key|td|th)>{_OTHER_ELEMENTS}<(?i:value|string|td)>")
_ATTRIBUTE_END = re.compile(rf"{QUOTE}>(?:{GAP}*+<value>)?")
_VALUE_ELEMENT_BEFORE = re.compile(rf"<value>(?=[^<]*+</value>{_OTHER_ELEMENTS}<name>\Z)")


def labelled(name: Name) -> Iterator[Secret]:
    """A name and a value that are both fields of one record, in either order: {"name": ..., "value": ...}."""
    view, earliest = name.view, max(name.start - REACH, 0)
    if found := name.after(_VALUE_ELEMENT):
        yield from _in_element(view, found.end(), Look.COMPLEX if "td>" in found[0] else name.needed)
    elif name.before.endswith("<name>") and (found := _VALUE_ELEMENT_BEFORE.search(view, earliest, name.start)):
        yield from _in_element(view, found.end(), name.needed)
    elif found := name.after(_VALUE_WITHIN):
        yield from _labelled_value(name, found)
    elif _LABELLED.search(name.before[-100:]):
        if found := name.after(_VALUE_AFTER):
            yield from _labelled_value(name, found)
        elif found := name.after(_ATTRIBUTE_END):
            yield from _in_element(view, found.end(), name.needed)
        else:
            for label in _VALUE_BEFORE.finditer(view, earliest, name.start):
                value = read_value(view, label.end(), name.start)
                if value and _UP_TO_NAME.fullmatch(view, value.end, name.start):
                    yield from _labelled_value(name, label)


def _labelled_value(name: Name, label: re.Match[str]) -> Iterator[Secret]:
    view, start = name.view, label.end()
    json_key = re.search(r'(\\*")\s*:\s*$', label[0])
    if not view.startswith(("{", "|", ">"), start) and not re.match(r"\[[^\"'\\]", view[start : start + 2]):
        for secret in name.secrets_at(start, name.needed):
            yield secret._replace(quote=json_key[1]) if json_key and secret.start == start else secret


_BELOW = re.compile(
    rf"{QUOTE}?(?: is)?{BLANK}*+[:=]{BLANK}*+(?:(?P<block>[|>][+-]?)|\\|\()?"
    rf"{BLANK}*+{LINE_BREAK}(?P<indent>{BLANK}*+)(?:- )?"
)
_BLOCK_LINE = re.compile(rf"(?P<indent> *+)(?P<text>(?:[^\n\r\\\"]|\"(?![,}}]))*+)(?:{LINE_BREAK})?")


def next_line(name: Name) -> Iterator[Secret]:
    """A name that ends its line, with a value alone on the next line, or with a YAML block."""
    if not (found := name.after(_BELOW)):
        return
    view, start = name.view, found.end()
    if found["block"]:
        yield from _in_block(name, found.start("indent"))
    elif (value := read_value(view, start, start + REACH)) and not view.startswith(("{", "["), start):
        text, is_alone = value.text, ends_line(view, value)
        if is_alone and not text.endswith(":") and not is_sentence_word(text) and not re.match(r"[\w.-]+=[^=]", text):
            # A prompt for a password is followed by whatever the program prints next.
            is_indented = value.quote or len(found["indent"]) > len(name.before) - len(name.before.lstrip())
            json_key = re.match(r'(\\*")\s*:', found[0])
            for secret in secrets_at(view, start, name.needed if is_indented else max(name.needed, Look.MIXED)):
                yield secret._replace(quote=json_key[1]) if json_key and not value.quote else secret


def _in_block(name: Name, position: int) -> Iterator[Secret]:
    indent = len(name.before) - len(name.before.lstrip(" -"))
    while (line := _BLOCK_LINE.match(name.view, position)) and len(line["indent"]) > indent:
        yield from secret_in(name.view, *line.span("text"), name.needed)
        position = line.end()
