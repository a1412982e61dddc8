"""emrlens timeline"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emrlens.api import Lens
from emrlens.cli.options import DONE_IN_PART, Csv, Json, Parquet
from emrlens.cli.terminal import tell_problems
from emrlens.wording import harmless

if TYPE_CHECKING:
    import polars as pl

_COLUMNS = 60


def timeline(
    target: Annotated[str, typer.Argument(help="One run, named as for why.")],
    as_json: Json = False,
    as_csv: Csv = False,
    parquet: Parquet = None,
    svg: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a picture with a bar for each attempt.")
    ] = None,
) -> None:
    """Show how many tasks were running in each second.

    Example: emrlens timeline job_1740801000000_0007 --csv
    """
    from emrlens.cli.export import Export
    from emrlens.diagnose.pictures import picture_of
    from emrlens.diagnose.timeline import per_second

    views = Lens().views()
    bars = views.timeline(target)
    if svg:
        svg.write_text(picture_of(bars), "utf-8")
    running = per_second(bars)
    if export := Export(as_json, as_csv, parquet):
        export.write([running])
    else:
        _print_sparklines(running)
    tell_problems(views.problems)
    if views.problems:
        raise typer.Exit(DONE_IN_PART)


def _print_sparklines(running: "pl.DataFrame") -> None:
    from emrlens.cli.tables import sparkline

    step = -(-running.height // _COLUMNS)
    print(f"{running.height:,} s, {step:,} s to a column")
    for phase in running.drop("time"):
        peaks = [max(phase[start : start + step]) for start in range(0, running.height, step)]
        print(f"{harmless(phase.name):<12}{sparkline(peaks)}  at most {max(peaks):,}")
