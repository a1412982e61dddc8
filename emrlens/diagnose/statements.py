"""The one row of a trace that says why, and whether it is a cause or only points to one."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from typing import NamedTuple

from emrlens.diagnose import frames
from emrlens.diagnose.catalogue import Catalogue, Match, facts_in
from emrlens.diagnose.evidence import Line
from emrlens.diagnose.findings import LONGEST_ROW, Finding, Role

_EXAMINED_CHARACTERS, _EXAMINED_ROWS = 6000, 300


_LOSS = re.compile(
    r"ExecutorLostFailure|FetchFailed|Lost executor|Removing executor|Container (?:from a bad node|marked as failed)"
    r"|Max number of executor failures|Missing an output location|Too many fetch.failures|MAX_FAILED_UNIQUE_FETCHES"
    r"|Container killed on request|Master removed our application|exitCode: -?(?:137|143"
    r"|100)\b|Container failed, exitCode"
)
_WRAPPER = re.compile(
    r"Step failed|Command exiting with ret|ended with (?:exit code|ret val)|finished with failed status"
    r"|User application exited with|An error occurred while calling|aborting job"
    r"|Job failed as tasks failed|[Jj]ob [Ff]ailed[!:]"
    r"|Streaming (?:Command|Job) Failed|Job not [Ss]uccessful"
    r"|Exception from container-launch|non-zero exit (?:code|status)"
    r"|subprocess (?:failed|exited) with code|Broken pipe|Stream closed|Reducer task failed to copy|failed with state"
    r"|The MapReduce job failed|Error running job|return code -?[0-9]+ from [\w.]+\.?\s*(?:\(state=\S*)?$"
    r"|nonzero status of|DAG did not succeed"
    r"|SparkContext (?:was|has been) shut ?down|stopped SparkContext|Answer from Java side is empty|Py4JNetworkError"
    r"|Application \S+ (?:is killed|failed [0-9]+ times)"
    r"|Yarn application has already ended|Application has already ended"
    r"|Job aborted\.?\s*$|Task failed while writing rows"
    r"|Exception thrown in awaitResult:?\s*$|Task failed task_|TaskKilled"
    r"|Python worker exited unexpectedly|Error while running task \( failure \) :?\s*$"
    r"|Unable to (?:open iterator|store alias)"
    r"|Final app status: \w+, exitCode: [0-9]+\s*$|killed by the ApplicationMaster|ExitCodeException|Driver stacktrace"
    r"|\[Error 2000[0-3]\]|Failed to run command|Unable to complete transaction|Vertex did not succeed|SystemExit"
    r"|Step [0-9]+ of [0-9]+ failed|[Jj]obs?(?:\(s\)| \S+)? (?:has |have )?failed!|Failed to produce result"
    r"|Failing the application|CliDriver exited with|Error (?:encountered|during job)"
    r"|DAG failed due to|Vertex killed|Status: Failed|Failed to execute tez graph|Execution failed with exit status"
    r"|[Cc]ommand failed|Java gateway process exited"
)
COMPLAINT = re.compile(
    r"(?i)\b(?:error|fatal|fail(?:ed|ure)|denied|not found|no such|cannot|can't|could not|does not exist"
    r"|unable to|invalid|killed)\b|^E: "
)
_QUOTES_A_LOG = re.compile(r"Last [0-9]+ bytes of |Shell (?:error )?output: |Diagnostics: |due to AM Container")
_YARNS_OWN = re.compile(
    r"Last [0-9]+ bytes of |Container id: |Exit code: |Stack trace: |For more detailed output|main : |^[\s.]*$"
    r"|log4j:|SLF4J|Picked up |VM warning|\b(?:INFO|WARN|WARNING|DEBUG)\b|^\s|Shell (?:error )?output: *$|^\[\S* \S*\]$"
)
_CLASS = re.compile(
    r"(?<![\w.$])((?:[A-Za-z_$][\w$]*\.)*(?:[A-Z][\w$]*)?(?:Exception|Error"
    r"|Throwable)(?:\$\w+)?)(?:[:(]|\s*$| \[| line )"
)
_CHAINED = re.compile(r"\s*(?:During handling of the above exception|The above exception was the direct cause)")
_FROM_THE_JVM = re.compile(r"\s*(?:py4j\.|pyspark\.(?:sql\.utils|errors\.exceptions\.(?:captured|connect))\.)")
_QUOTED_DATA = re.compile(
    r'(?:while processing (?:row|writable|vector batch)|For input string:|with base 10:|to float:| \{").*'
)
_SAYS_NOTHING = re.compile(
    "InvocationTarget|UndeclaredThrowable|Interrupted|ClosedChannel|EOFException|PythonException"
)
_JVM_GONE = "Py4JNetworkError"
_HIVE_VERDICT = re.compile(r"FAILED: (?!Execution Error)")


class _Row(NamedTuple):
    below: int
    text: str
    exception: str | None
    has_message: bool
    frame: str | None
    is_own: bool


def statement(line: Line, catalogue: Catalogue) -> Finding:
    texts = line.text.split("\n")
    rows = list(_rows(texts))[:_EXAMINED_ROWS]
    if not rows or (len(rows) == 1 and rows[0].text.startswith("Traceback (most")):  # torn from its exception
        return Finding(line, 0, _clipped(texts[0], 0), Role.WRAPPER)
    said = [_QUOTED_DATA.sub("", row.text[:_EXAMINED_CHARACTERS]) for row in rows]
    matches = [(row, it) for row, it in zip(rows, catalogue.match(said), strict=True) if it]
    matches = [(row, it) for row, it in matches if not (it.cause.unless_own and any(other.is_own for other in rows))]
    row, match, role = _choose(rows, said, matches)
    if row.exception and row.text.rstrip().endswith(f"{row.exception}:") and row is not rows[-1]:
        below = rows[rows.index(row) + 1]  # its message starts on the next row
        row = row if below.exception else row._replace(below=below.below, text=below.text)
    frame = row.frame or next((other.frame for other in reversed(rows) if other.frame), None)
    facts = facts_in(match.cause, [row.text[:_EXAMINED_CHARACTERS], *said]) if match else {}
    start = match.start_in(row.text[:_EXAMINED_CHARACTERS]) if match else None
    text = _clipped(row.text, row.text.rfind(row.exception or "", 0, _EXAMINED_CHARACTERS) if start is None else start)
    return Finding(
        line, row.below, text, role, match and match.cause, facts, row.exception, frame, row.is_own and not match
    )


def _choose(rows: list[_Row], said: list[str], matches: list[tuple[_Row, Match]]) -> tuple[_Row, Match | None, Role]:
    if specific := [(row, it) for row, it in matches if not it.cause.generic]:
        deepest = max(reversed(specific), key=lambda pair: pair[1].cause.is_users)[1].cause
        alike = [(row, it) for row, it in reversed(specific) if it.cause is deepest]
        alike = [pair for pair in alike if _HIVE_VERDICT.search(pair[0].text)] or alike
        return *min(alike, key=lambda pair: deepest.signatures.index(pair[1].signature)), Role.CAUSE
    losses = [row for row, text in zip(rows, said, strict=True) if _LOSS.search(text)]
    if losses:
        row, match = next(((row, it) for row, it in matches if it.cause.unsure), (losses[0], None))
        return row, match, Role.LOSS
    wrappers = [row for row, text in zip(rows, said, strict=True) if _WRAPPER.search(text)]
    telling = [row for row in rows if row.exception and (row.has_message or row.is_own) and row not in wrappers]
    if _HIVE_VERDICT.search(rows[0].text):
        telling = rows[:1]
    if lost_jvm := [row for row in rows if row.exception == _JVM_GONE]:
        return lost_jvm[0], None, Role.WRAPPER
    if matches and not (telling and telling[-1].below > matches[-1][0].below and telling[-1].is_own):
        row, match = matches[-1]
        return row, match, Role.WRAPPER if row in wrappers and row not in telling else Role.CAUSE
    if telling:
        return telling[-1], None, Role.CAUSE
    quoted = list(dropwhile(lambda row: not _QUOTES_A_LOG.search(row.text), rows))
    quoted = [row for row in quoted if row not in wrappers and not _YARNS_OWN.search(row.text)]
    if quoted := [row for row in quoted if COMPLAINT.search(row.text)] or quoted:
        return quoted[-1], None, Role.CAUSE
    bare = [row for row in rows if row.exception and row not in wrappers]
    if wrappers and not (bare and bare[-1].below > wrappers[-1].below and not _SAYS_NOTHING.search(bare[-1].text)):
        return wrappers[-1], None, Role.WRAPPER
    return bare[-1] if bare else next((row for row in rows if COMPLAINT.search(row.text)), rows[0]), None, Role.CAUSE


def _rows(texts: Sequence[str]) -> Iterator[_Row]:
    """Those that are neither frames nor source code, nor thrown in the aftermath."""
    traceback: list[str] = []
    is_suppressed = False
    for below, text in enumerate(texts):
        is_indented = text[:1].isspace() or text.startswith(("^", "~"))
        is_suppressed = is_indented and (is_suppressed or text.lstrip().startswith("Suppressed: "))
        if _CHAINED.match(text):
            return
        if frames.PYTHON_FRAME.match(text) or (traceback and (is_indented or not text)):
            traceback.append(text)
        elif traceback:
            yield _python_row(below, text, traceback)
            traceback = []
        elif text.strip() and not is_suppressed and not frames.JAVA_FRAME.match(text) and "... " not in text[:6]:
            yield _java_row(below, text, texts)


def _python_row(below: int, text: str, traceback: list[str]) -> _Row:
    frame = frames.own_python_frame(traceback)
    if text.startswith(("ConnectionRefusedError", "ConnectionResetError")) and any("py4j" in row for row in traceback):
        return _Row(below, text, _JVM_GONE, False, frame, False)
    name, _, message = text.partition(":")
    return _Row(
        below, text, name.strip()[:200], bool(message.strip()), frame, bool(frame) and not _FROM_THE_JVM.match(text)
    )


def _java_row(below: int, text: str, texts: Sequence[str]) -> _Row:
    shown = _QUOTED_DATA.sub("x", text[:_EXAMINED_CHARACTERS])
    classes = [found for found in _CLASS.finditer(shown) if found[1] not in ("Error", "Exception")]
    if not classes and not (classes := list(re.finditer(r"^Caused by: ([\w.$]+):?", shown))):
        return _Row(below, text, None, False, None, False)
    following = range(below + 1, min(below + 30, len(texts)))
    past_message = (at for at in following if frames.JAVA_FRAME.match(texts[at]) or _CLASS.search(texts[at][:300]))
    first = next(past_message, below + 1)
    end = next((at for at in range(first, len(texts)) if not frames.JAVA_FRAME.match(texts[at])), len(texts))
    frame, is_own = frames.own_java_frame(texts[first:end])
    has_message = shown[classes[-1].end() :].strip() not in ("", "null", ")", "Traceback (most recent call last):")
    return _Row(below, text, classes[-1][1], has_message, frame, is_own)


def _clipped(row: str, position: int) -> str:
    start = 0 if position < LONGEST_ROW // 2 or len(row) <= LONGEST_ROW else position - LONGEST_ROW // 4
    return row[start : start + LONGEST_ROW].strip(" \t\n")
