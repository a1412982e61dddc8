"""The lines of access logs that the job `bandwidth` cannot bill."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import polars as pl

from emrlens.events import LEVEL_WORDS, LEVELS
from emrlens.parsers import headers
from emrlens.parsers.access import unparsed
from emrlens.parsers.access.unparsed import Unbilled
from emrlens.query.predicates import expression_of
from emrlens.shapes import ShapedTexts
from emrlens.store.protocol import Generation

_RESTORED_AT_ONCE = 100_000


class UnbilledLines:
    """Keeps counts for each log, since a long one comes in several parts."""

    def __init__(self) -> None:
        self._counts: dict[int, Counter[str]] = defaultdict(Counter)
        self._first_lines: dict[tuple[int, str], int] = {}

    def add(
        self, texts: ShapedTexts, spans: pl.DataFrame, rows: pl.DataFrame, logs: Sequence[Generation]
    ) -> Iterator[tuple[int, str]]:
        """Yields each of these logs that has such lines so far, with what to say of them."""
        is_request = pl.col("access_log").is_not_null() if "access_log" in rows.columns else pl.lit(False)
        rows = rows.select("generation", "line", requests=is_request).with_row_index("row")
        for generation, events, requests in rows.group_by("generation").agg(pl.len(), pl.sum("requests")).iter_rows():
            self._counts[generation].update(events=events, requests=requests)
        for others in rows.filter(~pl.col("requests")).iter_slices(_RESTORED_AT_ONCE):
            for generation, kind, count, first_line in _count_suspects(others, texts, spans).iter_rows():
                self._counts[generation][kind] += count
                self._first_lines.setdefault((generation, kind), first_line)
        for log in logs:
            if unbilled := self._judge(log):
                yield log.id, unbilled.reason

    def _judge(self, log: Generation) -> Unbilled | None:
        counts = self._counts[log.id]
        if not (counts["bare"] or counts["lookalikes"]):
            return None
        facts = pl.DataFrame(
            [{"path": log.path} | {name: counts[name] for name in ("events", "requests", "lookalikes")}]
        )
        named = facts.select(bare=unparsed.is_access_log(), lookalikes=unparsed.has_requests()).row(0, named=True)
        if not (kinds := [kind for kind, is_named in named.items() if is_named and counts[kind]]):
            return None
        first_line = min(self._first_lines[log.id, kind] for kind in kinds)
        return Unbilled(log.path, sum(counts[kind] for kind in kinds), first_line)


def _count_suspects(rows: pl.DataFrame, texts: ShapedTexts, spans: pl.DataFrame) -> pl.DataFrame:
    """Returns the generation, the kind, the count and the first line."""
    text = pl.col("text")
    events = rows.hstack(spans[texts.shape_numbers.gather(rows["row"])]).with_columns(text=texts.restore(rows["row"]))
    word = headers.cut("level", text).str.to_uppercase()
    events = events.with_columns(
        level=word.replace_strict(LEVEL_WORDS, default=None, return_dtype=pl.Enum(LEVELS)),
        logger=headers.cut("logger", text),
    )
    kind = (
        pl.when(expression_of(unparsed.IS_COMMENT))
        .then(None)
        .when(expression_of(unparsed.LOOKS_LIKE_A_REQUEST))
        .then(pl.lit("lookalikes"))
        .when(expression_of(unparsed.IS_BARE))
        .then(pl.lit("bare"))
    )
    return events.group_by("generation", kind=kind).agg(pl.len(), pl.min("line")).drop_nulls("kind")
