"""A real Elasticsearch. With `--search-server elasticsearch`, the other tests of a cluster use it too."""

from unittest.mock import patch

import pytest
from helpers import comparable, configure, ingested, numbered, request, write
from search_server import Proxy, certified

from emrlens import Lens, StoreError
from emrlens.demo import write_demo
from emrlens.store.cluster import journal

PASSWORD = "only-for-this-test"
QUERIES = ("*", "MEMORY", '"eap spa"', "stra\xdfe", '"a*b?c"', r"/exit\w* ?code/", "exception:outofmemoryerror", "level:>=WARN NOT step:nothing", "status:>=400", "bytes:<10")  # fmt: skip


@pytest.fixture
def store(elasticsearch):
    with elasticsearch.empty_store() as settings:
        yield settings | {"patience": "0s"}


@pytest.fixture(scope="module")
def user(elasticsearch):
    elasticsearch.ask("PUT", "/_security/user/ada", {"password": PASSWORD, "roles": ["superuser"]})
    return {"user": "ada", "password": PASSWORD}


@pytest.fixture
def key_with(elasticsearch, store, user):
    """Only an API key can be limited here, since every user also has the role of a request without a login."""

    def create_key(index_privilege, cluster_privileges=()):
        indices = [{"names": [f"{store['prefix']}-*"], "privileges": [index_privilege]}]
        key = {"name": "test", "role_descriptors": {"only": {"cluster": cluster_privileges, "indices": indices}}}
        return {"api_key": elasticsearch.ask("POST", "/_security/api_key", key, login=tuple(user.values()))["encoded"]}

    return create_key


def lens_with(home, store):
    configure(Lens(home), store=store)
    return Lens(home)


def test_the_documented_privileges_are_enough_for_a_writer_and_a_reader(store, key_with, logs, tmp_path):
    write(logs / "a.log", request(time="2025-01-05") + request(time="2025-03-01") + numbered(20))
    writer = lens_with(tmp_path / "writer", store | key_with("all", ["manage_index_templates"]))
    reader = lens_with(tmp_path / "reader", store | key_with("read"))
    assert (writer.ingest(logs).problems, writer.reindex().problems, writer.check()) == ([], [], ([], [], []))
    assert comparable(reader) == comparable(ingested(tmp_path / "embedded", logs))
    assert writer.prune(older_than="2025-03-01T04:00:10").events == 12
    assert (reader.status().events, reader.count('"row 1"'), reader.usage().rows()) == (10, 10, [(None, 2, 200)])
    with pytest.raises(StoreError, match="403: security_exception"):
        reader.ingest(write(logs / "b.log", "one\n"))


@pytest.mark.parametrize("scheme", ["ApiKey", "Basic"])
def test_its_own_client_logs_in_over_verified_tls(elasticsearch, store, user, key_with, logs, tmp_path, scheme):
    login = key_with("all", ["manage_index_templates"]) if scheme == "ApiKey" else user
    with Proxy(elasticsearch.url, tls=certified(tmp_path / "ca.pem")) as proxy:
        store |= {"url": proxy.url} | login
        with pytest.raises(StoreError, match="cannot be reached"):
            lens_with(tmp_path / "home", store).count()
        assert proxy.requests == []
        lens = lens_with(tmp_path / "home", store | {"ca_file": str(tmp_path / "ca.pem")})
        assert (lens.ingest(write(logs / "a.log", "one\n")).events, lens.count()) == (1, 1)
    assert {headers["authorization"].split()[0] for _, headers in proxy.requests} == {scheme}
    assert proxy.requests[-1][1]["user-agent"].startswith("elasticsearch-py")


@pytest.mark.parametrize("login", [{"user": "nobody", "password": "s3cret"}, {"api_key": "bm9ib2R5OnMzY3JldA=="}])
def test_a_wrong_login_is_named(store, tmp_path, login):
    with pytest.raises(StoreError, match="wants another login"):
        lens_with(tmp_path / "home", store | login).count()


def test_it_answers_as_the_embedded_store_does(store, logs, tmp_path):
    write_demo(logs)
    write(logs / "access.log", request(size=7) + request(status=404) + "Stra\xdfe a*b?c\n")
    here, there = ingested(tmp_path / "embedded", logs), lens_with(tmp_path / "home", store)
    assert there.ingest(logs).problems == []
    for query in QUERIES:
        assert comparable(there, query) == comparable(here, query) != [], query
    for pipe in ("count, min(time) by step, level, bin(1m)", "sum(bytes), distinct(logger) by status"):
        assert there.search(f"* | stats {pipe}").equals(here.search(f"* | stats {pipe}")), pipe
    assert there.errors().select("fingerprint", "count").equals(here.errors().select("fingerprint", "count"))
    assert there.why().runs == here.why().runs != []


def test_a_new_machine_reads_the_folded_catalog_and_fills_in_a_lost_index(elasticsearch, store, logs, tmp_path):
    first = lens_with(tmp_path / "first", store)
    with patch.object(journal, "_COMMITS_BETWEEN_FOLDS", 2):
        for month in "123":
            first.ingest(write(logs / f"{month}.log", request(time=f"2025-0{month}-05")))
    elasticsearch.delete_indices(f"{store['prefix']}-events-2025.01")
    second = lens_with(tmp_path / "second", store)
    assert (second.check().restored, second.ingest(logs).unchanged, second.count()) == ([str(logs / "1.log")], 3, 3)
