"""Showing how an ingest or a reindex is going."""

import time
from contextlib import ExitStack
from typing import TYPE_CHECKING

from emrlens.cli.terminal import tell
from emrlens.ingest.run import Observer

if TYPE_CHECKING:
    from rich.progress import Progress


class ProgressBar(Observer, ExitStack[None]):
    def __init__(self, *, shown: bool, verb: str = "Reading") -> None:
        super().__init__()
        self._shown, self._verb = shown, verb
        self._bar: Progress | None = None

    def waiting(self) -> None:
        tell("Another emrlens is writing to this store. Waiting for it to finish...")

    def progress(self, done: float, total: int | None) -> None:
        if not self._shown or total == 0:
            return
        if self._bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, DownloadColumn, Progress, TimeElapsedColumn

            columns = (self._verb, BarColumn(), DownloadColumn(), TimeElapsedColumn())
            self._bar = self.enter_context(Progress(*columns, console=Console(stderr=True), transient=True))
            self._bar.add_task("", total=total)
        self._bar.update(self._bar.task_ids[0], completed=done, total=total)


class ProgressLines(ProgressBar):
    """Where there is no terminal, it writes a line for each tenth of the work."""

    def __init__(self, verb: str) -> None:
        super().__init__(shown=False, verb=verb)
        self._tenths = 0

    def progress(self, done: float, total: int | None) -> None:
        if total and (tenths := int(10 * done / total)) > self._tenths:
            from rich.filesize import decimal

            self._tenths = tenths
            tell(f"{self._verb} {min(done / total, 1):.0%} of {decimal(total)}.")


class HadoopStatus(Observer):
    """Hadoop kills a task that is silent for ten minutes."""

    def __init__(self) -> None:
        self._told_at = time.monotonic()

    def progress(self, done: float, total: int | None) -> None:
        if time.monotonic() > self._told_at + 30:
            self._told_at = time.monotonic()
            tell(f"reporter:status:read {done / 1e6:,.0f} MB")
