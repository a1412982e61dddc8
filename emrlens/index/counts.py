"""What a map reports of the events that it added."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Counts:
    events: int = 0
    errors: Counter[str] = field(default_factory=Counter)  # by fingerprint, without noise
    noise: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        """The reduce. Its result is the same in any order and grouping."""
        return Counts(self.events + other.events, self.errors + other.errors, self.noise + other.noise)
