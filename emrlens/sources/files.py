"""What every source yields."""

from typing import BinaryIO, NamedTuple, Protocol

from emrlens.parsers.origins import Place

DELETED = "deleted since it was listed"


class Problem(NamedTuple):
    """Something that could not be read, or not to its end."""

    path: str
    reason: str


def reason_of(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


class LogFile(Protocol):
    """A listed file. Unless it holds something open, it is sent to other processes."""

    @property
    def path(self) -> str:
        """An absolute path or a URL."""

    @property
    def size(self) -> int:
        """In bytes, as stored."""

    @property
    def modified(self) -> int:
        """In microseconds since 1970."""

    @property
    def version(self) -> str | None:
        """Changes whenever the content does. None for a pipe, which can be read once and is never recognised."""

    def place(self) -> Place: ...

    def open(self) -> BinaryIO:
        """Raises OSError, as the reads do."""
