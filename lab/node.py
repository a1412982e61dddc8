"""One machine of the cluster: a host name, and a folder that its processes see as /mnt."""

import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from lab import software

# Every name resolves to 127.0.0.1. The names only tell the nodes apart in the logs.
HOSTS = {"primary": "ip-10-0-0-10", "core-1": "ip-10-0-0-11", "core-2": "ip-10-0-0-12"}
ENVIRONMENT = {
    "PATH": "/mnt/bin:/mnt/lib/python/bin:/usr/bin:/bin:/usr/sbin",
    "HOME": "/mnt/home/hadoop",
    "USER": "hadoop",
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "JAVA_HOME": "/mnt",  # Its bin/java adds the lab's options.
    "HADOOP_USER_NAME": "hadoop",
    "HADOOP_HOME": "/mnt",
    "HADOOP_CONF_DIR": "/mnt/conf/hadoop",
    "SPARK_CONF_DIR": "/mnt/conf/spark",
    "SPARK_LOCAL_IP": "127.0.0.1",
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_REGION": "us-east-1",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9000",
    "AWS_EC2_METADATA_DISABLED": "true",
}
_SET_UP = """
mount --rbind "$1" /mnt && mount --bind "$2" /mnt/lib && mount --bind /mnt/hosts /etc/hosts &&
mount --bind /mnt/tmp /tmp && hostname "$3" && cd && shift 3 && unset OLDPWD && exec "$@"
"""


@dataclass(frozen=True)
class Node:
    name: str
    folder: Path

    @property
    def host(self) -> str:
        return HOSTS[self.name]

    @property
    def instance_id(self) -> str:
        return f"i-0a1b2c3d4e5f600{self.host[-2:]}"

    def create(self) -> None:
        for part in ("lib", "tmp", "home/hadoop", "yarn", "var/log"):
            (self.folder / part).mkdir(parents=True)
        for part in ("bin", "conf"):
            shutil.copytree(Path(__file__).with_name(part), self.folder / part, symlinks=True)
        for pages in ("hdfs", "datanode", "static"):  # HDFS needs these folders, and its jars lack them.
            (self.folder / "conf/hadoop/webapps" / pages).mkdir(parents=True)
        (self.folder / "jvm").symlink_to(Path(shutil.which("java") or "java").resolve().parent.parent)
        # The first name of an address is the one that a process takes for its own.
        names = " ".join(f"{host}.ec2.internal {host}" for host in dict.fromkeys([self.host, *HOSTS.values()]))
        (self.folder / "hosts").write_text(f"127.0.0.1 {names} localhost\n")

    def locate(self, path: str) -> Path:
        """Returns where a path under this node's /mnt is for the lab's own process."""
        return self.folder / Path(path).relative_to("/mnt")

    def start(
        self, command: Sequence[str], environment: Mapping[str, str] | None = None, **streams: Any
    ) -> subprocess.Popen[bytes]:
        places = (str(self.folder), str(software.FOLDER), self.host)
        return subprocess.Popen(
            ["unshare", "--mount", "--uts", "sh", "-c", _SET_UP, "sh", *places, *command],
            env={**ENVIRONMENT, **(environment or {})},
            **{"stdin": subprocess.DEVNULL, **streams},
        )

    def run(self, script: str, environment: Mapping[str, str] | None = None) -> bytes:
        """Runs a shell script and returns its output. It raises an error if the script fails."""
        process = self.start(["bash", "-ec", script], environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        output, errors = process.communicate()
        if process.returncode:
            raise RuntimeError(f"`{script}` failed on {self.name}:\n{errors.decode(errors='replace')[-3000:]}")
        return output


def kill_with_children(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is not None:
        return
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    for child in children:
        with suppress(psutil.NoSuchProcess):
            child.kill()
    process.wait()
