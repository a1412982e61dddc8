"""HDFS's own protocol, through hdfs-native, which needs no Java.

It reads a file only to the length that the NameNode knows, which is stale while the file is open.
"""

import re
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from functools import partial
from itertools import islice
from typing import TypeVar

import hdfs_native

from emrlens.sources.hdfs import client
from emrlens.sources.hdfs.client import HdfsError, MissingError, NameNodeError, Status, explain
from emrlens.sources.hdfs.configuration import RPC_PORT, Configuration, has_port

_Result = TypeVar("_Result")
_BYTES_AT_ONCE = 1 << 20
_FAILOVERS = 3  # Hadoop's default of 15 keeps trying a NameNode that is down for over two minutes.
_REMOTE_EXCEPTION = re.compile(r'RPCError\("([^"]*)", "(.*)"\)', re.DOTALL)


class NativeClient:
    def __init__(self, authority: str) -> None:
        self._authority = authority
        self._lock = threading.Lock()
        self._connection: hdfs_native.Client | None = None

    def list(self, name: str) -> list[Status]:
        entries, listed = self._ask(lambda: self._connect().list_status(name)), list[Status]()
        while page := self._ask(partial(_next_entries, entries)):
            listed += page
        return listed

    def read(self, name: str) -> Generator[bytes, None, None]:
        packets = self._ask(lambda: iter(self._connect().read(name)))
        try:
            while block := _wait_for(partial(_next_packets, packets), client.DATA_SECONDS):
                yield block
        except (OSError, RuntimeError) as error:
            reason = "no DataNode gave its data" if "All DataNodes failed" in str(error) else str(error)[:200]
            raise HdfsError(f"a block cannot be read: {reason}") from None

    def _connect(self) -> hdfs_native.Client:
        with self._lock:
            if not self._connection:
                settings, authority = Configuration(), self._authority
                if not (has_port(authority) or settings.name_nodes_of(authority)):
                    authority = f"{authority}:{RPC_PORT}"
                values = settings.values | {"dfs.client.failover.max.attempts": str(_FAILOVERS)}
                self._connection = hdfs_native.Client(f"hdfs://{authority}", values, str(settings.folder))
            return self._connection

    def _ask(self, request: Callable[[], _Result]) -> _Result:
        try:
            return _wait_for(request, client.ANSWER_SECONDS)
        except (FileNotFoundError, IsADirectoryError):
            raise MissingError("no such file or folder") from None
        except NotImplementedError as error:
            raise HdfsError(f"hdfs:// does not support this ({error}). Try webhdfs://") from None
        except (OSError, RuntimeError) as error:
            if remote := _REMOTE_EXCEPTION.search(str(error)):
                raise explain(remote[1], remote[2].replace("\\n", "\n").replace('\\"', '"')) from None
            self._connection = None  # Otherwise later requests would wait behind one that is never answered.
            raise NameNodeError(
                f"the NameNode at {self._authority} cannot be reached ({str(error)[:200]})."
                " Check that it runs, and that this is its RPC port"
            ) from None


def _next_entries(entries: Iterator[hdfs_native.FileStatus]) -> list[Status]:
    """Returns about as many as the NameNode sends at a time, so that a large folder has no deadline as a whole."""
    return [
        Status(entry.path, entry.isdir, entry.length, entry.modification_time, entry.access_time)
        for entry in islice(entries, 1000)
    ]


def _next_packets(packets: Iterator[bytes]) -> bytes:
    block = bytearray()
    while len(block) < _BYTES_AT_ONCE and (packet := next(packets, None)) is not None:
        block += packet
    return bytes(block)


def _wait_for(request: Callable[[], _Result], seconds: float) -> _Result:
    """The library has no timeouts and does not see Ctrl-C, so it runs in a thread that can be left behind."""
    result: Future[_Result] = Future()

    def run() -> None:
        try:
            result.set_result(request())
        except Exception as error:  # noqa: BLE001  # The caller gets it.
            result.set_exception(error)
        except BaseException as panic:  # noqa: BLE001  # A panic in Rust is no Exception.
            result.set_exception(RuntimeError(str(panic)))

    threading.Thread(target=run, daemon=True).start()
    try:
        return result.result(seconds)
    except TimeoutError:
        raise TimeoutError(f"no answer in {seconds} s") from None
