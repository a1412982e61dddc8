"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer

from emrlens.exceptions import EmrlensError

DONE_IN_PART = 1  # as an exit status
ROWS_ON_SCREEN = 20
Query = Annotated[
    list[str] | None,
    typer.Argument(
        help='Words, "phrases", /regexes/ and field:value, with AND, OR and NOT.', metavar="QUERY", show_default=False
    ),
]
Since = Annotated[str | None, typer.Option(metavar="TIME", help="From this time on: 2h, yesterday or ISO 8601.")]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Before this time.")]
Profile = Annotated[str | None, typer.Option(metavar="NAME", help="The AWS profile to use.")]
Region = Annotated[str | None, typer.Option(metavar="NAME", help="The AWS region in which to look up a cluster id.")]
EndpointUrl = Annotated[str | None, typer.Option(metavar="URL", help="An S3-compatible server to use in place of AWS.")]
Engine = Annotated[str, typer.Option(metavar="local|spark", help="What runs it: this machine's cores, or Spark.")]
Timezone = Annotated[
    str | None, typer.Option(metavar="ZONE", help="The zone of times that name none; UTC if left out.")
]
Workers = Annotated[int | None, typer.Option(min=1, metavar="N", help="Processes to use; one per core if left out.")]
Include = Annotated[
    list[str] | None, typer.Option(metavar="PATTERN", help="Only files or folders such as steps or 'stderr*'.")
]
Exclude = Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="No such files or folders.")]
Sources = Annotated[
    list[str],
    typer.Argument(metavar="SOURCE...", help="Files, folders, globs, S3 or HDFS URLs, cluster ids, or - for stdin."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print CSV that is safe to open in a spreadsheet.")]
Parquet = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a Parquet file.", dir_okay=False)]
Color = Annotated[
    bool | None, typer.Option("--color/--no-color", help="The default is colour on a terminal.", show_default=False)
]


def limit_option(what: str) -> Any:
    return typer.Option(
        "--limit",
        "-n",
        min=0,
        metavar="N",
        help=f"Show the first N {what}; 0 for all. The default is {ROWS_ON_SCREEN}, or all in an export.",
    )


def at_most_one(**chosen: bool) -> None:
    if len(names := [f"--{name}" for name, on in chosen.items() if on]) > 1:
        raise EmrlensError(f"{' and '.join(names)} cannot be used together")
