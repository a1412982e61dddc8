"""A search cluster's part in a reindex. Documents are replaced where they stand, in an order that loses no line.

The new rules may divide a log into other events than the old ones did. So documents with new ids are sent first, then
those that overwrite an old one, and last the old ones that have no successor are deleted. A reindex that is killed
leaves some lines in two documents, and the next one reads each of those lines once.
"""

from collections.abc import Iterator, Sequence

import polars as pl

from emrlens.events import Depth
from emrlens.exceptions import StoreError
from emrlens.shapes import ShapedTexts
from emrlens.store.cluster import paging
from emrlens.store.cluster.documents import document_id, events_of
from emrlens.store.cluster.dsl import among
from emrlens.store.cluster.sink import ClusterSink
from emrlens.store.protocol import STORED_EVENT, Generation, Written

_NAMES = {"time": "micros", "sequence": "batch"}  # a commit is found by the batches that it lists
_TYPES = dict.fromkeys(STORED_EVENT, pl.Int64) | {"text": pl.String, "time_inferred": pl.Boolean}
_ORDER = dict.fromkeys(("generation", "line", "micros"), "asc")
_PLACE = ["index", "generation", "line"]
_PLACES = pl.DataFrame(schema={"index": pl.String, "generation": pl.Int64, "line": pl.Int64})


class ReplacingSink:
    depth = Depth.ALL

    def __init__(self, sink: ClusterSink) -> None:
        self._sink = sink
        self._read, self._made = [_PLACES], [_PLACES]
        self._waiting: pl.DataFrame | None = None  # a document whose old lines may go on in the next ones to be made

    def stored(self, generation: int) -> Iterator[tuple[int, str]]:
        return self._sink.stored(generation)

    def stored_events(self, generations: Sequence[int]) -> Iterator[pl.DataFrame]:
        source = [_NAMES.get(column, column) for column in STORED_EVENT]
        for run in _rising_runs(generations):
            for hits in paging.pages(
                self._sink.connection, events_of(self._sink.cluster), among("generation", run), _ORDER, source
            ):
                page = pl.DataFrame(
                    pl.Series(column, [hit["_source"].get(name) for hit in hits], _TYPES[column])
                    for column, name in zip(STORED_EVENT, source, strict=True)
                )
                self._read.append(page.with_columns(index=pl.Series([hit["_index"] for hit in hits])).select(_PLACE))
                yield page

    def write(self, texts: ShapedTexts, spans: pl.DataFrame, rows: pl.DataFrame, logs: Sequence[Generation]) -> Written:
        bounds = rows.group_by("generation").agg(first=pl.min("line"))
        old = pl.concat(list(self._read)).join(bounds, "generation").filter(pl.col("line") >= pl.col("first"))
        for made in self._sink.make_documents(texts, spans, rows, logs):
            self._made.append(made.select(_PLACE))
            self._send(made.join(old, _PLACE, how="anti"))
            overwriting = made.join(old, _PLACE, how="semi", maintain_order="left")
            if overwriting.height:
                overwriting = overwriting if self._waiting is None else pl.concat([self._waiting, overwriting])
                self._send(overwriting.head(-1))
                self._waiting = overwriting.tail(1)
        return Written(events=rows.height)

    def finish(self) -> None:
        if self._waiting is not None:
            self._send(self._waiting)
        unused = pl.concat(self._read).join(pl.concat(self._made), _PLACE, how="anti")
        self._sink.delete(unused.with_columns(id=document_id(pl.col("generation"), pl.col("line"))))

    def _send(self, documents: pl.DataFrame) -> None:
        if refused := self._sink.send(documents):
            raise StoreError(f"{min(refused.values())}. Nothing is lost. Run reindex again when it can take that line.")


def _rising_runs(generations: Sequence[int]) -> Iterator[list[int]]:
    """The server sorts by id, so one search can serve the generations that are wanted in that order."""
    run: list[int] = []
    for generation in generations:
        if run and generation < run[-1]:
            yield run
            run = []
        run.append(generation)
    yield run
