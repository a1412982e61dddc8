"""The MapReduce jobs. Each is a plan that a command also runs, with the events' fields and the keys that it prints."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

import polars as pl

from emrlens.events import ACCESS_LOG, BLANKS, EXTRA_PREFIX, REQUEST_KEYS, RTMP, Depth
from emrlens.exceptions import QueryError
from emrlens.index.unbilled import UnbilledLines
from emrlens.query.fields import ASSET, root_of, shown, value_of
from emrlens.query.filters import EVERYTHING, IS_ERROR, And, Equals, Exists, Filter, Not
from emrlens.query.numbers import narrow
from emrlens.query.plans import Plan, counted, merged, sum_in
from emrlens.query.predicates import expression_of
from emrlens.shapes import ShapedTexts
from emrlens.store.protocol import Generation, Written

Name = Literal["per-second", "errors", "words", "bandwidth"]
BYTES = f"{EXTRA_PREFIX}bytes"
IS_CUMULATIVE = Equals(ACCESS_LOG, (RTMP,))
CUMULATIVE = "this is an RTMP log of CloudFront, whose bytes are cumulative and cannot be summed"
_BY_KEY = Plan(EVERYTHING, ("key",))
_DEPTHS = {"words": Depth.TEXT, "errors": Depth.ALL}
_RESTORED_AT_ONCE = 100_000
_ESCAPES = {"\t": "\\t", "\n": "\\n", "\r": "\\r"}


def errors_plan(where: Filter, by: tuple[str, ...]) -> Plan:
    return Plan(And((IS_ERROR, where)), by)


def bandwidth_plan(where: Filter, by: tuple[str, ...], every: int | None = None) -> Plan:
    return Plan(And((Exists(ACCESS_LOG), Not(IS_CUMULATIVE), where)), by, every, (BYTES,))


def reduce_pairs(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The reduce of every job. It takes `key` and `count`, and gives the same."""
    wide = (part.cast({"count": pl.Int128}) for part in parts)
    pairs = merged(pl.concat([pl.DataFrame(schema={"key": pl.String, "count": pl.Int128}), *wide]), _BY_KEY)
    return pairs.with_columns(narrow(pairs["count"]))


@dataclass(frozen=True)
class Job:
    """It stands where a store's sink would, and keeps only counts."""

    name: str
    by: tuple[str, ...] = ()
    _unbilled: UnbilledLines = field(default_factory=UnbilledLines, init=False, compare=False)

    def __post_init__(self) -> None:
        if self.name not in get_args(Name):
            raise QueryError(
                f"{self.name} is not a job that counts. Use {', '.join(get_args(Name))}, or events with --out."
            )
        if self.by and self.name != "bandwidth":
            raise QueryError("only bandwidth can be counted by fields")
        if others := [it for it in self.by if root_of(it).removeprefix(EXTRA_PREFIX) not in REQUEST_KEYS]:
            raise QueryError(f"{shown(others[0])} is not a field of a request")

    @property
    def depth(self) -> Depth:
        return _DEPTHS.get(self.name, Depth.TIMES)

    def write(self, texts: ShapedTexts, spans: pl.DataFrame, rows: pl.DataFrame, logs: Sequence[Generation]) -> Written:
        refused = dict(self._unbilled.add(texts, spans, rows, logs)) if self.name == "bandwidth" else {}
        if self.name == "words":
            parts = list(_words(texts))
        elif self.name == "errors":
            parts = [_errors(texts, spans, rows)]
        elif self.name == "per-second":
            parts = [_per_second(rows)]
        elif "access_log" in rows.columns:
            parts = [_bandwidth(rows, self.by or (ASSET,))]
            refused |= dict.fromkeys(rows.filter(access_log=RTMP)["generation"].unique(), CUMULATIVE)
        else:
            parts = []
        return Written(refused=tuple(refused.items()), pairs=reduce_pairs(parts))

    def stored(self, generation: int) -> Iterator[tuple[int, str]]:
        return iter(())


def _per_second(rows: pl.DataFrame) -> pl.DataFrame:
    """Of the events that state their time."""
    counts = counted(rows.select("time").filter(~rows["time_inferred"]), Plan(EVERYTHING, every=1_000_000))
    return counts.select(
        pl.col("interval").cast(pl.Datetime("us")).dt.to_string("%Y-%m-%dT%H:%M:%SZ").alias("key"), "count"
    )


def _errors(texts: ShapedTexts, spans: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    plan = errors_plan(EVERYTHING, ("fingerprint", "label"))
    masks = spans.select(pl.when(~pl.col("is_json")).then("mask")).to_series().gather(texts.shape_numbers)
    errors = rows.with_columns(label=pl.coalesce("exception", masks)).filter(
        expression_of(plan.where), ~pl.col("noise")
    )
    return _keyed(counted(errors, plan), plan.by, pl.col("count"), "")


def _bandwidth(rows: pl.DataFrame, by: tuple[str, ...]) -> pl.DataFrame:
    plan = bandwidth_plan(EVERYTHING, by)
    requests = rows.select(pl.col(key).alias(EXTRA_PREFIX + key) for key in REQUEST_KEYS).filter(
        expression_of(plan.where)
    )
    counts = counted(requests.with_columns(map(value_of, by)), plan)
    return _keyed(counts, by, pl.lit(sum_in(counts, BYTES)), "-")


def _words(texts: ShapedTexts) -> Iterator[pl.DataFrame]:
    for start in range(0, len(texts.digits), _RESTORED_AT_ONCE):
        lines = texts.restore(slice(start, start + _RESTORED_AT_ONCE))
        words = lines.str.replace_all(f"[\n{BLANKS[1:]}]", " ").str.split(" ").explode(empty_as_null=False)
        yield counted(words.to_frame("key"), _BY_KEY).filter(pl.col("key") != "")


def _keyed(counts: pl.DataFrame, by: Sequence[str], value: pl.Expr, if_missing: str) -> pl.DataFrame:
    key = pl.concat_str((pl.col(name).cast(pl.String).fill_null(if_missing) for name in by), separator=" ")
    return counts.select(key=key.str.strip_chars_end(" ").str.replace_many(_ESCAPES), count=value)
