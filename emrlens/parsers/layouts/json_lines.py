"""JSON Lines: which top-level keys hold a record's header. Like the other layouts, these match shapes."""

KEYS = {
    "time": (
        "@timestamp",
        "timestamp",
        "time",
        "ts",
        "datetime",
        "asctime",
        "date",
        "timeMillis",
        "@t",
        "__REALTIME_TIMESTAMP",
    ),
    "level": ("level", "levelname", "severity", "loglevel", "log_level", r"log\.level", "lvl", "@l"),
    "logger": ("logger", "loggerName", "logger_name", r"log\.logger"),
    "thread": ("thread", "threadName", "thread_name", r"process\.thread\.name"),
    "host": ("host", "hostname", "_HOSTNAME"),
    "message": ("message", "msg", "@m", "@message"),
}
DEEPEST_SKIPPED_VALUE = 8  # levels of nesting that may come before a header key

STRING_BODY = r'(?:[^"\\\n]|\\.)*'
# Job history and Spark's events are long, and get their header from their typed fields.
OF_MAPREDUCE, OF_SPARK = r'^[ \t]*\{"type":"[A-Z_]+","event":\{', r'^\{"Event":"[A-Za-z0_.$]+"'
IS_HISTORY = f"{OF_MAPREDUCE}|{OF_SPARK}"
OBJECT_START = r"^[ \t]*\{"
IS_OBJECT = r'^[ \t]*\{[ \t]*"[^\n]*\}[ \t]*(?:\n|$)'


def before_value(*fields: str) -> str:
    """Matches from the start of an object to the value of its first top-level key for one of the fields."""
    return before_key(_names(*fields))


def before_key(names: str) -> str:
    """The same for any key that this regex matches, in any case."""
    flat = rf'[^"{{}}\[\]\n]|"{STRING_BODY}"'
    skipped = flat
    for _ in range(DEEPEST_SKIPPED_VALUE):
        skipped = rf"{flat}|[{{\[](?:{skipped})*[}}\]]"
    return rf"^[ \t]*\{{(?:{skipped})*?{_quoted(names)}[ \t]*:[ \t]*"


def key(*fields: str) -> str:
    return _quoted(_names(*fields))


def _names(*fields: str) -> str:
    return "|".join(name for field in fields for name in KEYS[field])


def _quoted(names: str) -> str:
    return f'"(?i-u:{names})"'


def _in_log(name: str) -> tuple[str, str]:
    """ECS can nest its keys, as in `{"log":{"level":"error"}}`."""
    return r'"log" ?: ?\{', before_key("log") + before_key(name).removeprefix("^")


# Where a field is if none of its KEYS is there: a regex for such an object, and one that matches up to the value.
FALLBACKS = {
    "time": ('"epochSecond"', rf'{before_key("instant")}\{{ ?"epochSecond" ?: ?'),  # log4j 2's JsonLayout
    "message": ('"event" ?: ?"', before_key("event")),  # Airflow 3 and structlog
    "level": _in_log("level"),
    "logger": _in_log("logger"),
}
NANOSECONDS = r'^, ?"nanoOfSecond" ?: ?0{1,9}'  # follows log4j 2's seconds
