"""What a path, URL or id stands for: where the evidence is, and which run in it is meant."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from emrlens.diagnose.catalogue import Catalogue
from emrlens.diagnose.evidence import Evidence
from emrlens.diagnose.on_demand import OnDemand
from emrlens.diagnose.report import Inquiry
from emrlens.dialects import Dialects
from emrlens.exceptions import NotFoundError
from emrlens.ingest.run import Options
from emrlens.sources.aws import Aws
from emrlens.sources.listing import list_files
from emrlens.sources.selection import Selection
from emrlens.store.embedded import EmbeddedStore
from emrlens.store.protocol import Store

_IDS = re.compile(r"(?:(j-[0-9A-Z]+)(?:/|$))?([\w-]+)?")
_PART_OF_CLUSTER = re.compile(r"(.*/j-[0-9A-Z]+)/(?:steps/([^/]+)|containers/(application_[0-9_]+))(?:/.*)?")


class NoLogsError(NotFoundError):
    """Of a cluster that was looked up in EMR."""

    def __init__(self, reason: str, cluster: str, name: str | None) -> None:
        super().__init__(reason)
        self.cluster, self.name = cluster, name


class Means(NamedTuple):
    """What a diagnosis works with."""

    store: Store
    aws: Aws
    catalogue: Catalogue
    dialects: Dialects = Dialects()


@contextmanager
def opened(target: str | None, means: Means) -> Iterator[tuple[Inquiry, str | None]]:
    """With the id of the run that is meant, if one is. An id is looked up in the store, and a cluster's then in EMR."""
    store, aws, catalogue, dialects = means
    ids = _IDS.fullmatch(target or "") if target != "-" and not os.path.lexists(target or "") else None
    if ids:
        cluster, name = ids.groups()
        with store.reading() as snapshot:
            evidence = Evidence(snapshot, catalogue.own_signatures, [cluster] if cluster else None)
            if not cluster or evidence.logs():
                yield Inquiry(evidence, catalogue), name
                return
        source = str(cluster)
    else:
        source, name = _with_its_cluster(str(target))
    with TemporaryDirectory(prefix="emrlens-") as folder:
        try:
            listed = list(list_files([source], store.folder, aws=aws))
        except NotFoundError as error:
            raise NoLogsError(str(error), source, name) if ids else error from None
        temporary = EmbeddedStore(Path(folder, "store"), is_durable=False)
        options = Options(dialects, None, Selection(), aws)
        with closing(OnDemand(listed, temporary, options, catalogue.own_signatures)) as files:
            if not files.logs():
                reason = f"{source} holds no logs{describe_unread(files.problems)}"
                raise NoLogsError(reason, source, name) if ids else NotFoundError(reason)
            inquiry = Inquiry(files, catalogue)
            inquiry.live_cluster = source if ids else None
            yield inquiry, name


def describe_unread(problems: Sequence[tuple[str, str]]) -> str:
    """Returns the end of a message that nothing was found, which names the first thing that could not be read."""
    return f" in what could be read. {problems[0][0]}: {problems[0][1]}" if problems else ""


def _with_its_cluster(path: str) -> tuple[str, str | None]:
    """A step's cause is seldom in the step's own folder."""
    part = _PART_OF_CLUSTER.fullmatch(os.path.abspath(path) if os.path.exists(path) else path)
    is_there = os.path.exists(path) or "://" in path
    return (part[1], part[2] or part[3]) if part and is_there and not re.search(r"[*?\[]", path) else (path, None)
