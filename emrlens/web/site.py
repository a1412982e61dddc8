"""What every handler shares."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial, wraps
from inspect import signature
from typing import Annotated, Any

from fastapi import Depends, Query, Request, Response

from emrlens.api import Lens
from emrlens.deadlines import Budget
from emrlens.exceptions import NotFoundError, StoreError, TooSlowError
from emrlens.search.questions import Question
from emrlens.settings.web import Web
from emrlens.web.bookmarks import Bookmarks
from emrlens.web.runs import Runs
from emrlens.web.tails import Tails

_THREADS = 64
_GRACE_SECONDS = 1  # for work to notice its deadline


class Site:
    def __init__(self, lens: Lens, web: Web) -> None:
        self.lens, self.web = lens, web
        self.runs, self.tails, self.bookmarks = Runs(lens), Tails(lens.store), Bookmarks(lens.home / "bookmarks.json")
        self.threads, self.slow_lane = (
            ThreadPoolExecutor(_THREADS),
            threading.Semaphore(max(2, (os.cpu_count() or 1) // 2)),
        )


@dataclass
class Visit:
    request: Request
    site: Site

    @property
    def lens(self) -> Lens:
        return self.site.lens


@dataclass
class Asked(Visit):
    q: str
    since: str
    until: str

    def question(self, *, pipes: bool = False, zone: str = "UTC") -> Question:
        """Keeps the question's hints with the request, so that any page or answer can show them."""
        question = self.lens.question(
            self.q, self.since.strip() or None, self.until.strip() or None, pipes=pipes, zone=zone
        )
        self.request.state.hints = question.hints
        return question

    @property
    def hints(self) -> list[str]:
        return list(self.request.state.hints)


async def _visit(request: Request) -> Visit:
    return Visit(request, request.app.state.site)


async def _asked(
    request: Request,
    q: Annotated[str, Query(description="A query, as for `emrlens search`.")] = "",
    since: Annotated[str, Query(description="From this time on: 2h, yesterday or ISO 8601.")] = "",
    until: Annotated[str, Query(description="Before this time.")] = "",
) -> Asked:
    return Asked(request, request.app.state.site, q, since, until)


AnyVisit = Annotated[Visit, Depends(_visit)]
Asking = Annotated[Asked, Depends(_asked)]


def budgeted(handler: Callable[..., Response]) -> Callable[..., Awaitable[Response]]:
    """Runs it in a thread, for no longer than the timeout. Its Visit must be called `visit`."""

    @wraps(handler)
    async def within_budget(**arguments: Any) -> Response:
        site: Site = arguments["visit"].site
        budget = Budget(site.web.timeout, site.slow_lane)
        work = asyncio.wrap_future(site.threads.submit(budget.spend_on, partial(handler, **arguments)))
        try:
            return await asyncio.wait_for(work, site.web.timeout + _GRACE_SECONDS)
        except TimeoutError:
            raise budget.refusal() from None

    del within_budget.__wrapped__  # or FastAPI would take it for the plain function
    within_budget.__signature__ = signature(handler)  # type: ignore[attr-defined]
    return within_budget


def status_of(error: Exception) -> int:
    return 404 if isinstance(error, NotFoundError) else 503 if isinstance(error, StoreError | TooSlowError) else 400
