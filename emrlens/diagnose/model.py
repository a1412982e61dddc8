"""What a diagnosis returns."""

from dataclasses import dataclass, field, fields, is_dataclass
from datetime import datetime
from typing import Any, Literal

Outcome = Literal["failed", "succeeded", "running", "unknown"]
Confidence = Literal["high", "medium", "low"]


@dataclass(frozen=True)
class Citation:
    what: str  # whose line it is
    text: str
    path: str
    line: int


@dataclass
class Cause:
    category: str
    summary: str
    fix: str
    confidence: Confidence
    text: str
    path: str
    line: int
    name: str  # of the catalogue's entry, else the exception's class or the masked line
    frame: str | None = None  # the user's own
    sql: str | None = None
    missing: str | None = None  # the log that would settle it
    context: list[Citation] = field(default_factory=list)
    count: int = 1


@dataclass
class Run:
    id: str
    kind: str
    name: str | None = None
    outcome: Outcome = "unknown"
    cluster: str | None = None
    start: datetime | None = None
    finish: datetime | None = None
    cause: Cause | None = None
    chain: list[Citation] = field(default_factory=list)
    warnings: list[Cause] = field(default_factory=list)
    examined: bool = False  # whether its cause and warnings were looked for
    command: str | None = None
    host: str | None = None
    title: str | None = None  # a step's name in the EMR API
    state: str | None = None  # and its state there

    @property
    def seconds(self) -> float | None:
        return (self.finish - self.start).total_seconds() if self.start and self.finish else None


@dataclass
class Report:
    runs: list[Run]  # oldest first
    problems: list[tuple[str, str]] = field(default_factory=list)  # path and reason, of what could not be read
    notes: list[str] = field(default_factory=list)  # from the EMR API, and on what was not examined

    @property
    def failed(self) -> list[Run]:
        return [run for run in self.runs if run.outcome == "failed"]


def as_json(value: Any) -> Any:
    """For json's `default`."""
    if is_dataclass(value):
        return {part.name: getattr(value, part.name) for part in fields(value)}
    return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
