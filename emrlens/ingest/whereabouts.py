"""Whether a stored generation is still in the file where it was last seen."""

import os
import re
from pathlib import Path

from emrlens.events import HDFS_URL
from emrlens.exceptions import UnreadableError
from emrlens.ingest.versions import survey
from emrlens.sources import s3
from emrlens.sources.aws import Aws
from emrlens.sources.bundles import BundleFound
from emrlens.sources.disk import DiskFile, Walk
from emrlens.sources.files import LogFile
from emrlens.sources.hdfs.cluster import locate
from emrlens.sources.hdfs.files import find_file
from emrlens.store.protocol import Generation

ARCHIVE_AROUND = re.compile(r"(?i)(.+?\.(?:zip|tar|tgz|tar\.\w+))/.*")


def has_left(generation: Generation, asker: LogFile, aws: Aws) -> bool:
    """Returns whether the content may have moved to the file `asker`. What cannot be looked at has not left.

    Content that has only gained another name, by a link or another URL of its cluster, counts as having left.
    """
    if generation.sighting.left_at:
        return True
    try:
        there = _find_file(generation.path, asker, aws)
        if there is None or (isinstance(there, DiskFile) and _is_same_file(there, asker)):
            return True
        if there.version == generation.sighting.version:
            return False
        version = survey(there, [generation.content.length], 0)
    except (BundleFound, UnreadableError):
        return False
    return not (version.extends(generation.content) or version.problem)


def _find_file(path: str, asker: LogFile, aws: Aws) -> LogFile | None:
    """Raises UnreadableError where that cannot be told. No other bucket is asked than the one that is being read."""
    if url := s3.URL.fullmatch(path):
        if not asker.path.startswith(f"s3://{url['bucket']}/"):
            raise UnreadableError("it is in another source")
        return s3.find_object(url, aws)
    if url := HDFS_URL.fullmatch(path):
        return _find_in_hdfs(url["name"], asker)
    if not os.path.isabs(path):
        raise UnreadableError("it came through a pipe")
    nearest = next(str(above) for above in (Path(path), *Path(path).parents) if os.path.exists(above))
    if os.path.isdir(nearest):
        return None
    # A member of an archive is as good as there while the archive is.
    found = next(Walk(None, lambda _: None).visit(nearest, os.path.realpath(nearest)))
    if nearest != path or not isinstance(found, DiskFile):
        raise UnreadableError("it is no plain file")
    return found


def _find_in_hdfs(name: str, asker: LogFile) -> LogFile | None:
    """A cluster has several URLs, so the path is looked up in the cluster that is being read, and in no other."""
    if not HDFS_URL.fullmatch(asker.path):
        raise UnreadableError("it is in another source")
    cluster, own_name = locate(asker.path)
    if name == own_name:
        return None
    # A member of an archive is as good as there while the archive is.
    if (archive := ARCHIVE_AROUND.fullmatch(name)) and find_file(cluster, archive[1]):
        raise UnreadableError("it is no plain file")
    return find_file(cluster, name)


def _is_same_file(file: DiskFile, other: LogFile) -> bool:
    return isinstance(other, DiskFile) and (file.inode, file.version) == (other.inode, other.version)
