"""The commonest syntax: a name, a sign such as = or :, and a value. Prose and code use the same signs."""

import re
from collections.abc import Iterator

from emrlens.parsers.secrets.looks import is_sentence_word
from emrlens.parsers.secrets.names import look_needed
from emrlens.parsers.secrets.parts import BLANK, LINE_BREAK, QUOTE, QUOTES, REACH, WORDS, Look, Secret
from emrlens.parsers.secrets.ties import Name
from emrlens.parsers.secrets.values import Value, ends_line, is_code, read_value, secret_in, starts_no_value

_ASSIGNMENT = re.compile(
    rf"(?P<quote>{QUOTE})?(?:[\])]| \[[\w*]*\]| \([\w ]{{1,20}}\))?(?:: ?(?:str|String)(?= =))?"
    rf"(?: ?\.{{2,}}+)?(?P<sign>{BLANK}*+(?:==?>|->|:=|\\{{0,8}}=(?!=)|\\?:(?!:)))(?P<space>{BLANK}*+)"
    r"(?:(?<= )(?:&[a-z_]+|!!?[a-z]+) (?=\S))?"  # YAML can have an anchor or a tag here.
)
_OPENS_QUOTED_NAME = re.compile(rf"[{QUOTES}](?:[\w/:.$-]+ ?){{0,1}}+(?:[\w-]++ ){{0,3}}$")
_LISTED_HEADER = re.compile(r"\[[\w-]+ \S")  # Java prints the values of a header as a list.
_JSON_NUMBER = re.compile(r"-?0+(?:\.0+)?(?:[eE][+-]?0+)?(?=\s*(?:[,}\]]|\\+[nr]|\Z))")


def assignment(name: Name) -> Iterator[Secret]:
    """name=value, name: value, "name": "value", name -> value and env["name"] = value."""
    tie = name.after(_ASSIGNMENT)
    if not tie or (tie["quote"] and not _OPENS_QUOTED_NAME.search(name.before[-80:])):
        return
    view, start = name.view, tie.end()
    json_quote = tie["quote"] if tie["quote"] and tie["quote"].endswith('"') and tie["sign"].endswith(":") else ""
    if json_quote and (number := _JSON_NUMBER.match(view, start, start + REACH)):
        yield from (secret._replace(quote=json_quote) for secret in secret_in(view, *number.span(), name.needed))
        return
    if name.ends_with("authorization") and _LISTED_HEADER.match(view, start):
        yield from name.secrets_at(start, name.needed)
        return
    if starts_no_value(view, start, may_be_in_string=not tie["quote"]):
        return
    if not (value := read_value(view, start, start + REACH)):
        return
    if value.quote:
        yield from name.secrets_at(start, name.needed_in_setting(value.text))
    elif not (_is_part_of_something_else(name, tie, value) or _is_source_code(name, tie, value)):
        for secret in () if _is_prose(name, tie, value) else _bare_secrets(name, tie, value):
            yield secret._replace(quote=json_quote) if secret.start == start else secret


_REST_OF_LINE = re.compile(rf"(?: [^\s=:#,;\\()\[{QUOTES}-][^\s=:,\\{QUOTES}]*+)++(?= *+(?:{LINE_BREAK}|\Z))")
_UP_TO_SEMICOLON = re.compile(rf"\{{[^\n\"}}\\]++(?:\}}\}}[^\n\"}}\\]*+)*\}}|[^\n;=\\{QUOTES}]++(?=;)")
_UP_TO_AMPERSAND = re.compile(rf"[^\s&\\{QUOTES}]++(?=&[\w.-]+=)")
_ANOTHER_SETTING = re.compile(r"[ ;&,][\w.-]+[=:]|\\")


def _bare_secrets(name: Name, tie: re.Match[str], value: Value) -> Iterator[Secret]:
    view, start = name.view, tie.end()
    if tie["sign"].endswith("=") and not tie["space"]:
        yield from _in_setting(name, start, value)
        return
    starts_line = not name.before.strip(" \t-") and tie["space"]
    is_variable = name.text.isupper() and not tie["sign"].endswith(":")
    is_yaml = starts_line and name.text.lower() in ("pass", "pw", "token") and ends_line(view, value)
    needed = name.needed_in_setting(value.text) if is_variable or is_yaml else name.needed
    for secret in name.secrets_at(start, needed):
        # In YAML and in a properties file, a value runs to the end of its line.
        rest = starts_line and secret.start == start and _REST_OF_LINE.match(view, secret.end, secret.end + REACH)
        yield secret._replace(end=rest.end()) if rest else secret


def _in_setting(name: Name, start: int, value: Value) -> Iterator[Secret]:
    """What comes before name=value says where the value ends."""
    view, needed, opener = name.view, name.needed_in_setting(value.text), name.before[-1:]
    if opener == "/":  # A folder of a partitioned table is written like a setting.
        folder = value.text.partition("/")[0] if re.search(r"/[\w.-]+=|/part-|/$", value.text) else value.text
        yield from secret_in(view, value.start, value.start + len(folder), max(name.needed, Look.MIXED))
        return
    whole = None
    if opener in ("?", "&", "\t"):
        needed = Look.ANY if name.text.lower() in ("sig", "signature") else needed
        whole = _UP_TO_AMPERSAND.match(view, start, start + REACH)
    elif name.before.rstrip().endswith(";"):
        whole = _UP_TO_SEMICOLON.match(view, start, start + 80)
    elif opener in ("'", '"') and not name.text.isalpha():  # A shell quotes a whole argument that has spaces in it.
        whole = re.compile(rf'[^\n"{opener}]++(?={opener}(?!\w))').match(view, start, start + 80)
        whole = None if whole and _ANOTHER_SETTING.search(whole[0]) else whole
    secrets = list(name.secrets_at(start, needed))
    yield from secrets
    if whole and ((secrets and secrets[0].start == start) or opener == "&" or whole[0].startswith("{")):
        yield from secret_in(view, *whole.span(), needed)


def _is_part_of_something_else(name: Name, tie: re.Match[str], value: Value) -> bool:
    """Whether the bare text is the next setting after an empty one, a type, or the rest of a path or an ARN."""
    if tie["sign"] == "=" and tie["space"]:
        ends_base64 = re.fullmatch("[A-Za-z0+/]{24}", name.view[max(name.end - 24, 0) : name.end])
        return bool(ends_base64) or value.text.startswith("-") or "=" in value.text.rstrip("=") or value.text.isalpha()
    if not tie["sign"].endswith(":") or tie["quote"]:
        return False
    word_before = name.before.rpartition(" ")[2]
    is_in_path = re.search(r"(?:(?:^|\W)/[^,;]*/|://[^,;]*)$", word_before)
    if is_in_path or name.before.endswith(("$", "${")) or name.text == "PASS":
        return True
    is_in_type = "<" in word_before and re.match(r"[a-z]+(?:[,<>(]|$)", value.text)
    return not tie["space"] and bool(name.before.endswith(":") or is_in_type)


_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z_.]*")
_FRAME = re.compile(r", line 0+(?:, in [\w<>]+)?(?:\n|\\n)\Z")


def _is_source_code(name: Name, tie: re.Match[str], value: Value) -> bool:
    """A traceback quotes source code, in which a bare value is an expression."""
    text, line_start = value.text, name.start - len(name.before)
    if is_code(text) or not _IDENTIFIER.fullmatch(text):
        return is_code(text)
    if _FRAME.search(name.view[max(line_start - 100, 0) : line_start]):
        return True
    is_argument = name.view.startswith((",", ")", "}"), value.end) or (tie["sign"] == " =" and name.before.isspace())
    is_compound = text == name.text or not (text.isalpha() and (text.islower() or text.isupper()))
    return (is_argument or "." in text) and is_compound and look_needed(text) <= Look.MIXED


_PLAIN_WORD = re.compile(r"[A-Za-z\x7f][a-z'\x7f-]*[.,:;!]?|[A-Z_]+:?|(?:[A-Z][a-z]+)+:?")
_NEXT_WORD = re.compile(r" (?:[{(]|(?!(?:for|to|on|at|and|from|in|with)\b)[A-Za-z']+(?:[\s.,]|\Z))")


def _is_prose(name: Name, tie: re.Match[str], value: Value) -> bool:
    """Whether the sign is the colon of a sentence, as in "Could not read the password: connection refused"."""
    if name.ends_with("authorization", "cookie") or not tie["space"] or not _PLAIN_WORD.fullmatch(value.text):
        return False
    if is_sentence_word(value.text):
        return True
    is_verb = value.text.endswith(("ing", "ed")) and name.view.startswith(" ", value.end)
    if not (is_verb or value.text.endswith(":") or _NEXT_WORD.match(name.view, value.end, value.end + REACH)):
        return False
    words = name.view[value.start : value.start + 80].partition("\n")[0].lower().split()
    is_setting = not name.before.strip(" \t-") or not tie["sign"].endswith(":")
    return not is_setting or not WORDS["complaints"].isdisjoint(words)
