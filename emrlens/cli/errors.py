"""emrlens errors"""

import sys
from typing import Annotated

import typer

from emrlens.api import Lens
from emrlens.cli.options import Color, Csv, Json, Query, Since, Until, at_most_one
from emrlens.cli.search import remark_on
from emrlens.cli.terminal import Pen, counted, tell

_GROUPS_ON_SCREEN = 20


def errors(
    query: Query = None,
    since: Since = None,
    until: Until = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="FIELD,...", help="Group by these fields in place of the fingerprint.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            "--limit",
            "-n",
            min=0,
            metavar="N",
            help="Show the largest N groups; 0 for all. The default is 20, or all with --json and --csv.",
        ),
    ] = None,
    noise: Annotated[bool, typer.Option("--noise", help="Also count the errors known to be harmless.")] = False,
    as_json: Json = False,
    as_csv: Csv = False,
    colour: Color = None,
) -> None:
    """Rank errors by how often they occur.

    Errors with the same exceptions and stack frames, or the same message but for its ids, are one group.

    Example: emrlens errors --since 2h --by step
    """
    from emrlens.cli import error_lines, export
    from emrlens.search.errors import rank_errors
    from emrlens.search.events import filter_of

    at_most_one(json=as_json, csv=as_csv)
    where = filter_of(" ".join(query or ()), since, until)
    if limit is None:
        limit = 0 if as_json or as_csv else _GROUPS_ON_SCREEN
    with Lens().store.reading() as snapshot:
        report = rank_errors(snapshot, where, by or (), limit, noise=noise)
        left_out = (
            f"Left out {counted(report.noise, 'error')} known to be harmless (noise). Use --noise to include them."
        )
        if as_json or as_csv:
            (export.print_json if as_json else export.print_csv)([report.groups])
        else:
            error_lines.print_report(report, Pen(sys.stdout, colour))
        if report.groups.height < report.total_groups:
            tell(f"The largest {report.groups.height:,} of {report.total_groups:,} groups. Use --limit 0 for all.")
        remark_on(where, snapshot, None if report.total_errors else "No errors.")
        if report.noise:
            (tell if as_json or as_csv else print)(left_out)
