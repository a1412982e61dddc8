"""What is written after a long pause starts a record of its own, so that it does not take an old record's time."""

import re
from collections.abc import Iterator

from emrlens.events import HOUR
from emrlens.index.mapper import END_OF_RECORD, Blocks

LONG_PAUSE = HOUR
_LONGEST_FRAME = 2000
_GOES_ON_WITH_A_TRACE = re.compile(rb'[ \t]+(?:at |File "|\.\.\. \d)|Caused by')
_ENDS_AT_A_PYTHON_FRAME = re.compile(rb'File "[^\n"]*", line \d[^\n]*\n(?:[ \t][^\n]*\n){0,2}\Z')


def with_record_ended(blocks: Iterator[bytes], length: int) -> Blocks:
    """Ends a record after the first `length` bytes, unless they stop within a line or a trace."""
    old, new = b"", b""
    for block in blocks:
        old, new = old + block[: length - len(old)], block[length - len(old) :]
        if new:
            break
    if old.endswith(b"\n") and not (_GOES_ON_WITH_A_TRACE.match(new) or _is_unfinished(old)):
        yield from (old, END_OF_RECORD, new)
    else:
        yield old + new
    yield from blocks


def _is_unfinished(text: bytes) -> bool:
    """A private key must stay in one record to be masked as a whole."""
    is_within_a_key = text.rfind(b"-BEGIN ") > text.rfind(b"-END ")
    return is_within_a_key or bool(_ENDS_AT_A_PYTHON_FRAME.search(text[-_LONGEST_FRAME:]))
