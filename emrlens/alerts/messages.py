"""What an alert says."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from emrlens.diagnose.model import Cause
from emrlens.query.parser import term_for

# In bytes of JSON, so that a whole notice stays under the 20 kB that Standard Webhooks advises.
_LONGEST = {"text": 5000, "sql": 2000, "command": 3000}
_LONGEST_OTHER, _LONGEST_LABEL = 800, 200


@dataclass
class Message:
    title: str
    command: str  # that shows more
    count: int = 1
    time: str | None = None  # of the event or run
    labels: dict[str, str | None] = field(default_factory=dict)
    text: str | None = None
    path: str | None = None
    line: int | None = None
    meaning: str | None = None
    fix: str | None = None
    cause: str | None = None  # its name
    category: str | None = None
    confidence: str | None = None
    frame: str | None = None
    sql: str | None = None
    missing: str | None = None

    def with_cause(self, cause: Cause) -> "Message":
        self.text, self.path, self.line, self.meaning = cause.text, cause.path, cause.line, cause.summary
        self.fix, self.cause, self.category, self.confidence = cause.fix, cause.name, cause.category, cause.confidence
        self.frame, self.sql, self.missing = cause.frame, cause.sql, cause.missing
        return self

    def as_dict(self) -> dict[str, Any]:
        values = {key: clipped(it, _LONGEST.get(key, _LONGEST_OTHER)) for key, it in vars(self).items()}
        return values | {"labels": {key: clipped(it, _LONGEST_LABEL) for key, it in self.labels.items()}}


def clipped(value: Any, size: int) -> Any:
    """JSON can take six bytes for a character that is not plain ASCII."""
    if not isinstance(value, str):
        return value
    for end, character in enumerate(value):
        size -= 6 if not " " <= character <= "~" else 2 if character in '"\\' else 1
        if size < 0:
            return value[:end] + "…"
    return value


def iso(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}".rstrip("0").rstrip(".")


def search_command(
    query: str, labels: Mapping[str, str | None], since: float | None = None, *, after_pipes: bool = False
) -> str:
    if labels:
        start = f"{query} | where" if after_pipes or " | " in query else f"({query})"
        query = " ".join([start, *(term_for(name, value) for name, value in labels.items())])
    options = ["--since", iso(since)] if since is not None else []
    if query.startswith("-"):
        options.append("--")
    return shlex.join(["emrlens", "search", *options, query])
