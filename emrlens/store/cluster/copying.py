"""Copying an embedded store to a cluster. The catalog goes last, so a copy that was cut short can be run again."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import count
from pathlib import Path

import polars as pl
from xxhash import xxh3_128_hexdigest

from emrlens.events import Origin
from emrlens.exceptions import EmrlensError, StoreError
from emrlens.shapes import ShapedTexts
from emrlens.store import catalog
from emrlens.store.cluster.journal import totals_change
from emrlens.store.cluster.store import ClusterStore, ClusterWriter
from emrlens.store.logs import generation_from
from emrlens.store.origins import ORIGIN_FIELDS, read_origins
from emrlens.store.protocol import Generation, SeenFile, Update, generation_id
from emrlens.store.segment import as_shown, stored_segments, whole

_ENTRIES_IN_A_COMMIT = 5000


def copy_store(folder: Path, store: ClusterStore, on_progress: Callable[[float, int], None]) -> int:
    """Returns how many events it sent. A log that the cluster has as much of is passed over."""
    if not (folder / catalog.CATALOG).exists():
        raise EmrlensError(f"there is no store in {folder} to copy")
    with closing(catalog.open_to_read(folder)) as sql, store.writing() as writer:
        logs = dict(_renamed([generation_from(row) for row in sql.execute("SELECT * FROM generations")], writer))
        joined = {row[0]: row[2:] for row in read_origins(sql, ORIGIN_FIELDS).iter_rows()}
        segments, sent = list(stored_segments(folder, sql).values()), 0
        sizes = [it.size() for it in segments]
        for done, segment in enumerate(segments):
            on_progress(sum(sizes[:done]), sum(sizes))
            rows, shapes = whole([segment])
            if (rows := rows.filter(pl.col("generation").is_in(list(logs))).sort("generation", "line")).is_empty():
                continue
            own = {it: logs[it]._replace(origin=Origin(*joined[it])) for it in rows["generation"].unique()}
            rows = rows.with_columns(
                pl.col("generation").replace_strict({old: it.id for old, it in own.items()}, return_dtype=pl.Int64),
                level=as_shown(rows.select("level"))["level"],
            )
            written = writer.sink.write(
                ShapedTexts(shapes["shape"], rows["shape"], rows["digits"]), shapes, rows, list(own.values())
            )
            if written.refused:
                raise StoreError(written.refused[0][1])
            writer.commit(Update([written]))
            sent += written.events
        started = {
            (application, logs[log].id) for application, log in sql.execute("SELECT * FROM started") if log in logs
        }
        generations, files = list(logs.values()), [SeenFile(*row) for row in sql.execute("SELECT * FROM files")]
        for [parquet] in sql.execute("SELECT parquet FROM totals"):
            writer.commit(Update(), totals_change(parquet, xxh3_128_hexdigest(parquet)))
        writer.commit(Update(started=started))
        for start in range(0, len(generations), _ENTRIES_IN_A_COMMIT):
            writer.commit(Update(generations=generations[start : start + _ENTRIES_IN_A_COMMIT]))
        for start in range(0, len(files), _ENTRIES_IN_A_COMMIT):
            writer.commit(Update(files=files[start : start + _ENTRIES_IN_A_COMMIT]))
    return sent


def _renamed(generations: list[Generation], writer: ClusterWriter) -> Iterator[tuple[int, Generation]]:
    """Each old id, with the generation as the cluster will know it."""
    streams: dict[str, list[Generation]] = defaultdict(list)
    for generation in generations:
        streams[writer.stream_named(generation.stream)].append(generation)
    for stream, own in streams.items():
        known = writer.generations(stream)
        numbers = count(len(known))
        for it in sorted(own, key=lambda it: it.id):
            same = next((other for other in known if _is_same_log(it, other)), None)
            if not same or same.content.length < it.content.length:
                yield it.id, it._replace(id=same.id if same else generation_id(stream, next(numbers)), stream=stream)


def _is_same_log(one: Generation, other: Generation) -> bool:
    """The bytes are gone, so a shorter version is told by its start, and by its time or path."""
    shorter, longer = sorted((one.content, other.content))
    is_related = one.first_seen == other.first_seen or one.path == other.path
    return shorter.digest == longer.digest or (
        shorter.length < longer.length and longer.marks.startswith(shorter.marks) and is_related
    )
