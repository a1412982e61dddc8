"""Alarming lines that are known to be harmless. noise.toml lists them."""

import tomllib
from importlib.resources import files
from typing import NamedTuple

import polars as pl

from emrlens.shapes import ShapedTexts


class Noise(NamedTuple):
    line: str
    why: str
    sample: str
    unless: str | None = None


KNOWN_NOISE = tuple(
    Noise(**entry) for entry in tomllib.loads((files(__package__) / "noise.toml").read_text("utf-8"))["noise"]
)


def _in_first_line(*known: Noise) -> str:
    """java.util.logging puts its time on a line of its own, above that."""
    return rf"^(?:[^\n]{{19,24}}[AP]M [^\n]*\n)?[^\n]*?(?:{'|'.join(noise.line for noise in known)})"


def noisy_rows(texts: ShapedTexts) -> pl.Series:
    if (found := texts.candidates(_in_first_line(*KNOWN_NOISE))).is_empty():
        return found["row"]
    has = pl.col("text").str.contains
    always = has(_in_first_line(*(noise for noise in KNOWN_NOISE if not noise.unless)))
    sometimes = [has(_in_first_line(noise)) & ~has(noise.unless) for noise in KNOWN_NOISE if noise.unless]
    return found.filter(pl.any_horizontal(always, *sometimes))["row"]
