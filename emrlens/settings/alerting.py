"""Causes, rules, and where alerts go."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from emrlens.exceptions import QueryError
from emrlens.query.fields import Vocabulary
from emrlens.query.moments import parse_duration
from emrlens.query.pipes import only_events, parse_pipeline
from emrlens.query.stages import Pipeline
from emrlens.settings.parts import Amount, Delay, Duration, Names, Regex, Section, Text, checked, nearest, one_of

Category = Literal[
    "user-code", "query", "memory", "disk", "permissions", "input-missing", "output-exists", "dependency", "data",
    "throttling", "node-lost", "network", "timeout", "configuration", "bootstrap", "cancelled", "unknown",
]  # fmt: skip
Severity = Literal["info", "warning", "critical"]
DurationOrMonth = Annotated[
    float | Literal["month"],
    BeforeValidator(checked(lambda text: "month" if str(text).lower() == "month" else parse_duration(str(text)))),
]
BUILT_IN_RULES = ("failed-run", "failed-attempts", "stack-trace", "slow-step", "usage-cap")
_OF_ANY_RULE = {"name", "enabled", "severity", "notify", "most"}


class OwnCause(Section):
    name: str = Field(description="The cause's `name` in a diagnosis")
    signature: Regex = Field(description="Matches one line; no look-around")
    category: Annotated[Category, one_of(Category, "a category")] = Field(
        default="unknown", description="As in a diagnosis"
    )
    meaning: str = Field(description="What it means. `{group}` quotes a named group of the signature")
    fix: str = Field(description="What to try. It can quote groups too")


class Notifier(Section):
    webhook: str | None = Field(default=None, description="A URL to post to. Give this, `email` or `apprise`")
    secret: str | None = Field(default=None, description="Signs the webhook's requests; base64")
    email: Names = Field(default=[], description="The addresses to write to")
    smtp: str = Field(default="smtp://localhost:25", description="The mail server, as smtp:// or smtps://")
    sender: str | None = Field(default=None, alias="from", description="The sender's address, which `email` needs")
    user: str | None = Field(default=None, description="For the mail server's login")
    password: str | None = Field(default=None, description="For the mail server's login")
    tls: bool | None = Field(
        default=None, description="Whether smtp:// needs STARTTLS. Unset: unless it is this machine"
    )
    ca_file: str | None = Field(default=None, description="A private certificate authority, for email or a webhook")
    apprise: str | None = Field(default=None, description="The apprise URL of Slack, Teams, PagerDuty or another")
    resolved: bool = Field(default=True, description="Whether it is told when an alert resolves")

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(map(bool, (self.webhook, self.email, self.apprise))) != 1:
            raise ValueError("give one of webhook, email and apprise")
        if self.email and not self.sender:
            raise ValueError("email needs a from address")
        return self


class Rule(Section):
    name: str = Field(min_length=1, description="Your own, or a built-in rule's, which takes only the next four keys")
    enabled: bool = Field(default=True, description="Whether it runs")
    severity: Annotated[Severity, one_of(Severity, "a severity")] | None = Field(
        default=None, description="Of its alerts. Unset: warning, or critical for failed-run"
    )
    notify: Names | None = Field(default=None, description="The notifiers that it goes to. Unset: all")
    most: int | None = Field(
        default=None,
        gt=0,
        description="Alerts in ten minutes before the rest go in a digest. Unset: 100; stack-trace 10, usage-cap any",
    )
    query: Text = Field(default="*", description="The events that count. Your own rule must give it")
    by: Names = Field(default=[], description="Fields whose groups fire apart")
    above: Amount | None = Field(
        default=None, ge=0, description="Fires above this measure in a window. With `spike`, its floor, else 10"
    )
    below: Amount | None = Field(default=None, gt=0, description="Fires below this measure in a window")
    within: DurationOrMonth = Field(default=600, description="The window. A month is the calendar's, in UTC")
    sum: str | None = Field(default=None, description="A field whose sum is measured, in place of the count")
    distinct: str | None = Field(default=None, description="A field whose distinct values are counted")
    spike: float | None = Field(default=None, gt=1, description="Fires at so many times a window's usual measure")
    against: Duration = Field(default=86_400, description="How much of the past `spike` compares with")
    silence: Duration | None = Field(default=None, description="Fires when nothing has matched for so long")
    new: str | None = Field(default=None, description="A field that fires on a value it has not had")
    fix: str | None = Field(default=None, description="Your advice, for the message")
    _pipeline: Pipeline | None = None

    @property
    def pipeline(self) -> Pipeline:
        """Of its query."""
        assert self._pipeline
        return self._pipeline

    def resolve(self, vocabulary: Vocabulary) -> None:
        """Puts fields in the place of their names. A ValueError starts with the key at fault."""
        key = "query"
        try:
            self._pipeline = only_events(parse_pipeline(self.query, vocabulary))
            names = self._pipeline.vocabulary
            for number, name in enumerate(self.by):
                key = f"by.{number}"
                self.by[number] = names.field(name)
            for key in (it for it in ("sum", "distinct", "new") if getattr(self, it)):
                setattr(self, key, names.field(getattr(self, key)))
        except QueryError as error:
            raise ValueError(f"{key}: {error}") from None

    @model_validator(mode="after")
    def _has_one_condition(self) -> Self:
        given = self.model_fields_set - _OF_ANY_RULE
        if self.name in BUILT_IN_RULES:
            if given:
                raise ValueError(f"{self.name} is built in, and takes no {min(given)}")
            return self
        if "query" not in given:
            raise ValueError(f"it needs a query, since {nearest(self.name, BUILT_IN_RULES, 'a built-in rule')}")
        measures = {"within", "sum", "distinct"}
        kinds = {"new": set[str](), "silence": set[str](), "spike": {"above", "against", "within", "sum"}}
        kinds |= {"below": measures, "above": measures, "query": {"within"}}
        kind = next(kind for kind in kinds if kind in given)
        if stray := given - {kind, "query", "by", "fix"} - kinds[kind]:
            raise ValueError(
                f"{min(stray)} " + ("needs a condition" if kind == "query" else f"does not go with {kind}")
            )
        if self.sum and self.distinct:
            raise ValueError("sum does not go with distinct")
        if (self.within == "month" and self.spike) or (self.within != "month" and self.within < 1):
            raise ValueError("within must be a duration of a second or more")
        return self


class Alerting(Section):
    gather: Delay = Field(default=5, description="Quiet before failed attempts and a run's traces are counted")
    hold: Delay = Field(default=120, description="How long a run's attempts and traces are held beyond `wait`")
    wait: Delay | None = Field(
        default=None, description="For the log with a cause. Unset: 6m on S3, 90s in HDFS, 10s on disk"
    )
    late: Delay | None = Field(
        default=None,
        description="That a line may arrive after its time. Unset: 10m with S3, 2m with HDFS, else 2s",
    )
    returns_after: Duration = Field(default=7 * 86_400, description="Absence after which an error group is new again")
    templates: str = Field(default="templates", description="The folder of your own templates")
