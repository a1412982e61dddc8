"""emrlens mapreduce"""

import sys
from typing import Annotated

import typer

from emrlens.api import Lens
from emrlens.cli.options import (
    DONE_IN_PART,
    Csv,
    EndpointUrl,
    Engine,
    Exclude,
    Include,
    Json,
    Parquet,
    Profile,
    Region,
    Timezone,
    Workers,
    at_most_one,
)
from emrlens.cli.terminal import tell, tell_problems
from emrlens.exceptions import EmrlensError
from emrlens.wording import counted


def mapreduce(
    job: Annotated[
        str,
        typer.Argument(metavar="JOB", help="per-second, errors, words, bandwidth, or events (as Parquet, with --out)."),
    ],
    sources: Annotated[list[str] | None, typer.Argument(metavar="SOURCE...", help="As for ingest.")] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="FIELD,...", help="The key of bandwidth, in place of the asset.")
    ] = None,
    out: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Write part files to a new folder or s3:// URL.")
    ] = None,
    include: Include = None,
    exclude: Exclude = None,
    profile: Profile = None,
    region: Region = None,
    endpoint_url: EndpointUrl = None,
    timezone: Timezone = None,
    workers: Workers = None,
    engine: Engine = "local",
    mapper: Annotated[bool, typer.Option("--mapper", help="Be Hadoop Streaming's mapper: logs on stdin.")] = False,
    reducer: Annotated[
        bool, typer.Option("--reducer", help="Be its reducer or combiner: sorted pairs on stdin.")
    ] = False,
    as_json: Json = False,
    as_csv: Csv = False,
    parquet: Parquet = None,
) -> None:
    """Count straight from files, and print key<TAB>value. The store is left alone.

    Example: emrlens mapreduce per-second /var/log/syslog
    """
    from emrlens.cli.export import Export, print_lines
    from emrlens.cli.progress import HadoopStatus, ProgressBar
    from emrlens.index import streaming
    from emrlens.index.jobs import Job

    at_most_one(mapper=mapper, reducer=reducer, out=bool(out), json=as_json, csv=as_csv, parquet=bool(parquet))
    if bool(sources) == (mapper or reducer):
        raise EmrlensError("give either the logs to read, or --mapper or --reducer, which read stdin")
    if reducer:
        for pairs in streaming.reduced(sys.stdin.buffer) if Job(job) else ():
            print_lines(streaming.lines_of(pairs))
        return
    with ProgressBar(shown=sys.stderr.isatty()) as bar:
        pairs, problems, events = Lens(profile=profile, region=region, endpoint_url=endpoint_url).mapreduce(
            job,
            *(sources or "-"),
            by=by or (),
            timezone=timezone,
            workers=workers,
            include=include or (),
            exclude=exclude or (),
            engine=engine,
            out=out,
            observer=HadoopStatus() if mapper else bar,
        )
    if out:
        tell(f"Read {counted(events, 'event')}, and wrote the result to {out}.")
    elif export := Export(as_json, as_csv, parquet):
        export.write([pairs])
    else:
        print_lines(streaming.lines_of(pairs))
    if mapper:
        tell(f"reporter:counter:emrlens,Events,{events}\nreporter:counter:emrlens,Unreadable inputs,{len(problems)}")
    tell_problems(problems)
    if problems:
        raise typer.Exit(DONE_IN_PART)
