"""A finding as its user reads it: category, meaning, fix, and how sure it is."""

import re

from emrlens.diagnose.catalogue import filled
from emrlens.diagnose.model import Cause, Confidence
from emrlens.diagnose.statements import Finding, Role

_URL = re.compile(r"(?:s3[an]?|hdfs|file):/[^\s'\",;)\]]*[^\s'\",;:.)\]]")
_VARYING = re.compile(r"\S*[0-9/]\S*")


def explained(finding: Finding) -> Cause:
    path = _URL.search(finding.text) or _URL.search(finding.line.text)
    facts = ({"path": path[0]} if path else {}) | ({"frame": finding.frame} if finding.frame else {}) | finding.facts
    exception = (finding.exception or "").rpartition(".")[2]
    if known := finding.known:
        category, summary, fix = known.category, filled(known.meaning, facts), filled(known.fix, facts)
    elif finding.is_own:
        category, summary = "user-code", f"Your code raised {exception}."
        fix = f"Fix {finding.frame}" + (f". It was reading {facts['split']}" if "split" in facts else "")
    else:
        category, (summary, fix) = "unknown", _unexplained(finding, exception)
    name = known.name if known else exception or _VARYING.sub("*", finding.text)[:80]
    cited = finding.cited()
    return Cause(
        category,
        summary,
        fix,
        _confidence(finding),
        cited.text,
        cited.path,
        cited.line,
        name,
        finding.frame,
        missing=finding.missing,
    )


def _unexplained(finding: Finding, exception: str) -> tuple[str, str]:
    if finding.role == Role.LOSS:
        return "Containers died, and the logs here do not say why.", "Memory is the usual reason. Read the missing log."
    if finding.role == Role.WRAPPER:
        return (
            "The logs here say that it failed, but not why.",
            "Read the missing log. EMR can take ten minutes to upload it.",
        )
    if not finding.is_sure:
        return (
            "This is its last error, but nothing shows that it ended the run.",
            "Start from this line and those around it.",
        )
    where = f"Start from your call at {finding.frame}" if finding.frame else "Start from this line and its trace."
    return f"{exception or 'This error'} ended the run. It is not a known cause.", where


def _confidence(finding: Finding) -> Confidence:
    if finding.role == Role.WRAPPER or not (finding.is_sure or finding.known or finding.is_own):
        return "low"
    is_explained = finding.is_own or (finding.known and not finding.known.unsure)
    return "high" if finding.is_settled and is_explained and not finding.missing else "medium"
