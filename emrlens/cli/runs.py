"""emrlens runs"""

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from emrlens.api import Lens
from emrlens.cli.options import DONE_IN_PART, Color, Json
from emrlens.cli.terminal import OUTCOME_COLOURS, Pen, short_path, tell_problems
from emrlens.exceptions import EmrlensError
from emrlens.wording import counted

if TYPE_CHECKING:
    from emrlens.diagnose.tree import Part

_UNEVENTFUL_SHOWN = 3


def runs(
    target: Annotated[str | None, typer.Argument(help="As for why. One run is shown down to its attempts.")] = None,
    by: Annotated[str | None, typer.Option(metavar="name", help="How each recurring step has fared.")] = None,
    as_json: Json = False,
    color: Color = None,
) -> None:
    """List runs, or drill down into one.

    Example: emrlens runs s-1QK7Z4M2XW9RT
    """
    if by not in (None, "name"):
        raise EmrlensError("runs can only be grouped --by name")
    views, pen = Lens().views(), Pen(sys.stdout, color)
    for record in views.by_name(target) if by else ():
        causes = "".join(f"; {count} of {name}" for name, count in record.causes.items())
        tally = pen(f"{record.verdict} ({record.failed} failed in {record.runs}{causes})")
        told = f"{pen(record.name, bold=True)}: {tally}"
        print(json.dumps(asdict(record)) if as_json else told)
    for part in () if by else views.runs(target):
        print(json.dumps(asdict(part)) if as_json else "\n".join(_rows(part, pen, "")))
    tell_problems(views.problems)
    if views.problems:
        raise typer.Exit(DONE_IN_PART)


def _rows(part: "Part", pen: Pen, indent: str) -> Iterator[str]:
    """Of the many tasks and containers to which nothing happened, a few stand for the rest."""
    outcome = part.outcome if part.kind != "cluster" else None
    facts = (
        outcome and pen(outcome, OUTCOME_COLOURS.get(outcome)),
        part.seconds is not None and f"{part.seconds:,.0f} s",
        part.name and pen(part.name),
    )
    label = part.id if part.kind in ("stage", "task", "attempt", "container") else f"{part.kind} {part.id}"
    yield "  ".join([indent + pen(label, bold=True), *(fact for fact in facts if fact)])
    yield from (f"{indent}  {pen(short_path(path), 'cyan')}" for path in part.logs)
    quiet = [
        it
        for it in part.parts
        if (it.kind == "container" and it.outcome != "failed")
        or (it.kind == "task" and all(one.outcome == "succeeded" for one in it.parts))
    ]
    folded = set(map(id, quiet[_UNEVENTFUL_SHOWN:]))
    for inner in part.parts:
        yield from () if id(inner) in folded else _rows(inner, pen, indent + "  ")
    if folded:
        yield pen(f"{indent}  and {counted(len(folded), 'more ' + quiet[0].kind)}; --json has all", dim=True)
