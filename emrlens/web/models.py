"""The shapes of what the API takes and gives, for OpenAPI."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from emrlens.diagnose.model import Run
from emrlens.diagnose.timeline import Bar
from emrlens.diagnose.tree import Part


class Fault(BaseModel):
    error: str


class Event(BaseModel):
    """Every field of an event, or the columns of a query's pipes."""

    model_config = ConfigDict(extra="allow")
    time: datetime | None = None
    level: str | None = None
    text: str | None = None
    path: str | None = None
    line: int | None = None


class _Paged(BaseModel):
    total: int
    next: str | None = Field(description="The cursor of the next page, if there is one.")


_HINTS: Any = Field(default=[], description="How doubtful terms of the query were read, and what to write instead.")


class Events(_Paged):
    events: list[Event]
    hints: list[str] = _HINTS


class Rows(_Paged):
    rows: list[dict[str, Any]] = Field(description="As the command of the same name exports them.")
    hints: list[str] = _HINTS


class News(BaseModel):
    cursor: str
    events: list[Event]
    skipped: int
    hints: list[str] = _HINTS


class RunList(_Paged):
    runs: list[Run]
    is_current: bool = Field(description="False while the newest logs are still being diagnosed.")


class RunDetail(BaseModel):
    run: Run
    tree: Part
    bars: list[Bar]


class Silence(BaseModel):
    pattern: str = Field(min_length=1, max_length=500)
    duration: str = Field(default="1h", max_length=50, description="0s ends a silence.", examples=["2h"])


class Bookmark(BaseModel):
    name: str = Field(min_length=1, max_length=100)
    q: str = ""
    since: str = Field(default="", max_length=100)
    until: str = Field(default="", max_length=100)
