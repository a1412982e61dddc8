"""emrlens demo"""

import shlex
from pathlib import Path
from typing import Annotated

import typer


def demo(folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path("emrlens-demo")) -> None:
    """Write the logs of a small made-up cluster, to try the other commands on.

    Example: emrlens demo
    """
    from emrlens.demo import write_demo

    files = write_demo(folder)
    print(f"Wrote {len(files)} log files to {folder}. Now try:\n")
    quoted = shlex.quote(str(folder))
    for command in (f"why {quoted}", f"ingest {quoted}", "errors", "search 'level:>=WARN'", "search OutOfMemory -C 2"):
        print(f"  emrlens {command}")
