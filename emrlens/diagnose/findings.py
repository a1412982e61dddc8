"""A line that may say why: how it is cited, and how it ranks against others."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum

from emrlens.diagnose.catalogue import KnownCause
from emrlens.diagnose.evidence import Line
from emrlens.diagnose.model import Citation

LONGEST_ROW = 1500


class Role(Enum):
    CAUSE = "cause"
    LOSS = "loss"  # a container died, or its output went with it
    WRAPPER = "wrapper"  # something else failed


@dataclass(frozen=True)
class Finding:
    line: Line
    below: int  # rows after the line's first
    text: str
    role: Role
    known: KnownCause | None = None
    facts: dict[str, str] = field(default_factory=dict)
    exception: str | None = None
    frame: str | None = None
    is_own: bool = False  # raised in the user's code
    is_sure: bool = True  # it ended its process, and is not just the last error there
    trail: tuple[Citation, ...] = ()  # what led here
    missing: str | None = None

    @property
    def is_specific(self) -> bool:
        return bool(self.known and not self.known.generic)

    @property
    def category(self) -> str | None:
        return self.known.category if self.known else None

    @property
    def key(self) -> str:
        """The same for findings that say the same."""
        return self.known.name if self.known else f"{self.exception} {self.frame}"

    @property
    def is_bare(self) -> bool:
        """It quotes an exception from elsewhere, without the trace that would show whose it is."""
        return not (self.known or self.is_own) and "Job aborted" in self.line.text

    @property
    def rank(self) -> int:
        if self.role == Role.CAUSE:
            return 2 if not self.is_sure else 5 if self.is_specific or self.is_own else 4
        return 3 if self.role == Role.LOSS and self.is_sure else 1

    @property
    def is_settled(self) -> bool:
        return self.rank >= 4

    def as_sure(self) -> "Finding":
        return replace(self, is_sure=True)

    def cited(self) -> Citation:
        return _citation(self.line, self.below, self.text)

    def after(self, *earlier: "Citation | Finding | None") -> "Finding":
        links = [link for it in earlier if it for link in ([it] if isinstance(it, Citation) else it.links())]
        return replace(self, trail=(*links, *self.trail))

    def links(self) -> list[Citation]:
        return [*self.trail, self.cited()]


def _speaker(line: Line) -> str:
    origin = line.log.origin
    if line.record:
        return "history"
    if who := origin.container or origin.attempt:
        return f"{re.sub('^container_(e[0-9]+_)?[0-9]+_[0-9]+_', 'container ', who)} {line.log.name}"
    return line.log.name


def cite(line: Line, position: int = 0) -> Citation:
    """The row that holds this character."""
    below = line.text.count("\n", 0, position)
    row = line.text.split("\n", below + 1)[below]
    text = row or " ".join(str((line.record or {}).get(key, "")) for key in ("record", "status"))
    return _citation(line, below, text[:LONGEST_ROW].strip())


def _citation(line: Line, below: int, text: str) -> Citation:
    return Citation(_speaker(line), text, line.log.path, line.number_of(below))


def best(findings: Iterable[Finding | None]) -> Finding | None:
    """The first of the highest rank."""
    return max(filter(None, findings), key=lambda finding: finding.rank, default=None)


def commonest(findings: Iterable[Finding | None]) -> Finding | None:
    """Among the settled ones if there are any; in a tie, the one seen last."""
    present = list(filter(None, findings))
    top = min(4, max((finding.rank for finding in present), default=0))
    groups: dict[str, list[Finding]] = {}
    for finding in (finding for finding in present if finding.rank >= top):
        groups[finding.key] = groups.pop(finding.key, [])
        groups[finding.key].append(finding)
    return max(reversed(groups.values()), key=len)[0] if groups else None
