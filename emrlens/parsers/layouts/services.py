"""The other programs on a cluster."""

from emrlens.parsers.layouts.parts import (
    AFTER_CLOCK,
    ANY_CASE_LEVEL,
    CLOCK,
    END,
    LEVEL,
    LOGGER,
    MONTH,
    SERVICE_TIME,
    Field,
    Keeps,
    Layout,
    level,
    maybe,
    thread,
    time,
)

JAVA_LOGGING_TIME = time(f"{MONTH} 00?, 0000 00?:00:00[ \u202f][AP]M")
AIRFLOW_PAGE_TIME = time(f"0000-00-00, 00:00:00{AFTER_CLOCK}")  # as its web pages show a task's log
_PUPPET_LEVEL = level("debug|info|notice|warning|err|alert|crit")

LAYOUTS = (
    Layout(
        "zookeeper",
        (
            *(SERVICE_TIME, r"(?: \[myid:0*\])? - ", LEVEL, r" +\[", thread()),
            *(":", Field("logger", r"[^:@\]\n]+"), r"@0+\] -", END),
        ),
        "2025-03-01 04:00:07,120 - WARN  [SyncThread[myid=2]/0:0:0:0:2181:FileTxnLog@338] - the message",
        Keeps.ALL,
    ),
    Layout(
        "oozie-and-kms",
        (SERVICE_TIME, " +", LEVEL, " +", LOGGER, maybe(":0+"), maybe(r" \[", thread(), r"\]"), " -", END),
        "2025-03-01 04:00:07,120 WARN ActionStartXCommand:523 [pool-1-thread-9] - the message",
        Keeps.ALL,
    ),
    Layout(
        "trino",
        (SERVICE_TIME, r"\t", LEVEL, r"\t", thread(r"[^\t\n]*"), r"\t", Field("logger", r"[^\t\n]*"), r"\t"),
        "2025-03-01T04:00:07.120Z\tWARN\tquery-execution-2\tio.trino.execution.QueryTracker\tthe message",
        Keeps.ALL,
    ),
    Layout(
        "hue",
        (r"\[", time(f"00/{MONTH}/0000 {CLOCK}(?: [+-]0000)?"), r" ?\] ", maybe(LOGGER, " +"), LEVEL, f" *{END}"),
        "[28/Feb/2025 20:00:07 -0800] middleware   WARNING  the message",
        Keeps.ALL,
    ),
    Layout(
        "puppet",
        (
            SERVICE_TIME,
            " ",
            Field("logger", ".+?"),
            r" \(",
            level("debug|info|notice|warning|err|alert|crit"),
            r"\):",
            END,
        ),
        "2025-03-01 04:00:07 +0000 /Stage[main]/Hadoop/Service[hdfs] (warning): the message",
        Keeps.ALL,
    ),
    Layout(
        "puppet-console",
        (level("Debug|Info|Notice|Warning|Error"), ": "),
        "Warning: the message",
        always_starts=False,
    ),
    Layout(
        "java.util.logging",
        (JAVA_LOGGING_TIME, " ", LOGGER, maybe(r"(?: [^\n]*)?\n", LEVEL, ":"), END),
        "Mar 01, 2025 4:00:07 AM com.sun.jersey.Registry register\nWARNING: the message",
    ),
    Layout(
        "airflow-page",
        (r"\[", AIRFLOW_PAGE_TIME, r"\] \{\{?", Field("logger", r"[^ \n}]+"), r"\}\}? ", LEVEL, " -", END),
        "[2025-03-01, 04:00:07 UTC] {taskinstance.py:1103} WARNING - the message",
    ),
    Layout(
        "httpd",
        (
            *(r"\[", time(f"[A-Z][a-z][a-z] {MONTH} [ 0]0 {CLOCK} 0000"), r"\] \["),
            *(maybe(Field("logger", "[a-z_0]*"), ":"), ANY_CASE_LEVEL, r"\]", END),
        ),
        "[Sat Mar 01 04:00:07 2025] [warn] the message",
    ),
)
