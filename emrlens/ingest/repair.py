"""Checking a store, and reading again the files whose events it has lost."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from emrlens.exceptions import NotFoundError
from emrlens.ingest.run import Observer, Options, ingest
from emrlens.ingest.whereabouts import ARCHIVE_AROUND
from emrlens.sources.listing import list_files
from emrlens.sources.remote import URL_STARTS
from emrlens.store.protocol import Store


class Repair(NamedTuple):
    faults: list[str]
    restored: list[str]  # the paths of logs
    lacking: list[str]  # whose files are gone, changed, or were not tried


def check_and_repair(store: Store, options: Options, *, dry_run: bool) -> Repair:
    faults, wanted = store.check(repair=not dry_run)
    if dry_run or not wanted:
        return Repair(faults, [], wanted)
    with suppress(NotFoundError), store.writing(lambda: None) as writer:
        sources = list(filter(None, map(_source_of, wanted)))
        ingest(list_files(sources, store.folder, aws=options.aws), writer, options, Observer())
    still = set(store.check(repair=False).wanted)
    with store.reading() as snapshot:
        stored = {it.path for it in snapshot.logs()} - still
    lacking = still | {path for path in wanted if path not in stored and not _source_of(path)}
    return Repair(faults, [path for path in wanted if path in stored], sorted(lacking))


def _source_of(path: str) -> str | None:
    """The file itself, or the archive that it is in."""
    if path.startswith(URL_STARTS):
        return archive[1] if (archive := ARCHIVE_AROUND.fullmatch(path)) else path
    return next((str(it) for it in (Path(path), *Path(path).parents) if it.is_absolute() and os.path.isfile(it)), None)
