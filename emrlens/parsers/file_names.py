"""What the names of two files suggest about their being one log. A name is only a hint, and content decides."""

import re
from functools import lru_cache

_COMPRESSION = re.compile(
    r"(?i)(?<=.)\.(?:(?:gz|gzip|bz2|xz|zst|zstd|lz4|snappy|lzf|lzo)(?:\.inprogress)?|inprogress)$"
)
_DATE = r"20[0-9]{2}-?[01][0-9]-?[0-3][0-9](?:[-_T]?[0-9]{2}){0,3}"
_ROTATION = re.compile(
    rf"(?i)(?<=.)(?:[._-]{_DATE}(?:[.-][0-9]{{1,3}})?(?=(?:\.(?:log|txt|out))?$)|(?<![0-9])\.[0-9]{{1,3}}$)"
)
# Browsers add .txt to these. Serverless, EKS and Spark's own rolling add numbers and dates.
_STANDARD_LOG = re.compile(r"(?i)(stderr|stdout|syslog|controller)(?:(?:_|--)[0-9][0-9_-]*)?(?:\.txt)?")
# Whatever a rotation adds to a name starts with a separator, and is numbers or a word for an old copy.
_ADDITION = re.compile(r"(?i)[._ -]+(?:\(?[0-9][0-9T:._ -]*\)?|old|bak|backup|prev|previous|rotated|copy)(?=\.|$)")
_ANY_DATE = re.compile(
    r"(?<![0-9])(?:(?:19|20)[0-9]{2}[-_./]?(?:0[1-9]|1[0-2]|W[0-9]{2})|[0-3][0-9][-_.]?[0-3][0-9][-_.]?20[0-9]{2}"
    r"|[0-9]{2}[-_.][0-9]{2}[-_.][0-9]{2}|1[0-9]{9})[0-9T:._/-]*"
    r"|(?i:(?<![a-z])(?:mon|tue|wed|thu|fri|sat|sun)(?:day|sday|nesday|rsday|urday)?(?![a-z]))"
)
# The logs that one process writes have one of these after a common start, which may be empty.
_ROLES = ("controller", "syslog", "stderr", "stdout", ".log", ".err", ".out")


def without_compression(name: str) -> str:
    return _COMPRESSION.sub("", name)


def log_name(name: str) -> str:
    """Returns a file's name without its compression and the usual rotation suffixes."""
    name = _ROTATION.sub("", without_compression(name), count=1)
    return standard[1].lower() if (standard := _STANDARD_LOG.fullmatch(name)) else name


@lru_cache(maxsize=1024)
def live_names(name: str) -> frozenset[str]:
    """Returns the names that a file may have had before it was rotated, such as app.log for app-1.log.gz."""
    name = without_compression(name)
    names = {log_name(name)}
    for separator in re.finditer(r"(?<=[^._ -])[._ -]", name):
        if addition := _ADDITION.match(name, separator.start()):
            names.add(name[: addition.start()] + name[addition.end() :])
    return frozenset(names - {name})


def differ_only_by_dates(path: str, other: str) -> bool:
    path, other = without_compression(path), without_compression(other)
    return path != other and _ANY_DATE.sub("#", path) == _ANY_DATE.sub("#", other)


def without_role(name: str) -> str | None:
    """Returns what the names of a process's logs have in common, or None if this name tells of no such role."""
    return next((name.removesuffix(role) for role in _ROLES if name.endswith(role)), None)


def with_each_role(start: str) -> list[str]:
    return [start + role for role in _ROLES]
