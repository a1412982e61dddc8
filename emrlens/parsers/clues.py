"""What a log says of itself: who wrote it, and which applications it started."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from emrlens.events import APPLICATION_ID, ATTEMPT_ID, JOB_ID, Origin, application_of
from emrlens.shapes import ShapedTexts


class Clue(NamedTuple):
    tells: str  # a field of Origin, or STARTED
    regex: str  # group 1 is the id
    sample: str


STARTED = "started"
CLUES = (
    Clue(
        "step",
        r"INFO Working dir /mnt/var/lib/hadoop/steps/(s-[0-9A-Z]+)",
        "INFO Working dir /mnt/var/lib/hadoop/steps/s-1QK7Z4M2XW9RT",
    ),
    Clue(
        "application",
        r"(?:Created MRAppMaster for application|ApplicationMaster: ApplicationAttemptId:) (appattempt_[0-9]+_[0-9]+)",
        "25/03/01 04:00:11 INFO ApplicationMaster: ApplicationAttemptId: appattempt_1740801000000_0007_000001",
    ),
    Clue(
        "application",
        r'"jobid":"(job_[0-9]+_[0-9]+)","jobName":',
        '{"type":"JOB_SUBMITTED","event":{"jobid":"job_1740801000000_0007","jobName":"orders"}}',
    ),
    Clue(
        "application",
        r'^\{"Event":"SparkListenerApplicationStart",[^\n]*"App ID":"([A-Za-z0-9_-]+)"',
        '{"Event":"SparkListenerApplicationStart","App Name":"orders","App ID":"application_1740801000000_0007"}',
    ),
    Clue(
        "attempt",
        rf"mapred\.Task(?: \(main\))?: Task[: ]'?({ATTEMPT_ID})'? (?:is )?done",
        "2025-03-01 04:01:00,001 INFO [main] mapred.Task: Task 'attempt_1740801000000_0007_m_000002_0' done.",
    ),
    Clue(
        STARTED,
        r"(?:Submitted application|Application report for|with App id|Running job:|Starting Job =|HadoopJobId:"
        rf"|Step created jobs:) ((?:(?:{APPLICATION_ID}|{JOB_ID})(?:, ?)?)+)",
        "INFO Step created jobs: job_1740801000000_0007,job_1740801000000_0008",
    ),
)


def find_clues(texts: ShapedTexts, logs: pl.Series) -> Iterator[tuple[int, str, str]]:
    """(log, what it tells, id), in the order of the text. `logs` says which log each text is from."""
    found = texts.candidates("|".join(clue.regex for clue in CLUES))
    for clue in CLUES if found.height else ():
        stated = found.select(logs.gather(found["row"]), pl.col("text").str.extract(clue.regex))
        for log, identifiers in stated.drop_nulls().unique(maintain_order=True).iter_rows():
            for identifier in identifiers.replace(",", " ").split():
                is_application = clue.tells in (STARTED, "application")
                yield log, clue.tells, application_of(identifier) if is_application else identifier


def with_clue(origin: Origin, tells: str, identifier: str) -> Origin:
    """The origin, completed by a clue unless its path shows that the log only quotes another."""
    if tells == "attempt" and (origin.container or not (origin.step or origin.node)):
        return origin.filled_from(Origin(attempt=identifier, application=application_of(identifier)))
    if origin.step or origin.node or origin.application:
        return origin
    return origin.filled_from(Origin(**{tells: identifier}))
