"""emrlens search"""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from emrlens.api import Lens
from emrlens.cli.options import Color, Csv, Json, Parquet, Query, Since, Until, at_most_one
from emrlens.cli.terminal import Pen, tell
from emrlens.events import FIELDS, FIELDS_BUT_PATTERN
from emrlens.wording import counted

if TYPE_CHECKING:
    import polars as pl

    from emrlens.search.questions import Question
    from emrlens.store.protocol import Snapshot, Store

_POLL_SECONDS = 0.1


def search(
    query: Query = None,
    since: Since = None,
    until: Until = None,
    limit: Annotated[
        int | None,
        typer.Option(
            "--limit",
            "-n",
            min=0,
            metavar="N",
            help="Show the newest N; 0 for all. The default is 50, or all with stats, top, head and --parquet.",
        ),
    ] = None,
    context: Annotated[
        int, typer.Option("--context", "-C", min=0, metavar="N", help="Also show N events on each side of a match.")
    ] = 0,
    count: Annotated[bool, typer.Option("--count", help="Print only the number of matches.")] = False,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Then show matches as they are stored.")] = False,
    as_json: Json = False,
    as_csv: Csv = False,
    parquet: Parquet = None,
    colour: Color = None,
) -> None:
    """Show the events that match a query, the newest last.

    A word matches wherever grep -iF would find it. Pipes can follow: stats, top, where, extract, fields, sort and head.

    Example: emrlens search 'level:>=WARN step:s-2AB* NOT "RECEIVED SIGNAL"'
    """
    from emrlens.cli import event_lines, tables
    from emrlens.cli.export import Export
    from emrlens.search.pipelines import answer

    at_most_one(count=count, csv=as_csv, parquet=bool(parquet))
    at_most_one(
        follow=follow, count=count and follow, context=bool(context and follow), parquet=bool(parquet and follow)
    )
    lens, export = Lens(), Export(as_json, as_csv, parquet)
    question = lens.question(" ".join(query or ()), since, until, pipes=not (count or follow))
    fields = FIELDS if export else FIELDS_BUT_PATTERN

    def show(pages: "Iterable[pl.DataFrame]") -> None:
        if export:
            export.write(page.drop("given", strict=False) if follow else page for page in pages)
        elif question.pipeline.columns:
            tables.print_table(pages, Pen(sys.stdout, colour))
        else:
            event_lines.print_events(pages, question.where, Pen(sys.stdout, colour))

    if follow:
        show(_followed(lens.store, question, limit, (*fields, *question.pipeline.extracted)))
    with lens.store.reading() as snapshot:
        if count:
            print(found := snapshot.count(question.where))
        else:
            found, has_more, pages = answer(
                snapshot, question, 0 if parquet and limit is None else limit, context, fields
            )
            show(pages)
            if has_more and question.pipeline.stages:
                tell(f"Only {counted(found, 'row')}. --limit 0 shows all.")
            elif has_more:
                tell(f"Only the newest {counted(found, 'event')}. --limit 0 shows all, and --count counts them.")
        remark_on(question, snapshot, None if found else "" if count else "No events match.")


def _followed(
    store: "Store", question: "Question", limit: int | None, fields: Sequence[str]
) -> "Iterator[pl.DataFrame]":
    """It ends only with Ctrl-C."""
    from emrlens.search.events import find_events
    from emrlens.search.following import Tail
    from emrlens.search.pipelines import SEARCH_LIMIT

    with store.reading() as snapshot:
        first = find_events(snapshot, question.where, SEARCH_LIMIT if limit is None else limit, 0, fields)
        tail = Tail(store, snapshot, question.where, first.events, fields)
        yield from first.pages
        remark_on(question, snapshot, None)
    if sys.stderr.isatty() and not ((daemon := Lens().daemon_status()) and daemon.is_running):
        tell("No daemon is running, so only what is ingested will appear. Start one with: emrlens daemon", "yellow")
    while True:
        sys.stdout.flush()
        time.sleep(_POLL_SECONDS)
        yield from tail.poll()


def remark_on(question: "Question", snapshot: "Snapshot", if_empty: str | None) -> None:
    """Points out likely mistakes. `if_empty` is what to say of an empty result, and None for any other."""
    if if_empty is not None and snapshot.is_empty():
        tell("Nothing is stored yet. Start with: emrlens ingest FOLDER")
    elif if_empty:
        tell(if_empty)
    for hint in question.hints:
        tell(hint, "yellow")
