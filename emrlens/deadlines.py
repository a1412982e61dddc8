"""Cutting off work that takes too long, and keeping slow work from crowding out quick work.

Long loops call `check`. It does nothing unless the work is being done under a `Budget`.
"""

import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

from emrlens.exceptions import TooSlowError

_Result = TypeVar("_Result")
_QUICK_SECONDS = 1.0


class Budget:
    def __init__(self, seconds: float, slow_lane: threading.Semaphore) -> None:
        """Work that turns out not to be quick goes on only when the lane has room."""
        self._seconds, self._lane, self._started = seconds, slow_lane, time.monotonic()
        self._is_in_lane, self._entering = False, threading.Lock()

    def spend_on(self, work: Callable[[], _Result]) -> _Result:
        token = _CURRENT.set(self)
        try:
            return work()
        finally:
            _CURRENT.reset(token)
            if self._is_in_lane:
                self._lane.release()

    def check(self, *, is_working: bool) -> None:
        if is_working and time.monotonic() - self._started > _QUICK_SECONDS:
            with self._entering:
                self._is_in_lane = self._is_in_lane or self._lane.acquire(timeout=max(0, self._left()))
        if self._left() <= 0:
            raise self.refusal()

    def refusal(self) -> TooSlowError:
        return TooSlowError(
            f"this took more than {self._seconds:g} s, and was stopped. Narrow it by time or by a field, or"
            f" run it on the command line, which has no limit."
        )

    def _left(self) -> float:
        return self._started + self._seconds - time.monotonic()


_CURRENT: ContextVar[Budget | None] = ContextVar("budget", default=None)
CAN_WAIT = ContextVar("can_wait", default=False)  # then a query reads one segment at a time


def check(*, is_working: bool = True) -> None:
    """Work that only waits for other work needs no room in the lane."""
    if budget := _CURRENT.get():
        budget.check(is_working=is_working)
