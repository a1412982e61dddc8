"""The text that `yarn logs` prints, in Hadoop 2 and 3: each log between a header and a trailer.

A log can hold lines that look like either, so its stated length decides. Where that does not lead to the trailer, as
in text that was pasted or shortened, the first trailer or header does.
"""

import re
from collections.abc import Iterator
from typing import IO

from emrlens.events import CONTAINER_ID
from emrlens.sources.bundles.parts import Opened, container_log, spooled
from emrlens.sources.codecs import as_utf8
from emrlens.sources.cursor import READ_BYTES, blocks_of
from emrlens.sources.files import LogFile
from emrlens.sources.held import HeldFile

_PREAMBLE_BYTES = 1 << 14  # of the client's own lines, before the first header
_LONGEST_MARKER = 1 << 12
_BREAK = rb"[ \t\r]*\n\s{0,8}"
_CONTAINER = (
    rb"Container: (?P<container>%b)(?: on (?P<node>\S{1,300}))?" % CONTAINER_ID.encode()
    + _BREAK
    + rb"(?:LogAggregationType: ?\w+%b)?=+[ \t\r]*\n" % _BREAK
)
_SECTION = (
    rb"LogType: ?(?P<name>[^\n]{1,300}?)%b(?:Log(?: Upload |LastModified)Time:[^\n]{0,99}%b)?" % (_BREAK, _BREAK)
    + rb"LogLength: ?(?P<length>[0-9]{1,18})%bLog ?Contents:[ \t\r]*(?:\n|\Z)" % _BREAK
)
_FIRST_HEADER = re.compile(rb"(?m)^" + _CONTAINER)
_HEADER = re.compile(rb"(?:%b)|(?:%b)" % (_CONTAINER, _SECTION))
_NEXT_HEADER = rb"\n{1,4}(?=Container: container_|LogType:)|\n{1,3}\Z"
_IN_CONTAINER_FOLDER = re.compile(rf"/{CONTAINER_ID}/(?:std(?:err|out)|syslog)[^/]*$")


def recognises(path: str, start: bytes) -> bool:
    return not _IN_CONTAINER_FOLDER.search(path) and bool(_first_header(start))


def _first_header(start: bytes) -> bytes:
    text = b"".join(as_utf8(iter([start[:_PREAMBLE_BYTES]])))
    found = b"Container: container_" in text and _FIRST_HEADER.search(text)
    return found[0] if found else b""


def unpack(bundle: Opened) -> Iterator[HeldFile]:
    blocks = as_utf8(bundle.blocks)
    if b"\r\n" in _first_header(bundle.start):  # the stated lengths are of the text before it was saved so
        blocks = _without_crlf(blocks)
    with spooled(blocks) as file, spooled([]) as other_lines:
        yield from _Dump(bundle.file, file, other_lines).logs()


def _without_crlf(blocks: Iterator[bytes]) -> Iterator[bytes]:
    held = b""
    for block in blocks:
        text = held + block
        held = b"\r" * text.endswith(b"\r")
        yield text.removesuffix(held).replace(b"\r\n", b"\n")
    yield held


class _Dump:
    def __init__(self, bundle: LogFile, file: IO[bytes], other_lines: IO[bytes]) -> None:
        self._bundle, self._file, self._other_lines = bundle, file, other_lines
        self._size = file.seek(0, 2)
        self._at = self._lines = self._other_line_count = 0

    def logs(self) -> Iterator[HeldFile]:
        container, node = "", ""
        while True:
            start, header = self._find(_HEADER)
            self._keep_other_lines(start)
            if header is None:
                break
            if not (container or header["container"]):
                self._keep_other_lines(start + len(header[0]))
                continue
            self._pass(start + len(header[0]))
            if header["container"]:
                container, node = header["container"].decode(), (header["node"] or b"").decode(errors="replace")
            else:
                is_hadoop_3 = b"LogContents" in header[0]
                end, after = self._end_of_log(header["name"], int(header["length"]), is_hadoop_3=is_hadoop_3)
                log = container_log(self._bundle, container, header["name"].decode(errors="replace"), node)
                log.lines_before = self._lines
                yield log.filled(self._through(end))
                self._pass(after)
        if self._other_lines.tell():
            self._other_lines.seek(0)
            own = HeldFile(self._bundle.path, self._bundle.place(), self._bundle.modified, is_one_log=True)
            yield own.filled(blocks_of(self._other_lines))

    def _end_of_log(self, name: bytes, length: int, *, is_hadoop_3: bool) -> tuple[int, int]:
        """Where the log ends, and where its trailer does. Hadoop 3 puts a line break of its own between them."""
        trailer = rb"End of LogType: ?%b(?:\.[^\n]{0,300})?[ \t\r]*(?:\n\s{0,8}\*+[ \t\r]*)?(?:\n|\Z)" % re.escape(name)
        if (end := self._at + length) <= self._size:
            self._file.seek(end)
            following = self._file.read(_LONGEST_MARKER)
            if stated := re.match(rb"\n?%b|%b" % (trailer, _NEXT_HEADER), following):
                return end, end + stated.end()
        marker = rb"%b%b|(?<=\n)(?=%b|%b)" % (rb"\n?" * is_hadoop_3, trailer, _CONTAINER, _SECTION)
        end, found = self._find(re.compile(marker))
        return end, end + len(found[0] if found else b"")

    def _find(self, marker: re.Pattern[bytes]) -> tuple[int, re.Match[bytes] | None]:
        """The next match, or else the end."""
        start, step = self._at, _LONGEST_MARKER
        while start < self._size:
            self._file.seek(start := max(start - 1, self._at))
            window = self._file.read(step + _LONGEST_MARKER)
            if (found := marker.search(window)) and (found.start() <= step or start + len(window) == self._size):
                return start + found.start(), found
            start, step = start + step, READ_BYTES
        return self._size, None

    def _through(self, end: int) -> Iterator[bytes]:
        self._file.seek(self._at)
        while block := self._file.read(min(READ_BYTES, end - self._at)):
            self._at += len(block)
            self._lines += block.count(b"\n")
            yield block

    def _pass(self, end: int) -> None:
        for _ in self._through(end):
            pass

    def _keep_other_lines(self, end: int) -> None:
        """What belongs to no log is the file's own, with blank lines to keep its line numbers."""
        lines = self._lines
        for block in self._through(end):
            if block.strip():
                for missing in range(lines - self._other_line_count, 0, -READ_BYTES):
                    self._other_lines.write(b"\n" * min(missing, READ_BYTES))
                self._other_lines.write(block)
                self._other_line_count = self._lines
            lines = self._lines
