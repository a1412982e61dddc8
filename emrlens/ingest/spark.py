"""Spark as the engine. The driver lists and commits; executors read, map and reduce.

What a task writes counts only through the one result of it that Spark keeps, or replaces itself. So a task that is
retried, or run twice on speculation, doubles nothing.
"""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

from emrlens.events import Depth
from emrlens.exceptions import EmrlensError
from emrlens.index.jobs import reduce_pairs
from emrlens.index.local import WORKER_ENVIRONMENT, LocalEngine
from emrlens.index.streaming import text_of
from emrlens.ingest.batches import Batches
from emrlens.ingest.grouping import Group, entry_of, generations_beside, merge_groups
from emrlens.ingest.jobs import JobResult, Reducer, in_order
from emrlens.ingest.run import Ingest, Observer, Options, Summary
from emrlens.ingest.shares import Done, in_shares, run_share
from emrlens.sources.files import LogFile, Problem
from emrlens.sources.part_files import PartFiles
from emrlens.store.protocol import Sink, Writer, Written

if TYPE_CHECKING:
    from pyspark import RDD, SparkContext

_ROUNDS_OF_TASKS = 20  # between commits
_Outcome = tuple[Done | EmrlensError, pl.DataFrame | None]


def ingest_on_spark(
    files: Iterable[LogFile | Problem], writer: Writer, options: Options, observer: Observer
) -> Summary:
    with _context() as spark:
        return _SparkIngest(spark, writer, options, observer).of(files)


def run_job_on_spark(
    job: Sink, files: Iterable[LogFile | Problem], options: Options, observer: Observer, out: PartFiles | None
) -> JobResult:
    """With `out`, the executors write the pairs there, and the result has none."""
    with _context() as spark:
        run = _SparkIngest(spark, Reducer(job), options, observer)
        summary, parts, count = run.of(files), [], spark.defaultParallelism
        if run.outcomes:
            shuffled = (
                spark.union(run.outcomes).flatMap(partial(_partitioned, count)).groupByKey(count, lambda number: number)
            )
            parts = shuffled.map(partial(_reduced, out)).collect()
    return JobResult(in_order(reduce_pairs(parts)), summary.problems, summary.events)


class _SparkIngest(Ingest):
    def __init__(self, spark: "SparkContext", writer: Writer, options: Options, observer: Observer) -> None:
        super().__init__(writer, LocalEngine(1), options, observer)
        self._spark = spark
        self.outcomes: list[RDD[_Outcome]] = []

    def _take(self, on_disk: Batches, others: list[LogFile]) -> None:
        """Which streams a bundle holds is known only once it is unpacked, so bundles are looked into first."""
        changed = list(chain(*on_disk, others))
        if any(file.version is None for file in others):
            raise EmrlensError("executors cannot read a pipe. Leave out --engine spark.")
        packed = set(self._share_out(self._group(changed), unpack=False))
        if bundles := [Group([entry_of(file, self._writer)]) for file in changed if file.path in packed]:
            for bundle, done in zip(bundles, self._run(bundles, _Nowhere(), unpack=True), strict=True):
                for name, place in {place.owner or place.stream: place for place in done.places}.items():
                    bundle.names.add(name)
                    bundle.known |= {
                        generation.id: generation for generation in generations_beside(place, self._writer)
                    }
            self._share_out(merge_groups(bundles), unpack=True)

    def _share_out(self, groups: Sequence[Group], *, unpack: bool) -> list[str]:
        workers, bundles = self._spark.defaultParallelism, []
        shares = in_shares(groups, workers)
        for start in range(0, len(shares), step := _ROUNDS_OF_TASKS * workers):
            for share, done in zip(
                some := shares[start : start + step], self._run(some, self._writer.sink, unpack=unpack), strict=True
            ):
                for update in done.updates:
                    self._writer.commit(update)
                self.counts += done.counts
                self._summary.files += done.summary.files
                self._summary.problems += done.summary.problems
                bundles += done.bundles
                self._advance(sum(file.size for file, *_ in share.entries if file.path not in done.bundles))
        return bundles

    def _run(self, shares: list[Group], sink: Sink, *, unpack: bool) -> list[Done]:
        from pyspark import StorageLevel

        work = partial(_outcome_of, sink, self._options, self._writer.stream_named("/").removesuffix("/"), unpack)
        outcomes = self._spark.parallelize(
            shares, min(len(shares), _ROUNDS_OF_TASKS * self._spark.defaultParallelism)
        ).map(work)
        if isinstance(self._writer, Reducer) and sink is self._writer.sink:
            self.outcomes.append(outcomes.persist(StorageLevel.DISK_ONLY))
        results = outcomes.keys().collect()
        if failures := [it for it in results if isinstance(it, EmrlensError)]:
            raise failures[0]
        return [it for it in results if isinstance(it, Done)]


@dataclass(frozen=True)
class _Nowhere:
    depth: ClassVar[Depth] = Depth.TEXT

    def write(self, *_: Any) -> Written:
        return Written()

    def stored(self, generation: int) -> Iterator[tuple[int, str]]:
        return iter(())


def _outcome_of(sink: Sink, options: Options, machine: str, unpack: bool, share: Group) -> _Outcome:
    """A job's pairs stay on the executor. A failure that is explained would only recur, so it is returned."""
    try:
        done = run_share(share, sink, options, machine, unpack=unpack)
    except EmrlensError as error:
        return error, None
    parts = [written.pairs for update in done.updates for written in update.written if written.pairs is not None]
    for update in done.updates:
        update.written = [written._replace(pairs=None) for written in update.written]
    return done, reduce_pairs(parts) if parts else None


def _partitioned(count: int, outcome: _Outcome) -> Iterator[tuple[int, pl.DataFrame]]:
    if (pairs := outcome[1]) is not None:
        for (number,), some in pairs.group_by((pl.col("key").hash() % count).alias("part")):
            yield int(number), some.select("key", "count")


def _reduced(out: PartFiles | None, partition: tuple[int, Iterable[pl.DataFrame]]) -> pl.DataFrame:
    pairs = reduce_pairs(list(partition[1]))
    if out:
        out.add(f"part-{partition[0]:05}", text_of(pairs.sort("key")))
    return pairs.clear() if out else pairs


@contextmanager
def _context() -> Iterator["SparkContext"]:
    """Under spark-submit, its settings hold. One that the caller started is used, and left running."""
    try:
        from py4j.protocol import Py4JError
        from pyspark import SparkConf, SparkContext
    except ImportError:
        raise EmrlensError("Spark is not installed. Run this with spark-submit, or: pip install pyspark") from None
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    is_own = SparkContext._active_spark_context is None
    try:
        SparkContext._ensure_initialized()  # or the settings would not have those of spark-submit
        settings = SparkConf().setIfMissing("spark.app.name", "emrlens").setIfMissing("spark.log.level", "ERROR")
        for name, value in WORKER_ENVIRONMENT.items():
            settings.setIfMissing(f"spark.executorEnv.{name}", value)
        spark = SparkContext.getOrCreate(settings.setIfMissing("spark.ui.showConsoleProgress", "false"))
    except Exception as error:  # noqa: BLE001  # pyspark's own class differs among versions
        reason = _missing_java() or str(error).partition("\n")[0]
        raise EmrlensError(f"Spark did not start: {reason}") from None
    try:
        yield spark
    except Py4JError as error:
        said = [
            line
            for line in str(error).splitlines()
            if line.strip() and not line.startswith(("\t", " ", "Driver stack"))
        ]
        raise EmrlensError("Spark failed: " + "\n".join(dict.fromkeys(said[1:8]))) from None
    finally:
        if is_own:
            spark.stop()


def _missing_java() -> str | None:
    """This is asked only once Spark has failed to start, since its own spark-env.sh may know where Java is."""
    if home := os.environ.get("JAVA_HOME"):
        is_there = shutil.which("java", path=os.path.join(home, "bin"))
        return None if is_there else f"JAVA_HOME is {home}, which has no bin/java. Correct it, or unset it."
    if shutil.which("java"):
        return None
    return "it needs Java, and none was found. Install Java 17 or later, set JAVA_HOME, or leave out --engine spark."
