"""emrlens status"""

import json
from datetime import datetime

from emrlens.api import Lens
from emrlens.cli.options import Json
from emrlens.cli.terminal import counted, harmless, short_path, time_span


def status(as_json: Json = False) -> None:
    """Say what is stored.

    Example: emrlens status
    """
    from rich.filesize import decimal

    held = Lens().status()
    if as_json:
        problems = [problem._asdict() for problem in held.problems]
        print(json.dumps(held._asdict() | {"problems": problems}, default=_iso))
        return
    rows = [("Store", held.store)]
    if held.first_time and held.last_time:
        origins = (
            (held.clusters, "cluster"),
            (held.steps, "step"),
            (held.applications, "application"),
            (held.logs, "log"),
        )
        rows += [
            ("Events", f"{held.events:,}, from {time_span(held.first_time, held.last_time)}"),
            (
                "Errors",
                f"{held.errors:,} in {counted(held.error_groups, 'group')}, and {held.noise:,} known to be harmless",
            ),
            (
                "From",
                f"{counted(held.files, 'file')}: {', '.join(counted(*origin) for origin in origins if origin[0])}",
            ),
            ("Size", f"{decimal(held.stored_bytes)} on disk, for {decimal(held.text_bytes)} of text"),
        ]
    else:
        rows.append(("Events", "0. Start with: emrlens ingest FOLDER"))
    rows += [("Damaged", f"{short_path(path)}: {reason}") for path, reason in held.problems]
    for label, value in rows:
        print(f"{label:8} {harmless(value)}")


def _iso(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
