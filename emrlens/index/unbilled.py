"""The lines of access logs that the job `bandwidth` cannot bill."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

import polars as pl

from emrlens.events import ACCESS_LOG, EXTRA_PREFIX, LEVEL_WORDS, LEVELS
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
        keys = (pl.col(key) if key in rows.columns else pl.lit(None, pl.String) for key in ("access_log", "bytes"))
        rows = rows.select("generation", "line", **dict(zip((ACCESS_LOG, f"{EXTRA_PREFIX}bytes"), keys, strict=True)))
        rows = rows.with_columns(requests=expression_of(unparsed.IS_REQUEST)).with_row_index("row")
        for generation, events, requests in rows.group_by("generation").agg(pl.len(), pl.sum("requests")).iter_rows():
            self._counts[generation].update(events=events, requests=requests)
        others = rows.filter(~pl.col("requests")).iter_slices(_RESTORED_AT_ONCE)
        lacking = rows.filter(expression_of(unparsed.LACKS_BYTES)).with_columns(kind=pl.lit("lacking"))
        for lines in chain([lacking], (_with_kinds(some, texts, spans) for some in others)):
            counts = lines.drop_nulls("kind").group_by("generation", "kind").agg(pl.len(), pl.min("line"))
            for generation, kind, count, first_line in counts.iter_rows():
                self._counts[generation][kind] += count
                self._first_lines.setdefault((generation, kind), first_line)
        for log in logs:
            if unbilled := self._judge(log):
                yield log.id, unbilled.reason

    def _judge(self, log: Generation) -> Unbilled | None:
        counts = self._counts[log.id]
        tests = {
            "bare": unparsed.is_access_log(),
            "lookalikes": unparsed.has_requests(),
            "lacking": unparsed.states_no_bytes(),
        }
        if not any(counts[kind] for kind in tests):
            return None
        facts = {name: counts[name] for name in ("events", "requests", "headings", *tests)}
        named = pl.DataFrame([facts | {"path": log.path}]).select(**tests).row(0, named=True)
        if not (kinds := [kind for kind, is_named in named.items() if is_named and counts[kind]]):
            return None
        first_line = min(self._first_lines[log.id, kind] for kind in kinds)
        return Unbilled(log.path, sum(counts[kind] for kind in kinds), first_line)


def _with_kinds(rows: pl.DataFrame, texts: ShapedTexts, spans: pl.DataFrame) -> pl.DataFrame:
    """Gives each line that is not a request its `kind`, or null if it is harmless."""
    text = pl.col("text")
    events = rows.hstack(spans[texts.shape_numbers.gather(rows["row"])]).with_columns(text=texts.restore(rows["row"]))
    word = headers.cut("level", text).str.to_uppercase()
    events = events.with_columns(
        level=word.replace_strict(LEVEL_WORDS, default=None, return_dtype=pl.Enum(LEVELS)),
        logger=headers.cut("logger", text),
    )
    kind = (
        pl.when(expression_of(unparsed.IS_HEADING))
        .then(pl.lit("headings"))
        .when(expression_of(unparsed.IS_COMMENT))
        .then(None)
        .when(expression_of(unparsed.LOOKS_LIKE_A_REQUEST))
        .then(pl.lit("lookalikes"))
        .when(expression_of(unparsed.IS_BARE))
        .then(pl.lit("bare"))
    )
    return events.select("generation", "line", kind=kind)
