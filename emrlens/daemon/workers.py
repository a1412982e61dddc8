"""The threads that run the rules and keep the store in shape. A failure is shown, and the work is tried again."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from emrlens import deadlines
from emrlens.alerts import state
from emrlens.alerts.engine import Engine
from emrlens.alerts.rules.base import Turn
from emrlens.daemon.condition import Condition
from emrlens.diagnose.catalogue import Catalogue
from emrlens.exceptions import EmrlensError
from emrlens.search.usage import totals_plan
from emrlens.settings import Settings
from emrlens.store.protocol import Store

_log = logging.getLogger(__name__)
_RETRY_SECONDS = 5
_PAUSE_SECONDS = 0.05
_REST, _LONGEST_REST_SECONDS = 3, 4
_LONGEST_JUMP_SECONDS = 86_400
_COMPACT_SECONDS, _PRUNE_SECONDS = 2, 600
_REPORT_SECONDS = 1


class Worker(ABC):
    def __init__(self, name: str) -> None:
        self.error: str | None = None
        self.has_work, self._stopping = threading.Event(), threading.Event()
        self.thread = threading.Thread(target=self._run, name=name, daemon=True)

    def stop(self) -> None:
        self._stopping.set()
        self.has_work.set()

    @abstractmethod
    def _work(self) -> None:
        """Until it is told to stop."""

    def _run(self) -> None:
        while True:
            try:
                return self._work()
            except Exception as error:  # noqa: BLE001
                if str(error) != self.error:
                    _log.error("%s: %s", self.thread.name, error, exc_info=not isinstance(error, EmrlensError))
                self.error = str(error) or repr(error)
            if self._stopping.wait(_RETRY_SECONDS):
                return None


class Alerter(Worker):
    """One runs the built-in rules and another the user's, which a long diagnosis thus cannot delay."""

    def __init__(
        self,
        store: Store,
        folder: Path,
        settings: Settings,
        read_until: Callable[[], float | None],
        since: float,
        on_post: Callable[[], None],
        *,
        built_in: bool,
        once: bool,
    ) -> None:
        """`read_until` gives a time up to which every source is stored, once all have been read.

        `since` is such a time from before this began.
        """
        super().__init__("built-in rules" if built_in else "rules")
        self._built_in, self._once, self._arrived_after = built_in, once, since
        self._store, self._folder, self._settings = store, folder, settings
        self._read_until, self._on_post = read_until, on_post
        self.engine: Engine | None = None
        self.has_started = threading.Event()  # it knows which commits were there before it
        self.is_flushing = False  # when it stops, it sends what waits for more evidence
        self.finishes = True  # and first sees every commit

    def _work(self) -> None:
        deadlines.CAN_WAIT.set(self._built_in)
        catalogue = Catalogue.with_own(self._settings.causes)
        with state.opened(self._folder) as sql:
            with self._store.reading() as snapshot:
                self.engine = engine = Engine(
                    self._settings, sql, snapshot.sequence, time.time(), built_in=self._built_in
                )
            self.has_started.set()
            while True:
                self.has_work.clear()
                started = time.monotonic()
                is_stopping, read_until = self._stopping.is_set(), self._read_until()
                with self._store.reading() as snapshot:
                    turn = Turn(
                        snapshot, catalogue, time.time(), is_single_pass=self._once, arrived_after=self._arrived_after
                    )
                    is_done = engine.catch_up(turn)
                    self._on_post()
                    turn.now, turn.is_last = time.time(), is_stopping and is_done and self.is_flushing
                    # A single pass is judged only at its end, and a follower that has stopped reads no later line.
                    turn.is_caught_up = is_done and bool(read_until) and (turn.is_last or not self._once)
                    if read_until and is_stopping:
                        turn.read_until = read_until
                    if read_until and is_done:
                        self._arrived_after = read_until
                    engine.wake(turn)
                engine.tidy(time.time(), is_last=turn.is_last)
                self._on_post()
                self.error = None
                if is_stopping and (is_done or not self.finishes):
                    return
                if is_done and self._built_in:  # diagnoses can wait a moment, and must leave the intake its core
                    self._stopping.wait(min(_LONGEST_REST_SECONDS, _REST * (time.monotonic() - started)))
                if is_done:  # another process's commits are found within a second
                    until_due = engine.next_due() - time.time() if turn.is_caught_up else 1
                    self.has_work.wait(min(1, max(_PAUSE_SECONDS, until_due)))


class Keeper(Worker):
    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__("upkeep")
        self._store, self.settings, self._clock_at_start = store, settings, _clock()

    def _work(self) -> None:
        pruned_at, pruned_by, refusal = float("-inf"), None, None
        while not self._stopping.is_set():
            settings = self.settings
            if settings.retention != pruned_by or time.monotonic() > pruned_at + _PRUNE_SECONDS:
                started = time.monotonic()
                refusal = self._prune(settings)
                pruned_at, pruned_by = started, settings.retention
            has_more = self._store.compact()
            self.error = refusal
            self._stopping.wait(_PAUSE_SECONDS if has_more else _COMPACT_SECONDS)

    def _prune(self, settings: Settings) -> str | None:
        """Returns why it did not."""
        retention = settings.retention
        if settings.feed_only or not (retention.older_than or retention.max_size):
            return None
        if retention.older_than and _clock() > self._clock_at_start + _LONGEST_JUMP_SECONDS:
            return "the clock has jumped ahead, so nothing is pruned. If it is right now, restart the daemon."
        pruned = self._store.prune(retention.before(time.time()), retention.max_size, totals_plan(settings.vocabulary))
        if pruned.events:
            _log.info("pruned %s events", f"{pruned.events:,}")
        return None


class Reporter(Worker):
    """Records how the daemon is doing every second, whatever else is slow. It cannot on a full disk."""

    def __init__(self, folder: Path, condition: Callable[[], Condition]) -> None:
        super().__init__("status")
        self._folder, self._condition = folder, condition

    def _work(self) -> None:
        while not self._stopping.is_set():
            self.has_work.clear()
            try:
                condition = self._condition()
                condition.errors.pop(self.thread.name, None)  # If this is read, it could be written.
                condition.write(self._folder)
            except OSError as error:
                raise EmrlensError(f"{self._folder} cannot be written: {error.strerror}") from None
            self.error = None
            self.has_work.wait(_REPORT_SECONDS)


def _clock() -> float:
    """It changes only when the time of day is set."""
    return time.time() - time.monotonic()
