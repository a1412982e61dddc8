"""The passwords given to the programs of programs.toml, in a shell's command or in a list of arguments."""

import re
from collections.abc import Iterator
from typing import Any

from emrlens.parsers.secrets.looks import is_sentence_word
from emrlens.parsers.secrets.parts import GAP, LINE_BREAK, QUOTE, QUOTES, REACH, Finder, Look, Secret, read_data
from emrlens.parsers.secrets.values import read_value, secret_in, secrets_at

PROGRAMS = read_data("programs.toml")["program"]
# A command goes on after a backslash, or after a comma in a list, and a quoted argument can hold anything.
_REST_OF_COMMAND = re.compile(
    rf"""(?:[^\n|;&\\,"']++|[\\,] *+\n|(?<=[ =])"[^"\n]{{0,{REACH}}}+"|(?<=[ =])'[^'\n]{{0,{REACH}}}+'"""
    r"""|(?:\\{6}|\\{3})n|,\\++n|\\(?!n)|[,"']|[;&|](?![ &|]))*+"""
)
_NEXT_ARGUMENT = rf"(?:{QUOTE}?,{GAP}*+|{QUOTE}?(?: ++\\{LINE_BREAK})? ++|=)(?!{QUOTE}?-)"
_OPENS_NEXT_ARGUMENT = re.compile(_NEXT_ARGUMENT)
_STARTS_WORD = re.compile(r"(?<![\w-])|(?<=\\[nt])")
_LONGER_OPTION = re.compile(r"(?i)-p(?:ass|assword|ort|ath)[ =]")


def find(view: str, is_cut: bool) -> Iterator[Secret]:
    for program in PROGRAMS:
        yield from _given_to(program, view)


def _given_to(program: dict[str, Any], view: str) -> Iterator[Secret]:
    names = re.compile(rf"(?:{program['names']})(?:\.exe)?(?=[ ,\\{QUOTES}])")
    options = re.compile(rf"(?:(?<=[\s{QUOTES}])|(?<=\\n))(?:{_options(program)})")
    position = 0
    while name := names.search(view, position):
        position = name.end()
        if not _STARTS_WORD.match(view, name.start()):
            continue
        command = _REST_OF_COMMAND.match(view, position)
        assert command  # It can be empty.
        for option in options.finditer(view, position, command.end()):
            if option.start() >= position:
                for secret in _after_option(view, option, program):
                    position = secret.end
                    yield secret
            if program.get("runs_command"):
                break
        position = max(position, command.end())


def _options(program: dict[str, Any]) -> str:
    return "|".join(option for kind in ("joined", "options", "accounts") for option in program.get(kind, ()))


def _after_option(view: str, option: re.Match[str], program: dict[str, Any]) -> Iterator[Secret]:
    gap = _OPENS_NEXT_ARGUMENT.match(view, option.end(), option.end() + REACH)
    start = gap.end() if gap else option.end()
    is_joined = "joined" in program
    if (gap and is_joined) or _LONGER_OPTION.match(view, option.start()) or (not gap and len(option[0]) > 2):
        return
    if not (value := read_value(view, start, start + REACH)):
        return
    text = value.text
    ends_string = view[option.start() - 1] in QUOTES and not gap if value.quote else False
    if ends_string or (value.quote and re.match(r"\s*[,:\]})]", text)) or (not value.quote and is_sentence_word(text)):
        return
    if "accounts" in program:
        if separator := re.search(f"[{program.get('separators', ':')}]", text):
            yield from secret_in(view, value.start + separator.end(), value.end, Look.ANY)
            if separator.end() == len(text):  # The user is a token.
                yield from secret_in(view, value.start, value.end - 1, Look.RANDOM)
    else:
        # Without a space, it could be the rest of a longer option's name.
        yield from secrets_at(view, start, Look.ANY if gap or is_joined else Look.MIXED)


_NAMES = "|".join(program["names"] for program in PROGRAMS)
_OPTIONS = "|".join(map(_options, PROGRAMS))
FINDER = Finder(rf"""(?:{_NAMES})(?:\.exe)?(?:[ ,\\"'`](?:[^\n]|[\\,] *\n)*)?(?:[ \t\n"'`;]|\\n)(?:{_OPTIONS})""", find)
