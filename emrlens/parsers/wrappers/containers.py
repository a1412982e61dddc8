"""What container runtimes write to disk, and what `kubectl logs`, `docker logs` and Compose print."""

from emrlens.parsers.layouts.parts import CLOCK, END, Field, time
from emrlens.parsers.wrappers.parts import HAS_TIME_AND_LEVEL, JSON_ESCAPES, Wrapper

_ZONE = "(?:Z|[+-]00:00)"
_CRI = (time(f"0000-00-00T{CLOCK}{_ZONE}"), " ", Field("stream", "stdout|stderr"), " [PF](?::[^ \n]*)?", END)
_DOCKER_KEY = r'"(?:stream|time)": ?"[^"]*"|"attrs": ?\{.*\}'
# Shippers use the same keys without the newline, so a line counts as split only if it has no keys but Docker's.
_WITHOUT_NEWLINE = rf'^\{{"log": ?"(?:(?:[^"\\]|\\.)*(?:[^"\\]|\\[^n]))?"(?:, ?(?:{_DOCKER_KEY})){{2,3}}\}}$'

DOCKER = Wrapper(
    "docker",
    r'{"log":"PAYLOAD\n","stream":"stderr","time":"2025-03-01T04:00:07.120000001Z"}',
    keys=("log",),
    requires=rf'^\{{"log": ?".*"(?:, ?(?:{_DOCKER_KEY})){{2,3}}\}}$',
    partial=_WITHOUT_NEWLINE,
    escapes=JSON_ESCAPES,
)
WRAPPERS = (
    DOCKER,
    Wrapper("cri", "2025-03-01T04:00:07.120000001Z stderr F PAYLOAD", _CRI, partial="^[^ ]+ [a-z]+ P"),
    Wrapper(
        "kubectl-timestamps",
        "2025-03-01T04:00:07.120000001Z PAYLOAD",
        (time(rf"0000-00-00T00:00:00\.0{{7,9}}{_ZONE}"), END),
        own_lines=HAS_TIME_AND_LEVEL,
    ),
    Wrapper(
        "kubectl-prefix",
        "[pod/orders-driver/spark] PAYLOAD",
        (r"\[pod/", Field("source", r"[a-z0.-]+/[a-z0-]+"), r"\]", END),
    ),
    Wrapper(
        "compose",
        "spark-worker-1  | PAYLOAD",
        (Field("source", "[a-z][a-z0_.-]*[-_]0{1,3}"), r" +\|", "(?:\x1b\\[0m)?", END),
        own_lines=r"\|.*\|",  # a row of a table
    ),
    Wrapper(
        "compose-named",
        "spark-master    | PAYLOAD",
        (Field("source", "[a-z][a-z0_.-]*"), r" +\|", "(?:\x1b\\[0m)?", END),
        is_certain=False,
    ),
)
