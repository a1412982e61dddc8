"""An embedded store and a search cluster's indices, as the first release wrote them, with their sources."""

import json
import sqlite3
import tarfile
from contextlib import closing

import pytest
from helpers import ROOT, append, at, configure, numbered, stored, write

from emrlens import Lens
from emrlens.store.protocol import Sighting, Update

EVENTS = 20


@pytest.fixture(params=["embedded", "cluster"])
def released(request, tmp_path):
    """The sources were in /srv/logs, and are now in the test's own folder."""
    with tarfile.open(ROOT / "tests/store/kept/format-4-with-sources.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    if request.param == "embedded":
        with closing(sqlite3.connect(tmp_path / "store/catalog.sqlite")) as sql, sql:
            for table, column in (("files", "path"), ("generations", "path"), ("generations", "stream")):
                sql.execute(f"UPDATE {table} SET {column} = replace({column}, '/srv', ?)", [str(tmp_path)])
        return Lens(tmp_path)
    server, cluster = request.getfixturevalue("cluster_server"), request.getfixturevalue("search_cluster")
    text = (tmp_path / "cluster.json").read_text().replace("/srv", str(tmp_path))
    dump = json.loads(text.replace('"kept-', f'"{cluster["prefix"]}-'))
    for name, template in dump["templates"].items():
        server.ask("PUT", f"/_index_template/{name}", template)
    for index, name, document in dump["documents"]:
        server.ask("PUT", f"/{index}/_doc/{name}?refresh=true", document)
    configure(Lens(), store=cluster | {"machine": "one"})
    return Lens()


def test_it_opens_whole_and_its_sources_add_nothing(released, tmp_path):
    before = stored(released)
    assert (before.height, released.status().is_reindex_due) == (EVENTS, True)
    assert released.ingest(tmp_path / "logs").events == 0
    assert stored(released).drop("path").sort("text", "time").equals(before.drop("path").sort("text", "time"))


@pytest.mark.parametrize("is_reindexed", [False, True])
def test_its_logs_go_on_under_the_new_rules_of_identity(released, tmp_path, is_reindexed):
    logs = tmp_path / "logs"
    if is_reindexed:
        released.reindex()
    append(logs / "app.log", numbered(1, 5))
    (logs / "app.log").rename(logs / "app-2.log")
    write(logs / "node/steps/s-3EF/controller", (logs / "j-1AB/steps/s-3EF/controller").read_text())
    assert released.ingest(logs).events == 1
    assert [run.id for run in released.why().runs] == ["s-2CD", "s-3EF"]


def test_reindex_brings_todays_rules_to_it(released):
    def time_of(query):
        return stored(released, query)["time"].item()

    assert released.reindex().problems == []
    assert not released.status().is_reindex_due
    assert [time_of(word) for word in ("local", "afternoon", "pacific", "installing")] == [
        at(f"2025-03-01T{hour}:00") for hour in ("15", "14", "18", "03")
    ]
    assert stored(released, "wrapped").select("level", "exception").rows() == [("ERROR", "java.io.IOException")]
    assert (released.count("fields.rows:10"), released.count("hunterhunter")) == (1, 0)


def test_a_guessed_time_is_respected_when_it_is_pruned(released, tmp_path):
    released.ingest(write(tmp_path / "new.log", "2025-03-01 04:00:00 INFO old\nperhaps new\n"))
    released.prune(older_than="30d")
    assert stored(released)["text"].to_list() == ["perhaps new"]


def test_a_line_that_was_appended_to_an_old_log_outlives_its_stamps_after_a_reindex(released, tmp_path):
    log = write(tmp_path / "grown.log", "2025-03-01 04:00:00 INFO old\nfresh\n")
    released.ingest(log)
    with released.store.writing() as writer:
        [generation] = writer.generations_at([str(log)])
        as_in_format_4 = generation._replace(first_seen=generation.first_time, sighting=Sighting())
        writer.commit(Update(generations=[as_in_format_4]))
    released.reindex()
    released.prune(older_than="30d")
    assert released.count("fresh") == 1
