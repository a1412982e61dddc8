"""What users name, as files: paths, globs, stdin, URLs on S3 and in HDFS, and cluster ids."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from emrlens.events import HDFS_URL
from emrlens.exceptions import NotFoundError, UnreadableError
from emrlens.sources import s3
from emrlens.sources.aws import Aws
from emrlens.sources.disk import Walk, as_text
from emrlens.sources.files import LogFile, Problem
from emrlens.sources.hdfs.client import HdfsError
from emrlens.sources.hdfs.cluster import locate
from emrlens.sources.hdfs.files import HdfsFile, list_matches
from emrlens.sources.selection import Selection

CLUSTER_ID = re.compile("j-[0-9A-Z]+")


def list_files(
    sources: Iterable[str], skip: Path | None = None, selection: Selection | None = None, aws: Aws | None = None
) -> Iterator[LogFile | Problem]:
    """Every selected file once, however many sources and links lead to it. The folder `skip` is left out."""
    selection = selection or Selection()
    for file in _everything(list(dict.fromkeys(sources)), Walk(skip, selection.start_at), selection, aws or Aws()):
        if isinstance(file, Problem):
            if not selection.excludes(file.path):
                yield file
        elif file.version is None or selection.wants(file.path, file.modified) or _is_wanted_and_open(file, selection):
            yield file


def _is_wanted_and_open(file: LogFile, selection: Selection) -> bool:
    """HDFS gives a file a new time only when it is closed."""
    since = selection.since
    if since is None or not isinstance(file, HdfsFile):
        return False
    return file.modified < since and selection.wants(file.path, since) and file.may_be_growing()


def _everything(sources: list[str], walk: Walk, selection: Selection, aws: Aws) -> Iterator[LogFile | Problem]:
    failed: list[Problem] = []
    keys: set[str] = set()
    is_empty = True
    for source in sources:
        try:
            is_cluster = CLUSTER_ID.fullmatch(source) and not os.path.lexists(source)
            if url := s3.URL.fullmatch(aws.log_uri(source) if is_cluster else source):
                selection.start_at(f"s3://{url['bucket']}/{re.split(r'[*?[]', url['key'])[0]}")
                for listed in s3.list_objects(url, aws):
                    is_empty = False
                    if listed.path not in keys:
                        keys.update([listed.path] * (len(sources) > 1))
                        yield listed
            elif HDFS_URL.fullmatch(source):
                for file in _in_hdfs(source, selection, keys):
                    is_empty = False
                    yield file
                is_empty = False
            else:
                yield from walk.source(source)
                is_empty = False
        except (UnreadableError, HdfsError) as error:
            failed.append(Problem(as_text(source), str(error)))
    if is_empty:
        raise NotFoundError("\n".join(f"{path}: {reason}" for path, reason in failed) or "no source was given")
    yield from failed
    yield from walk.follow_links()


def _in_hdfs(source: str, selection: Selection, keys: set[str]) -> Iterator[LogFile | Problem]:
    """Two URLs can name one cluster, so a file is known by its path there and its version."""
    cluster, name = locate(source)
    selection.start_at(cluster.url_of(re.split(r"[*?[]", name)[0]))
    for file in list_matches(cluster, name):
        key = file.path if isinstance(file, Problem) else f"{file.name} {file.version}"
        if key not in keys:
            keys.add(key)
            yield file
