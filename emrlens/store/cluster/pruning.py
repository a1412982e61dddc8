"""Removing old events. One commit adds their totals and hides them, so a crash doubles nothing."""

import io
import time
import uuid
from contextlib import closing

from emrlens.events import TIME_BOUND
from emrlens.exceptions import StoreError
from emrlens.query.filters import EVERYTHING
from emrlens.query.moments import as_time
from emrlens.query.plans import Plan
from emrlens.store import catalog
from emrlens.store.cluster import paging
from emrlens.store.cluster.connection import Connection, Json
from emrlens.store.cluster.documents import PERIODS, events_of
from emrlens.store.cluster.dsl import Query, all_of, among, between, negated, spelt_out
from emrlens.store.cluster.journal import Change, Journal, totals_change, unfinished_pruning
from emrlens.store.cluster.snapshot import ClusterSnapshot
from emrlens.store.protocol import Pruned

NO_EVENTS: Json = {"batches": [], "events": 0, "is_live": False, "clusters": []}


def prune(journal: Journal, before: int, keeping: Plan, *, dry_run: bool) -> Pruned:
    if not dry_run:
        finish(journal)
    server, index, is_old = journal.connection, events_of(journal.connection.cluster), _surely_before(before)
    with closing(catalog.open_to_read(journal.mirror)) as sql:
        snapshot = ClusterSnapshot(journal, sql)
        size, total = snapshot.holdings().stored_bytes, snapshot.count(EVERYTHING)
        # Old events that arrive from now on are in other batches, and wait for the next time.
        batches = [
            it["key"]["batch"]
            for it in paging.buckets(server, index, is_old, {"batch": {"terms": {"field": "batch"}}}, {})
        ]
        snapshot.scope = doomed = all_of(snapshot.scope, is_old, among("batch", batches))
        logs = list(paging.last_lines(server, index, doomed))
        events, known = sum(it["doc_count"] for it in logs), _prunings_in(journal)
        if events and not dry_run:
            now = time.time_ns() // 1000
            changes = [Change("pruned", str(it["key"]["log"]), [int(it["line"]["value"]), now]) for it in logs]
            if (totals := snapshot.counted(keeping)).height:
                totals.write_parquet(encoded := io.BytesIO())
                changes.append(totals_change(encoded.getvalue(), uuid.uuid4().hex))
            changes.append(Change("pruning", "", {"query": doomed, "before": before}))
            while not journal.commit(changes, NO_EVENTS, if_next=True):
                journal.catch_up()
                if _prunings_in(journal) != known:
                    raise StoreError("another machine is pruning the store; nothing was removed by this one")
            finish(journal)
    return Pruned(events, size * events // max(1, total))


def _surely_before(time: int) -> Query:
    """A record whose time was guessed may have been written as late as its bound."""
    return all_of(between("micros", lt=time), negated(between(TIME_BOUND, gte=time)))


def _prunings_in(journal: Journal) -> int:
    with closing(catalog.open_to_read(journal.mirror)) as sql:
        return int(sql.execute("SELECT (SELECT count(*) FROM totals) + (SELECT count(*) FROM retired)").fetchone()[0])


def finish(journal: Journal) -> None:
    """Deletes the events that a pruning has hidden, if one was cut short."""
    with closing(catalog.open_to_read(journal.mirror)) as sql:
        if not (pruning := unfinished_pruning(sql)):
            return
    server, index = journal.connection, events_of(journal.connection.cluster)
    _drop_whole_indices(server, pruning)
    while paging.count(server, index, pruning["query"]):
        answer = server.ask(
            "POST",
            f"/{index}/_delete_by_query",
            {"query": spelt_out(pruning["query"])},
            conflicts="proceed",
            refresh="true",
            max_docs="1000000",
        )
        if answer["failures"]:
            raise StoreError(f"the store at {server.location} did not delete all: {str(answer['failures'][0])[:300]}")
    journal.forget_commits(pruning["before"])
    journal.commit([Change("pruning", "", None)], NO_EVENTS)


def _drop_whole_indices(server: Connection, pruning: Json) -> None:
    """Which is far quicker, and frees the space at once."""
    start = f"{server.cluster.prefix}-events-"
    current = f"{as_time(pruning['before']):{PERIODS['day']}}"
    for name in server.ask("GET", f"/{start}*/_alias"):
        period = name.removeprefix(start)
        if period < current[: len(period)] and paging.count(server, name, True) == paging.count(
            server, name, pruning["query"]
        ):
            server.ask("DELETE", f"/{name}", allow=(404,))
