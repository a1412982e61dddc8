"""The headers that log lines start with. The first layout that fits a line is that line's."""

from emrlens.parsers.layouts import generic, hadoop, logfmt, services, syslog
from emrlens.parsers.layouts.parts import Layout

LAYOUTS: tuple[Layout, ...] = (
    *hadoop.LAYOUTS,
    generic.GLOG_ERROR,
    *services.LAYOUTS,
    generic.GLOG,
    logfmt.LAYOUT,
    *generic.TIME_AND_LEVEL,
    *syslog.LAYOUTS,
    *generic.TIME_OR_LEVEL,
)
