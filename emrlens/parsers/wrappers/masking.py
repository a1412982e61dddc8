"""Secrets are found in a record's inner text, and masked in the lines of the file that they came from.

Only there is a secret whole: in the file it may be escaped, or split over several lines.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import polars as pl

from emrlens.parsers.secrets import MASK, find_secrets, mask_secrets
from emrlens.parsers.secrets.finding import secrets_of, with_masks
from emrlens.parsers.wrappers.inner import Inner, inner_of
from emrlens.parsers.wrappers.known import WRAPPERS
from emrlens.parsers.wrappers.layers import Layer
from emrlens.shapes import ShapedTexts

Span = tuple[int, int]

_BARE_MASK = rf'"\s*:\s*{re.escape(MASK)}'


class _Place(NamedTuple):
    row: int
    start: int
    end: int


def mask_wrapped(records: ShapedTexts, contexts: pl.Series, is_cut: pl.Series) -> tuple[ShapedTexts, Inner] | None:
    """The masked records, and what is inside them. None if no record is wrapped."""
    if not (inner := inner_of(records, contexts)):
        return None
    masked = mask_secrets(inner.texts, pl.repeat(False, len(is_cut), eager=True))
    is_suspect = _differ(inner.texts, masked) | _has_secret_in_envelope(inner)
    is_suspect.scatter(pl.Series([group for group, _ in _cut_secrets(inner, is_cut)], dtype=pl.UInt32), True)
    rows = is_suspect.arg_true()
    suspects = inner_of(records.taken(rows).compacted(), contexts.gather(rows)) if len(rows) else None
    if not suspects:
        return records, inner
    secrets = [find_secrets(text) for text in suspects.texts.restore(slice(None))]
    for group, span in _cut_secrets(suspects, is_cut.gather(rows)):
        secrets[group].append(span)
    hidden = ShapedTexts.of(_with_masks_quoted(pl.Series(list(_masked_records(suspects, secrets)), dtype=pl.String)))
    # The inner text is taken from the masked lines, so that parsing them again gives the same event.
    again = inner_of(hidden, contexts.gather(rows))
    inner = inner._replace(texts=inner.texts.with_rows(rows, again.texts if again else hidden).compacted())
    return records.with_rows(rows, hidden).compacted(), inner


def _with_masks_quoted(texts: pl.Series) -> pl.Series:
    """Puts quotes around a mask that has taken the place of a JSON number.

    Nothing else is masked again, since a wrapper's stamps and columns could be taken for parts of a secret.
    """

    def quoted(text: str) -> str:
        return with_masks(text, [found for found in secrets_of(text) if text[found.start : found.end] == MASK])

    rows = texts.str.contains(_BARE_MASK).arg_true()
    return texts.scatter(rows, pl.Series(map(quoted, texts.gather(rows)), dtype=pl.String)) if len(rows) else texts


def _differ(texts: ShapedTexts, masked: ShapedTexts) -> pl.Series:
    if masked is texts:
        return pl.repeat(False, len(texts.digits), eager=True)
    return texts.shapes.hash().gather(texts.shape_numbers) != masked.shapes.hash().gather(masked.shape_numbers)


def _has_secret_in_envelope(inner: Inner) -> pl.Series:
    """For each record. A shipper's own keys can hold secrets too, such as a container's environment."""
    found = pl.repeat(False, len(inner.texts.digits), eager=True)
    groups = inner.lines.sort("row")["group"]
    for layer in reversed(inner.layers):
        groups, envelopes = groups.gather(layer.rows["part_of"]), layer.envelopes
        masked = mask_secrets(envelopes, pl.repeat(False, len(groups), eager=True))
        found.scatter(groups.filter(_differ(envelopes, masked)), True)
    return found


def _cut_secrets(inner: Inner, is_cut: pl.Series) -> Iterator[tuple[int, Span]]:
    """The record and the place of each secret's start at the end of a line whose rest has not been written yet.

    `find_secrets` knows only whole ones, so these are told by where `mask_secrets` departs from it.
    """
    if not (is_cut.any() or inner.lines["is_open"].any()):
        return
    is_last = pl.col("last") == pl.col("last").max().over("group")
    lines = inner.lines.with_columns(end=(pl.col("size") + 1).cum_sum().over("group") - 1)
    lines = lines.filter(pl.col("is_open") | (is_last & pl.lit(is_cut).gather(pl.col("group"))))
    texts = inner.line_texts.taken(lines["row"]).compacted()
    masked = mask_secrets(texts, pl.repeat(True, lines.height, eager=True))
    rows = _differ(texts, masked).arg_true()
    for (group, end), text, as_cut in zip(
        lines[rows].select("group", "end").iter_rows(), texts.restore(rows), masked.restore(rows), strict=True
    ):
        as_whole = _masked(text, find_secrets(text))
        pairs = enumerate(zip(as_whole, as_cut, strict=False))
        alike = next((place for place, (one, other) in pairs if one != other), len(as_cut))
        if (length := min(len(text), len(as_whole) - alike)) > 0:
            yield group, (end - length, end)


def _masked(text: str, spans: Sequence[Span]) -> str:
    kept, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            kept += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*kept, text[done:]])


def _masked_records(inner: Inner, secrets: Sequence[list[Span]]) -> Iterator[str]:
    sources = [_Sources(layer) for layer in reversed(inner.layers)]
    lines = sources[-1].texts

    def in_file(place: _Place) -> list[_Place]:
        places = [place]
        for source in sources:
            places = [found for each in places for found in source.of(each)]
        return places

    records: dict[int, list[tuple[int, ...]]] = defaultdict(list)
    for group, *line in inner.lines.select("group", "row", "size", "indent", "line", "last").iter_rows():
        records[group].append(tuple(line))
    for group, own in records.items():
        starts = [0, *accumulate(size + 1 for _, size, *_ in own)]
        spans: dict[int, list[Span]] = defaultdict(list)
        for start, end in secrets[group]:
            for number in range(bisect_right(starts, start) - 1, min(len(own), bisect_left(starts, end))):
                row, _, indent, *_ = own[number]
                for place in in_file(_Place(row, start - starts[number] - indent, end - starts[number] - indent)):
                    spans[place.row].append((place.start, place.end))
        payloads = {place.row: place for row, size, *_ in own for place in in_file(_Place(row, 0, size))}
        yield "\n".join(
            _masked(lines[line], spans[line] + _secrets_around(lines[line], payloads.get(line, _Place(line, 0, 0))))
            for line in range(min(line for *_, line, _ in own), max(last for *_, last in own) + 1)
        )


def _secrets_around(line: str, payload: _Place) -> list[Span]:
    length = payload.end - payload.start
    return [
        (start + length * (start >= payload.start), end + length * (end > payload.start))
        for start, end in find_secrets(line[: payload.start] + line[payload.end :])
    ]


class _Sources:
    """Where the characters of the lines inside a layer are written in that layer's own lines."""

    def __init__(self, layer: Layer) -> None:
        self.texts: list[str] = layer.texts.restore(slice(None)).to_list()
        self._rows = layer.rows.select("wrapper", "start", "length", "size").rows()
        self._parts: dict[int, list[int]] = defaultdict(list)
        for row, whole in enumerate(layer.rows["part_of"]):
            self._parts[whole].append(row)
        self._escapes: dict[int, tuple[list[int], list[int]]] = {}

    def of(self, place: _Place) -> Iterator[_Place]:
        before = 0
        for row in self._parts[place.row]:
            size = self._rows[row][-1]
            start, end = max(place.start - before, 0), min(place.end - before, size)
            if start < end:
                yield _Place(row, self._written_at(row, start), self._written_at(row, end))
            before += size

    def _written_at(self, row: int, offset: int) -> int:
        wrapper, start, length, _ = self._rows[row]
        if wrapper is None or not (escapes := WRAPPERS[wrapper].escapes):
            return offset + int(start or 0)
        if row not in self._escapes:
            places, extras = [], [0]  # of each escape in the payload, and how much longer those before it are written
            for escape in re.finditer(escapes.one, self.texts[row][start : start + length]):
                places.append(escape.start() - extras[-1])
                extras.append(extras[-1] + len(escape[0]) - 1)
            self._escapes[row] = places, extras
        places, extras = self._escapes[row]
        return int(start) + offset + extras[bisect_left(places, offset)]
