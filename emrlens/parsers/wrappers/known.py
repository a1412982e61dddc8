"""Every wrapper. A line has the first that is certain of it, or else the first that fits it."""

from emrlens.parsers.wrappers import airflow, cloudwatch, containers, shippers
from emrlens.parsers.wrappers.parts import Wrapper

WRAPPERS: tuple[Wrapper, ...] = (
    *containers.WRAPPERS,
    *airflow.WRAPPERS,
    *shippers.JSON_WRAPPERS,
    *shippers.FILE_WRAPPERS,
    cloudwatch.EXPORT,
    *shippers.SYSLOG_WRAPPERS,
    cloudwatch.TAIL,
    cloudwatch.QUOTED_CELL,
    cloudwatch.PLAIN_CELL,
)
MOST_LAYERS = 5  # of wrappers around one line
