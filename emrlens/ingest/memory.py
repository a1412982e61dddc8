"""A writer that remembers generations in memory, for work whose results go elsewhere."""

from collections.abc import Collection, Iterable

from emrlens.store import catalog
from emrlens.store.logs import Lookups, note
from emrlens.store.protocol import Generation, SeenFile, Sink, Update


class MemoryWriter(Lookups):
    def __init__(
        self, sink: Sink, known: Iterable[Generation] = (), seen: Collection[SeenFile] = (), machine: str = ""
    ) -> None:
        """`machine` is what the store puts before a stream's name that is only a path."""
        super().__init__(catalog.open_in_memory())
        self.sink, self._machine = sink, machine
        self.updates: list[Update] = []
        self._remember(Update(generations=list(known), files=list(seen)))

    def stream_named(self, stream: str) -> str:
        return self._machine + stream if stream.startswith("/") else stream

    def commit(self, update: Update) -> None:
        self._remember(update)
        self.updates.append(update)

    def _remember(self, update: Update) -> None:
        note(self._connection, update)
