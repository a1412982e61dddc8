"""The views around a diagnosis, each of a target as `why` takes it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from emrlens.diagnose.differences import Differences, differences
from emrlens.diagnose.on_demand import OnDemand
from emrlens.diagnose.recurrence import Record, records_of
from emrlens.diagnose.report import Inquiry
from emrlens.diagnose.stories import Story, last_good, story_of
from emrlens.diagnose.subjects import Subject
from emrlens.diagnose.targets import Means, describe_unread, opened
from emrlens.diagnose.timeline import Bar, bars_of
from emrlens.diagnose.tree import Part, every_attempt, tree_of
from emrlens.events import application_of
from emrlens.exceptions import EmrlensError, NotFoundError

_STORIES = 5


class Views:
    def __init__(self, means: Means) -> None:
        self._means = means
        self.problems: list[tuple[str, str]] = []  # The last view could not read these paths, for these reasons.

    def runs(self, target: str | None) -> list[Part]:
        """By cluster. One run is shown down to its attempts."""
        with self._subjects(target) as (inquiry, subjects, _):
            is_one = len(subjects) == 1
            if is_one:
                inquiry.open(subjects)
            clusters: dict[str | None, list[Part]] = {}
            for subject in subjects:
                clusters.setdefault(subject.run.cluster, []).append(
                    tree_of(subject, inquiry.evidence if is_one else None)
                )
        loose = clusters.pop(None, [])
        return [Part(str(name), "cluster", parts[-1].outcome, parts=parts) for name, parts in clusters.items()] + loose

    def by_name(self, target: str | None) -> list[Record]:
        with self._subjects(target) as (inquiry, subjects, _):
            inquiry.examine(subjects, warnings=False)
            return records_of(subject.run for subject in subjects)

    def timeline(self, target: str) -> list[Bar]:
        with self._subjects(target) as (inquiry, subjects, name):
            inquiry.open([subject := _only(subjects, target)])
            named = [it for it in subject.applications if name and it.id in (name, application_of(name))]
            return bars_of(
                [attempt for it in named or subject.applications for attempt in every_attempt(it, inquiry.evidence)]
            )

    def diff(self, name: str, base_name: str | None) -> Differences:
        with self._subjects(None) as (inquiry, everything, _):
            subject = _only(_named(inquiry, name), name)
            if base_name:
                base = _only(_named(inquiry, base_name), base_name)
            elif good := _last_good(subject, everything):
                base = good
            else:
                raise NotFoundError(f"the store has no earlier successful run of {subject.run.name or name}. Name one.")
            inquiry.open([subject, base])
            return differences(subject, base, inquiry.evidence)

    def stories(self, target: str | None) -> list[Story]:
        """Of the last runs that failed, or else of the last run."""
        with opened(target, self._means) as (inquiry, name):
            subjects, stories = inquiry.subjects(name), []
            for subject in [it for it in subjects if it.run.outcome == "failed"][-_STORIES:] or subjects[-1:]:
                stories.append(story := story_of(subject, inquiry))
                if base := _last_good(subject, inquiry.subjects()):
                    inquiry.open([base])
                    story.differences = differences(subject, base, inquiry.evidence)
                elif not isinstance(inquiry.evidence, OnDemand):
                    with suppress(EmrlensError):
                        story.differences = self.diff(_address(subject), None)
            return stories

    @contextmanager
    def _subjects(self, target: str | None) -> Iterator[tuple[Inquiry, list[Subject], str | None]]:
        with opened(target, self._means) as (inquiry, name):
            if not (subjects := inquiry.subjects(name, thorough=True)) and target:
                raise NotFoundError(f"no run was found for {target}{describe_unread(inquiry.evidence.problems)}")
            yield inquiry, subjects, name
            self.problems = sorted(set(inquiry.evidence.problems))


def _last_good(subject: Subject, subjects: list[Subject]) -> Subject | None:
    good = last_good(subject.run, [it.run for it in subjects])
    return next((it for it in subjects if it.run is good), None)


def _address(subject: Subject) -> str:
    return "/".join(filter(None, (subject.run.cluster, subject.run.id)))


def _named(inquiry: Inquiry, name: str) -> list[Subject]:
    cluster, _, own = name.rpartition("/")
    return [subject for subject in inquiry.subjects(own) if cluster in ("", subject.run.cluster)]


def _only(subjects: list[Subject], target: str) -> Subject:
    if len(subjects) != 1:
        ids = ", ".join(map(_address, subjects[-5:]))
        raise EmrlensError(
            f"{target} has {len(subjects)} runs. Name one: {ids}" if subjects else f"the store has no run {target}"
        )
    return subjects[0]
