"""What a store holds."""

from datetime import datetime
from typing import NamedTuple

import polars as pl

from emrlens.dialects import Dialects
from emrlens.ingest.reindex.due import is_outdated, progress_file
from emrlens.query.filters import EVERYTHING, IS_ERROR
from emrlens.query.moments import as_time
from emrlens.query.plans import Plan
from emrlens.sources.files import Problem
from emrlens.store.protocol import Store


class Status(NamedTuple):
    store: str
    events: int
    errors: int
    error_groups: int
    noise: int
    first_time: datetime | None
    last_time: datetime | None
    files: int
    logs: int
    clusters: int
    steps: int
    applications: int
    text_bytes: int
    stored_bytes: int
    problems: list[Problem]  # files that were read only in part
    outdated_logs: int  # that were derived by other rules, layouts or zones than apply now
    is_reindex_due: bool  # there are such logs, or a reindex was cut short


def status_of(store: Store, dialects: Dialects) -> Status:
    with store.reading() as snapshot:
        outdated = sum(is_outdated(derivation, dialects) for derivation in snapshot.derivations())
        held, events = snapshot.holdings(), snapshot.count(EVERYTHING)
        groups = snapshot.aggregate(Plan(IS_ERROR, ("fingerprint", "noise")))
    errors = groups.filter(~pl.col("noise"))
    return Status(
        store=held.location,
        events=events,
        errors=int(errors["count"].sum()),
        error_groups=errors.height,
        noise=int(groups.filter("noise")["count"].sum()),
        first_time=None if held.first_time is None else as_time(held.first_time),
        last_time=None if held.last_time is None else as_time(held.last_time),
        files=held.files,
        logs=held.logs,
        clusters=held.clusters,
        steps=held.steps,
        applications=held.applications,
        text_bytes=held.text_bytes,
        stored_bytes=held.stored_bytes,
        problems=[Problem(file.path, file.problem or "") for file in held.damaged],
        outdated_logs=outdated,
        is_reindex_due=bool(outdated) or progress_file(store).exists(),
    )
