"""Accounts against their caps, month by month."""

from fastapi import APIRouter, Response

from emrlens.search.unbilled import find_unbilled
from emrlens.search.usage import usage_of
from emrlens.web.rendering import page
from emrlens.web.site import Asking, budgeted

_ROWS = 200
router = APIRouter()


@router.get("/usage")
@budgeted
def usage(visit: Asking, by: str = "", month: str = "") -> Response:
    """Without `by`, the statement of one month: the last that has traffic, unless another is named."""
    settings, question = visit.lens.settings().usage, visit.question(zone=visit.lens.usage_zone(None))
    whose = "account" if "account" in question.names.fields else "site"
    with visit.lens.store.reading() as snapshot:
        rows, refused = usage_of(snapshot, question, [by] if by else ["month", whose], settings.timezone)
        unbilled = find_unbilled(snapshot, question)
    months = [] if by else rows["month"].unique().sort(descending=True).to_list()
    month = month or next(iter(months), "")
    rows = rows if by else rows.filter(month=month).drop("month")
    values = {"months": months, "month": month, "refused": refused, "whose": whose, "by": by, "settings": settings}
    return page(visit.request, "usage.html.j2", rows=rows, unbilled=unbilled, shown=_ROWS, caps=settings.caps, **values)
