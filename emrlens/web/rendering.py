"""The templates, and what they can call."""

import re
from datetime import datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from emrlens.alerts.links import page_for
from emrlens.diagnose.pictures import picture_of
from emrlens.diagnose.stories import hint_of
from emrlens.query.moments import spoken
from emrlens.query.parser import term_for
from emrlens.search.errors import headlines
from emrlens.search.usage import in_units
from emrlens.web import charts, listings
from emrlens.wording import clipped, counted, harmless, time_span

if TYPE_CHECKING:  # a report needs no server
    from fastapi import Request, Response

_ERRANDS = ("cursor",)  # what a changed view does not keep


def link(path_: str, /, **parameters: object) -> str:
    return f"{path_}?{urlencode({name: it for name, it in parameters.items() if it}, safe=':/')}".removesuffix("?")


def run_link(name: str, cluster: str | None = None, number: int = 0, part: str = "") -> str:
    return link(f"/runs/{quote(name, safe='')}{part}", cluster=cluster, n=number)


def cited_link(path: str, line: int, text: str | None = None) -> str:
    return link("/log", path=path, line=line, has=hint_of(text or "")) + "#here"


def page(request: "Request", template: str, status: int = 200, /, **values: Any) -> "Response":
    from fastapi.responses import HTMLResponse

    def here(path_: str = request.url.path, /, **changes: object) -> str:
        return link(path_, **{name: it for name, it in request.query_params.items() if name not in _ERRANDS} | changes)

    values.setdefault("hints", getattr(request.state, "hints", []))
    return HTMLResponse(
        render(template, here=here, section=request.url.path.split("/")[1], asked=request.query_params, **values),
        status,
    )


def render(template: str, /, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def _number(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.3f}".rstrip("0").rstrip(".") if abs(value) >= 1 else f"{value:.3g}"
    return f"{value:,}"


def _when(time: datetime | str | None, length: int = 19) -> str:
    return (
        ""
        if time is None
        else (time if isinstance(time, str) else time.isoformat("T", "milliseconds")).replace("T", " ")[:length]
    )


def _without_header(line: str) -> str:
    """Where there is room for only its start."""
    return re.sub(r"^.{0,40}?\b(?:INFO|WARN(?:ING)?|ERROR|FATAL)\b.{0,160}?(?:: | - )", "", line, count=1) or line


def _shown(value: object) -> object:
    return (
        harmless(value) if isinstance(value, str) and not isinstance(value, Markup) else "" if value is None else value
    )


_TEMPLATES = Environment(
    loader=PackageLoader("emrlens.web"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=StrictUndefined,
    finalize=_shown,
    auto_reload=False,
)
_TEMPLATES.filters |= {
    "number": _number,
    "when": _when,
    "spoken": spoken,
    "counted": counted,
    "size": in_units,
    "clipped": clipped,
    "without_header": _without_header,
}
_TEMPLATES.globals |= {
    **{
        it.__name__: it
        for it in (
            link,
            run_link,
            cited_link,
            page_for,
            headlines,
            time_span,
            term_for,
            charts.timeline,
            listings.lines_of,
        )
    },
    "picture_of": lambda bars: Markup(picture_of(bars)),
    "is_live": True,  # links lead somewhere
}
