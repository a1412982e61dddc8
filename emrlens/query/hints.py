"""Remarks on a query that is valid, but may not ask what its writer meant."""

import re

from emrlens.query.fields import BUILT_IN, Vocabulary, shown
from emrlens.query.filters import Compare, Condition, Contains, Filter, Regex, conditions
from emrlens.query.quantities import UNITS
from emrlens.query.values import PROSE

_FIELD_AND_VALUE = re.compile(r"([A-Za-z_]{3,}):(?!//)(\S+)")
_FOLDER_NAME = re.compile(r"[\w .=@%:~,-]+(?:(?<!\.)\*)?")


def hints(where: Filter, vocabulary: Vocabulary = BUILT_IN) -> list[str]:
    """Says how each doubtful term was read, and what to write instead."""
    terms = list(conditions(where))
    has_number = any(isinstance(term, Compare) and term.field != "time" for term in terms)
    found = []
    for term in terms:
        found.append(_folder(term))
        if isinstance(term, Contains) and term.field == "text":
            found.append(_misspelt_field(term.text, vocabulary))
            if has_number and term.text.lower() in UNITS:
                found.append(f"{term.text} was searched for as text. Write a unit with no space, as in 5{term.text}.")
    return list(dict.fromkeys(filter(None, found)))


def _misspelt_field(text: str, vocabulary: Vocabulary) -> str | None:
    word = _FIELD_AND_VALUE.fullmatch(text)
    if word and (nearest := vocabulary.nearest(word[1])) and nearest != word[1].lower():
        return f"{word[1]} is not a field, so {word[0]} was searched for as text. Did you mean {nearest}:{word[2]}?"
    return None


def _folder(term: Condition) -> str | None:
    if not (isinstance(term, Regex) and _FOLDER_NAME.fullmatch(term.pattern)):
        return None
    field = "" if term.field == "text" else f"{shown(term.field)}:"
    folder = f"/{term.pattern}/"
    if "*" in folder or (" " in folder and term.field not in PROSE):
        instead = r"/\/" + term.pattern.replace(".", r"\.").replace("*", r"[^\/]*") + r"\//"
    else:
        instead = f'"{folder}"' if term.field in PROSE else f"*{folder}*"
    reading = f"{field}{folder} was read as a regex, so its slashes were not searched for."
    return f"{reading} For the folder, write {field}{instead}"
