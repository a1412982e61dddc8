"""The embedded store and a search cluster, on the same real logs."""

import random
import re
import uuid

import pytest
from helpers import CORPUS, configure, needs_corpus, write
from polars.testing import assert_frame_equal

from emrlens import Lens

pytestmark = needs_corpus
FIELDS = ("logger", "thread", "exception", "step", "container", "host", "attempt", "log", "path", "status", "agent", "asset", "message", "fields.record", "pattern")  # fmt: skip
ODD = ("Stra\xdfe \u0130zmir \u017ftop 5\xb5s \u03a3\u039f\u03a6\u039f\u03a3 \u041e\u0448\u0438\u0431\u043a\u0430 \u9519\u8bef a*b?c\\d", "x" * 9000 + "needle", '{"level":"INFO","msg":"caf\\u00e9\\nopen","logger":"\xc9T\xc9"}')  # fmt: skip


def pair_with(cluster_server, folder, *sources):
    configure(Lens(folder / "there"), store={"url": cluster_server.url, "prefix": f"t{uuid.uuid4().hex}"})
    pair = Lens(folder / "here"), Lens(folder / "there")
    for lens in pair:
        lens.ingest(*sources)
    return pair


@pytest.fixture(scope="module")
def stores(cluster_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("both")
    odd = write(
        folder / "odd.log",
        "\n".join(ODD) + "\nStop \u03c3\u03bf\u03c6\u03bf\u03c2 \u043e\u0428\u0418\u0411\u041a\u0410\n",
    )
    parts = (
        "emr-clusters",
        "job-history",
        "access-and-syslog",
        "yarn-aggregated/plain",
        "loghub/2k/Hadoop/Hadoop_2k.log",
    )
    return pair_with(cluster_server, folder, odd, *(CORPUS / part for part in parts))


def in_order(frame):
    return frame.sort("path", "line", "text")


def generated(chance, values):
    def quoted(text):
        return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'

    def piece_of(text):
        start = chance.randrange(len(text))
        return text[start : start + chance.choice((1, 3, 8, 20, 70))].swapcase()

    def term():
        field, text = chance.choice(FIELDS), chance.choice(values["text"])
        value = str(chance.choice(values[field]))
        words = re.findall("[A-Za-z]{3,}", text) or ["none"]
        return chance.choice(
            (
                quoted(piece_of(text)),
                quoted(piece_of(text)),
                chance.choice(words).lower(),
                f"{field}:{quoted(value[:300].upper())}",
                f"{field}:*{(re.findall('[A-Za-z0-9]+', value) or ['x'])[-1][:30]}*",
                f"{field}:*",
                f"{field}:/{chance.choice(words)[:3]}|^[a-c]/",
                rf"/{chance.choice(words)}.*\d|\b{chance.choice(words)}\b/",
                f"level:{chance.choice(('>=WARN', 'INFO', '*'))}",
                f"{chance.choice(('status', 'bytes', 'took', 'line'))}:>{chance.randrange(500)}",
                f"time:<{chance.choice(values['time']):%FT%T}",
            )
        )

    return chance.choice(
        (term(), term(), f"{term()} OR {term()}", f"{term()} NOT {term()}", f"NOT ({term()} OR {term()}) {term()}")
    )


def test_generated_queries_give_the_same_events_and_counts(stores):
    here, there = stores
    everything = here.search(f"* | fields text, time, {', '.join(FIELDS)}", limit=0)
    values = {it.name: [value for value in it.drop_nulls().unique().sort() if value != ""] for it in everything}
    chance, counts = random.Random(7), []
    for query in [generated(chance, values) for _ in range(120)]:
        counts.append(here.count(query))
        assert there.count(query) == counts[-1], query
        assert_frame_equal(
            *(lens.search(f"{query} | head 20 | fields time, line, text").select("time") for lens in stores)
        )
    assert sum(map(bool, counts)) > 60


@pytest.mark.parametrize("query", ["*", "stop", "stra\xdfe", "\u0130ZMIR", "5\u03bcs", "\u03c3\u03bf\u03c6\u03bf\u03c3", "\u043e\u0448\u0438\u0431\u043a\u0430", "\u8bef", '"a*b?c\\\\d"', "xneedle", "message:caf\xe9", "logger:\xe9t\xe9"])  # fmt: skip
def test_whole_events_are_the_same(stores, query):
    here, there = (in_order(lens.search(query, limit=0)) for lens in stores)
    assert here.height
    assert_frame_equal(here, there)


@pytest.mark.parametrize(
    "pipes",
    [
        "stats count, min(time), distinct(logger) by step, level, bin(1h)",
        "stats sum(bytes), p95(bytes), max(took) by status, referring_site",
        "top 50 pattern, host",
        "where level:ERROR | extract /(?P<n>\\d+) ms/ | stats count by n, fields.record, noise",
    ],
)
def test_groupings_are_the_same(stores, pipes):
    assert_frame_equal(*(lens.search(f"* | {pipes}") for lens in stores))


def test_reports_are_the_same(stores):
    """But for the example, which is any of the newest events."""
    for report in (Lens.errors, Lens.patterns):
        assert_frame_equal(
            *(
                report(lens).drop("template", "level", "exception", "message", "text", "path", "line", strict=False)
                for lens in stores
            )
        )
    here, there = (in_order(lens.search("level:ERROR", limit=0, context=2)) for lens in stores)
    assert_frame_equal(here.drop("after_gap"), there.drop("after_gap"))
    assert here["after_gap"].sum() == there["after_gap"].sum()  # of logs that end at one time, any may come first
