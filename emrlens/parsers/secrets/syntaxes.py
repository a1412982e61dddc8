"""The syntaxes of commands, calls and sentences. Each takes a name and gives the secrets that are tied to it."""

import re
from collections.abc import Iterator

from emrlens.parsers.secrets.looks import is_sentence_word
from emrlens.parsers.secrets.names import harder, look_needed
from emrlens.parsers.secrets.parts import BLANK, GAP, LINE_BREAK, QUOTE, QUOTES, REACH, WORDS, Look, Secret
from emrlens.parsers.secrets.ties import Name
from emrlens.parsers.secrets.values import Value, ends_line, is_code, read_value, starts_no_value


def _value_after(name: Name, tie: re.Match[str] | None) -> Value | None:
    if not tie or starts_no_value(name.view, tie.end(), may_be_in_string=True):
        return None
    return read_value(name.view, tie.end(), tie.end() + REACH)


_ARGUMENT = re.compile(
    rf"(?P<quote>{QUOTE})?(?P<gap>,{GAP}*+|</\w+>{GAP}*+<\w+>|(?:{BLANK}++\\?)?{LINE_BREAK}{GAP}*+(?:- )?|{BLANK}++)"
    rf"(?:--arg{BLANK}+|(?i:arg\w*) ?\[?0+\]? ?[=:] ?)?+(?!(?:[bu]?{QUOTE})?-(?:-|D|[A-Za-z_-]++(?!0)))"
)


def option(name: Name) -> Iterator[Secret]:
    """--name value in a command, in a list of arguments, or with an argument on each line."""
    tie = name.after(_ARGUMENT) if name.text.startswith("-") else None
    if not tie or not (value := _value_after(name, tie)):
        return
    if not value.quote:
        is_usage = value.text.isupper() and value.text.lower() in name.text.lower().replace("-", "_")
        is_other_line = re.search(f"{LINE_BREAK}[^<]*$", tie["gap"]) and not ends_line(name.view, value)
        is_usage = is_usage or ("," in tie["gap"] and value.text.isalpha() and not re.search(r"[(\[]", name.before))
        if tie["quote"] or is_usage or is_other_line or is_sentence_word(value.text) or value.start > tie.end():
            return
    is_plain = name.text.lstrip("-") in ("token", "pass", "pw")
    yield from name.secrets_at(tie.end(), Look.ANY if is_plain else name.needed_in_setting(value.text))


_SECOND_ITEM = re.compile(rf"(?P<quote>{QUOTE})?,{GAP}*+(?!\[)")
_CLOSES_PAIR = re.compile(rf"{QUOTE}?{GAP}*+(?:[)\]]|\Z)")
_OPENS_PAIR = re.compile(rf"(\w*+)([(\[]){GAP}*+[bu]?{QUOTE}?$")


def pair(name: Name) -> Iterator[Secret]:
    """("name", "value") as a tuple or the arguments of a call, and (name,value) as Scala prints it."""
    tie, is_quoted = name.after(_SECOND_ITEM), name.before.endswith(tuple(QUOTES))
    if not tie or not (value := _value_after(name, tie)) or not is_quoted == bool(tie["quote"]) == bool(value.quote):
        return
    if value.text in WORDS["about"] or value.text in WORDS["uses"]:  # It is the name of the next column or key.
        return
    opening = _OPENS_PAIR.search(name.view[max(name.start - 60, 0) : name.start])
    if opening and opening[1].lower() not in WORDS["takes_names"] and _CLOSES_PAIR.match(name.view, value.end):
        # A list of columns looks the same, so only the name of a setting or a call makes any value a secret.
        is_setting = name.text.count(".") > int(not is_quoted) or (is_quoted and opening[2] == "(")
        is_another_name = (
            re.fullmatch(r"[A-Za-z]+(?:[._][A-Za-z]+)+", value.text) and look_needed(value.text) == Look.ANY
        )
        needed = name.needed_in_setting(value.text) if is_setting and not is_another_name else Look.MIXED
        yield from name.secrets_at(tie.end(), needed if is_setting else max(needed, name.needed))
    elif is_quoted or opening:
        yield from name.secrets_at(tie.end(), harder(max(name.needed, Look.MIXED), 1))


_CALL = re.compile(rf"\({GAP}*+(?=[bu]?{QUOTE})")


def setter(name: Name) -> Iterator[Secret]:
    """setName("value") and .name("value")."""
    tie, method = name.after(_CALL), name.text.rpartition(".")[2]
    if tie and _value_after(name, tie) and look_needed(method) < Look.NEVER:
        is_setter = method.startswith(("set", "with")) or ("." in name.text and method[:1].islower())
        yield from name.secrets_at(tie.end(), name.needed if is_setter else max(name.needed, Look.COMPLEX))


_LINK = (
    r" (?:[a-z]+ )?(?:for|of) (?:user )?[^\s:]{1,60}(?: is:?|:| =)"
    r"|(?: [a-z]+){0,2}(?: (?:is|was|to|as|value|-|==):?|(?<=[a-z]) [a-z]+:)"
)
_SPACE = re.compile(rf"(?P<quote>{QUOTE})?(?P<link>{_LINK})?(?:{BLANK}++(?:\| +)?|\|)(?![=:|]|->)")
_STARTS_SETTING = re.compile(r'(?:^|[:\]>-] |")[\s|]*+(?:(?i:set|env|setenv) )?$| login \S+ $| set $')


def spaced(name: Name) -> Iterator[Secret]:
    """name 'value' in SQL, a name and a value in columns, and "the password is value" in a sentence."""
    tie = None if name.text.startswith("-") or name.text == "PASS" else name.after(_SPACE)
    if not tie or not (value := _value_after(name, tie)) or (tie["quote"] and name.before[-1:] not in QUOTES):
        return
    is_in_row = bool(re.search(r'(?:^|[\s"])\|', name.before))
    if "|" in tie[0] and not is_in_row:
        return
    link = (tie["link"] or "").rstrip(":").split()
    if not (WORDS["about"] | WORDS["uses"]).isdisjoint(link[-1:] + link[:1]) and link[0] not in (
        "set",
        "changed",
        "provided",
    ):
        return  # As in "wrong password for user: etl".
    # In "reading secret db-1", the word that follows is the name of the secret.
    is_called = name.text.isalpha() and name.ends_with("secret", "secrets", "credential") and not tie["link"]
    in_sentence = harder(name.needed, 2 if is_called and not name.text.isupper() else 1)
    in_sentence = max(in_sentence, Look.COMPLEX) if link not in ([], ["is"]) else in_sentence
    holds_settings = re.match(r"[\w.-]+(?:=[^=]|:$)", value.text)
    if value.quote:
        is_plain = name.needed == Look.ANY and link in ([], ["is"])
        if is_plain or not holds_settings:
            is_sql = name.text in ("CREDENTIALS", "SECRET", "TOKEN") and not tie["link"]
            yield from name.secrets_at(tie.end(), Look.ANY if is_plain or is_sql else in_sentence)
    elif not (holds_settings or tie["quote"] or is_code(value.text)):
        is_setting = (not name.text.isalpha() or " login " in name.before) and not is_sentence_word(value.text)
        is_setting = is_setting and value.text.rstrip(".") not in WORDS["about"]
        is_whole_line = _STARTS_SETTING.search(name.before[-80:]) and not tie["link"] and ends_line(name.view, value)
        is_plain = bool(is_setting and is_whole_line and ("." in name.text or not is_in_row))
        for secret in name.secrets_at(tie.end(), name.needed if is_plain else in_sentence):
            text = name.view[secret.start : secret.end]
            yield secret._replace(end=secret.start + len(text.rstrip("|" if is_in_row else ".")))
