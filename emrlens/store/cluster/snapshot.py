"""Queries on a search cluster. The catalog is as of one commit; events are seen as soon as the server shows them."""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

import polars as pl

from emrlens.events import FIELDS_BUT_PATTERN
from emrlens.exceptions import QueryError
from emrlens.parsers.patterns import Patterns, patterns_of
from emrlens.query.fields import Derived, root_of, shown, value_of
from emrlens.query.filters import EVERYTHING, Filter, Regex, conditions, fields_in
from emrlens.query.plans import Plan
from emrlens.query.predicates import expression_of
from emrlens.store.cluster import paging
from emrlens.store.cluster.aggregations import counted_by_server, left_to_the_client, with_large_numbers
from emrlens.store.cluster.compiling import Compiled, Compiler
from emrlens.store.cluster.documents import EXACT, KEYWORDS
from emrlens.store.cluster.dsl import Query, all_of, among, any_of, between, in_parts, negated
from emrlens.store.cluster.journal import Journal, unfinished_pruning
from emrlens.store.cluster.reading import KEYS, Reader
from emrlens.store.counting import counted_of, needed, reduced, stand_ins, stored_root
from emrlens.store.logs import Lookups
from emrlens.store.matching import of_inner_too
from emrlens.store.neighbours import neighbours
from emrlens.store.origins import ORIGIN_FIELDS
from emrlens.store.protocol import Added, Holdings
from emrlens.store.segment import as_shown

MOST_READ = 1_000_000  # events that the client reads to answer what the server cannot
_MOST_VALUES = 100_000
_FEW_EVENTS = 20_000
_ADDED_AT_ONCE, _COMMITS_AT_ONCE = 200_000, 1000


class ClusterSnapshot(Lookups):
    def __init__(self, journal: Journal, sql: sqlite3.Connection) -> None:
        super().__init__(sql)
        self._journal, self._server, self.reader = journal, journal.connection, Reader(journal.connection, sql)
        self._compiler = Compiler(sql, self._values_of)
        self._patterns: Patterns | None = None
        self.scope: Query = negated((unfinished_pruning(sql) or {}).get("query", False))
        [[self.sequence]] = sql.execute("SELECT sequence FROM commits")

    def is_empty(self) -> bool:
        return not next(self.reader.pages(self.scope, (), 1), pl.DataFrame()).height

    def added(self, after: int, where: Filter, through: int | None = None) -> Added:
        later, fields = (
            between("sequence", gt=after, lte=through or self.sequence),
            ["sequence", "batches", "events", "is_live", "clusters"],
        )
        commits, size = [], 0
        for hit in (
            hit
            for hits in paging.pages(
                self._server, self._journal.commits, later, {"sequence": "asc"}, fields, _COMMITS_AT_ONCE
            )
            for hit in hits
        ):
            commits.append(commit := hit["_source"])
            if (size := size + commit["events"]) >= _ADDED_AT_ONCE and through is None:
                through = commit["sequence"]
                break
        batches = {batch: (it["sequence"], it["is_live"]) for it in commits for batch in it["batches"]}
        events = self._matching(where, among("batch", batches), ["batch"], by_words=size > _FEW_EVENTS)
        about = pl.DataFrame(
            [(str(batch), *it) for batch, it in batches.items()],
            {"batch": pl.String, "sequence": pl.Int64, "is_live": pl.Boolean},
            orient="row",
        )
        events = (
            events.join(about, "batch").sort("sequence", "generation", "line").select("event", "sequence", "is_live")
        )
        return Added(through or self.sequence, events, {cluster for it in commits for cluster in it["clusters"]})

    def count(self, where: Filter) -> int:
        where, (sure, unsure) = self._compiled(where)
        return paging.count(self._server, self.reader.index, sure) + sum(
            map(len, self._decided(where, self._few(where, unsure), ()))
        )

    def find(self, where: Filter, limit: int | None) -> pl.Series:
        where, (sure, unsure) = self._compiled(where)
        parts = [self.reader.frame([], ())]
        for pages in (
            self.reader.pages(sure, (), limit or paging.PAGE),
            self._decided(where, unsure if limit else self._few(where, unsure), (), limit),
        ):
            found = 0
            for page in pages:
                parts.append(page.select(parts[0].columns))
                if limit and (found := found + page.height) >= limit:
                    break
        events = pl.concat(parts).unique("event").sort(KEYS)["event"]
        return events.tail(limit) if limit else events

    def around(self, events: pl.Series, count: int) -> pl.DataFrame:
        centres = self.reader.fetch(events, ())
        searches = [
            (
                all_of(self.scope, among("generation", [generation]), between("line", **{side: line})),
                {"line": direction},
            )
            for generation, line in centres.select("generation", "line").iter_rows()
            for side, direction in (("lt", "desc"), ("gt", "asc"))
        ]
        if count >= paging.PAGE:
            raise QueryError(f"a search cluster gives fewer than {paging.PAGE:,} events of context")
        others = self.reader.frame(self.reader.firsts(searches, count + 1), ())
        return neighbours(events, pl.concat([centres, others]).unique(["generation", "line"], keep="first"), count)

    def fetch(self, events: pl.Series, fields: Sequence[str] = FIELDS_BUT_PATTERN) -> pl.DataFrame:
        stored = self.reader.fetch(events, list(dict.fromkeys(map(stored_root, fields))))
        found = events.to_frame("event").join(stored, "event", how="left", maintain_order="left")
        # Another machine may just have replaced or pruned one.
        blanks = {
            "text": "",
            "message": "",
            "path": "",
            "time": 0,
            "line": 0,
            "generation": 0,
            "noise": False,
            "time_inferred": True,
        }
        found = found.with_columns(pl.col(it).fill_null(blank) for it, blank in blanks.items() if it in found.columns)
        if "pattern" in fields:
            found = found.with_columns(pattern=self.patterns().ids_of(found["mask"]))
        return as_shown(found.select(map(value_of, fields)))

    def aggregate(self, plan: Plan) -> pl.DataFrame:
        return as_shown(self.counted(plan))

    def counted(self, plan: Plan) -> pl.DataFrame:
        """With times and levels as numbers."""
        where, (sure, unsure) = self._compiled(plan.where)
        parts = []
        if not (lacking := left_to_the_client(plan)):
            large = with_large_numbers(plan)
            if (counts := counted_by_server(self.reader, all_of(sure, negated(large)), plan)) is not None:
                parts.append(counts)
                sure = all_of(sure, large)
        unsure = any_of(sure, unsure)  # The client counts whatever the server has not.
        fields = [field for field in needed(plan, stand_ins(plan)) if field != "event"]
        parts += (counted_of(page, plan) for page in self._decided(where, self._few(where, unsure, lacking), fields))
        return reduced(parts, plan, self._connection, self.patterns() if "pattern" in plan.by else None)

    def span(self, where: Filter) -> tuple[int, int] | None:
        return next(iter(self.counted(Plan(where, examples=True)).select("first_seen", "last_seen").rows()), None)

    def patterns(self) -> Patterns:
        self._patterns = self._patterns or patterns_of([self.counted(Plan(EVERYTHING, ("mask",)))["mask"]])
        return self._patterns

    def holdings(self) -> Holdings:
        sizes = self._server.ask("GET", f"/{self._server.cluster.prefix}-*/_stats/store", allow=(403,))
        size = sizes.get("_all", {}).get("primaries", {}).get("store", {}).get("size_in_bytes", 0)
        first, last = self.span(EVERYTHING) or (None, None)
        held = self._holdings(self._server.location, size, first, last)
        return held._replace(
            damaged=[it._replace(path=it.path.removeprefix(f"{self._server.cluster.machine}:")) for it in held.damaged]
        )

    def within(self, logs: Collection[int], where: Filter, fields: Sequence[str], last_lines: int = 0) -> pl.DataFrame:
        ends = {log: lines.stop - 1 for log, lines in self.open_lines(logs).items()}
        short = [log for log, end in ends.items() if end <= last_lines]
        lasts = [
            all_of(among("generation", [log]), between("line", gt=end - last_lines))
            for log, end in ends.items()
            if end > last_lines > 0
        ]
        queries = [among("generation", short), *in_parts(lasts)]
        matches = self._matching(
            where, among("generation", set(ends) - set(short)), fields, by_words=sum(ends.values()) > _FEW_EVENTS
        )
        events = pl.concat(
            [matches, *(page for query in queries for page in self.reader.pages(all_of(self.scope, query), fields))]
        )
        return as_shown(events.unique("event"), with_times=False).sort("generation", "line")

    def _compiled(self, where: Filter, *, by_words: bool = True) -> tuple[Filter, Compiled]:
        where = self.patterns().resolved(where) if "pattern" in fields_in(where) else where
        return where, Compiled(*(all_of(self.scope, it) for it in self._compiler.compiled(where, by_words=by_words)))

    def _matching(self, where: Filter, among_these: Query, fields: Sequence[str], *, by_words: bool) -> pl.DataFrame:
        where, (sure, unsure) = self._compiled(where, by_words=by_words)
        none = self.reader.frame([], fields)
        pages = (
            *self.reader.pages(all_of(among_these, sure), fields),
            *self._decided(where, all_of(among_these, unsure), fields),
        )
        return pl.concat([none, *(page.select(none.columns) for page in pages)]).unique("event")

    def _decided(
        self, where: Filter, unsure: Query, fields: Sequence[str], limit: int | None = None
    ) -> Iterator[pl.DataFrame]:
        """With a limit, nobody has counted them beforehand."""
        asked = of_inner_too(where)
        named, read = fields_in(asked), 0
        for page in self.reader.pages(unsure, [*fields, *map(root_of, named)], 10 * limit if limit else paging.PAGE):
            yield page.filter(
                page.with_columns(value_of(it) for it in named if isinstance(it, Derived)).with_columns(
                    met=expression_of(asked)
                )["met"]
            )
            if limit and (read := read + page.height) > MOST_READ:
                raise _refusal(where, ())

    def _few(self, where: Filter, unsure: Query, lacking: Sequence[str] = ()) -> Query:
        if (count := paging.count(self._server, self.reader.index, unsure)) > MOST_READ:
            raise _refusal(where, lacking)
        return unsure if count else False

    def _values_of(self, field: str) -> pl.Series | None:
        buckets = paging.buckets(
            self._server, self.reader.index, True, {"value": {"terms": {"field": KEYWORDS[field]}}}, {}
        )
        values = pl.Series([it["key"]["value"] for it in islice(buckets, _MOST_VALUES + 1)], dtype=pl.String)
        return values if len(values) <= _MOST_VALUES else None


def _refusal(where: Filter, lacking: Sequence[str]) -> QueryError:
    plain = (*EXACT, *ORIGIN_FIELDS, "text", "message")
    hard = [f"counting by {shown(field)}" for field in lacking]
    hard += [
        f"/{it.pattern[:60]}/" if isinstance(it, Regex) else shown(it.field)
        for it in conditions(where)
        if isinstance(it, Regex) or it.field not in plain
    ]
    return QueryError(
        f"a search cluster cannot answer {', '.join(dict.fromkeys(hard)) or 'this'} by itself, and more than"
        f" {MOST_READ:,} events would have"
        " to be read here. Narrow the query with a word, a field or --since."
    )
