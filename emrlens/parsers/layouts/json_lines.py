"""JSON Lines: which top-level keys hold a record's header. Like the other layouts, these match shapes."""

KEYS = {
    "time": ("@timestamp", "timestamp", "time", "ts", "datetime", "asctime", "date", "timeMillis", "@t"),
    "level": ("level", "levelname", "severity", "loglevel", "log_level", r"log\.level", "lvl", "@l"),
    "logger": ("logger", "loggerName", "logger_name", r"log\.logger"),
    "thread": ("thread", "threadName", "thread_name"),
    "host": ("host", "hostname"),
    "message": ("message", "msg", "@m"),
}
DEEPEST_SKIPPED_VALUE = 8  # levels of nesting that may come before a header key

STRING_BODY = r'(?:[^"\\\n]|\\.)*'
# Job history and Spark's events are long, and get their header from their typed fields.
OF_MAPREDUCE, OF_SPARK = r'^[ \t]*\{"type":"[A-Z_]+","event":\{', r'^\{"Event":"[A-Za-z0_.$]+"'
IS_HISTORY = f"{OF_MAPREDUCE}|{OF_SPARK}"
IS_OBJECT = r'^[ \t]*\{[ \t]*"[^\n]*\}[ \t]*(?:\n|$)'


def before_value(*fields: str) -> str:
    """Matches from the start of an object to the value of its first top-level key for one of the fields."""
    flat = rf'[^"{{}}\[\]\n]|"{STRING_BODY}"'
    skipped = flat
    for _ in range(DEEPEST_SKIPPED_VALUE):
        skipped = rf"{flat}|[{{\[](?:{skipped})*[}}\]]"
    return rf"^[ \t]*\{{(?:{skipped})*?{key(*fields)}[ \t]*:[ \t]*"


def key(*fields: str) -> str:
    return f'"(?i-u:{"|".join(name for field in fields for name in KEYS[field])})"'
