"""Airflow's task logs and Livy's log, in which a few loggers pass on what a process printed."""

from emrlens.events import COLOUR_CODE
from emrlens.parsers.layouts.parts import CLOCK, COLOUR, END, GAP, ISO_TIME, LEVEL, Field, Part, level, maybe, time
from emrlens.parsers.layouts.services import AIRFLOW_PAGE_TIME
from emrlens.parsers.wrappers.parts import JSON_ESCAPES, Wrapper

_TIME = time(f"{ISO_TIME.regex}|{AIRFLOW_PAGE_TIME.regex}")
_NOT_AN_ERROR = level("INFO|WARNING")
_BY_CALL = ("source", "level")  # stdout and stderr differ in one of these
# What the same hooks and operators say themselves.
_OWN_MESSAGE = (
    "(?:Spark-Submit cmd: |Identified spark |Running command: |Command exited with |Tmp dir root location: |Output:"
    "|Temporary script location: |Exporting the following env vars|Sending SIGTERM |Batch with id |Submitting job "
    "|Generated batch-id|Fetching the logs for batch|Creating ssh_client|ssh_hook is not provided|Pod not yet started"
    "|Pod [^ ]+ (?:has phase|is still running|log read interrupted)|Event: [^ ]+ had an event|Event with job id "
    r"|No Host Key Verification|Remote Identification Change|Continuing to |::(?:end)?group::)"
)


def _prefix(modules: str, levels: Field = _NOT_AN_ERROR, *more: Part) -> tuple[Part, ...]:
    """Amazon's managed Airflow doubles the braces."""
    source = Field("source", rf"(?:{modules})\.py:0+")
    return (r"\[", _TIME, r"\] \{\{?", source, r"\}\}? ", levels, " -", *more, END)


def _text_wrapper(name: str, header: str, prefix: tuple[Part, ...]) -> Wrapper:
    return Wrapper(name, f"{header} PAYLOAD", prefix, own_lines=rf"\}} [A-Z]+ - {_OWN_MESSAGE}", writer=_BY_CALL)


def _coloured_wrapper(name: str, module: str, modules: str) -> Wrapper:
    """No layout reads a header with colours inside it, so Airflow's own lines have this wrapper too."""
    sample = (
        f"[\x1b[34m2025-03-01T04:00:07.120+0000\x1b[0m] {{\x1b[34m{module}.py:\x1b[0m93}} INFO\x1b[0m - PAYLOAD\x1b[0m"
    )
    source = Field("source", rf"(?:{modules})\.py:{COLOUR}0+")
    prefix = (
        rf"\[{COLOUR_CODE}",
        _TIME,
        rf"{COLOUR}\] \{{{COLOUR}",
        source,
        rf"\}} {COLOUR}",
        LEVEL,
        f"{COLOUR} -",
        END,
    )
    return Wrapper(name, sample, prefix, suffix="\x1b[0m", writer=_BY_CALL)


def _json_wrapper(name: str, logger: str, loggers: str) -> Wrapper:
    return Wrapper(
        name,
        f'{{"timestamp":"2025-03-01T04:00:07.120000Z","level":"info","event":"PAYLOAD","logger":"{logger}"}}',
        keys=("event",),
        requires=loggers,
        excludes='"error_detail" ?:',
        own_lines=f'"event" ?: ?"{_OWN_MESSAGE}',
        escapes=JSON_ESCAPES,
    )


_STAMP = "[2025-03-01T04:00:07.120+0000]"
_LOGGER = r'"logger" ?: ?"(?:airflow\.[^"]*)'

WRAPPERS = (
    _text_wrapper(
        "airflow-spark-submit", f"{_STAMP} {{spark_submit.py:571}} INFO -", _prefix("spark_submit(?:_hook)?")
    )._replace(strips_indents=True),
    _text_wrapper(
        "airflow-pod",
        f"{_STAMP} {{pod_manager.py:435}} INFO - [base]",
        _prefix("pod_manager", LEVEL, r" \[", Field("stream", "[a-z0-]+"), r"\]"),
    )._replace(writer=("stream",)),
    _text_wrapper(
        "airflow-1-subtask",
        "[2025-03-01 04:00:07,120] {base_task_runner.py:101} INFO - Job 36: Subtask orders",
        _prefix("base_task_runner", _NOT_AN_ERROR, " (?:Job 0+: Subtask [^ ]+|Subtask:)"),
    ),
    _text_wrapper(
        "airflow-process",
        "[2025-03-01, 04:00:07 UTC] {{subprocess.py:93}} INFO -",
        _prefix("subprocess|(?:bash|ssh|livy)(?:_operator|_hook)?|pod_manager|pod_launcher|logging_mixin"),
    ),
    _text_wrapper("airflow-other", f"{_STAMP} {{my_operator.py:12}} INFO -", _prefix("[A-Za-z0_]+"))._replace(
        is_certain=False, has_own_header=True
    ),
    _coloured_wrapper("airflow-coloured-spark-submit", "spark_submit", "spark_submit(?:_hook)?")._replace(
        strips_indents=True
    ),
    _coloured_wrapper("airflow-coloured", "subprocess", "[A-Za-z0_]+"),
    _json_wrapper(
        "airflow-3-spark-submit",
        "airflow.task.hooks.airflow.providers.apache.spark.hooks.spark_submit.SparkSubmitHook",
        f'{_LOGGER}SparkSubmitHook"',
    )._replace(strips_indents=True),
    Wrapper(
        "airflow-3-pod",
        '{"timestamp":"2025-03-01T04:00:07.120000Z","level":"info","event":"[base] PAYLOAD",'
        '"logger":"airflow.providers.cncf.kubernetes.utils.pod_manager.PodManager"}',
        keys=("event",),
        payload_prefix=r"\[[a-z0-]+\] ?",
        requires=f'{_LOGGER}PodManager"',
        escapes=JSON_ESCAPES,
    ),
    _json_wrapper(
        "airflow-3-process",
        "task.stdout",
        rf'"chan" ?: ?"std|"logger" ?: ?"(?:task\.)?std(?:out|err)"|{_LOGGER}(?:Subprocess|SSH|Livy)(?:Async)?Hook"',
    ),
    _json_wrapper("airflow-3-other", "task", '"level" ?: ?"(?:info|warning)"')._replace(
        is_certain=False, has_own_header=True
    ),
    Wrapper(
        "livy",
        "25/03/01 04:00:07 INFO LineBufferedStream: stdout: PAYLOAD",
        (
            *(time(f"00/00/00 {CLOCK}|{ISO_TIME.regex}"), GAP, LEVEL, GAP, r"(?:\[[^\]\n]*\]:? )?"),
            r"(?:[a-z.]+\.)?LineBufferedStream(?::0+)?(?: \([^)\n]*\))?(?::| -)",
            *(maybe(" ", Field("stream", "stdout|stderr"), ":"), END),
        ),
    ),
)
