"""Files on S3 or in HDFS, which are fetched whole and many at a time."""

from collections import deque
from collections.abc import Iterable, Iterator
from multiprocessing.pool import AsyncResult, ThreadPool

from emrlens.exceptions import UnreadableError
from emrlens.sources.aws import CONNECTIONS
from emrlens.sources.files import Problem
from emrlens.sources.hdfs.files import HdfsFile
from emrlens.sources.held import HeldFile
from emrlens.sources.s3 import S3Object

RemoteFile = S3Object | HdfsFile
URL_STARTS = ("s3://", "hdfs://", "webhdfs://", "swebhdfs://")  # The path of such a file starts with one of these.
_AHEAD_BYTES, _AHEAD_FILES = 64_000_000, 1000  # So much is fetched before it is asked for.


def fetched(files: Iterable[RemoteFile]) -> Iterator[HeldFile | Problem]:
    """In their order. The threads are daemons, unlike an executor's, so that Ctrl-C need not wait for a download."""
    under_way: deque[tuple[int, AsyncResult[HeldFile | Problem]]] = deque()
    ahead = 0
    with ThreadPool(CONNECTIONS) as pool:
        for listed in files:
            under_way.append((listed.size, pool.apply_async(_fetch, [listed])))
            ahead += listed.size
            while len(under_way) > 1 and (ahead > _AHEAD_BYTES or len(under_way) > _AHEAD_FILES):
                size, result = under_way.popleft()
                ahead -= size
                yield result.get()
        while under_way:
            yield under_way.popleft()[1].get()


def _fetch(listed: RemoteFile) -> HeldFile | Problem:
    try:
        return listed.fetch()
    except UnreadableError as error:
        return Problem(listed.path, str(error))
