"""A method for each command."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from emrlens.api.workspace import Workspace
from emrlens.exceptions import EmrlensError

if TYPE_CHECKING:
    import polars as pl

    from emrlens.alerts.desk import Desk
    from emrlens.daemon.condition import Condition
    from emrlens.diagnose.model import Report
    from emrlens.diagnose.views import Views
    from emrlens.ingest.jobs import JobResult
    from emrlens.ingest.reindex.run import Reindexed
    from emrlens.ingest.repair import Repair
    from emrlens.ingest.run import Observer, Summary
    from emrlens.search.questions import Moment
    from emrlens.search.status import Status
    from emrlens.store.protocol import Pruned

FIELDS_SAMPLE = 20_000


class Lens(Workspace):
    """The logs stored in one folder: `home`, else $EMRLENS_HOME, else the user's data folder."""

    def why(self, target: str | os.PathLike[str] | None = None, *, wait: str | None = None) -> Report:
        """The runs in a path, URL or id, or in the whole store, with the cause of each failure.

        With `wait`, such as "10m", it looks again until they have ended and no log that it needs is missing.
        """
        from emrlens.diagnose.why import why
        from emrlens.query.moments import parse_duration

        seconds = parse_duration(wait) if wait else 0
        return why(None if target is None else os.fspath(target), self.means(), seconds)

    def views(self) -> Views:
        """What `runs`, `timeline` and `diff` show."""
        from emrlens.diagnose.views import Views

        return Views(self.means())

    def ingest(
        self,
        *sources: str | os.PathLike[str],
        timezone: str | None = None,
        workers: int | None = None,
        since: Moment = None,
        include: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
        engine: str = "local",
        observer: Observer | None = None,
    ) -> Summary:
        """Stores what is new in files, folders, globs, URLs on S3 or in HDFS, clusters or "-".

        What cannot be read is in the summary's `problems`.
        """
        from emrlens.ingest.run import Observer, ingest
        from emrlens.sources.listing import list_files

        observer = observer or Observer()
        run = ingest
        if _is_spark(engine):
            from emrlens.ingest.spark import ingest_on_spark as run
        options = self._options(timezone, workers, since, _listed(include), _listed(exclude))
        files = list_files([os.fspath(it) for it in sources], self.store.folder, options.selection, options.aws)
        rezoned = 0
        if timezone:
            from emrlens.ingest.reindex.run import change_zones

            files = iter(listed := list(files))
            rezoned = change_zones(self.store, {file.path for file in listed}, options.dialects, workers, observer)
        with self.store.writing(observer.waiting) as writer:
            summary = run(files, writer, options, observer)
        summary.rezoned = rezoned
        while self.store.compact(only_if_pressing=True):
            pass
        return summary

    def mapreduce(
        self,
        job: str,
        *sources: str | os.PathLike[str],
        by: str | Sequence[str] = (),
        timezone: str | None = None,
        workers: int | None = None,
        include: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
        engine: str = "local",
        out: str | os.PathLike[str] | None = None,
        observer: Observer | None = None,
    ) -> JobResult:
        """Runs per-second, errors, words, bandwidth or events straight over files. The store is left alone."""
        from emrlens.index.jobs import Job
        from emrlens.index.parquet import ParquetEvents
        from emrlens.ingest.jobs import run_job
        from emrlens.ingest.run import Observer
        from emrlens.sources.listing import list_files
        from emrlens.sources.part_files import PartFiles

        run = run_job
        if _is_spark(engine):
            from emrlens.ingest.spark import run_job_on_spark as run
        options = self._options(timezone, workers, include=_listed(include), exclude=_listed(exclude))
        parts = PartFiles(os.fspath(out), options.aws) if out else None
        sink = ParquetEvents(parts) if job == "events" and parts else Job(job, tuple(self.names().each(_listed(by))))
        files = list_files([os.fspath(it) for it in sources], self.store.folder, options.selection, options.aws)
        result = run(sink, files, options, observer or Observer(), parts)
        if parts and not result.problems:
            parts.finish()
        return result

    def search(
        self,
        query: str = "*",
        *,
        since: Moment = None,
        until: Moment = None,
        limit: int | None = None,
        context: int = 0,
    ) -> pl.DataFrame:
        """The newest `limit` matches (50, or 0 for all), oldest first, with `context` neighbours on either side.

        With pipes, it is their result.
        """
        import polars as pl

        from emrlens.search.pipelines import answer

        question = self.question(query, since, until, pipes=True)
        with self.store.reading() as snapshot:
            return pl.concat(answer(snapshot, question, limit, context).pages)

    def count(self, query: str = "*", *, since: Moment = None, until: Moment = None) -> int:
        """How many events match."""
        with self.store.reading() as snapshot:
            return snapshot.count(self.question(query, since, until).where)

    def errors(
        self,
        query: str = "*",
        *,
        since: Moment = None,
        until: Moment = None,
        by: str | Sequence[str] = "fingerprint",
        limit: int = 0,
        noise: bool = False,
    ) -> pl.DataFrame:
        """The matching errors in groups, largest first. Those known to be harmless count only with `noise`."""
        from emrlens.search.errors import rank_errors

        with self.store.reading() as snapshot:
            return rank_errors(snapshot, self.question(query, since, until), _listed(by), limit, noise=noise).groups

    def patterns(
        self,
        query: str = "*",
        *,
        since: Moment = None,
        until: Moment = None,
        limit: int = 0,
        new_since: Moment = None,
        rare: bool = False,
        compare: bool = False,
    ) -> pl.DataFrame:
        """The messages behind the matches: the commonest first, or the rarest, or the most changed."""
        from emrlens.search.patterns import rank_patterns

        question = self.question(query, since, until)
        with self.store.reading() as snapshot:
            return rank_patterns(snapshot, question, limit, new_since=new_since, rare=rare, compare=compare).patterns

    def frequency(
        self,
        query: str = "*",
        *,
        every: str | None = None,
        by: str | Sequence[str] = (),
        since: Moment = None,
        until: Moment = None,
    ) -> pl.DataFrame:
        """The matches in each interval, such as "1m". An empty interval has a row too."""
        import polars as pl

        from emrlens.search.frequency import frequency_of

        with self.store.reading() as snapshot:
            return pl.concat(frequency_of(snapshot, self.question(query, since, until), every, _listed(by)).pages())

    def fields(
        self, query: str = "*", *, since: Moment = None, until: Moment = None, top: int = 5, sample: int = FIELDS_SAMPLE
    ) -> pl.DataFrame:
        """The `top` values of each field among the newest `sample` matches. 0 stands for all."""
        from emrlens.search.fields import fields_of

        with self.store.reading() as snapshot:
            return fields_of(snapshot, self.question(query, since, until), top, sample).values

    def usage(
        self,
        query: str = "*",
        *,
        by: str | Sequence[str] = (),
        since: Moment = None,
        until: Moment = None,
        timezone: str | None = None,
    ) -> pl.DataFrame:
        """Requests and bytes, pruned ones too. It raises if the query matches an RTMP log.

        It gives an `UnbilledWarning` for each access log with lines that could not be read.
        """
        import warnings

        from emrlens.index.jobs import CUMULATIVE
        from emrlens.search.unbilled import UnbilledWarning, find_unbilled
        from emrlens.search.usage import usage_of

        zone = self.usage_zone(timezone)
        question = self.question(query, since, until, zone=zone)
        with self.store.reading() as snapshot:
            rows, refused = usage_of(snapshot, question, _listed(by), zone)
            unbilled = find_unbilled(snapshot, question)
        if refused:
            raise EmrlensError(f"{refused[0]}: {CUMULATIVE}. Add NOT access_log:rtmp to the query.")
        for lines in unbilled:
            warnings.warn(f"{lines.path}: {lines.reason}", UnbilledWarning, stacklevel=2)
        return rows

    def status(self) -> Status:
        """What is stored."""
        from emrlens.search.status import status_of

        return status_of(self.store, self._dialects())

    def daemon_status(self) -> Condition | None:
        """Each source's lag and last error. None if no daemon has run here."""
        from emrlens.daemon.condition import read_condition

        return read_condition(self.state_folder)

    def alerts(self) -> Desk:
        """Their history, silences, and trying rules on stored events."""
        from emrlens.alerts.desk import Desk

        return Desk(self.store, self.state_folder, self.settings_file, self.settings)

    def prune(self, *, older_than: Moment = None, max_size: str | None = None, dry_run: bool = False) -> Pruned:
        """Removes events for good. With neither limit, the settings' retention applies."""
        from emrlens.query.moments import parse_moment
        from emrlens.search.usage import totals_plan
        from emrlens.settings import parse_size

        before = None if older_than is None else parse_moment(older_than)
        most = parse_size(max_size) if max_size else None
        if before is None and not most:
            retention = self.settings().retention
            before, most = retention.before(time.time()), retention.max_size
        if before is None and not most:
            raise EmrlensError("say what to remove: give --older-than or --max-size, or set retention in the settings")
        return self.store.prune(before, most, totals_plan(self.names()), dry_run=dry_run)

    def check(self, *, dry_run: bool = False) -> Repair:
        """Verifies the store, sets aside what is damaged, and reads those logs again where their files remain."""
        from emrlens.ingest.repair import check_and_repair

        return check_and_repair(self.store, self._options(), dry_run=dry_run)

    def reindex(self, *, workers: int | None = None, observer: Observer | None = None) -> Reindexed:
        """Derives every stored event again by today's rules and layouts, and masks its secrets again."""
        from emrlens.alerts.masking import mask_state
        from emrlens.ingest.reindex.run import reindex
        from emrlens.ingest.run import Observer

        mask_state(self.state_folder)
        return reindex(self.store, self._dialects(), workers, observer or Observer())

    def copy(self, observer: Observer | None = None) -> int:
        """Sends the store in `home` to the search cluster, and returns the number of events."""
        from emrlens.ingest.run import Observer
        from emrlens.store.cluster.copying import copy_store
        from emrlens.store.cluster.store import ClusterStore

        if not isinstance(self.store, ClusterStore):
            raise EmrlensError("say where to: give a URL, or set store in the settings")
        return copy_store(self.home / "store", self.store, (observer or Observer()).progress)


def _listed(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _is_spark(engine: str) -> bool:
    if engine not in ("local", "spark"):
        raise EmrlensError(f"{engine} is not an engine. Use local or spark.")
    return engine == "spark"
