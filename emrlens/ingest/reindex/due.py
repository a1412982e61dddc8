"""Whether a reindex is due."""

from pathlib import Path

from emrlens.dialects import Dialects
from emrlens.store.protocol import Derivation, Store


def is_outdated(derivation: Derivation, dialects: Dialects) -> bool:
    """Returns whether a log was derived by other rules, layouts or zones than those that apply now."""
    dialect = dialects.of(derivation.path, derivation.zone)
    return derivation.rules != dialect.rules or (dialect.is_zone_stated and derivation.zone != dialect.zone)


def progress_file(store: Store) -> Path:
    """Returns the file that lists the logs which a reindex has done. It exists until that reindex ends."""
    return store.folder / "reindex.progress"
