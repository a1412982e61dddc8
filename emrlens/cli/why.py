"""emrlens why"""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from emrlens.api import Lens
from emrlens.cli.options import DONE_IN_PART, Color, EndpointUrl, Profile, Region
from emrlens.cli.terminal import Pen, tell_problems
from emrlens.exceptions import EmrlensError

_A_RUN_FAILED = 3


def why(
    target: Annotated[
        str | None,
        typer.Argument(
            help="A file, folder, or S3 or HDFS URL; the id of a cluster, step or application; or j-ID/s-ID."
        ),
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Exit with 3 if a run failed.")] = False,
    wait: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Wait up to this long, such as 10m, for its logs to arrive.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page that needs no other file.")
    ] = None,
    profile: Profile = None,
    region: Region = None,
    endpoint_url: EndpointUrl = None,
    color: Color = None,
) -> None:
    """Name the root cause of each failed run.

    It needs no earlier ingest. Without a target, it looks at everything in the store.

    Example: emrlens why s3://my-logs/j-2AB3CD4EF5GH6
    """
    from emrlens.cli.why_lines import print_diagnosis
    from emrlens.diagnose.model import as_json as encoded

    if html and target == "-":
        raise EmrlensError("--html reads the logs twice, so it needs a file in place of stdin")
    lens = Lens(profile=profile, region=region, endpoint_url=endpoint_url)
    report = lens.why(target, wait=wait)
    if html:
        from emrlens.web.reports import write_report

        write_report(html, report, lens.views().stories(target))
    if as_json:
        problems = [{"path": path, "reason": reason} for path, reason in report.problems]
        print(json.dumps({"runs": report.runs, "notes": report.notes, "problems": problems}, default=encoded))
    else:
        print_diagnosis(report, Pen(sys.stdout, color))
    tell_problems(report.problems)
    if status := _A_RUN_FAILED if check and report.failed else DONE_IN_PART * bool(report.problems):
        sys.stdout.flush()
        raise typer.Exit(status)
