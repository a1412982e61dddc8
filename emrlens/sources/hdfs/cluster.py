"""The cluster that a URL names, and the clients that reach it."""

from __future__ import annotations

import os
import posixpath
import re
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

from emrlens.events import HDFS_URL
from emrlens.sources.hdfs.client import Client, HdfsError
from emrlens.sources.hdfs.configuration import Configuration

if TYPE_CHECKING:
    from emrlens.sources.hdfs.web import WebClient

_AUTHORITY = re.compile(r"(?a)(?:[\w.-]+|\[[0-9A-Fa-f:]+\])(?::[0-9]{1,5})?")


@dataclass(frozen=True)
class Cluster:
    scheme: str
    authority: str
    user: str
    web_addresses: tuple[str, ...]

    def __reduce__(self) -> tuple[object, ...]:
        """Another process makes its own clients, and keeps them."""
        return _get_cluster, (self.scheme, self.authority, self.user, self.web_addresses)

    def url_of(self, name: str) -> str:
        return f"{self.scheme}://{self.authority}{name}"

    @cached_property
    def client(self) -> Client:
        if self.scheme != "hdfs":
            return self.web
        from emrlens.sources.hdfs.native import NativeClient

        if self.user != _find_user():  # Spark's executors run as yarn, and the library takes a user in no other way.
            os.environ["HADOOP_USER_NAME"] = self.user
        return NativeClient(self.authority)

    @cached_property
    def web(self) -> WebClient:
        from emrlens.sources.hdfs.web import WebClient

        return WebClient(self.web_addresses, self.user)


def locate(url: str) -> tuple[Cluster, str]:
    """Returns a URL's cluster, and its path in that cluster. As in Hadoop's commands, a % stands for itself."""
    parts = HDFS_URL.fullmatch(url)
    if not parts:
        raise HdfsError("this is not an HDFS URL")
    scheme, authority, settings = parts["scheme"].lower(), parts["authority"], Configuration()
    if scheme == "hdfs" and not authority:
        authority = settings.default_authority()
    try:
        if not _AUTHORITY.fullmatch(authority):
            raise ValueError(authority)
        addresses = settings.web_addresses(scheme, authority)
    except ValueError:
        raise HdfsError(f"write {scheme}://HOST:PORT/PATH. A user's name goes in HADOOP_USER_NAME") from None
    return _get_cluster(scheme, authority, _find_user(), tuple(addresses)), posixpath.normpath(
        "/" + parts["name"].lstrip("/")
    )


@cache
def _get_cluster(scheme: str, authority: str, user: str, web_addresses: tuple[str, ...]) -> Cluster:
    """Returns the same object each time, so that a process makes a cluster's clients once."""
    return Cluster(scheme, authority, user, web_addresses)


def _find_user() -> str:
    import pwd

    try:
        return os.environ.get("HADOOP_USER_NAME") or pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # A container can run under a number that has no name.
        return "nobody"
