"""Whether a file is the beginning of a generation whose own bytes are gone, going by the stored text."""

import re
import sys
from collections.abc import Iterable, Iterator

from emrlens.events import BLANKS, BYTE_ORDER_MARK
from emrlens.parsers.secrets import MASK

_MASK = re.compile(rf'(?:\\*")?{re.escape(MASK)}(?:\\*")?')  # a JSON number gains quotes when it is masked
_END = (sys.maxsize, "")


def begins_stored(blocks: Iterable[bytes], events: Iterable[tuple[int, str]], *, has_gaps: bool = False) -> bool:
    """With `has_gaps`, a line that is no longer stored is taken to agree."""
    stored = (
        (first + below, line)
        for first, text in events
        for below, line in enumerate(text.split("\n"))
        if line.strip(BLANKS)
    )
    stored_number, stored_line = next(stored, _END)
    for number, line, is_cut in _lines(blocks):
        if number < stored_number and has_gaps:
            continue
        if number != stored_number or not _agree(line, stored_line, is_cut=is_cut):
            return False
        stored_number, stored_line = next(stored, _END)
    return True


def _lines(blocks: Iterable[bytes]) -> Iterator[tuple[int, str, bool]]:
    number = 0
    for block in blocks:
        *whole, cut = (line.removeprefix(BYTE_ORDER_MARK) for line in block.decode(errors="replace").split("\n"))
        for line in whole:
            number += 1
            if line.strip(BLANKS):
                yield number, line.removesuffix("\r"), False
        if (cut := cut.rstrip("\N{REPLACEMENT CHARACTER}")).strip(BLANKS):
            yield number + 1, cut.removesuffix("\r"), True


def _agree(line: str, stored: str, *, is_cut: bool) -> bool:
    """Each mask in the stored line stands for any text."""
    first, *rest = _MASK.split(stored)
    if is_cut:
        return first.startswith(line) or (bool(rest) and line.startswith(first))
    if not rest:
        return line == stored
    remaining = line.removeprefix(first)
    for part in rest[:-1]:
        _, found, remaining = remaining.partition(part) if part else ("", "found", remaining)
        if not found:
            return False
    return line.startswith(first) and remaining.endswith(rest[-1])
