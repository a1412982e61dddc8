"""Hadoop's own settings on this machine, which say where the NameNodes are."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from emrlens.sources.hdfs.client import HdfsError

USUAL_FOLDER = "/etc/hadoop/conf"
RPC_PORT = 8020
_WEB_PORTS = {"http": 9870, "https": 9871}
_VARIABLE = re.compile(r"\$\{([^${}\s]+)\}")


class Configuration:
    def __init__(self) -> None:
        self.folder = _find_folder()
        written = _read(self.folder / "core-site.xml") | _read(self.folder / "hdfs-site.xml")
        known = {f"env.{name}": value for name, value in os.environ.items()} | written
        self.values = {
            name: _VARIABLE.sub(lambda variable: known.get(variable[1], variable[0]), value)
            for name, value in written.items()
        }

    def default_authority(self) -> str:
        """Returns the NameNode or the name service that a URL without a host stands for."""
        default = self.values.get("fs.defaultFS") or self.values.get("fs.default.name", "")
        if found := re.match("(?i)hdfs://([^/]+)", default):
            return found[1]
        raise HdfsError(
            f"fs.defaultFS in {self.folder / 'core-site.xml'} names no HDFS. Set HADOOP_CONF_DIR, or give the NameNode,"
            " as in hdfs://HOST:8020/PATH"
        )

    def name_nodes_of(self, service: str) -> list[str]:
        """Returns the ids of a name service's NameNodes. A host's name has none."""
        return self.values.get(f"dfs.ha.namenodes.{service}", "").replace(",", " ").split()

    def web_addresses(self, scheme: str, authority: str) -> list[str]:
        """Returns where the NameNodes behind a URL serve WebHDFS."""
        is_https_only = self.values.get("dfs.http.policy", "").upper() == "HTTPS_ONLY"
        protocol = "https" if scheme == "swebhdfs" or (scheme == "hdfs" and is_https_only) else "http"
        key = f"dfs.namenode.{protocol}-address"
        stated = (self.values.get(f"{key}.{authority}.{node}") for node in self.name_nodes_of(authority))
        if of_service := [f"{protocol}://{address}" for address in stated if address]:
            return of_service
        if has_port(authority) and scheme != "hdfs":
            return [f"{protocol}://{authority}"]
        host = authority.rpartition(":")[0] if has_port(authority) else authority
        return [f"{protocol}://{host}:{self.values.get(key, '').rpartition(':')[2] or _WEB_PORTS[protocol]}"]


def has_port(authority: str) -> bool:
    return urlsplit(f"//{authority}").port is not None


def _find_folder() -> Path:
    if stated := os.environ.get("HADOOP_CONF_DIR"):
        return Path(stated)
    if (home := os.environ.get("HADOOP_HOME")) and os.path.isdir(f"{home}/etc/hadoop"):
        return Path(home, "etc/hadoop")
    return Path(USUAL_FOLDER)


def _read(file: Path) -> dict[str, str]:
    from xml.etree import ElementTree

    try:
        properties = ElementTree.parse(file).iter("property")
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, LookupError, ElementTree.ParseError) as error:
        raise HdfsError(f"{file} cannot be read: {error}") from None
    return {entry.findtext("name", "").strip(): entry.findtext("value", "").strip() for entry in properties}
