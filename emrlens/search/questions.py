"""A query and a time range, as every command takes them."""

from datetime import UTC, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from emrlens.query.fields import BUILT_IN, Vocabulary
from emrlens.query.filters import And, Compare, Filter
from emrlens.query.hints import hints
from emrlens.query.moments import parse_moment
from emrlens.query.pipes import only_events, parse_pipeline
from emrlens.query.stages import Pipeline, Where

Moment = str | datetime | None


class Question(NamedTuple):
    pipeline: Pipeline
    since: int | None  # included
    until: int | None  # not included

    @property
    def where(self) -> Filter:
        since = [] if self.since is None else [Compare("time", ">=", self.since)]
        until = [] if self.until is None else [Compare("time", "<", self.until)]
        return And((self.pipeline.where, *since, *until))

    @property
    def names(self) -> Vocabulary:
        return self.pipeline.vocabulary

    @property
    def hints(self) -> list[str]:
        """Remarks on the terms, in any of its pipes too, that may not mean what was meant."""
        later = (stage.where for stage in self.pipeline.stages if isinstance(stage, Where))
        return hints(And((self.pipeline.where, *later)), self.names)


def question_of(
    query: str,
    since: Moment = None,
    until: Moment = None,
    names: Vocabulary = BUILT_IN,
    *,
    pipes: bool = False,
    zone: str = "UTC",
) -> Question:
    """Without `pipes`, only those are allowed that choose events or add fields. `zone` is for the moments."""
    pipeline = parse_pipeline(query, names)
    start, end = (
        None if moment is None else parse_moment(moment, datetime.now(UTC if zone == "UTC" else ZoneInfo(zone)))
        for moment in (since, until)
    )
    return Question(pipeline if pipes else only_events(pipeline), start, end)
