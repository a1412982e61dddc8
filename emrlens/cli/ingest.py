"""emrlens ingest"""

import json
import sys
import time
from dataclasses import asdict
from typing import Annotated

import typer

from emrlens.api import Lens
from emrlens.cli.options import (
    DONE_IN_PART,
    EndpointUrl,
    Engine,
    Exclude,
    Include,
    Json,
    Profile,
    Region,
    Sources,
    Timezone,
    Workers,
)
from emrlens.cli.terminal import tell_problems
from emrlens.wording import counted


def ingest(
    sources: Sources,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only files written since: 2h, yesterday or ISO 8601.")
    ] = None,
    include: Include = None,
    exclude: Exclude = None,
    profile: Profile = None,
    region: Region = None,
    endpoint_url: EndpointUrl = None,
    timezone: Timezone = None,
    workers: Workers = None,
    engine: Engine = "local",
    as_json: Json = False,
) -> None:
    """Store logs so that they can be searched.

    It reads plain and compressed text, zip and tar, YARN's aggregated logs, job history and Spark's event logs.
    Each line is stored once, however often it is ingested.

    Example: emrlens ingest s3://my-logs/j-2AB3CD4EF5GH6
    """
    from emrlens.cli.progress import ProgressBar

    started = time.monotonic()
    with ProgressBar(shown=sys.stderr.isatty()) as bar:
        summary = Lens(profile=profile, region=region, endpoint_url=endpoint_url).ingest(
            *sources,
            timezone=timezone,
            workers=workers,
            since=since,
            include=include or (),
            exclude=exclude or (),
            engine=engine,
            observer=bar,
        )
    tell_problems(summary.problems)
    if as_json:
        print(json.dumps(asdict(summary) | {"problems": [problem._asdict() for problem in summary.problems]}))
    else:
        errors = counted(summary.errors, "error") + (
            f" in {counted(summary.error_groups, 'group')}" if summary.errors else ""
        )
        remarks = (
            summary.noise and f"{counted(summary.noise, 'harmless error')} not counted",
            summary.unchanged and f"{counted(summary.unchanged, 'file')} unchanged",
            summary.rezoned and f"{counted(summary.rezoned, 'stored log')} moved to the time zone {timezone}",
            summary.problems and f"{counted(len(summary.problems), 'file')} not read in full",
        )
        print(
            f"Read {counted(summary.files, 'file')} in {time.monotonic() - started:.1f} s:",
            f"{counted(summary.events, 'new event')}, {errors}.",
            *(f"{remark}." for remark in remarks if remark),
        )
    if summary.problems:
        sys.stdout.flush()
        raise typer.Exit(DONE_IN_PART)
