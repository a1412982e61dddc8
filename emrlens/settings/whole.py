"""The top level of the settings, and what its sections mean together."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Self

from pydantic import Field, ValidationError, model_validator

from emrlens.dialects import Dialect, Dialects
from emrlens.events import EXTRA_PREFIX
from emrlens.exceptions import QueryError
from emrlens.query.fields import BUILT_IN, Vocabulary
from emrlens.query.pipes import parse_pipeline
from emrlens.settings.alerting import BUILT_IN_RULES, Alerting, Notifier, OwnCause, Rule
from emrlens.settings.fields import OwnField, check_name, tag
from emrlens.settings.parts import Section, Text, faults_in, nearest, short_for
from emrlens.settings.sources import Layouts, Retention, Source
from emrlens.settings.store import Cluster
from emrlens.settings.usage import Usage
from emrlens.settings.web import Web


class Settings(Section):
    store: Annotated[Cluster, short_for("url")] | None = Field(
        default=None, description="Elasticsearch or OpenSearch, in place of the embedded store. A URL alone will do"
    )
    feed_only: bool = Field(default=False, description="The daemon runs no rules and does not prune")
    sources: list[Annotated[Source, short_for("path")]] = Field(
        default=[], description="What the daemon follows. A path alone will do"
    )
    layouts: Layouts = Field(default=[], description="Your own line formats, tried before the built-in ones")
    fields: dict[str, Annotated[OwnField, short_for("regex")]] = Field(
        default={}, description="Your own fields, worked out when a query names them. A regex alone will do"
    )
    searches: dict[Text, Text] = Field(default={}, description="Queries that others can name, as `saved:NAME`")
    usage: Usage = Field(default=Usage(), description="Billing from access logs")
    notify: dict[str, Notifier] = Field(default={}, description="Where alerts go")
    rules: list[Rule] = Field(default=[], description="Your own rules, and changes to the built-in ones")
    alerts: Alerting = Field(default=Alerting(), description="Timing and templates for all rules")
    retention: Retention = Field(default=Retention(), description="What is pruned. Unset: nothing")
    port: int | None = Field(
        default=None, gt=0, lt=65_536, description="For the daemon's /health and /metrics, on 127.0.0.1"
    )
    web: Web = Field(default=Web(), description="The web pages")
    causes: list[OwnCause] = Field(default=[], description="Your own known causes, tried before the built-in ones")
    _vocabulary: Vocabulary = BUILT_IN

    @property
    def vocabulary(self) -> Vocabulary:
        return self._vocabulary

    @property
    def _mailers(self) -> list[str]:
        return [name for name, notifier in self.notify.items() if notifier.email]

    @property
    def account_notifier(self) -> str | None:
        """The one that writes to accounts' own addresses."""
        return next((name for name in self._mailers if self.usage.notify in (None, name)), None)

    def notifiers_of(self, rule: str) -> list[str]:
        """Returns the names of those that get a rule's alerts."""
        chosen = next((written.notify for written in self.rules if written.name == rule), None)
        return list(self.notify if chosen is None else chosen)

    def has_use_for(self, rule: str) -> bool:
        return rule != "usage-cap" or bool(self.usage.caps)

    def dialects(self, zone: str | None = None) -> Dialects:
        """A source's zone and layouts hold for its files, however they are read. `zone` overrides every source's."""
        sources = sorted(self.sources, key=lambda source: -len(source.path))
        by_path = tuple((source.regex, source.dialect(zone)) for source in sources)
        return Dialects(Dialect(zone or "UTC", tuple(self.layouts), is_zone_stated=bool(zone)), by_path)

    def with_only(self, written: dict[str, object]) -> "Settings":
        """With this rule in place of all others."""
        try:
            rule = Rule.model_validate(written)
            rule.resolve(self._vocabulary)
        except ValidationError as error:
            raise QueryError("\n".join(faults_in(error))) from None
        except ValueError as error:
            raise QueryError(str(error)) from None
        return self.model_copy(update={"rules": [rule, *(Rule(name=name, enabled=False) for name in BUILT_IN_RULES)]})

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        for key, names in (("rules", [it.name for it in self.rules]), ("sources", [it.path for it in self.sources])):
            if twice := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(f"{key}: {twice[0]} is there twice")
        for number, rule in enumerate(self.rules):
            if unknown := [name for name in rule.notify or () if name not in self.notify]:
                raise ValueError(f"rules.{number}.notify: {nearest(unknown[0], self.notify, 'under notify')}")
        if self.store and self.retention.max_size:
            raise ValueError("retention.max_size: a search cluster cannot be pruned to a size. Give older_than.")
        if self.usage.notify and not self.account_notifier:
            raise ValueError(f"usage.notify: {nearest(self.usage.notify, self._mailers, 'an email notifier')}")
        for source in self.sources:
            source.layout += self.layouts
        self._learn_names()
        for number, rule in enumerate(self.rules):
            try:
                rule.resolve(self._vocabulary)
            except ValueError as error:
                raise ValueError(f"rules.{number}.{error}") from None
        return self

    def _learn_names(self) -> None:
        names = replace(BUILT_IN, searches={name.lower(): query for name, query in self.searches.items()})
        for layout in (*self.layouts, *(it for source in self.sources for it in source.layout)):
            for name in (it for it in layout.extras if it.lower() not in names.fields):
                names = names.adding(name, OwnField.model_validate({"from": EXTRA_PREFIX + name}).named(name, names))
        for name in dict.fromkeys(name for source in self.sources for name in source.tags):
            with _at(f"sources: tags.{name}"):
                check_name(name)
                names = names.adding(name, tag(name, self.sources))
        own = [(f"fields.{name}", name, field) for name, field in self.fields.items()]
        if self.usage.account:
            own.append(("usage.account", "account", self.usage.account))
        for key, name, field in own:
            with _at(key):
                check_name(name)
                names = names.adding(name, field.named(name, names))
        for name, query in self.searches.items():
            with _at(f"searches.{name}"):
                parse_pipeline(query, names)
        self._vocabulary = names


@contextmanager
def _at(key: str) -> Iterator[None]:
    try:
        yield
    except QueryError as error:
        raise ValueError(f"{key}: {error}") from None
