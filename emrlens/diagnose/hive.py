"""Hive's sessions in hive.log, and which of them is a step's."""

import re
from collections.abc import Sequence

from emrlens.diagnose import signals
from emrlens.diagnose.evidence import Line, last

_THREAD = re.compile(rf"[^\n\[]*\[({signals.UUID}) ")
_SLACK = 2_000_000  # microseconds
_LONGEST_SQL = 4000


def sessions_in(lines: Sequence[Line]) -> dict[str, list[Line]]:
    """Before Hive 2.1 no line names its session, and all are in one."""
    sessions: dict[str, list[Line]] = {}
    for line in lines:
        sessions.setdefault(named[1] if (named := _THREAD.match(line.text)) else "", []).append(line)
    return {name: session for name, session in sessions.items() if name or len(sessions) == 1}


def session_of(
    log: Sequence[Line], client: Sequence[Line], script: str | None, start: int | None, finish: int | None
) -> tuple[list[Line], bool]:
    """A step's own lines of hive.log, and whether they are surely its own. Time decides only where no id does."""
    sessions = sessions_in(log)
    if (named := last(client, signals.HIVE_SESSION)) and named[1][1] in sessions:
        return sessions[named[1][1]], True
    if query := last(client, signals.HIVE_QUERY_ID):
        for name, session in sessions.items():
            if name and any(query[1][1] in line.text for line in session):
                return session, True
    if start is None or (named and "" not in sessions):
        return [], False
    end = finish + _SLACK if finish else float("inf")
    if "" in sessions:
        return [line for line in sessions[""] if start - _SLACK <= line.time <= end], True
    during = [session for session in sessions.values() if start - _SLACK <= session[0].time <= end]
    opened = [session for session in during if any(f"'{script}'" in line.text for line in session)]
    within = [session for session in opened or during if session[-1].time <= end] or opened or during
    nearest = min(within, key=lambda session: abs(session[-1].time - (finish or start)), default=[])
    return nearest, len(within) == 1


def last_sql(session: Sequence[Line]) -> str | None:
    query = last(session, signals.HIVE_QUERY)
    return query and query[0].text[query[1].end() :][:_LONGEST_SQL].strip()
