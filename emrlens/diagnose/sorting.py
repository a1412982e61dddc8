"""Logs sorted by whose they are, as far as their paths tell."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import TypeAlias

from emrlens.diagnose.evidence import Log

Cluster: TypeAlias = str | None
DAEMON = re.compile(r"-(resourcemanager|nodemanager|(?:secondary)?namenode|datanode|jobtracker|tasktracker|\w+server)-")
_NODES_OWN = re.compile(
    r"/(?:bootstrap-actions|provision-node|instance-(?:state|controller)|setup-devices|logpusher|service-nanny)/"
)
_ROLE_IN_NAME = re.compile(r"(?i)std(?:err|out)|syslog|control(?:ler)?|^hive\.log$|(?:\.(?:txt|log|err|out))+$")


def is_loose(log: Log) -> bool:
    """An id that only its content gave does not count, since a store knows that and a listing does not."""
    origin = log.origin
    if origin.container or origin.node or DAEMON.search(log.name) or _NODES_OWN.search(log.path):
        return False
    return not (_step_in_path(log) or _application_in_path(log))


def _step_in_path(log: Log) -> bool:
    return bool(log.origin.step) and f"/{log.origin.step}".lower() in log.path.lower()


def _application_in_path(log: Log) -> bool:
    return bool(log.origin.application) and str(log.origin.application).split("_", 1)[-1] in log.path


def by_cluster(logs: list[Log]) -> dict[Cluster, list[Log]]:
    """Divides the logs that have one id among the clusters that gave it. Those that name no cluster go with each."""
    named = dict.fromkeys(log.origin.cluster for log in logs if log.origin.cluster)
    return {cluster: [log for log in logs if log.origin.cluster in (cluster, None)] for cluster in named or [None]}


def cluster_of(logs: Iterable[Log]) -> Cluster:
    return next((log.origin.cluster for log in logs if log.origin.cluster), None)


class Sorted:
    def __init__(self, logs: Iterable[Log]) -> None:
        self._steps: dict[str, list[Log]] = defaultdict(list)
        self.jobs: dict[tuple[Cluster, str], list[Log]] = defaultdict(list)  # of Serverless and EKS
        self.applications: dict[str, list[Log]] = defaultdict(list)
        self.nodes: dict[Cluster, list[Log]] = defaultdict(list)
        self.processes: dict[tuple[str, str], list[Log]] = defaultdict(list)  # loose files, by folder and stem
        for log in logs:
            self._list_for(log).append(log)
        self.steps = [own for logs in self._steps.values() for own in by_cluster(logs).values()]

    def _list_for(self, log: Log) -> list[Log]:
        origin = log.origin
        in_yarn = (origin.container or "").startswith("container_")
        if origin.step and not in_yarn and f"/jobs/{origin.step}/" in log.path:
            return self.jobs[origin.cluster, origin.step]
        if origin.application and (in_yarn or _application_in_path(log)):
            return self.applications[origin.application]
        if _step_in_path(log):
            return self._steps[log.stream.rpartition("/")[0]]
        if not is_loose(log):
            return self.nodes[origin.cluster]
        return self.processes[log.stream.rpartition("/")[0], _ROLE_IN_NAME.sub("", log.name).strip("-_. ")]
