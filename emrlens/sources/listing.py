"""What users name, as files: paths, globs, stdin, s3:// URLs and cluster ids."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from emrlens.exceptions import NotFoundError, UnreadableError
from emrlens.sources import s3
from emrlens.sources.aws import Aws
from emrlens.sources.disk import Walk, as_text
from emrlens.sources.files import LogFile, Problem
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
        elif file.version is None or selection.wants(file.path, file.modified):
            yield file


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
            else:
                yield from walk.source(source)
                is_empty = False
        except UnreadableError as error:
            failed.append(Problem(as_text(source), str(error)))
    if is_empty:
        raise NotFoundError("\n".join(f"{path}: {reason}" for path, reason in failed) or "no source was given")
    yield from failed
    yield from walk.follow_links()
