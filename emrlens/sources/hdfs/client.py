"""What the two clients of HDFS have in common, and what their failures mean to the user."""

from collections.abc import Generator
from typing import NamedTuple, Protocol

from emrlens.exceptions import EmrlensError

ANSWER_SECONDS = 20
DATA_SECONDS = 60  # A DataNode may first have to wait for another one.
_LONGEST_MESSAGE = 300


class HdfsError(EmrlensError):
    """A file or a folder cannot be read. It is no UnreadableError, since a download that fails is not kept in part."""


class MissingError(HdfsError):
    """There is no such file or folder."""


class NameNodeError(HdfsError):
    """The NameNode cannot be used, so every other request would fail too."""


class Status(NamedTuple):
    name: str  # This is the absolute path within HDFS.
    is_folder: bool
    size: int
    modified: int  # Both times are in milliseconds since 1970.
    accessed: int


class Client(Protocol):
    def list(self, name: str) -> list[Status]:
        """Returns all that is directly in a folder. For a file, it returns that file."""

    def read(self, name: str) -> Generator[bytes, None, None]: ...


def explain(java_class: str, message: str) -> HdfsError:
    """Returns the error for an exception that a NameNode or DataNode has sent."""
    kind, said = java_class.rpartition(".")[2], message.partition("\n")[0][:_LONGEST_MESSAGE]
    if kind == "FileNotFoundException" or "(is not a directory)" in said:
        return MissingError("no such file or folder")
    if said.startswith("Permission denied"):
        return HdfsError(f"p{said[1:]}. To read as another user, set HADOOP_USER_NAME")
    if "safe mode" in message.lower():
        return HdfsError("the NameNode is in safe mode, and does not know yet where this file's blocks are")
    if kind in ("StandbyException", "ObserverRetryOnActiveException"):
        return NameNodeError("the NameNode is on standby. Give the active one, or the name service")
    if kind == "RetriableException":
        return NameNodeError(f"the NameNode is not ready ({said})")
    if "authentication is not enabled" in said:
        return NameNodeError("the NameNode asks for Kerberos. Run `kinit`, and set HADOOP_CONF_DIR")
    return HdfsError(f"{kind}: {said}")
