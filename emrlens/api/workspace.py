"""What a `Lens` works with: its folder, the settings there, and the store and AWS options that they lead to."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from emrlens.exceptions import EmrlensError, StoreError
from emrlens.store.embedded import EmbeddedStore

if TYPE_CHECKING:
    from emrlens.diagnose.targets import Means
    from emrlens.dialects import Dialects
    from emrlens.ingest.run import Options
    from emrlens.query.fields import Vocabulary
    from emrlens.search.questions import Moment, Question
    from emrlens.settings import Settings
    from emrlens.sources.aws import Aws
    from emrlens.store.protocol import Store

# The sections that give queries their names, and `notify`, which `usage` refers to.
_OF_EVENTS = ("sources", "layouts", "fields", "searches", "usage", "notify")
_SETTINGS_SECONDS = 5  # before the files that the settings name are read again


class Workspace:
    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        store: str | None = None,
        profile: str | None = None,
        region: str | None = None,
        endpoint_url: str | None = None,
    ) -> None:
        """`store` is the URL of a search cluster. The others are for AWS, where they override the standard chain."""
        self._aws_options = (profile, region, endpoint_url)
        if not (home := home or os.environ.get("EMRLENS_HOME")):
            from platformdirs import user_data_dir

            home = user_data_dir("emrlens", appauthor=False)
        self.home = Path(home).expanduser().absolute()
        self.settings_file = Path(os.environ.get("EMRLENS_CONFIG") or self.home / "emrlens.yaml").absolute()
        self._last_settings: dict[tuple[str, ...], tuple[object, Settings]] = {}
        self._store_url = store or os.environ.get("EMRLENS_STORE") or None

    @cached_property
    def store(self) -> Store:
        cluster = self.settings("store").store if self._has_settings() else None
        if not (cluster or self._store_url):
            return EmbeddedStore(self.home / "store")
        from emrlens.settings.parts import from_environment
        from emrlens.settings.store import Cluster
        from emrlens.store.cluster.store import ClusterStore

        # The login in the settings must not go to another server.
        if cluster is None or self._store_url not in (None, cluster.url):
            cluster = Cluster.model_validate({"url": self._store_url})
        try:
            return ClusterStore(from_environment(cluster), self.home)
        except StoreError:
            raise
        except EmrlensError as error:
            raise EmrlensError(f"{self.settings_file}: store.{error}") from None

    @property
    def state_folder(self) -> Path:
        return self.store.folder

    def question(self, query: str, since: Moment, until: Moment, *, pipes: bool = False, zone: str = "UTC") -> Question:
        from emrlens.search.questions import question_of

        return question_of(query, since, until, self.names(), pipes=pipes, zone=zone)

    def names(self) -> Vocabulary:
        from emrlens.query.fields import BUILT_IN

        return self.settings(*_OF_EVENTS).vocabulary if self._has_settings() else BUILT_IN

    def usage_zone(self, name: str | None) -> str:
        from emrlens.query.moments import zone_named

        if name:
            return zone_named(name)
        return self.settings(*_OF_EVENTS).usage.timezone if self._has_settings() else "UTC"

    def settings(self, *only: str) -> Settings:
        """As they are now. With `only`, a mistake in another section stands in nobody's way."""
        from emrlens.settings import Settings, read_settings

        if not self._has_settings():
            return Settings()
        version = (
            int(time.monotonic() // _SETTINGS_SECONDS),
            self.settings_file.exists() and self.settings_file.stat().st_mtime_ns,
        )
        if (last := self._last_settings.get(only)) is None or last[0] != version:
            last = self._last_settings[only] = version, read_settings(self.settings_file, only)
        return last[1]

    def _has_settings(self) -> bool:
        """Without any, there is no need to import what reads them."""
        return self.settings_file.exists() or bool(os.environ.get("EMRLENS_CONFIG"))

    def means(self) -> Means:
        from emrlens.diagnose.catalogue import Catalogue
        from emrlens.diagnose.targets import Means

        if not self._has_settings():
            return Means(self.store, self._aws(), Catalogue.with_own(()))
        settings = self.settings("causes", "sources", "layouts")
        return Means(self.store, self._aws(), Catalogue.with_own(settings.causes), settings.dialects())

    def _options(
        self,
        timezone: str | None = None,
        workers: int | None = None,
        since: Moment = None,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
    ) -> Options:
        from emrlens.ingest.run import Options
        from emrlens.query.moments import parse_moment
        from emrlens.sources.selection import Selection

        selection = Selection(None if since is None else parse_moment(since), include, exclude)
        return Options(self._dialects(timezone), workers, selection, self._aws())

    def _dialects(self, timezone: str | None = None) -> Dialects:
        from emrlens.dialects import Dialect, Dialects
        from emrlens.query.moments import zone_named

        zone = timezone and zone_named(timezone)
        if self._has_settings():
            return self.settings("sources", "layouts").dialects(zone)
        return Dialects(Dialect(zone or "UTC", is_zone_stated=bool(zone)))

    def _aws(self) -> Aws:
        from emrlens.sources.aws import Aws

        return Aws(*self._aws_options)
