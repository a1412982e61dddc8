"""Text for people to read. Nothing from a log reaches the terminal as a control code."""

import os
import re
import shutil
import sys
from datetime import datetime
from typing import TextIO

import typer

# Also the marks that reverse the direction of text.
_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
LEVEL_COLOURS = {"FATAL": "red", "ERROR": "red", "WARN": "yellow"}
OUTCOME_COLOURS = {"failed": "red", "succeeded": "green", "killed": "yellow"}


def clipped(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def harmless(text: str) -> str:
    return _CONTROLS.sub(lambda control: control[0].encode("unicode_escape").decode(), text)


class Pen:
    """Writes with styles where they will be seen, and plainly elsewhere."""

    def __init__(self, stream: TextIO, colour: bool | None = None) -> None:
        on_terminal = stream.isatty()
        self.colour = on_terminal and not os.environ.get("NO_COLOR") if colour is None else colour
        self.for_person = on_terminal or self.colour
        self.width = shutil.get_terminal_size().columns if on_terminal else None

    def __call__(
        self, text: str, colour: str | None = None, *, bold: bool = False, dim: bool = False, reverse: bool = False
    ) -> str:
        text = harmless(text)
        if not (self.colour and text and (colour or bold or dim or reverse)):
            return text
        return typer.style(text, colour, bold=bold or None, dim=dim or None, reverse=reverse or None)


def tell(message: str, colour: str | None = None) -> None:
    """Remarks go to stderr, after the results that they are about."""
    sys.stdout.flush()
    print(Pen(sys.stderr)(message, colour), file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def short_path(path: str) -> str:
    return path.removeprefix(os.getcwd() + os.sep).replace("\n", r"\n")


def time_span(first: datetime, last: datetime) -> str:
    start, end = (f"{time:%Y-%m-%d %H:%M:%S}" for time in (first, last))
    return f"{start} UTC" if start == end else f"{start} to {end.removeprefix(start[:11])} UTC"
