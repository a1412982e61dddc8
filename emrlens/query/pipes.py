"""A query with its pipes, to a pipeline."""

import re
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from emrlens.exceptions import QueryError
from emrlens.query.fields import BUILT_IN, DERIVED_PREFIX, NAME, NOT_TEXT, Vocabulary, extracted, shown
from emrlens.query.filters import And
from emrlens.query.moments import parse_interval
from emrlens.query.parser import parse_start, unquoted
from emrlens.query.quantities import PLAIN, Unit
from emrlens.query.stages import Head, Measure, Pipeline, Sort, Stats, Top, Where
from emrlens.query.values import groups_of

MAX_STAGES = 50
COUNT, PERCENT = f"{DERIVED_PREFIX}count", f"{DERIVED_PREFIX}percent"
_DEFAULT_ROWS = 10
_FORMS = {
    "stats": "stats count(), p95(took) as slow by host, bin(5m)",
    "top": "top 10 FIELD",
    "where": "where count > 100",
    "extract": r"extract message /took (?P<ms>\d+)/",
    "fields": "fields time, level, message",
    "sort": "sort -count, host",
    "head": "head 20",
}
_FUNCTIONS = ("count", "distinct", "sum", "min", "max", "mean")
_SYNONYMS = {"avg": "mean", "dc": "distinct", "median": "p50"}
_BUCKETS = ("bin", "time")
# Phrases and regexes are passed over.
_COMPARISON = re.compile(
    r"""("(?:[^"\\]|\\.)*"|(?<![^\s(:])/(?:[^/\\]|\\.)+/(?![^\s)])|(?<!\S)\|.*)"""
    r"|(?<![^\s(])([A-Za-z_][\w.@-]*)(\([\w.@-]*\))?\s*(!=|==?|[<>]=?)\s*",
    re.DOTALL,
)


def parse_pipeline(query: str, vocabulary: Vocabulary = BUILT_IN) -> Pipeline:
    where, rest = parse_start(query, vocabulary)
    pipeline = Pipeline(where, (), vocabulary, None, ())
    for _ in range(MAX_STAGES):
        if not rest:
            return pipeline
        pipeline, rest = _next_stage(pipeline, rest.removeprefix("|").strip())
    raise QueryError(f"the query has more than {MAX_STAGES} pipes")


def only_events(pipeline: Pipeline) -> Pipeline:
    """For whatever does its own counting."""
    if pipeline.stages or pipeline.columns:
        raise QueryError("only extract and where can follow a pipe here; the others work with search")
    return pipeline


def _next_stage(pipeline: Pipeline, text: str) -> tuple[Pipeline, str]:
    written = re.split(r"[\s|]", text)[0]
    if (name := written.lower()) not in _FORMS:
        close = get_close_matches(name, _FORMS, 1)
        advice = f"Did you mean {close[0]}?" if close else f'Use {", ".join(_FORMS)}, or write "|" to search for it.'
        raise QueryError(f"{written or 'nothing'} cannot follow a pipe. {advice}", f"| {text}", 2)
    if name == "where":
        return _where(pipeline, text[len(name) :].strip())
    try:
        stage, *rest = _parser().parse(text).children
    except UnexpectedInput as error:
        position = len(text) if getattr(error, "token", "?") == "" else error.pos_in_stream or 0
        raise QueryError(f"{name} is written like this: {_FORMS[name]}", text, position) from None
    assert isinstance(stage, Tree)
    build = {"stats": _stats, "top": _top, "extract": _extract, "fields": _fields, "sort": _sort, "head": _head}[name]
    return build(pipeline, stage.children), "".join(map(str, rest))


@cache
def _parser() -> Lark:
    return Lark((files(__package__) / "stages.lark").read_text("utf-8"), parser="lalr")


def _where(pipeline: Pipeline, text: str) -> tuple[Pipeline, str]:
    def as_query(found: re.Match[str]) -> str:
        if found[1]:
            return found[1]
        pipeline.vocabulary.field(name := _column_name(found[2], (found[3] or "").strip("()")))
        return f"{'NOT ' * (found[4] == '!=')}{name}:{found[4] if found[4][0] in '<>' else ''}"

    if not text or text.startswith("|"):
        raise QueryError(f"where is written like this: {_FORMS['where']}")
    where, rest = parse_start(_COMPARISON.sub(as_query, text), pipeline.vocabulary)
    if pipeline.stages:
        return pipeline._replace(stages=(*pipeline.stages, Where(where))), rest
    return pipeline._replace(where=And((pipeline.where, where))), rest


def _stats(pipeline: Pipeline, parts: list[Any]) -> Pipeline:
    names = pipeline.vocabulary
    measures = tuple(_measure(names, *part.children) for part in parts if part.data == "measure")
    keys: list[Any] = [part.children for part in parts if part.data == "key"]
    buckets = [(name, span) for name, span in keys if span]
    if buckets[1:] or any(name.lower() not in _BUCKETS for name, _ in buckets):
        raise QueryError("stats takes one time bucket, such as bin(5m)")
    every = parse_interval(buckets[0][1]) if buckets else None
    by = tuple(names.each(name for name, span in keys if not span))
    if every:
        names.field("time")
    columns = (*["time"] * bool(every), *by, *(measure.column for measure in measures))
    return _as_table(pipeline, Stats(measures, by, every), columns)


def _measure(names: Vocabulary, written: Any, argument: Any, alias: Any) -> Measure:
    function = _SYNONYMS.get(written.lower(), written.lower())
    percentile = re.fullmatch(r"p(100|[0-9]{1,2}(?:\.[0-9]+)?)", function)
    if not (percentile or function in _FUNCTIONS):
        raise QueryError(f"{written} is not a function of stats. Use {', '.join(_FUNCTIONS)} or p50, p95 and the like.")
    if not argument and function != "count":
        raise QueryError(f"{written} needs a field, as in {written}(bytes)")
    field = names.field(argument) if argument else None
    if field in NOT_TEXT and field != "line" and function not in ("count", "distinct", "min", "max"):
        raise QueryError(f"{field} is not a number, so it has no {written}")
    column = DERIVED_PREFIX + (str(alias) if alias else _column_name(written, argument))
    if percentile:
        return Measure("percentile", field, column, float(percentile[1]) / 100)
    return Measure(function, field, column)


def _column_name(name: str, argument: str | None) -> str:
    """`sum(bytes)` is `sum_bytes`."""
    return f"{name.lower()}_{argument}" if argument else str(name)


def _top(pipeline: Pipeline, parts: list[Any]) -> Pipeline:
    by = tuple(pipeline.vocabulary.each(parts[1:]))
    return _as_table(pipeline, Top(int(parts[0] or _DEFAULT_ROWS), by), (*by, COUNT, PERCENT))


def _as_table(pipeline: Pipeline, stage: Stats | Top, columns: tuple[str, ...]) -> Pipeline:
    """From here on, only its columns can be named, and none is computed again."""
    named = {shown(column).lower(): "".join(column) for column in columns}
    if len(named) < len(columns):
        raise QueryError(f"two of {', '.join(map(shown, columns))} have the same name; give one another with `as`")
    units: dict[str, Unit | None] = {COUNT: PLAIN, PERCENT: PLAIN}
    for measure in stage.measures if isinstance(stage, Stats) else ():
        is_count = measure.function in ("count", "distinct")
        units[measure.column] = PLAIN if is_count else pipeline.vocabulary.unit_of(str(measure.field))
    names = replace(pipeline.vocabulary, fields=named, has_extras=False, units={**pipeline.vocabulary.units, **units})
    return Pipeline(pipeline.where, (*pipeline.stages, stage), names, tuple(named.values()), ())


def _extract(pipeline: Pipeline, parts: list[Any]) -> Pipeline:
    before, written, after = parts
    names, regex = pipeline.vocabulary, f"(?im){_regex_in(written)}"
    source = names.field(before or after or "text")
    groups = [(name, number) for number, name in enumerate(groups_of(regex), 1) if re.fullmatch(NAME, name)]
    if not groups:
        raise QueryError(f"extract needs a named group: {_FORMS['extract']}")
    added = tuple(extracted(name, source, regex, number) for name, number in groups)
    for field in added:
        names = names.adding(shown(field), field)
    columns = pipeline.columns and (*pipeline.columns, *added)
    return pipeline._replace(vocabulary=names, columns=columns, extracted=(*pipeline.extracted, *added))


def _regex_in(token: Token) -> str:
    return token[1:-1].replace(r"\"", '"') if token.type == "PHRASE" else unquoted(token)


def _fields(pipeline: Pipeline, parts: list[Any]) -> Pipeline:
    return pipeline._replace(columns=tuple(pipeline.vocabulary.each(_column_name(*part.children) for part in parts)))


def _sort(pipeline: Pipeline, parts: list[Any]) -> Pipeline:
    orders = {
        pipeline.vocabulary.field(_column_name(*column.children)): sign == "-"
        for sign, column in (part.children for part in parts)
    }
    return pipeline._replace(stages=(*pipeline.stages, Sort(tuple(orders), tuple(orders.values()))))


def _head(pipeline: Pipeline, parts: list[Any]) -> Pipeline:
    return pipeline._replace(stages=(*pipeline.stages, Head(int(parts[0] or _DEFAULT_ROWS))))
