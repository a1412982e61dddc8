"""What needs attention, and the list of the API."""

from datetime import UTC, datetime, timedelta

from fastapi import APIRouter, Request, Response

from emrlens.search.errors import rank_errors
from emrlens.search.frequency import frequency_of
from emrlens.web.charts import histogram
from emrlens.web.pages.shared import IS_HARMFUL_ERROR, limited_to
from emrlens.web.rendering import page
from emrlens.web.runs import keys_of
from emrlens.web.site import AnyVisit, budgeted

_SHOWN, _COLUMNS = 6, 70
_PATIENCE_SECONDS = 2
_RECENT = timedelta(days=7)
router = APIRouter()


@router.get("/")
@budgeted
def overview(visit: AnyVisit) -> Response:
    lens = visit.lens
    with lens.store.reading() as snapshot:
        if snapshot.is_empty():
            return page(visit.request, "empty.html.j2", daemon=lens.daemon_status())
        errors = rank_errors(snapshot, lens.question("*", None, None), (), _SHOWN, newest=True)
        since = errors.end - _RECENT if errors.start and errors.end and errors.end - errors.start > _RECENT else None
        trend = frequency_of(
            snapshot, limited_to(IS_HARMFUL_ERROR, lens.question("*", since, None)), None, (), _COLUMNS
        )
    diagnosed, is_current = visit.site.runs.all(_PATIENCE_SECONDS)
    failed = [it for it in zip(diagnosed.runs, keys_of(diagnosed.runs), strict=True) if it[0].outcome == "failed"]
    return page(
        visit.request,
        "overview.html.j2",
        runs=len(diagnosed.runs),
        failed=failed[::-1],
        is_current=is_current,
        errors=errors,
        chart=histogram(trend, "errors"),
        interval=trend.interval,
        yesterday=datetime.now(UTC) - timedelta(days=1),
        firing=lens.alerts().history(_SHOWN + 1, firing=True)[::-1],
        daemon=lens.daemon_status(),
        shown=_SHOWN,
    )


@router.get("/api")
def api(request: Request) -> Response:
    return page(request, "api.html.j2", schema=request.app.openapi())
