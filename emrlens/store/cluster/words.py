"""Text conditions, put to an index of lower-cased words: runs of anything but ASCII's punctuation and spaces."""

import re
from collections.abc import Iterator

from emrlens.parsers.headers import INNER
from emrlens.shapes import blind
from emrlens.store.cluster.dsl import Query, all_of, any_of

_WORD = re.compile(r"[a-z0-9\x80-\U0010ffff]+")
_FOLDS_ODDLY = re.compile("[\xb5\u0130\u017f\u0345\u0370-\u03ff\u1c80-\u1c88\u1e60\u1e61\u1e9b\u1f00-\u1fff]")
_LONGEST_WILDCARD, _MOST_WORDS, _MOST_ALTERNATIVES, _SHORTEST_LITERAL = 60, 4, 200, 3
# Scripts can read _source only to score.
_CONTAINS = (
    "for (field in params.fields) { def value = params._source[field];"
    " if (value != null && value.toLowerCase(Locale.ROOT).contains(params.text)) { return 1; } } return 0;"
)
_REGEX_PARTS = re.compile(
    r"(?P<flags>\(\?[a-zA-Z-]*\))|(?P<open>\((?:\?(?:P?<\w+>|[a-zA-Z-]*:))?)|(?P<repeat>[?*+]|\{[^}]*\})"
    r"|\\[pP](?:\{[^}]*\}|.)|\\.|\[(?:\\.|[^\]\\])*\]|.",
    re.DOTALL,
)


def containing(field: str, text: str) -> tuple[Query, bool]:
    """The events whose field has this text, and whether it matches no others."""
    if _FOLDS_ODDLY.search(text):
        return True, False
    text, indexed = text.lower(), "text" if field == "message" else field
    words = sorted(_WORD.finditer(text), key=lambda word: -len(word[0]))[:_MOST_WORDS]
    narrowed = all_of(*(_word(indexed, it[0], it.start() == 0, it.end() == len(text)) for it in words))
    if indexed == field and _WORD.fullmatch(text) and len(text) <= _LONGEST_WILDCARD:
        return narrowed, True
    script = {"source": _CONTAINS, "params": {"fields": _with_inner(field), "text": text}}
    return {
        "script_score": {
            "query": {"bool": {"filter": narrowed}} if words else {"match_all": {}},
            "script": script,
            "min_score": 1,
        }
    }, True


def with_parts(field: str, parts: tuple[str, ...]) -> Query:
    """At least the events in which these stand, perhaps escaped."""
    words = sorted((word for part in parts for word in re.findall("[A-Za-z0-9]+", part)), key=len)
    return _word(field, words[-1].lower(), True, True) if words else True


def maybe_matching(field: str, regex: str) -> Query:
    """At least the events that match, going by the words that a match must have."""
    if not blind(regex).regex:
        return True
    needed = _alternatives(_REGEX_PARTS.finditer(regex))
    if needed is None or len(needed) > _MOST_ALTERNATIVES:
        return True
    return any_of(*(_word(field, word.lower(), True, True) for word in sorted(needed)))


def _word(field: str, word: str, is_open_before: bool, is_open_after: bool) -> Query:
    if not (is_open_before or is_open_after):
        return any_of(*({"term": {name: word}} for name in _with_inner(field)))
    after = "*" * (is_open_after or len(word) > _LONGEST_WILDCARD)
    pattern = "*" * is_open_before + word[:_LONGEST_WILDCARD] + after
    return any_of(*({"wildcard": {name: pattern}} for name in _with_inner(field)))


def _with_inner(field: str) -> list[str]:
    """A wrapped record has what its own lines have, and what its inner text has."""
    return [field, INNER] if field == "text" else [field]


def _alternatives(parts: Iterator[re.Match[str]]) -> set[str] | None:
    """Up to the end of a group: words of which a match has at least one, or None if that is not known."""
    branches: list[list[str | set[str] | None]] = [[]]
    for part in parts:
        if part[0] == ")":
            break
        if part[0] == "|":
            branches.append([])
        elif part["repeat"]:
            branches[-1][-1:] = [None]
        elif part["open"]:
            branches[-1].append(_alternatives(parts))
        elif not part["flags"]:
            branches[-1].append(part[0] if part[0].isascii() and part[0].isalnum() else None)
    needed: set[str] = set()
    for branch in branches:
        runs = "".join(it if isinstance(it, str) else " " for it in branch).split()
        choices = [
            *({run} for run in runs if len(run) >= _SHORTEST_LITERAL),
            *(it for it in branch if isinstance(it, set)),
        ]
        if not choices:
            return None
        needed |= max(choices, key=lambda words: min(map(len, words)))
    return needed
