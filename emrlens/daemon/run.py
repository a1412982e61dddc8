"""Starting, reloading and stopping the daemon."""

import json
import logging
import math
import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from threading import Thread

from filelock import FileLock, Timeout
from xxhash import xxh3_64_hexdigest

from emrlens.alerts import history, state
from emrlens.alerts.delivery import senders_of
from emrlens.alerts.delivery.courier import Courier
from emrlens.alerts.delivery.sender import Sender
from emrlens.alerts.messages import iso
from emrlens.daemon.clock_watcher import ClockWatcher
from emrlens.daemon.condition import LOCK, Condition, SourceCondition, read_condition, write_json
from emrlens.daemon.monitoring import Monitor, Reading
from emrlens.daemon.pages import Pages
from emrlens.daemon.workers import Alerter, Keeper, Reporter
from emrlens.exceptions import EmrlensError, StoreError
from emrlens.ingest.following.disk import DiskFollower
from emrlens.ingest.following.follower import Follower, Notes
from emrlens.ingest.following.hdfs import HdfsFollower
from emrlens.ingest.following.intake import Intake
from emrlens.ingest.following.queue import QueueFollower
from emrlens.ingest.following.s3 import S3Follower
from emrlens.query.hints import hints
from emrlens.settings import Settings, Source, read_settings
from emrlens.store.protocol import Store

_log = logging.getLogger(__name__)
_TICK_SECONDS = 0.2
_STOP_SECONDS = 15  # for each of reading, the rules and delivery: 45 of the 60 that EMR allows


class Daemon:
    def __init__(self, store: Store, folder: Path, settings_file: Path, port: int | None) -> None:
        """`folder` is where it keeps its own state. `port` overrides the settings'."""
        self._store, self._folder, self._file, self._port = store, folder, settings_file, port
        self._intake = Intake(store, self._wake_rules)
        self._followers: list[Follower] = []
        self._couriers: list[Courier] = []
        self._alerters: list[Alerter] = []
        self._monitor: Monitor | None = None
        self._pages: Pages | None = None
        self._keeper = Keeper(store, Settings())
        self._reporter = Reporter(folder, self._condition)
        self._watcher: ClockWatcher | None = None
        self._once, self._read_before = False, _read_by_last_run(folder)
        self._settings_error: str | None = None
        self._is_asked_to_stop = self._is_asked_to_reload = False

    def run(self, *, once: bool = False) -> bool:
        """Until SIGTERM or SIGINT, or with `once`, for one pass. True if all was read and sent."""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        for private in (self._folder.parent, self._folder):
            private.mkdir(0o700, parents=True, exist_ok=True)
        try:
            held = FileLock(self._folder / LOCK, mode=0o600).acquire(timeout=1)
        except Timeout:
            raise EmrlensError(f"a daemon is already running on {self._folder}") from None
        with held:
            os.utime(self._folder / LOCK)  # This tells when it started, even on a full disk.
            self._once = once
            self._load()
            self._keeper.thread.start()
            self._reporter.thread.start()
            self._serve(once)
            self._stop(flush=once and not self._is_asked_to_stop)
            reading = self.reading()
            reading.condition.is_running = False
            with suppress(OSError):  # The reporter has logged why.
                reading.condition.write(self._folder)
        return not (reading.undelivered or reading.condition.has_errors)

    def reading(self) -> Reading:
        condition = self._condition()
        try:
            with state.opened(self._folder) as sql:
                undelivered, firing = history.backlogs(sql), history.firing_counts(sql, time.time())
        except StoreError as error:
            undelivered, firing, condition.errors["alerts"] = [], {}, str(error)
        rules = {name: rule for it in self._alerters if it.engine for name, rule in it.engine.rules.items()}
        return Reading(
            condition,
            undelivered,
            {courier.name: courier.delivered for courier in self._couriers},
            {name: rule.matched for name, rule in rules.items()},
            {name: rule.harmless for name, rule in rules.items()},
            {name: firing.get(name, 0) for name in rules},
        )

    def _on_signal(self, number: int, _: object) -> None:
        if number == signal.SIGHUP:
            self._is_asked_to_reload = True
        else:
            self._is_asked_to_stop = True
            signal.signal(number, signal.SIG_DFL)  # a second one ends it at once, which loses nothing either

    def _serve(self, once: bool) -> None:
        is_ready = False
        while not (self._is_asked_to_stop or (once and is_ready)):
            if self._is_asked_to_reload:
                self._reload()
            if not is_ready and (is_ready := self._read_until() is not None):
                _log.info("ready: every source has been read once")
                self._reporter.has_work.set()
            time.sleep(_TICK_SECONDS)

    def _reload(self) -> None:
        self._is_asked_to_reload = False
        try:
            self._load()
            self._settings_error = None
        except EmrlensError as error:
            _log.error("the old settings stay in force. %s", error)
            self._settings_error = str(error)

    def _load(self) -> None:
        """Whatever can fail comes before anything is changed."""
        settings = read_settings(self._file)
        self._check(settings)
        senders = {} if settings.feed_only else senders_of(settings, self._file)
        with state.opened(self._folder), self._store.reading():
            self._listen_on(self._port or settings.port)
        if not self._pages or settings.web != self._keeper.settings.web:
            self._serve_pages(wanted=bool(settings.web.port))
        self._keeper.settings = settings
        self._stop_what_is_replaced(settings.sources)
        self._start(settings, senders)
        nobody = "nobody: this daemon only feeds" if settings.feed_only else "nobody, so they are only listed"
        paths = ", ".join(source.path for source in settings.sources)
        _log.info("following %s; alerts go to %s", paths, ", ".join(senders) or nobody)
        for rule in (rule for rule in settings.rules if "query" in rule.model_fields_set):
            for hint in hints(rule.pipeline.where, settings.vocabulary):
                _log.warning("the rule %s: %s", rule.name, hint)

    def _stop_what_is_replaced(self, sources: list[Source]) -> None:
        """Only the follower of an unchanged source goes on."""
        for alerter in self._alerters:
            alerter.finishes = False
            alerter.stop()
            alerter.thread.join()
        for courier in self._couriers:
            courier.stop(after_a_pass=False)
        for follower in (it for it in self._followers if it.source not in sources):
            follower.stop(after_a_pass=False)
        _joined((courier.thread for courier in self._couriers), 1)

    def _start(self, settings: Settings, senders: dict[str, Sender]) -> None:
        sources = settings.sources
        since = (self._read_until() if self._followers else None) or self._read_before
        staying = {follower.source.path: follower for follower in self._followers if follower.source in sources}
        self._followers = [staying.get(source.path) or self._follower_of(source) for source in sources]
        self._couriers = [Courier(name, sender, self._folder) for name, sender in senders.items()]
        self._alerters = [
            Alerter(
                self._store,
                self._folder,
                settings,
                self._read_until,
                since,
                self._wake_couriers,
                built_in=built_in,
                once=self._once,
            )
            for built_in in (True, False)
            if not settings.feed_only
        ]
        if not self._watcher:
            self._watcher = ClockWatcher(self._store, self._folder, settings, self._read_until, since)
            self._watcher.thread.start()
        self._watcher.settings = settings
        for alerter in self._alerters:
            alerter.thread.start()
            alerter.has_started.wait(_STOP_SECONDS)
        for thread in (*(it.thread for it in self._couriers), *(it.thread for it in self._followers)):
            if not thread.ident:
                thread.start()

    def _check(self, settings: Settings) -> None:
        if not settings.sources:
            raise EmrlensError(f"{self._file}: sources: there are none, so there is nothing to follow")
        if self._followers and settings.store != self._keeper.settings.store:
            raise EmrlensError(f"{self._file}: store: changing it takes a restart")
        if settings.web.port:
            settings.web.checked()

    def _listen_on(self, port: int | None) -> None:
        if port != (self._monitor and self._monitor.port):
            old, self._monitor = self._monitor, Monitor(port, self.reading) if port else None
            if old:
                old.close()

    def _serve_pages(self, *, wanted: bool) -> None:
        if self._pages:
            self._pages.stop()
            self._pages.thread.join()
        self._pages = Pages(self._folder.parent, self._file) if wanted else None
        if self._pages:
            self._pages.thread.start()

    def _follower_of(self, source: Source) -> Follower:
        file = self._folder / f"source-{xxh3_64_hexdigest(source.path.encode())}.json"
        try:
            kept = json.loads(file.read_bytes())
        except (FileNotFoundError, ValueError):
            kept = {}
        return _kind_of_follower(source)(source, self._intake, Notes(kept, lambda: write_json(file, kept)))

    def _stop(self, *, flush: bool) -> None:
        """Files and HDFS get a last pass, since their machines may be about to go. S3 keeps what it has."""
        for follower in self._followers:
            follower.stop(after_a_pass=follower.health.has_passed and not follower.source.is_s3)
        self._keeper.stop()
        _joined((it.thread for it in self._followers if not it.source.is_s3), _STOP_SECONDS)
        for follower in self._followers:
            follower.stop(after_a_pass=False)
        _joined((it.thread for it in self._followers), 1)
        if self._watcher:
            self._watcher.stop()
        for alerter in self._alerters:
            alerter.is_flushing = flush
            alerter.stop()
        _joined((alerter.thread for alerter in self._alerters), None if flush else _STOP_SECONDS)
        for courier in self._couriers:
            courier.stop(after_a_pass=True)
        _joined((courier.thread for courier in self._couriers), _STOP_SECONDS + 1 if flush else 3)
        self._keeper.thread.join(_STOP_SECONDS)
        self._listen_on(None)
        self._serve_pages(wanted=False)
        self._reporter.stop()
        _joined((worker.thread for worker in (self._watcher, self._reporter) if worker), 2)
        _log.info("stopped")

    def _read_until(self) -> float | None:
        """Returns a time up to which every source that works is stored, or None until each has been tried."""
        healths = [follower.health for follower in self._followers]
        if not all(health.has_passed for health in healths):
            return None
        return min((health.read_until for health in healths if not health.error), default=time.time())

    def _wake_rules(self) -> None:
        for alerter in self._alerters:
            alerter.has_work.set()

    def _wake_couriers(self) -> None:
        for courier in self._couriers:
            courier.has_work.set()

    def _condition(self) -> Condition:
        now = time.time()
        remarks = self._watcher.remarks if self._watcher else {}
        sources = [_condition_of(follower, now, remarks.get(follower.source.path)) for follower in self._followers]
        workers = (self._keeper, self._pages, self._reporter, self._watcher, *self._alerters)
        errors = {"settings": self._settings_error} | {it.thread.name: it.error for it in workers if it}
        for alerter in self._alerters:
            if alerter.engine:  # whose thread may add an error meanwhile, hence the copy
                errors |= {f"rule {name}": error for name, error in alerter.engine.errors.copy().items()}
        return Condition(True, os.getpid(), now, sources, {part: str(error) for part, error in errors.items() if error})


def _read_by_last_run(folder: Path) -> float:
    """Returns the time up to which the daemon had stored its sources when it last ran."""
    last = read_condition(folder)
    lags = [source.lag_seconds for source in last.sources if not source.error] if last else []
    return time.time() - max(lags, default=math.inf)


def _kind_of_follower(source: Source) -> type[Follower]:
    if source.is_s3:
        return QueueFollower if source.queue else S3Follower
    return HdfsFollower if source.is_hdfs else DiskFollower


def _condition_of(follower: Follower, now: float, clock: str | None) -> SourceCondition:
    health = follower.health
    lag = round(max(0, now - health.read_until), 1)
    last_error_at = iso(health.last_error_at) if health.last_error_at else None
    return SourceCondition(health.path, lag, health.events, health.error, health.last_error, last_error_at, clock)


def _joined(threads: Iterable[Thread], seconds: float | None) -> None:
    deadline = time.monotonic() + (seconds or 0)
    for thread in threads:
        thread.join(seconds and max(0, deadline - time.monotonic()))
