"""What a log's path says about who wrote it, and which stream it belongs to."""

import re
from functools import lru_cache
from typing import NamedTuple

from emrlens.events import (
    APPLICATION_ID,
    ATTEMPT_ID,
    CONTAINER_ID,
    JOB_ID,
    SPARK_APPLICATION_ID,
    Origin,
    application_of,
)
from emrlens.parsers.file_names import log_name, without_role


class Place(NamedTuple):
    origin: Origin
    stream: str  # the same for the copies of one log, and for its rotations under the usual names
    owner: str | None  # the same for every log of one step, container, attempt, process or node
    has_ids: bool = False  # the path names a step, container or attempt, so its stream is the log's identity


_DAEMON_HOST = re.compile(
    r"(?:hadoop|yarn|mapred|hbase)-[^-]+-(?:(?:secondary)?namenode|datanode|journalnode|nodemanager|resourcemanager"
    r"|historyserver|proxyserver|timelineserver|jobtracker|tasktracker|master|regionserver)-(.+)\.(?:log|out)$"
)
_EC2_HOST = re.compile(r"ip(?:-[0-9]{1,3}){4}(?:\.[a-z0-9.-]+\.internal)?")

# Each is tried on the whole folder, and its deepest match counts.
_CLUSTER = re.compile(r".*(?:(?<![A-Za-z0-9])(j-[0-9A-Z]+)(?![A-Za-z0-9])[^/]*|/(?i:(j-[0-9a-z]{12,13}))(?=/))")
_STEP = re.compile(r".*/(?:(s-[0-9A-Z]+)(?![A-Za-z0-9])[^/]*|(?i:steps/(s-[0-9a-z]+|[0-9]+))(?=/))")
_NODE = re.compile(r".*/(?i:(i-[0-9a-f]{8,17})|(?:node|daemons)/(i-[0-9a-z]+))(?=/)")
_SERVERLESS = re.compile(
    r".*/applications/(?P<cluster>(?P<application>[^/]+))/jobs/(?P<step>[^/]+)/(?:attempts/(?P<attempt>[0-9]+)/)?"
    r"(?P<container>(?:SPARK|HIVE)_DRIVER(?=/)|(?:SPARK_EXECUTOR|TEZ_TASK)/[^/]+)?"
)
_EKS = re.compile(
    r".*/(?P<cluster>[^/]+)/jobs/(?P<step>[^/]+)/(?:containers|control-logs)/"
    r"(?:(?P<application>spark-[^/]+)/)?(?P<container>[^/]+)/$"
)
# Many of these logs have no stamps, and the others of their node say when they were written.
_SET_UP_OF_A_NODE = re.compile(r"(.*/node/i-[^/]+/)(?:bootstrap-actions|daemons|provision-node|setup-devices)/")
_ARCHIVED = re.compile(r"/archived/(?:std(?:out|err)/)?$")
_CONTAINER = re.compile(rf".*({CONTAINER_ID})[^/]*")
_ATTEMPT = re.compile(rf".*(?<![a-z])({ATTEMPT_ID})")
_APPLICATION = re.compile(rf".*({APPLICATION_ID}|{JOB_ID})")
_SPARK_APPLICATION = re.compile(rf".*(?<![A-Za-z0-9])({SPARK_APPLICATION_ID})(?![0-9a-z])")
_AGGREGATING_NODE = re.compile(rf".*/([A-Za-z0-9.-]+)_[0-9]{{4,5}}(?:_[0-9]{{13}})?(?:\.tmp)?/{CONTAINER_ID}/")


def place_of(path: str) -> Place:
    """`path` is absolute, or a URL, with / between its parts."""
    folder, _, name = path.rpartition("/")
    around, stream_folder, owner, has_ids = _place_of_folder(folder + "/")
    own = _origin_of_name(name)
    if own.container and not around.container:
        stream_folder = owner = own.container + "/"
        has_ids = True
    elif own.application and not owner:  # history, settings or an event log: their first records have no time
        job = re.search(JOB_ID, own.log or "")
        owner = f"{stream_folder}{job.string[: job.end()] if job else own.log}"
    elif not owner and (start := without_role(own.log or "")) is not None:
        owner = stream_folder + start
    return Place(own.filled_from(around), f"{stream_folder}{own.log}", owner, has_ids)


@lru_cache(maxsize=1024)
def _origin_of_name(name: str) -> Origin:
    log = log_name(name)
    daemon, ec2 = _DAEMON_HOST.match(log), _EC2_HOST.search(log)
    if re.search(JOB_ID, log):  # Hadoop 1 names a job's history after the JobTracker's host
        ec2 = None
    return _hadoop_ids(log)._replace(log=log, host=daemon[1] if daemon else ec2[0] if ec2 else None)


def _hadoop_ids(text: str) -> Origin:
    container, attempt = (found[1] if (found := pattern.match(text)) else None for pattern in (_CONTAINER, _ATTEMPT))
    known = container or attempt or (found[1] if (found := _APPLICATION.match(text)) else None)
    if not known:
        return Origin(application=found[1] if (found := _SPARK_APPLICATION.match(text)) else None)
    return Origin(application=application_of(known), container=container, attempt=attempt)


@lru_cache(maxsize=1024)
def _place_of_folder(folder: str) -> Place:
    in_container = _CONTAINER.match(folder)
    if "/jobs/" in folder and not in_container and (job := _SERVERLESS.match(folder) or _EKS.match(folder)):
        below_cluster = _ARCHIVED.sub("/", folder[job.start("cluster") :])
        return Place(Origin(**job.groupdict()), below_cluster, below_cluster, has_ids=True)

    in_cluster, in_step, on_node = _CLUSTER.match(folder), _STEP.match(folder), _NODE.match(folder)
    cluster, step = _emr_id(in_cluster), _emr_id(in_step)
    node = (on_node[1] or on_node[2]).lower() if on_node else None
    ec2 = _EC2_HOST.search(folder)
    aggregating = None if ec2 or not in_container else _AGGREGATING_NODE.match(folder)
    host = ec2[0] if ec2 else aggregating[1] if aggregating else None
    origin = _hadoop_ids(folder)._replace(cluster=cluster, step=step, node=node, host=host)

    # Below a cluster's folder, a log is the same log wherever that folder was copied to.
    portable = f"{cluster}{folder[in_cluster.end() :]}" if in_cluster else folder
    if in_container:
        return Place(origin, in_container[1] + folder[in_container.end() :], in_container[1] + "/", has_ids=True)
    if in_step and step and (cluster or not step.isdigit()):
        owner = f"{cluster}/steps/{step}" if step.isdigit() else f"steps/{step}"  # old AMIs only number their steps
        return Place(origin, owner + folder[in_step.end() :], owner + "/", has_ids=True)
    if set_up := _SET_UP_OF_A_NODE.match(portable):
        return Place(origin, portable, set_up[1])
    has_ids = bool(step or origin.attempt)
    return Place(origin, portable, portable if has_ids else None, has_ids)


def _emr_id(found: re.Match[str] | None) -> str | None:
    if not found:
        return None
    identifier = found[1] or found[2]
    return identifier[0].lower() + identifier[1:].upper()
