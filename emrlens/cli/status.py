"""emrlens status"""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from emrlens.api import Lens
from emrlens.cli.options import Json
from emrlens.cli.terminal import short_path
from emrlens.exceptions import StoreError
from emrlens.wording import counted, harmless, time_span

if TYPE_CHECKING:
    from emrlens.daemon.condition import Condition


def status(as_json: Json = False) -> None:
    """Say what is stored, and how the daemon is doing.

    Example: emrlens status
    """
    from rich.filesize import decimal

    from emrlens.diagnose.model import as_json as encoded

    lens = Lens()
    daemon = lens.daemon_status()
    try:
        held, undelivered = lens.status(), lens.alerts().undelivered() if daemon else []
    except StoreError as error:  # On a full disk the store may not open, and the daemon's state says why.
        failing = [f"{part}: {reason}" for part, reason in daemon.errors.items()] if daemon else []
        raise StoreError("\n".join([str(error), *failing])) from None
    if as_json:
        problems = [problem._asdict() for problem in held.problems]
        more = {"daemon": daemon and asdict(daemon), "undelivered": [it._asdict() for it in undelivered]}
        print(json.dumps(held._asdict() | {"problems": problems} | more, default=encoded))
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
    if held.outdated_logs:
        logs = counted(held.outdated_logs, "log")
        rows.append(("Reindex", f"is due: the rules, layouts or zone have changed for {logs}. Run: emrlens reindex"))
    elif held.is_reindex_due:
        rows.append(("Reindex", "is due: the last one has not finished. Run: emrlens reindex"))
    rows += _daemon_rows(daemon) if daemon else []
    rows += [
        (
            "Outbox",
            f"{it.notifier}: {counted(it.waiting, 'message')} not delivered{f': {it.error}' if it.error else ''}",
        )
        for it in undelivered
    ]
    for label, value in rows:
        print(f"{label:8} {harmless(value)}")


def _daemon_rows(daemon: "Condition") -> Iterator[tuple[str, str]]:
    running = f"running, as process {daemon.pid}" if daemon.pid else "running"
    yield "Daemon", running if daemon.is_running else "not running"
    for source in daemon.sources:
        yield "Source", f"{source.path}: {'FAILING, ' * bool(source.error)}lag {source.lag_seconds:,.0f} s"
        if source.last_error:
            yield "", f"last error at {source.last_error_at}: {source.last_error}"
        if source.clock:
            yield "", source.clock
    for part, error in daemon.errors.items():
        yield "Failing", f"{part}: {error}"
