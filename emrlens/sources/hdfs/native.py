"""HDFS's own protocol, through hdfs-native, which needs no Java.

It reads a file only to the length that the NameNode knows, which is stale while the file is open.
"""

import re
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from functools import partial
from itertools import chain, islice
from typing import TypeVar

import hdfs_native

from emrlens.sources.hdfs import client
from emrlens.sources.hdfs.client import HdfsError, MissingError, NameNodeError, Status, explain
from emrlens.sources.hdfs.configuration import RPC_PORT, Configuration, has_port

_Result = TypeVar("_Result")
_BYTES_AT_ONCE = 1 << 20
_REMOTE_EXCEPTION = re.compile(r'RPCError\("([^"]*)", "(.*)"\)', re.DOTALL)


class NativeClient:
    def __init__(self, authority: str) -> None:
        self._authority, self._settings = authority, Configuration()
        self._name_nodes = deque(self._settings.name_nodes_of(authority))
        self._lock = threading.Lock()
        self._connection: hdfs_native.Client | None = None

    def list(self, name: str) -> list[Status]:
        def list_pages(connection: hdfs_native.Client) -> list[Status]:
            next_page = partial(_next_entries, connection.list_status(name))
            return list(chain.from_iterable(iter(lambda: _wait_for(next_page, client.ANSWER_SECONDS), [])))

        return self._ask(list_pages)

    def read(self, name: str) -> Generator[bytes, None, None]:
        packets = self._ask(lambda connection: _wait_for(lambda: iter(connection.read(name)), client.ANSWER_SECONDS))
        try:
            while block := _wait_for(partial(_next_packets, packets), client.DATA_SECONDS):
                yield block
        except (OSError, RuntimeError) as error:
            reason = "no DataNode gave its data" if "All DataNodes failed" in str(error) else str(error)[:200]
            raise HdfsError(f"a block cannot be read: {reason}") from None

    def _ask(self, request: Callable[[hdfs_native.Client], _Result]) -> _Result:
        """The library passes over a NameNode that refuses or is on standby, but not one that is silent."""
        for _ in range(len(self._name_nodes) or 1):
            try:
                return request(connection := self._connect())
            except TimeoutError as error:
                failure: Exception = error
                self._abandon(connection)
            except (OSError, RuntimeError) as error:
                failure = error
                break
        raise _explain_failure(failure, self._authority)

    def _connect(self) -> hdfs_native.Client:
        with self._lock:
            if not self._connection:
                # Hadoop's default of 15 attempts would keep trying a NameNode that is down for minutes.
                values = self._settings.values | {"dfs.client.failover.max.attempts": str(len(self._name_nodes) + 1)}
                url = f"hdfs://{self._authority}"
                if self._name_nodes:
                    values[f"dfs.ha.namenodes.{self._authority}"] = ",".join(self._name_nodes)
                elif not has_port(self._authority):
                    url = f"{url}:{RPC_PORT}"
                self._connection = hdfs_native.Client(url, values, str(self._settings.folder))
            return self._connection

    def _abandon(self, connection: hdfs_native.Client) -> None:
        """The next connection starts with the next NameNode."""
        with self._lock:
            if self._connection is connection:
                self._connection = None
                self._name_nodes.rotate(-1)


def _explain_failure(error: Exception, authority: str) -> HdfsError:
    if isinstance(error, FileNotFoundError | IsADirectoryError):
        return MissingError("no such file or folder")
    if isinstance(error, NotImplementedError):
        return HdfsError(f"hdfs:// does not support this ({error}). Try webhdfs://")
    if remote := _REMOTE_EXCEPTION.search(str(error)):
        return explain(remote[1], remote[2].replace("\\n", "\n").replace('\\"', '"'))
    if re.match("GSSAPIError|SASLError|NoSASLMechanism", str(error)):
        return NameNodeError(f"the sign-in to {authority} failed. With Kerberos, run `kinit` ({str(error)[:200]})")
    return NameNodeError(
        f"the NameNode at {authority} cannot be reached ({str(error)[:200]})."
        " Check that it runs, and that this is its RPC port"
    )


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
