"""The JSON API."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from tempfile import TemporaryFile
from typing import IO, Annotated, Literal

import polars as pl
from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from emrlens.diagnose.model import as_json
from emrlens.events import FIELDS
from emrlens.exceptions import NotFoundError, QueryError
from emrlens.search import exports
from emrlens.search.errors import rank_errors
from emrlens.search.excerpts import excerpt_of
from emrlens.search.fields import fields_of
from emrlens.search.frequency import frequency_of
from emrlens.search.patterns import rank_patterns
from emrlens.search.pipelines import answer
from emrlens.search.unbilled import find_unbilled
from emrlens.search.usage import usage_of
from emrlens.web import models
from emrlens.web.answers import By, Limit, Number, json_answer, page_size, rows_answer
from emrlens.web.cursors import next_after, offset_of, page_of_events, page_of_pipes
from emrlens.web.runs import RunKey
from emrlens.web.site import AnyVisit, Asking, budgeted
from emrlens.web.trials import tried
from emrlens.wording import clipped

DESCRIPTION = "A list gives `next` while there is more: send it back as `cursor`. Times are UTC."
MOST_EXPORTED = 1_000_000
router = APIRouter(prefix="/api", responses={status: {"model": models.Fault} for status in (400, 401, 404, 422, 503)})


@router.get("/search", response_model=models.Events)
@budgeted
def search(visit: Asking, limit: Limit = 50, cursor: str = "") -> Response:
    """The matching events, newest first, or the rows of the query's pipes. `total` counts the matches."""
    question = visit.question(pipes=True)
    with visit.lens.store.reading() as snapshot:
        if question.pipeline.stages or question.pipeline.columns:
            rows, after = page_of_pipes(snapshot, question, page_size(limit), cursor, FIELDS)
        else:
            rows, after = page_of_events(snapshot, question, page_size(limit), cursor, (*FIELDS, "generation"))
        return json_answer(
            total=snapshot.count(question.where),
            next=after,
            events=rows.drop("generation", strict=False),
            hints=visit.hints,
        )


@router.get("/tail", response_model=models.News)
@budgeted
def tail(visit: Asking, cursor: str = "") -> Response:
    """The matches stored since the request that gave this cursor, oldest first. Without one, it starts from now."""
    news = visit.site.tails.poll(cursor, visit.question(), FIELDS)
    return json_answer(
        cursor=news.cursor, skipped=news.skipped, events=[] if news.events is None else news.events, hints=visit.hints
    )


@router.get("/export", response_class=StreamingResponse)
@budgeted
def export(
    visit: Asking, kind: Annotated[Literal["csv", "jsonl", "parquet"], Query(alias="format")] = "csv"
) -> Response:
    """All the matches, or the rows of the pipes, as a file. The header `Emrlens-Hints` has any hints, as JSON."""
    question = visit.question(pipes=True)
    with visit.lens.store.reading() as snapshot:
        found = answer(snapshot, question, MOST_EXPORTED)
        if found.has_more:
            raise QueryError(f"that is more than {MOST_EXPORTED:,} rows. Narrow it, or export it on the command line.")
        file = TemporaryFile()  # noqa: SIM115  # the response closes it
        if kind == "parquet":
            exports.write_parquet(found.pages, file)
        else:
            file.writelines(exports.as_csv(found.pages) if kind == "csv" else exports.as_json_lines(found.pages))
    headers = {"content-disposition": f'attachment; filename="emrlens.{kind}"'}
    if question.hints:
        headers["emrlens-hints"] = json.dumps([clipped(hint, 300) for hint in question.hints[:3]])
    return StreamingResponse(_blocks(file), headers=headers, media_type="application/octet-stream")


@router.get("/errors", response_model=models.Rows)
@budgeted
def errors(visit: Asking, by: By = "", noise: bool = False, limit: Limit = 50, cursor: str = "") -> Response:
    """Errors in groups, the largest first."""
    with visit.lens.store.reading() as snapshot:
        report = rank_errors(snapshot, visit.question(), [by], offset_of(cursor) + page_size(limit), noise=noise)
    return rows_answer(report.groups, limit, cursor, report.total_groups, hints=visit.hints)


@router.get("/patterns", response_model=models.Rows)
@budgeted
def patterns(
    visit: Asking, new_since: str = "", rare: bool = False, compare: bool = False, limit: Limit = 50, cursor: str = ""
) -> Response:
    """The messages behind the matches."""
    with visit.lens.store.reading() as snapshot:
        report = rank_patterns(
            snapshot,
            visit.question(),
            offset_of(cursor) + page_size(limit),
            new_since=new_since or None,
            rare=rare,
            compare=compare,
        )
    return rows_answer(report.patterns, limit, cursor, report.total_patterns, hints=visit.hints)


@router.get("/frequency", response_model=models.Rows)
@budgeted
def frequency(visit: Asking, every: str = "", by: By = "", limit: Limit = 0, cursor: str = "") -> Response:
    """The matches in each interval."""
    with visit.lens.store.reading() as snapshot:
        found = frequency_of(snapshot, visit.question(), every or None, [by])
    rows, total = found.rows(offset_of(cursor), page_size(limit))
    return json_answer(total=total, next=next_after(cursor, page_size(limit), total), rows=rows, hints=visit.hints)


@router.get("/fields", response_model=models.Rows)
@budgeted
def fields(
    visit: Asking,
    top: Number = 5,
    sample: Annotated[int, Query(ge=0, le=10**9)] = 2000,
    limit: Limit = 0,
    cursor: str = "",
) -> Response:
    """The commonest values of each field, among the newest `sample` matches."""
    with visit.lens.store.reading() as snapshot:
        return rows_answer(fields_of(snapshot, visit.question(), top, sample).values, limit, cursor, hints=visit.hints)


@router.get("/usage", response_model=models.Rows)
@budgeted
def usage(visit: Asking, by: By = "", timezone: str = "", limit: Limit = 0, cursor: str = "") -> Response:
    """Requests and bytes. `caps` has accounts' monthly bytes.

    Left out are the RTMP logs in `refused`, and the lines in `unbilled`: each has `path`, `lines` and `first_line`.
    """
    zone = visit.lens.usage_zone(timezone)
    with visit.lens.store.reading() as snapshot:
        rows, refused = usage_of(snapshot, question := visit.question(zone=zone), [by], zone)
        unbilled = [lines._asdict() for lines in find_unbilled(snapshot, question)]
    return rows_answer(
        rows,
        limit,
        cursor,
        refused=refused,
        unbilled=unbilled,
        caps=visit.lens.settings().usage.caps,
        hints=visit.hints,
    )


@router.get("/runs", response_model=models.RunList)
@budgeted
def runs(visit: AnyVisit, cluster: str = "", outcome: str = "", limit: Limit = 50, cursor: str = "") -> Response:
    """Runs, newest first, with the cause of each that failed."""
    diagnosed, is_current = visit.site.runs.all()
    chosen = [it for it in reversed(diagnosed.runs) if cluster in ("", it.cluster) and outcome in ("", it.outcome)]
    some = chosen[offset_of(cursor) :][: page_size(limit)]
    return json_answer(
        total=len(chosen), next=next_after(cursor, page_size(limit), len(chosen)), is_current=is_current, runs=some
    )


@router.get("/runs/{name}", response_model=models.RunDetail)
@budgeted
def run(visit: AnyVisit, name: str, cluster: str = "", n: Number = 0) -> Response:
    """One run's diagnosis, drill-down and timeline. `n` picks an older one of the same id."""
    story = visit.site.runs.story(RunKey(name, cluster or None, n))
    return json_answer(run=story.run, tree=story.tree, bars=list(map(tuple, story.bars)))


@router.get("/runs/{name}/diff")
@budgeted
def diff(visit: AnyVisit, name: str, cluster: str = "", n: Number = 0) -> Response:
    """What is new against the same step's last good run."""
    if not (found := visit.site.runs.differences(RunKey(name, cluster or None, n))):
        raise NotFoundError("the store has no earlier successful run of it")
    return json_answer(**as_json(found))


@router.get("/log")
@budgeted
def log(visit: AnyVisit, path: str, stream: str = "", limit: Limit = 200, cursor: str = "") -> Response:
    """A stored log's events in order. The cursor is a line. A file with several logs needs one of its `streams`."""
    with visit.lens.store.reading() as snapshot:
        logs = snapshot.logs_at(path)
        if not (chosen := [it for it in logs if stream in ("", it.stream)]):
            raise NotFoundError("no such log is stored")
        first = max(1, offset_of(cursor))
        part = excerpt_of(snapshot, chosen[0], first, first + page_size(limit) - 1)
    events = part.events.filter(pl.col("line") >= first).with_columns(pl.col("time").cast(pl.Datetime("us", "UTC")))
    return json_answer(
        streams=[it.stream for it in logs],
        next=str(part.last + 1) if part.last < part.last_line else None,
        events=events,
    )


@router.get("/alerts", response_model=models.Rows)
@budgeted
def alerts(visit: AnyVisit, firing: bool = False, limit: Limit = 50, cursor: str = "") -> Response:
    """Alerts and their delivery, newest first."""
    return rows_answer(visit.lens.alerts().history(firing=firing)[::-1], limit, cursor)


@router.get("/alerts/test")
@budgeted
def try_rule(
    visit: Asking,
    rule: str = "",
    above: Annotated[float | None, Query(ge=0, le=1e18)] = None,
    within: str = "",
    by: By = "",
) -> Response:
    """What a rule makes of past events: one from the settings, or with `q`, a draft. Nothing is sent or kept."""
    return json_answer(verdicts=tried(visit, rule, above, within, by))


@router.get("/silences")
@budgeted
def silences(visit: AnyVisit) -> Response:
    """Each pattern, and when it ends."""
    return json_answer(silences=visit.lens.alerts().silences())


@router.post("/silences")
@budgeted
def silence(visit: AnyVisit, wanted: models.Silence) -> Response:
    """Mute the alerts of a rule, or those with a label's value."""
    return json_answer(until=visit.lens.alerts().silence(wanted.pattern, wanted.duration))


@router.get("/searches")
@budgeted
def searches(visit: AnyVisit) -> Response:
    """The saved searches: those in the settings, and those saved from the page."""
    return json_answer(settings=dict(visit.lens.names().searches), saved=visit.site.bookmarks.all())


@router.post("/searches")
@budgeted
def save_search(visit: AnyVisit, wanted: models.Bookmark) -> Response:
    """Save a search, in place of any with that name."""
    visit.lens.question(wanted.q, wanted.since or None, wanted.until or None, pipes=True)
    visit.site.bookmarks.put(wanted.name, wanted.model_dump(exclude={"name"}))
    return json_answer(name=wanted.name)


@router.delete("/searches")
@budgeted
def remove_search(visit: AnyVisit, name: str) -> Response:
    """Remove a search that was saved from the page."""
    visit.site.bookmarks.put(name, None)
    return json_answer(name=name)


@router.get("/check")
@budgeted
def check(visit: Asking) -> Response:
    """What is wrong with a query, and where, or else `hints` at likely mistakes. It is not run."""
    try:
        question = visit.question(pipes=True)
    except QueryError as error:
        return json_answer(mistake=str(error), hints=[])
    return json_answer(mistake=None, hints=question.hints)


@router.get("/status")
@budgeted
def status(visit: AnyVisit) -> Response:
    """What is stored, and each source's lag."""
    held, daemon = visit.lens.status(), visit.lens.daemon_status()
    return json_answer(
        **held._asdict() | {"problems": [it._asdict() for it in held.problems]}, daemon=daemon and asdict(daemon)
    )


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while block := file.read(1 << 20):
            yield block
