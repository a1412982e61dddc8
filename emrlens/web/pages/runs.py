"""Runs, one run, and its logs."""

from fastapi import APIRouter, Response

from emrlens.diagnose.recurrence import records_of
from emrlens.exceptions import NotFoundError
from emrlens.search.excerpts import cited_in, excerpt_of
from emrlens.web.answers import Number
from emrlens.web.cursors import next_after, offset_of
from emrlens.web.pages.shared import IS_HARMFUL_ERROR, log_with
from emrlens.web.rendering import page
from emrlens.web.runs import RunKey, keys_of
from emrlens.web.site import AnyVisit, budgeted

_RUNS, _LINES_BEFORE, _LINES = 200, 100, 400
router = APIRouter()


@router.get("/runs")
@budgeted
def runs(visit: AnyVisit, cluster: str = "", outcome: str = "", by: str = "", cursor: str = "") -> Response:
    diagnosed, is_current = visit.site.runs.all()
    keyed = list(zip(diagnosed.runs, keys_of(diagnosed.runs), strict=True))[::-1]
    chosen = [(run, key) for run, key in keyed if cluster in ("", run.cluster) and outcome in ("", run.outcome)]
    clusters: dict[str | None, list[object]] = {}
    for run, key in chosen[offset_of(cursor) :][:_RUNS]:
        clusters.setdefault(run.cluster, []).append((run, key))
    records = records_of(it for it in diagnosed.runs if cluster in ("", it.cluster)) if by else None
    newest = {run.name or run.id: key for run, key in reversed(keyed)}
    after = next_after(cursor, _RUNS, len(chosen))
    return page(
        visit.request,
        "runs.html.j2",
        clusters=clusters,
        records=records,
        newest=newest,
        is_current=is_current,
        next=after,
    )


@router.get("/runs/{name:path}/part/diff")
@budgeted
def diff(visit: AnyVisit, name: str, cluster: str = "", n: Number = 0) -> Response:
    return page(
        visit.request, "parts/diff.html.j2", found=visit.site.runs.differences(RunKey(name, cluster or None, n))
    )


@router.get("/runs/{name:path}")
@budgeted
def run(visit: AnyVisit, name: str, cluster: str = "", n: Number = 0, everything: bool = False) -> Response:
    key = RunKey(name, cluster or None, n)
    return page(visit.request, "run.html.j2", story=visit.site.runs.story(key), key=key, everything=everything)


@router.get("/log")
@budgeted
def log(
    visit: AnyVisit,
    path: str = "",
    log: str = "",
    of: str = "",
    line: Number = 0,
    has: str = "",
    at: Number = 0,
    start: Number = 0,
) -> Response:
    """`line` counts in the file, and `at` and `start` in the log. With none, it opens at the last error, or the end."""
    with visit.lens.store.reading() as snapshot:
        logs = [log_with(snapshot, log)] if log else snapshot.logs_at(path)
        logs = [it for it in logs if of in it.origin] or logs
        if line and (cited := cited_in(snapshot, path, line, has)):
            logs, at = [cited[0]], cited[1]
        if not logs:
            raise NotFoundError("no such log is stored. It may have been rotated or pruned since.")
        if len(logs) > 1:
            return page(visit.request, "logs.html.j2", path=path, logs=logs)
        if not (at or start):
            errors = snapshot.within([logs[0].id], IS_HARMFUL_ERROR, ())["line"]
            at = errors[-1] if len(errors) else 0
        middle = at or snapshot.open_lines([logs[0].id])[logs[0].id].stop
        first = start or max(1, middle - (_LINES_BEFORE if at else _LINES - _LINES_BEFORE))
        excerpt = excerpt_of(snapshot, logs[0], first, first + _LINES - 1)
        step = logs[0].origin.step or snapshot.step_of(logs[0].origin.application or "", logs[0].origin.cluster)
    return page(
        visit.request, "log.html.j2", excerpt=excerpt, line=at and at + logs[0].lines_before, size=_LINES, step=step
    )
