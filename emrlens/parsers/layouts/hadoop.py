"""EMR's step runner, and the log4j layouts of Hadoop, Tez, Spark, Pig and Hive."""

from emrlens.parsers.layouts.parts import (
    CLOCK,
    END,
    GAP,
    ISO_TIME,
    LEVEL,
    LOGGER,
    Field,
    Keeps,
    Layout,
    maybe,
    thread,
    time,
)

LAYOUTS = (
    Layout(
        "tez",
        (ISO_TIME, r" \[", LEVEL, r"\] \[", thread(), r"\] \|", Field("logger", r"[^|\n]*"), r"\|:", END),
        "2025-03-01 04:00:07,120 [WARN] [TezChild] |tez.TezProcessor|: the message",
        Keeps.ALL,
    ),
    Layout(
        "container-and-hive",
        (ISO_TIME, GAP, LEVEL, GAP, r"\[", thread(), r"\]:? ", LOGGER, r"(?::|(?: \([^ \n]*\))? -)", END),
        "2025-03-01 04:00:07,120 WARN [IPC Server handler 3] org.apache.hadoop.ipc.Server: the message",
        Keeps.ALL,
    ),
    Layout(
        "controller",
        (time(r"0000-00-00T00:00:00\.000Z"), " ", LEVEL, END),
        "2025-03-01T04:00:07.120Z WARN the message",
    ),
    Layout(
        "daemon",
        (ISO_TIME, GAP, LEVEL, GAP, LOGGER, maybe(r" \(", thread(), r"\)"), ":", END),
        "2025-03-01 04:00:07,120 WARN org.apache.hadoop.ipc.Server (Thread-4 (retry)): the message",
        Keeps.ALL,
    ),
    Layout(
        "hadoop-0.18",
        (time("000000 000000"), " ", thread("0+"), " ", LEVEL, " ", LOGGER, ":", END),
        "250301 040007 31 WARN dfs.DataNode: the message",
        Keeps.ALL,
    ),
    Layout(
        "spark",
        (time(f"00/00/00 {CLOCK}"), GAP, LEVEL, maybe(GAP, maybe(r"\[", thread(), r"\] "), LOGGER, ":"), END),
        "25/03/01 04:00:07 WARN TaskSetManager: the message",
        Keeps.IF_ALARMING,
    ),
    Layout(
        "pig",
        (maybe("0+ +"), ISO_TIME, r" \[", thread(), r"\] ", LEVEL, " +", LOGGER, " +-", END),
        "2025-03-01 04:00:07,120 [main] WARN  org.apache.pig.Main - the message",
        Keeps.IF_ALARMING,
    ),
)
