"""Events, patterns and the results of pipes."""

from typing import Any, Literal

from fastapi import APIRouter, Response

from emrlens.events import FIELDS_BUT_PATTERN
from emrlens.exceptions import EmrlensError
from emrlens.query.fields import shown
from emrlens.query.parser import narrower
from emrlens.query.stages import Stats, Top
from emrlens.search.excerpts import excerpt_of
from emrlens.search.fields import fields_of
from emrlens.search.frequency import frequency_of
from emrlens.search.patterns import rank_patterns
from emrlens.search.questions import Question
from emrlens.store.protocol import Snapshot
from emrlens.web import charts
from emrlens.web.answers import Number
from emrlens.web.cursors import page_of_events, page_of_pipes
from emrlens.web.listings import listed
from emrlens.web.pages.shared import log_with
from emrlens.web.rendering import page
from emrlens.web.site import AnyVisit, Asked, Asking, budgeted

_FIELDS = (*FIELDS_BUT_PATTERN, "generation")
_EVENTS, _ROWS, _COLUMNS, _SAMPLE, _AROUND = 50, 1000, 70, 1000, 10
router = APIRouter()


@router.get("/search")
@budgeted
def search(
    visit: Asking, view: Literal["events", "patterns", "rare", "compare"] = "events", cursor: str = ""
) -> Response:
    """A mistake is explained beside the box that it was made in."""
    names = visit.lens.names()
    values: dict[str, Any] = {"view": view, "names": names, "bookmarks": visit.site.bookmarks.all(), "mistake": None}
    try:
        question = visit.question(pipes=True)
        with visit.lens.store.reading() as snapshot:
            found = frequency_of(snapshot, _of_events(question, visit), None, ["level"], _COLUMNS)
            values |= {
                "total": int(found.counts["count"].sum()),
                "chart": charts.histogram(found),
                "interval": found.interval,
                "is_empty": snapshot.is_empty(),
                "narrowed": narrower(visit.q, names),
            }
            values |= _result(snapshot, question, view, cursor)
    except EmrlensError as error:
        values["mistake"] = str(error)
    return page(visit.request, "search.html.j2", **values)


@router.get("/search/part/fields")
@budgeted
def sidebar(visit: Asking) -> Response:
    with visit.lens.store.reading() as snapshot:
        report = fields_of(snapshot, _of_events(visit.question(pipes=True), visit), 5, _SAMPLE)
    fields = report.values.partition_by("field")
    return page(
        visit.request,
        "parts/fields.html.j2",
        report=report,
        fields=fields,
        narrowed=narrower(visit.q, visit.lens.names()),
    )


@router.get("/search/part/tail")
@budgeted
def tail(visit: Asking, cursor: str = "") -> Response:
    question = visit.question()
    news = visit.site.tails.poll(cursor, question, _FIELDS)
    events = [] if news.events is None else listed(news.events.reverse(), question.where)
    return page(
        visit.request, "parts/tail.html.j2", news=news, events=events, narrowed=narrower(visit.q, visit.lens.names())
    )


@router.get("/search/part/around")
@budgeted
def around(visit: AnyVisit, log: str, at: Number) -> Response:
    with visit.lens.store.reading() as snapshot:
        stored = log_with(snapshot, log)
        excerpt = excerpt_of(snapshot, stored, at - _AROUND, at + 2 * _AROUND)
    return page(visit.request, "parts/around.html.j2", excerpt=excerpt, line=at + stored.lines_before)


def _of_events(question: Question, visit: Asked) -> Question:
    """Without the pipes that make a table."""
    names = question.names if question.names.has_extras else visit.lens.names()
    return question._replace(pipeline=question.pipeline._replace(vocabulary=names))


def _result(snapshot: Snapshot, question: Question, view: str, cursor: str) -> dict[str, Any]:
    pipeline = question.pipeline
    if view != "events":
        return {
            "patterns": rank_patterns(snapshot, question, 2 * _EVENTS, rare=view == "rare", compare=view == "compare")
        }
    if not pipeline.columns:
        page_of = page_of_pipes if pipeline.stages else page_of_events
        events, after = page_of(snapshot, question, _EVENTS, cursor, _FIELDS)
        extracted = list(map(shown, pipeline.extracted))
        return {
            "events": list(listed(events, question.where)),
            "next": after,
            "extracted": extracted,
            "can_tail": not pipeline.stages,
        }
    rows, after = page_of_pipes(snapshot, question, _ROWS, cursor, _FIELDS)
    last = next((it for it in reversed(pipeline.stages) if isinstance(it, Stats | Top)), None)
    keys = [name for name in map(shown, last.by if last else ()) if name in rows.columns]
    is_by_time = isinstance(last, Stats) and last.every and "time" in rows.columns
    measured = next((it for it in rows if last and it.dtype.is_numeric() and it.name not in keys), None)
    return {
        "table": rows,
        "keys": keys,
        "next": after,
        "lines": charts.lines(rows, keys) if is_by_time else None,
        "measured": measured,
    }
