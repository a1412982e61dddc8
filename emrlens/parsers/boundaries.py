"""Which lines start a record, and from which line a log can be parsed again with the same result."""

from bisect import bisect_left
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emrlens.parsers.limits import MAX_LOOSE_LINES, MAX_MESSAGE_LINES, MAX_RECORD_BYTES, MAX_RECORD_LINES
from emrlens.parsers.line_kinds import Kind, Lines


class State(IntEnum):
    """Stored in positions: add to these, never renumber them."""

    LOOSE = 0  # in no record with a header or trace
    OPEN = 1  # in a record that keeps every plain line
    MESSAGE = 2  # plain lines are records of their own, unless frames turn up below them
    FRAMES = 3
    PYTHON = 4  # in a traceback, which its first unindented line ends


class _Step(NamedTuple):
    starts: bool
    state: int
    opens_message: bool = False
    claims_message: bool = False


def _step(state: State, kind: Kind) -> _Step:
    regardless = {
        Kind.HEADER: _Step(True, State.MESSAGE, opens_message=True),
        Kind.UNCAUGHT: _Step(True, State.MESSAGE, opens_message=True),
        Kind.OPEN_HEADER: _Step(True, State.OPEN),
        Kind.OTHER_WRITER: _Step(True, State.LOOSE),
        Kind.TRACEBACK: _Step(True, State.PYTHON),
        Kind.PYTHON_FRAME: _Step(state not in (State.PYTHON, State.OPEN), State.PYTHON),
        Kind.INDENTED: _Step(False, state),
    }
    if kind in regardless:
        return regardless[kind]
    if state == State.OPEN or (state, kind) == (State.PYTHON, Kind.WORDY_EXCEPTION):
        return _Step(False, State.OPEN)
    if kind == Kind.JAVA_FRAME:
        return _Step(False, State.FRAMES, claims_message=True)
    if kind == Kind.LINK:
        return _Step(False, State.MESSAGE, opens_message=True, claims_message=True)
    if state == State.PYTHON or kind != Kind.PLAIN:
        return _Step(state != State.PYTHON, State.MESSAGE, opens_message=True)
    return _Step(True, State.MESSAGE if state == State.MESSAGE else State.LOOSE)


_STEPS = [[_step(state, kind) for kind in Kind] for state in State]
_STARTS = np.array([[step.starts for step in row] for row in _STEPS])
_NO_MESSAGE = -1
# Kinds whose second line in a row can lead to another state or message than the first did.
_NEVER_REPEATS = (Kind.LINK, Kind.EXCEPTION, Kind.WORDY_EXCEPTION, Kind.UNCAUGHT)


class Boundaries(NamedTuple):
    starts: NDArray[np.intp]  # the lines that start records
    resume_lines: NDArray[np.intp]  # one for each piece
    resume_states: NDArray[np.intp]


def find_boundaries(
    lines: Lines, offsets: NDArray[np.int32], edges: NDArray[np.intp], states: list[int], complete: NDArray[np.intp]
) -> Boundaries:
    """Splits several pieces of logs at once.

    Line n starts at byte offsets[n]. Piece p begins in states[p] at line edges[p], and its lines before complete[p]
    have ended, so that more bytes cannot change them.
    """
    firsts = np.searchsorted(lines.places, edges)
    has_lines = firsts[:-1] < firsts[1:]
    if not has_lines.any():
        return Boundaries(lines.places, complete, np.array(states))
    run = _Run(lines, offsets, firsts[:-1][has_lines], np.array(states)[has_lines])
    starts = run.starts()

    last = np.searchsorted(lines.places, complete) - 1
    message = run.open_message_at(last)
    waiting = (message != _NO_MESSAGE) & run.within(lines.places[message], complete, MAX_MESSAGE_LINES)
    record = starts[np.searchsorted(starts, np.where(waiting, message, last), side="right") - 1]
    can_grow = waiting | run.within(lines.places[record], complete, MAX_RECORD_LINES)
    has_complete_line = last >= firsts[:-1]
    return Boundaries(
        lines.places[starts],
        np.where(has_complete_line & can_grow, lines.places[record], complete),
        np.where(has_complete_line, np.where(can_grow, run.before[record], run.after[last]), states),
    )


class _Run:
    """The state machine, run over non-blank lines. Python sees only those where the kind changes."""

    def __init__(
        self, lines: Lines, offsets: NDArray[np.int32], firsts: NDArray[np.intp], states: NDArray[np.intp]
    ) -> None:
        self._lines, self._offsets, self._firsts = lines, offsets, firsts
        kind = lines.kind
        changes = np.ones(len(kind), np.bool_)
        changes[1:] = (kind[1:] != kind[:-1]) | np.isin(kind[1:], _NEVER_REPEATS)
        changes[firsts] = True
        self._changes = np.flatnonzero(changes)
        fresh = np.full(len(self._changes), -1)
        fresh[np.searchsorted(self._changes, firsts)] = states
        repeats = np.diff(self._changes, append=len(kind))
        # Of several headers in a row, the message is the last one's.
        openers = np.where(kind[self._changes] == Kind.HEADER, self._changes + repeats - 1, self._changes)

        after, self._messages, self._claims = [], [], []
        state, message = 0, _NO_MESSAGE
        for line, opener, its_kind, fresh_state in zip(
            self._changes.tolist(), openers.tolist(), kind[self._changes].tolist(), fresh.tolist(), strict=True
        ):
            if fresh_state >= 0:
                state, message = fresh_state, _NO_MESSAGE
            _, state, opens, claims = _STEPS[state][its_kind]
            if claims and message != _NO_MESSAGE and line > message + 1:
                self._claims.append((message, line))
            if opens or state != State.MESSAGE:
                message = opener if opens else _NO_MESSAGE
            after.append(state)
            self._messages.append(message)
        self.after = np.repeat(np.array(after, np.uint8), repeats)
        self.before = np.roll(self.after, 1)
        self.before[firsts] = states

    def open_message_at(self, lines: NDArray[np.intp]) -> NDArray[np.intp]:
        """The line that began the message which is still unclaimed after each of these."""
        messages: NDArray[np.intp] = np.array(self._messages)[np.searchsorted(self._changes, lines, side="right") - 1]
        return np.minimum(messages, lines)

    def within(self, first: NDArray[np.intp], line: NDArray[np.intp], most_lines: int) -> NDArray[np.bool_]:
        return (line - first < most_lines) & (self._offsets[line] - self._offsets[first] < MAX_RECORD_BYTES)

    def starts(self) -> NDArray[np.intp]:
        index = self._lines.places
        starts = _STARTS[self.before, self._lines.kind] & ~self._lines.announced
        claims = np.array(self._claims, np.intp).reshape(-1, 2)
        for message, frame in claims[self.within(index[claims[:, 0]], index[claims[:, 1]], MAX_MESSAGE_LINES)].tolist():
            starts[message + 1 : frame] = False
        starts[self._firsts] = True
        self._cut_long_records(starts)
        return np.flatnonzero(starts)

    def _cut_long_records(self, starts: NDArray[np.bool_]) -> None:
        index = self._lines.places
        firsts = np.flatnonzero(starts)
        lasts = np.append(firsts[1:], len(index)) - 1
        long = ~self.within(index[firsts], index[lasts], MAX_LOOSE_LINES)
        if not long.any():
            return
        # For one number at a time, bisect on a memoryview is several times faster than numpy.
        lines, offsets = index.data, self._offsets[index].data
        loose = np.append(np.flatnonzero((self.after == State.LOOSE) & ~self._lines.announced), len(index)).data
        for start, last in zip(firsts[long].tolist(), lasts[long].tolist(), strict=True):
            while start <= last:
                starts[start] = True
                start = min(
                    loose[bisect_left(loose, bisect_left(lines, lines[start] + MAX_LOOSE_LINES))],
                    bisect_left(lines, lines[start] + MAX_RECORD_LINES),
                    bisect_left(offsets, offsets[start] + MAX_RECORD_BYTES),
                )
