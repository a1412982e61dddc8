"""The indices, and an event as a document."""

from collections.abc import Iterable

import polars as pl

from emrlens.events import EXTRA_PREFIX, KNOWN_EXTRAS, TIME_BOUND
from emrlens.parsers.headers import INNER
from emrlens.query.numbers import as_number
from emrlens.settings.store import Cluster
from emrlens.store.cluster.connection import Connection, Json
from emrlens.store.cluster.replicas import USUAL_REPLICAS, put_template
from emrlens.store.origins import ORIGIN_FIELDS

FORMAT = 2  # of commits. Those of format 1 have the shorter rows of a catalog of format 4
EXTRAS = tuple(EXTRA_PREFIX + key for key in KNOWN_EXTRAS)
# The fields that the server can group by, and their names there.
EXACT = {"time": "micros"} | {it: it for it in ("generation", "line", "level", "noise", "time_inferred")}
KEYWORDS = {it: it for it in ("logger", "thread", "exception", "fingerprint", "mask", "host", "attempt")}
KEYWORDS |= dict(zip(EXTRAS, KNOWN_EXTRAS, strict=True))
NUMBERS = {EXTRA_PREFIX + key: f"number.{key}" for key in ("status", "bytes", "took")}
PERIODS = {"month": "%Y.%m", "day": "%Y.%m.%d"}
# The lines of the events beside this one, if they are in another index. By them, the loss of that index is noticed.
NEIGHBOURS = {"line_before": 1, "line_after": -1}
_LONGEST_TERM = 8000  # characters, of up to 4 bytes each: Lucene takes 32,766
_IN_A_WORD = r"[A-Za-z0-9[:^ascii:]]"
_ODD_CASE = "[\u017f\u0130\u1c80-\u1c88]"  # letters that lower-casing does not fold as a regex does
_WORDS = {"type": "text", "analyzer": "words", "norms": False}
_LONG, _FLAG = {"type": "long"}, {"type": "boolean"}
_OF_A_TEMPLATE = ("index_patterns", "template", "priority", "version", "composed_of", "_meta")


def events_of(cluster: Cluster) -> str:
    return f"{cluster.prefix}-events-*"


def templates(cluster: Cluster) -> dict[str, Json]:
    """Nothing is mapped unless it is listed here."""
    separators = [f"\\u{code:04x}" for code in range(128) if not chr(code).isalnum()]
    analysis = {
        "tokenizer": {
            "words": {"type": "char_group", "tokenize_on_chars": separators, "max_token_length": _LONGEST_TERM}
        },
        "analyzer": {"words": {"tokenizer": "words", "filter": ["lowercase"]}},
    }
    events = {
        "@timestamp": {"type": "date"},
        **dict.fromkeys(("micros", "generation", "line", "batch", TIME_BOUND, *NEIGHBOURS), _LONG),
        **dict.fromkeys(("noise", "time_inferred", "irregular"), _FLAG),
        **{
            it: {"type": "keyword", "ignore_above": _LONGEST_TERM}
            for it in ("level", *ORIGIN_FIELDS, *KEYWORDS.values())
        },
        "number": {"properties": {name.partition(".")[2]: {"type": "double"} for name in NUMBERS.values()}},
        "text": _WORDS,
        INNER: _WORDS,
        "fields": _WORDS | {"index_options": "docs"},
        "message": {"type": "text", "index": False},
    }
    of_events = {
        "number_of_shards": cluster.shards,
        "refresh_interval": "30s",
        "query.default_field": "text",
        "analysis": analysis,
    }
    parts: dict[str, tuple[Json, Json]] = {
        "events-*": (of_events, events),
        "commits": ({"number_of_shards": 1}, {"sequence": _LONG, "last_time": _LONG, "is_folded": _FLAG}),
        "catalog": ({"number_of_shards": 1}, {"sequence": _LONG, "key": {"type": "keyword"}}),
    }
    return {
        f"{cluster.prefix}-{name.removesuffix('-*')}": {
            "index_patterns": [f"{cluster.prefix}-{name}"],
            "priority": 200,
            "_meta": {"format": FORMAT, "shards": cluster.shards},
            "template": {
                "settings": {"index": USUAL_REPLICAS | settings},
                "mappings": {"dynamic": False, "properties": properties},
            },
        }
        for name, (settings, properties) in parts.items()
    }


def install_templates(connection: Connection) -> None:
    """One that is there stays as its owner has tuned it, but gains the fields that it lacks, as its indices do."""
    for name, template in templates(connection.cluster).items():
        if (answer := connection.ask("GET", f"/_index_template/{name}", allow=(404,))).get("status"):
            put_template(connection, name, template)
            continue
        present = answer["index_templates"][0]["index_template"]
        mapped = present.setdefault("template", {}).setdefault("mappings", {}).setdefault("properties", {})
        wanted = template["template"]["mappings"]["properties"]
        if lacking := {field: mapping for field, mapping in wanted.items() if field not in mapped}:
            connection.ask("PUT", f"/{template['index_patterns'][0]}/_mapping", {"properties": lacking}, allow=(404,))
            mapped |= lacking
            put_template(connection, name, {key: value for key, value in present.items() if key in _OF_A_TEMPLATE})


def document_id(generation: pl.Expr, line: pl.Expr) -> pl.Expr:
    return pl.concat_str(generation, line, separator="-")


def documents(events: pl.DataFrame, cluster: Cluster) -> pl.DataFrame:
    """index, id, generation, line and source, of whole events that also have `batch` and TIME_BOUND.

    An event is `irregular` if the index cannot stand for it. What queries say of such a one is decided by the client.
    """
    time, text = pl.col("time").cast(pl.Datetime("us")), pl.coalesce(INNER, "text")
    irregular = pl.any_horizontal(
        *(pl.col(it).str.len_bytes() > _LONGEST_TERM for it in KEYWORDS),
        *(_has_long_word(it) | pl.col(it).str.contains(_ODD_CASE) for it in ("text", INNER, "fields")),
        ~text.str.ends_with(pl.col("message")) & ~text.str.contains(pl.col("message"), literal=True),
    )
    period = time.dt.truncate("1mo" if cluster.period == "month" else "1d")
    values = {
        "@timestamp": time.dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ"),
        **{name: pl.col(field) for field, name in (EXACT | KEYWORDS).items()},
        **{it: pl.col(it) for it in (*ORIGIN_FIELDS, "text", INNER, "message", "fields")},
        **{name: as_number(pl.col(field)) for field, name in NUMBERS.items()},
        **{name: pl.col(name) for name in ("batch", TIME_BOUND)},
        **{name: _line_elsewhere(period, shift) for name, shift in NEIGHBOURS.items()},
        "irregular": pl.when(irregular).then(True),
    }
    columns = events.select(**values)
    return events.select(
        "generation",
        "line",
        index=f"{cluster.prefix}-events-" + time.dt.to_string(PERIODS[cluster.period]),
        id=document_id(pl.col("generation"), pl.col("line")),
        source=_encoded(columns, (it.name for it in columns if it.null_count() < len(it))),
    )


def _line_elsewhere(period: pl.Expr, shift: int) -> pl.Expr:
    log = pl.col("generation")
    return pl.when(log.shift(shift) == log, period.shift(shift) != period).then(pl.col("line").shift(shift))


def _has_long_word(field: str) -> pl.Expr:
    long = pl.when(pl.col(field).str.len_bytes() > _LONGEST_TERM).then(field)
    return long.str.extract_all(f"{_IN_A_WORD}+").list.eval(pl.element().str.len_bytes()).list.max() > _LONGEST_TERM


def _encoded(columns: pl.DataFrame, names: Iterable[str]) -> pl.Series:
    """Without nulls, which the server would spend time on. Within a string, a quote is always escaped."""
    encoded = columns.select(pl.struct(*names).struct.json_encode()).to_series()
    return encoded.str.replace_all(r',"[a-z_.]+":null', "")
