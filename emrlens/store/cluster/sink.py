"""Sending events. An event's id is its generation and line, so sending it again only replaces it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from typing import ClassVar

import polars as pl

from emrlens.events import TIME_BOUND, Depth
from emrlens.settings.store import Cluster
from emrlens.shapes import ShapedTexts
from emrlens.store.cluster import bulk, paging
from emrlens.store.cluster.connection import Connection, connected
from emrlens.store.cluster.documents import EXTRAS, documents, events_of
from emrlens.store.cluster.dsl import all_of, among, between, in_parts
from emrlens.store.cutting import name_of, whole_events
from emrlens.store.protocol import Generation, Piece, Written

_TARGET = pl.struct(_index="index", _id="id").struct.json_encode()


@dataclass(frozen=True)
class ClusterSink:
    cluster: Cluster
    is_opensearch: bool
    depth: ClassVar[Depth] = Depth.ALL

    @property
    def connection(self) -> Connection:
        return connected(self.cluster, self.is_opensearch)

    def write(self, texts: ShapedTexts, spans: pl.DataFrame, rows: pl.DataFrame, logs: Sequence[Generation]) -> Written:
        batch = name_of(texts, rows)
        rows = rows.with_columns(sequence=pl.lit(batch, pl.Int64))
        newlines = texts.shapes.str.count_matches("\n", literal=True).gather(texts.shape_numbers)
        lines = rows.select("generation", "line", end=pl.col("line") + newlines)
        pieces = [Piece(*it) for it in lines.group_by("generation").agg(pl.min("line"), pl.max("end")).iter_rows()]
        earlier, refused = self._sent_before(pieces), dict[int, str]()
        with ThreadPool(1) as sender:  # the next documents are made while the server works
            sending = None
            for made in self.make_documents(texts, spans, rows, logs):
                earlier = earlier.join(made, ["index", "id"], how="anti")
                refused |= sending.get() if sending else {}
                sending = sender.apply_async(self.send, [made])
            refused |= sending.get() if sending else {}
        # A line that began an event may now continue one, and an event's time may have moved it to another index.
        self.delete(earlier)
        first, last = rows.select(first=pl.min("time"), last=pl.max("time")).row(0)
        return Written(str(batch), rows.height, first, last, pieces=pieces, refused=tuple(refused.items()))

    def stored(self, generation: int) -> Iterator[tuple[int, str]]:
        query, fields = among("generation", [generation]), ["line", "text"]
        for hits in paging.pages(self.connection, events_of(self.cluster), query, {"line": "asc"}, fields, 100):
            yield from ((hit["_source"]["line"], hit["_source"]["text"]) for hit in hits)

    def make_documents(
        self, texts: ShapedTexts, spans: pl.DataFrame, rows: pl.DataFrame, logs: Sequence[Generation]
    ) -> Iterator[pl.DataFrame]:
        """The rows have their batch as `sequence`."""
        start = 0
        for events in whole_events(texts, spans, rows, logs, EXTRAS):
            own = rows[start : (start := start + events.height)]
            yield documents(events.hstack(own.select(TIME_BOUND, batch="sequence")), self.cluster)

    def delete(self, documents: pl.DataFrame) -> None:
        """Takes the `index` and `id` of each."""
        bulk.send(self.connection, documents.select('{"delete":' + _TARGET + "}").to_series(), also_fine=(404,))

    def send(self, made: pl.DataFrame) -> dict[int, str]:
        refused = bulk.send(self.connection, made.select('{"index":' + _TARGET + "}\n" + pl.col("source")).to_series())
        return {
            made["generation"][at]: f"the store refused line {made['line'][at]}: {why}" for at, why in refused.items()
        }

    def _sent_before(self, pieces: list[Piece]) -> pl.DataFrame:
        """The index and id of each document within these lines."""
        index, lowest = events_of(self.cluster), between("line", gte=min(it.first_line for it in pieces))
        logs = all_of(among("generation", (it.generation for it in pieces)), lowest)
        ends = {it["key"]["log"]: it["line"]["value"] for it in paging.last_lines(self.connection, index, logs)}
        clauses = [
            all_of(among("generation", [it.generation]), between("line", gte=it.first_line, lte=it.last_line))
            for it in pieces
            if ends.get(it.generation, 0) >= it.first_line
        ]
        order = dict.fromkeys(("generation", "line", "micros"), "asc")
        pages = (
            hits for query in in_parts(clauses) for hits in paging.pages(self.connection, index, query, order, False)
        )
        found = [(hit["_index"], hit["_id"]) for hits in pages for hit in hits]
        return pl.DataFrame(found, {"index": pl.String, "id": pl.String}, orient="row")
