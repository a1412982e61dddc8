"""WebHDFS, the REST API of the NameNode and the DataNodes. HttpFS serves the same.

Unlike a listing, it gives all that has been flushed to a file that is still open.
"""

import posixpath
import time
from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

import requests
from requests.adapters import HTTPAdapter

from emrlens.exceptions import innermost
from emrlens.sources.aws import CONNECTIONS
from emrlens.sources.cursor import READ_BYTES
from emrlens.sources.hdfs import client
from emrlens.sources.hdfs.client import HdfsError, NameNodeError, Status, explain

_Result = TypeVar("_Result")
_CONNECT_SECONDS = 5
_DATA_NODES_TRIED = 3
_SILENCE_REMEMBERED_SECONDS = 30  # Without this, every file would wait for a server that is behind a firewall.


class WebClient:
    def __init__(self, addresses: Sequence[str], user: str) -> None:
        """There is an address for each NameNode of the name service."""
        self._addresses, self._user = list(addresses), user
        self._silent_until: dict[str, float] = {}
        self._session = requests.Session()
        for protocol in ("http://", "https://"):
            self._session.mount(protocol, HTTPAdapter(pool_maxsize=CONNECTIONS))

    def list(self, name: str) -> list[Status]:
        """The NameNode goes through the pages of a large folder itself, and sends them as one answer."""
        return _parse(
            self._ask(name, op="LISTSTATUS"),
            lambda answer: [_status_of(name, entry) for entry in answer["FileStatuses"]["FileStatus"]],
        )

    def is_open(self, name: str) -> bool:
        """Returns whether a writer has the file open. Hadoop's own client asks in the same way."""
        response = self._ask(name, op="GET_BLOCK_LOCATIONS", length="1")
        return _parse(response, lambda answer: bool(answer["LocatedBlocks"]["isUnderConstruction"]))

    def measure(self, name: str) -> int | None:
        """Returns how many bytes a reader would get now, if the server says."""
        with self._open(name) as response:
            length = response.headers.get("Content-Length", "")
        return int(length) if length.isdecimal() else None

    def read(self, name: str) -> Generator[bytes, None, None]:
        with self._open(name) as response:
            try:
                yield from response.iter_content(READ_BYTES)
            except requests.RequestException as error:
                raise HdfsError(f"the download broke off ({_reason_of(error)}); run this again") from None

    def _open(self, name: str) -> requests.Response:
        """The NameNode redirects to a DataNode. If that one does not answer, it is asked for another."""
        failed: dict[str, str] = {}
        for _ in range(_DATA_NODES_TRIED):
            hosts = ",".join(sorted({urlsplit(address).hostname or "" for address in failed}))
            try:
                response = self._ask(name, op="OPEN", excludedatanodes=hosts or None)
            except HdfsError:
                if failed:  # No other DataNode has the file.
                    break
                raise
            if not response.is_redirect:
                return response
            target = urlsplit(response.headers["Location"])
            address = f"{target.scheme}://{target.netloc}"
            try:
                # The path in the redirect has a bare +, which some versions of the DataNode take for a space.
                return _checked(self._get(address, name, target.query, client.DATA_SECONDS), address)
            except requests.RequestException as error:
                failed[address] = _reason_of(error)
        address, reason = failed.popitem()
        raise HdfsError(f"the DataNode at {address} cannot be reached ({reason})")

    def _ask(self, name: str, **parameters: str | None) -> requests.Response:
        """Asks each NameNode until one is active, and starts with that one next time."""
        failures, query = [], {**parameters, "user.name": self._user}
        for address in self._addresses:
            try:
                response = _checked(self._get(address, name, query, client.ANSWER_SECONDS), address)
            except requests.RequestException as error:
                advice = (
                    "To trust its certificate, set REQUESTS_CA_BUNDLE"
                    if "CERTIFICATE_VERIFY_FAILED" in str(error)
                    else "Check that it runs, and that this is its web port"
                )
                failures.append(f"the NameNode at {address} cannot be reached ({_reason_of(error)}). {advice}")
            except NameNodeError as error:
                failures.append(str(error))
            else:
                self._addresses = sorted(self._addresses, key=address.__ne__)
                return response
        raise NameNodeError("; ".join(dict.fromkeys(failures)))

    def _get(self, address: str, name: str, query: str | dict[str, str | None], seconds: float) -> requests.Response:
        if time.monotonic() < self._silent_until.get(address, 0):
            raise requests.Timeout("timed out")
        url = f"{address}/webhdfs/v1{quote(name, errors='replace')}"
        try:
            response = self._session.get(
                url, params=query, timeout=(_CONNECT_SECONDS, seconds), allow_redirects=False, stream=True
            )
        except requests.Timeout:
            self._silent_until[address] = time.monotonic() + _SILENCE_REMEMBERED_SECONDS
            raise
        except ValueError as error:  # The address is none, or a redirect's is.
            raise requests.RequestException(str(error)) from None
        return response


def _checked(response: requests.Response, address: str) -> requests.Response:
    if response.status_code == requests.codes.ok or response.is_redirect:
        return response
    with response:
        if response.status_code == requests.codes.unauthorized:
            raise NameNodeError(f"{address} asks for a sign-in. With Kerberos, run `kinit` and use hdfs://")
        try:
            remote = response.json()["RemoteException"]
            raise explain(remote["exception"], remote.get("message") or "")
        except (ValueError, LookupError, TypeError, AttributeError):
            raise NameNodeError(
                f"{address} does not serve WebHDFS (it answers with status {response.status_code})."
                " Check the port and dfs.webhdfs.enabled, or use hdfs://"
            ) from None


def _parse(response: requests.Response, take: Callable[[Any], _Result]) -> _Result:
    try:
        return take(response.json())
    except (requests.RequestException, ValueError, LookupError, TypeError, RecursionError):
        raise HdfsError(f"the answer of {urlsplit(response.url).netloc} is cut short, or is not WebHDFS's") from None


def _status_of(folder: str, entry: Any) -> Status:
    name = posixpath.join(folder, entry["pathSuffix"]) if entry["pathSuffix"] else folder
    numbers = (int(entry[key]) for key in ("length", "modificationTime", "accessTime"))
    return Status(name, entry["type"] == "DIRECTORY", *numbers)


def _reason_of(error: requests.RequestException) -> str:
    cause = innermost(error)
    return (getattr(cause, "strerror", None) or str(cause))[:200]
