"""Waits for something that another process does."""

import time
from collections.abc import Callable
from contextlib import suppress

import requests


def wait_until(condition: Callable[[], object], what: str, seconds: float = 240) -> None:
    """Returns once the condition holds. A server that does not answer yet counts as a condition that does not hold."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(requests.RequestException, ConnectionError):
            if condition():
                return
        time.sleep(0.25)
    raise TimeoutError(f"Waited {seconds:.0f} s for {what}.")
