"""emrlens reindex"""

import json
import sys
import time
from dataclasses import asdict

import typer

from emrlens.api import Lens
from emrlens.cli.options import DONE_IN_PART, Json, Workers
from emrlens.cli.terminal import tell_problems
from emrlens.wording import counted


def reindex(workers: Workers = None, as_json: Json = False) -> None:
    """Derive every stored event again by today's rules and layouts, and mask its secrets again.

    It reads only the store, so the logs' files need not exist. If it is cut short, run it again.

    Example: emrlens reindex
    """
    from emrlens.cli.progress import ProgressBar, ProgressLines

    started = time.monotonic()
    with ProgressBar(shown=True, verb="Reindexing") if sys.stderr.isatty() else ProgressLines("Reindexed") as observer:
        result = Lens().reindex(workers=workers, observer=observer)
    tell_problems(result.problems)
    if as_json:
        print(json.dumps(asdict(result) | {"problems": [problem._asdict() for problem in result.problems]}))
    else:
        seconds = time.monotonic() - started
        print(f"Derived {counted(result.events, 'event')} of {counted(result.logs, 'log')} again in {seconds:.1f} s.")
    if result.problems:
        sys.stdout.flush()
        raise typer.Exit(DONE_IN_PART)
