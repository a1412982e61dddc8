"""Text for people to read. Nothing from a log reaches the terminal as a control code."""

import os
import shutil
import sys
from collections.abc import Iterable
from typing import TextIO

import typer

from emrlens.wording import harmless

LEVEL_COLOURS = {"FATAL": "red", "ERROR": "red", "WARN": "yellow"}
OUTCOME_COLOURS = {"failed": "red", "succeeded": "green", "killed": "yellow"}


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


def short_path(path: str) -> str:
    return path.removeprefix(os.getcwd() + os.sep).replace("\n", r"\n")


def tell_problems(problems: Iterable[tuple[str, str]]) -> None:
    """Names each input that could not be read."""
    for path, reason in problems:
        tell(f"{short_path(path)}: {reason}", "yellow")
