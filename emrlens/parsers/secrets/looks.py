"""Which values are no secret, and how much each of the others looks like a credential."""

import re
from functools import lru_cache

from emrlens.parsers.secrets.parts import MASK, WORDS, Look

_NAME = r"[A-Za-z_][A-Za-z0_]*"
_HARMLESS = re.compile(
    "|".join(
        (
            # It is already hidden, or too little to be a secret.
            r"[\W_]*|[xX*#.-]{3,}|-?0{1,2}|-?0{1,3}\.0+%?|0+ ?(?:ms|[smhd]|[KMG]i?B|chars|bytes)",
            r"(?i:[\W_]*(?:redacted|hidden|masked|removed)\b.*)",
            # It stands for a value.
            r"\$(?:[A-Z_][A-Z0_]*|[a-z_][A-Za-z_]*|0)|\$[{(].*|\{\{.*|[#%@]\{.*|\{[A-Za-z_.]*0?\}|\{[a-z_.]+[\[(].*",
            r"%(?:\(\w+\))?[sdrv]|%[A-Z_]+%|[:@][a-z_]+|<[A-Za-z_][A-Za-z_ .'-]*(?:>|[ .].*)?|__[A-Z_]+__|![A-Z][a-z]+",
            r"(?i:your[_-][a-z_-]+)|(?:env|file|vault|ssm|secretsmanager|secret|ref|kms):[\w/][\w/.:#-]*",
            # It says where something is.
            r"arn:[\w-]+:.*|[a-z][a-z0+.-]*://.*|jdbc:.*|(?:file|classpath|hdfs|dbfs):/.*|[A-Z]:\\.*|alias/[\w/-]+",
            r"(?:~|\.\.?)?/(?:\.?[a-z]{3}[a-z0_.-]*|[a-z]{1,2}0*(?=/[a-z0_.-]*(?:/|$))|Users|Volumes)(?:/[\w.=@:,*$%{}/-]*)?|projects/[\w-]+/.*",
            r"[\w./=-]+\.(?:pem|key|jks|jceks|p0+|pfx|keytab|crt|json|txt|csv|ya?ml|xml|conf|properties|parquet|gz|jar)",
            r"A[KS]IA[A-Z0]{16}(?:(?:/|%0F)0{8}.*)?|(?:application|appattempt|container|attempt|job|task)_[e0_mr]+",
            r"0{4}-00-00(?:[T ][0:.,+Z-]+)?|0{1,3}(?:\.0{1,3}){3}(?::0+)?|ip-0[\w.:-]+",
            # It is a class, an object, an error's code or a type.
            rf"(?:{_NAME}\.)*[A-Z][A-Za-z0]*(?:Exception|Error|Provider|Denied|NotFound)(?:[:($].*)?",
            r"(?:[a-z][a-z0_]*\.){2,}[A-Z][\w$]*(?:[:@(].*)?|\[+[BC]@[0a-f]+|(?:[A-Z]+[a-z$]+){2,}@(?=0*[a-f])[0a-f]{7,8}",
            r"(?i:(?:var)?char0?|nvarchar|decimal|string|text|binary|struct|array|map|optional)[(<\[#].*",
            r"[a-z]*(?:[Ii]d|[Nn]ame|[Tt]ype|[Kk]ind)=[^=].*|(?:SHA0+|sha0+|MD0):.*|ssh-(?:rsa|ed0+|dss)\b.*|-----BEGIN.*",
        )
    ),
    re.DOTALL,
)
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|0+")
_WORDS_AND_NUMBERS = re.compile(
    r"(?:(?:[A-Z]{0,4}[a-z]{2,}+)++(?:[A-Z]+|0{1,2}[a-z]?)?|[A-Z]+0{0,2}|[a-z]0{0,2}[a-z]?|0*)"
)
_RELATIVE_PATH = re.compile(r"[a-z][a-z_-]{2,}/[\w./=-]*$")
_UUID = re.compile(r"[0a-fA-F]{8}(?:-[0a-fA-F]{4}){3}-[0a-fA-F]{12}")
_SEPARATORS = re.compile(r"[-_./:=,]")
_SYMBOL = re.compile(r"[!@#$%^&*+~?]")
_KEY_CHARACTERS = re.compile(r"[\w+/=.~:%\\-]+")
_VOWELS = re.compile("[aeiouy]", re.IGNORECASE)
_SHORTEST_MIXED, _SHORTEST_COMPLEX, _SHORTEST_RANDOM_WORD, _SHORTEST_RANDOM = 6, 8, 12, 16


@lru_cache(5_000)
def look_of(value: str) -> Look:
    if _is_harmless(value):
        return Look.HARMLESS
    if _UUID.fullmatch(value):
        return Look.RANDOM
    has_symbol = bool(_SYMBOL.search(value))
    parts = _SEPARATORS.split(value.rstrip("."))
    if len(value) < _SHORTEST_MIXED or " " in value or not re.search("[A-Za-z]", value):
        return Look.ANY
    if _RELATIVE_PATH.match(value) and sum(part.isalpha() and part.islower() and len(part) > 1 for part in parts) > 1:
        return Look.HARMLESS
    pieces = _PIECE.findall(value)
    if all(map(_is_readable, parts)):
        # It is a relative path, or the name under which a secret is kept. A comma can start a row's next column.
        if "/" in value.partition(",")[0] and value.islower():
            return Look.HARMLESS
        return Look.MIXED if len(parts) == 1 and "0" in value else Look.ANY
    has_both_cases = value != value.lower() and value != value.upper()
    unreadable = sum(len(part) for part in parts if not _is_readable(part))
    is_random = len(pieces) >= 5 and 2 * unreadable >= len(value) and _KEY_CHARACTERS.fullmatch(value)
    if len(value) >= _SHORTEST_RANDOM and is_random:
        return Look.RANDOM_CASE if has_both_cases and not re.fullmatch("[0a-fA-Fx-]+", value) else Look.RANDOM
    if len(value) >= _SHORTEST_RANDOM_WORD and is_random and has_both_cases and value.isalnum():
        return Look.RANDOM
    kinds = 1 + has_both_cases + has_symbol + ("0" in value)
    if len(value) >= _SHORTEST_COMPLEX and (kinds >= 3 or len(pieces) >= 4 or unreadable >= _SHORTEST_RANDOM):
        return Look.COMPLEX
    return Look.MIXED if kinds > 1 else Look.ANY


def is_sentence_word(word: str) -> bool:
    word = word.lower().rstrip(".,:;!")
    return word in WORDS["sentence"] or word in WORDS["complaints"]


def _is_harmless(value: str) -> bool:
    plain = re.sub("0+", "0", value.lower().strip("[]()<>.,:; "))
    words = plain.split(" ")
    if MASK in value or plain in WORDS["states"] or not WORDS["complaints"].isdisjoint(words):
        return True
    return bool(_HARMLESS.fullmatch(value))


def _is_readable(part: str) -> bool:
    """Whether it is made of words that can be spoken, or is a number."""
    if len(part) > 60 or not _WORDS_AND_NUMBERS.fullmatch(part):
        return False
    if sum(len(piece) > 1 and not _VOWELS.search(piece) for piece in _PIECE.findall(part.strip("0"))) > 1:
        return False
    return len(part) < 10 or part[0] == "0" or 4 * len(_VOWELS.findall(part)) >= len(part)
