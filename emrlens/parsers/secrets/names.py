"""Which names are those of secrets, and how much a value under each must look like a credential."""

import re
from functools import lru_cache

from emrlens.parsers.secrets.looks import look_of
from emrlens.parsers.secrets.parts import WORDS, Look

# Every name of a secret has one of these in it. A sentence can give a value to the clear ones, with no sign between.
CLEAR_STEMS = ("pass", "pwd", "pswd", "secret", "token", "cred", "cookie", "authorization", "key")
VAGUE_STEMS = ("auth", "signature", "session", "sessid", "securestring", "pepper", "bearer")
SHORT_STEMS = ("pw", "sig", "salt", "pat", "sas", "pin", "otp", "jwt", "psk")  # These count only at the end of a word.

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|0+")
_PASSWORDS = ("password", "passwd", "passphrase", "passcode", "passwort", "passw", "passe", "pswd")
# The look that each secret word asks for on its own, and after another word.
_SECRET_WORDS = {
    **dict.fromkeys((*_PASSWORDS, "pwd", "pin", "otp", "psk"), (Look.ANY, Look.ANY)),
    **dict.fromkeys(("secret", "pass", "pw"), (Look.MIXED, Look.ANY)),
    "token": (Look.MIXED, Look.MIXED),
    **dict.fromkeys(("passwords", "credential", "credentials", "cred", "creds"), (Look.MIXED, Look.MIXED)),
    **dict.fromkeys(("authorization", "cookie", "cookies", "jsessionid", "phpsessid"), (Look.MIXED, Look.MIXED)),
    **dict.fromkeys(("auth", "secrets", "sig", "pepper", "bearer", "jwt", "pat"), (Look.COMPLEX, Look.COMPLEX)),
    **dict.fromkeys(("tokens", "signature", "salt", "sas"), (Look.RANDOM, Look.RANDOM)),
    **dict.fromkeys(("key", "keys"), (Look.RANDOM_CASE, Look.RANDOM)),
    **dict.fromkeys(("session", "keytab"), (Look.RANDOM_CASE, Look.RANDOM_CASE)),
}
# Words that are written as one, such as PGPASSWORD and apikey. "bypass" and "monkey" are not among them.
_JOINED = re.compile(
    rf"(.*?)({'|'.join(_PASSWORDS)}|secret|token|pwd|credential)(?!s$)(.*)"
    rf"|(.*(?:{'|'.join(sorted(WORDS['secret_keys'] | WORDS['doubtful_keys']))}))(key)()"
    r"|(.*(?:store|key|db|sql|ssh|user|admin|root|smtp|ftp|proxy|bind|pg|my|src|dest|require))(pass|pw)()"
)
_KNOWN = WORDS["about"] | WORDS["same"] | {"key", "accesskey", "hash", ""}
# In these, the words after the secret word are the user's own, or only seem to describe a secret.
_WHOLE_NAMES = re.compile(
    r"azure\.(?:account\.key|sas)\.[\w-]+\.(?:[\w-]+\.)?(?:dfs|blob)\.|auth[._]user[._]info$"
    r"|(?:vault|approle)[._-]secret[._-]id$|^securestring$"
)


def words_of(name: str) -> list[str]:
    """In lower case, whatever the style of the name. A run of digits is the word 0."""
    words: list[str] = []
    for word in _WORD.findall(re.sub("(?i)pass(word|phrase)", lambda found: found[0].title(), name)):
        word = "0" if word[0] == "0" else word.lower()
        joined = _JOINED.fullmatch(word)
        parts = [part for part in joined.groups() if part is not None] if joined else [word]
        if joined and parts[2] in _KNOWN:
            words += filter(None, (parts[0], parts[1], *parts[2].partition("key")))
        else:
            words.append(word)
    return words


@lru_cache(20_000)
def look_needed(name: str, words_before: str = "") -> Look:
    """`words_before` are those of the sentence, which can tell "API key" from "partition key"."""
    if _WHOLE_NAMES.search(name.lower()):
        return Look.ANY
    words = words_of(name)
    if words[-2:] == ["session", "id"] or words[-1:] == [
        "sessionid"
    ]:  # Hive's are UUIDs, and say which session it was.
        return Look.RANDOM_CASE
    places = [place for place, word in enumerate(words) if word in _SECRET_WORDS]
    if not places:
        return Look.NEVER
    before, word, after = words[: places[-1]], words[places[-1]], words[places[-1] + 1 :]
    is_chance = len(word) <= 3 and look_of(name) == Look.RANDOM_CASE  # Base64 has short words in it by chance.
    if is_chance or "ref" in before or not WORDS["about"].isdisjoint(after):
        return Look.NEVER
    look = _look_of_word(word, before, words_of(words_before))
    if not WORDS["uses"].isdisjoint(after):
        return max(look, Look.COMPLEX if word in _PASSWORDS or name.isupper() else Look.RANDOM)
    if word == "secret" and after in (["string"], ["value"], ["binary"]):
        look = Look.ANY
    is_variable = name.isupper() and len(before) > 1  # LOAD_DB_PASSWORD is that of a database for loading.
    if before and not is_variable and not WORDS["asks"].isdisjoint(words_of(name.rpartition(".")[2])[:1]):
        look = max(look, Look.COMPLEX if word in _PASSWORDS or name.isupper() else Look.NEVER)
    if (word == "sig" and after) or (word in ("auth", "session") and not WORDS["same"].issuperset(after)):
        return Look.NEVER
    if not WORDS["same"].issuperset(after):
        look = harder(look, 1 if word in _PASSWORDS or name.isupper() else 2)
    return look


def harder(look: Look, steps: int) -> Look:
    return Look(min(look + steps, Look.NEVER))


def _look_of_word(word: str, before: list[str], in_sentence: list[str]) -> Look:
    alone, after_another = _SECRET_WORDS[word]
    look = after_another if before else alone
    leading = [other for other in before or in_sentence if other != "0"]
    last = leading[-1] if leading else ""
    if word in ("key", "keys"):
        return harder(_look_of_key(leading, look), int(word == "keys"))
    if word in ("token", "tokens") and last in WORDS["plain_tokens"]:
        return Look.NEVER
    if word == "token" and before and (last in WORDS["secret_keys"] or last in ("access", "bearer", "refresh")):
        return Look.ANY
    if word == "pass" and last in WORDS["plain_passes"]:
        return Look.COMPLEX
    if word == "signature" and last in ("amz", "goog", "oauth"):
        return Look.ANY
    if word == "secret" and last == "client":
        return Look.ANY
    return look


def _look_of_key(leading: list[str], otherwise: Look) -> Look:
    last = leading[-1] if leading else ""
    if last in WORDS["secret_keys"] or not {"secret", "encryption", "sse"}.isdisjoint(leading[-2:]):
        if last in ("kms", "public"):
            return Look.NEVER
        is_plain = last in ("api", "secret", "private", "access", "encryption")
        return Look.ANY if is_plain else Look.MIXED
    if last in WORDS["doubtful_keys"]:
        return Look.COMPLEX
    return Look.NEVER if last in WORDS["plain_keys"] else otherwise
