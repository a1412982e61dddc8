"""A real Elasticsearch, with its own checks of logins and privileges."""

import pytest
from helpers import comparable, configure, ingested, numbered, request, write
from search_server import Proxy, certified

from emrlens import Lens, StoreError

PASSWORD = "only-for-this-test"


@pytest.fixture
def store(elasticsearch):
    with elasticsearch.empty_store() as settings:
        yield settings | {"patience": "0s"}


@pytest.fixture
def user_with(elasticsearch, store):
    def create_user(index_privilege, cluster_privileges=()):
        name = f"{store['prefix']}-{index_privilege}"
        indices = [{"names": [f"{store['prefix']}-*"], "privileges": [index_privilege]}]
        elasticsearch.ask("PUT", f"/_security/role/{name}", {"cluster": cluster_privileges, "indices": indices})
        elasticsearch.ask("PUT", f"/_security/user/{name}", {"password": PASSWORD, "roles": [name]})
        return {"user": name, "password": PASSWORD}

    return create_user


def lens_with(home, store):
    configure(Lens(home), store=store)
    return Lens(home)


def test_the_documented_privileges_are_enough_for_a_writer_and_a_reader(store, user_with, logs, tmp_path):
    write(logs / "a.log", request(time="2025-01-05") + request(time="2025-03-01") + numbered(20))
    writer = lens_with(tmp_path / "writer", store | user_with("all", ["manage_index_templates"]))
    reader = lens_with(tmp_path / "reader", store | user_with("read"))
    assert (writer.ingest(logs).problems, writer.reindex().problems, writer.check()) == ([], [], ([], [], []))
    assert comparable(reader) == comparable(ingested(tmp_path / "embedded", logs))
    assert writer.prune(older_than="2025-03-01T04:00:10").events == 12
    assert (reader.status().events, reader.count('"row 1"'), reader.usage().rows()) == (10, 10, [(None, 2, 200)])
    with pytest.raises(StoreError, match="403: security_exception"):
        reader.ingest(write(logs / "b.log", "one\n"))


@pytest.mark.parametrize("scheme", ["ApiKey", "Basic"])
def test_its_own_client_logs_in_over_verified_tls(elasticsearch, store, user_with, logs, tmp_path, scheme):
    owner = user_with("all", ["manage_index_templates", "manage_own_api_key"])
    key = elasticsearch.ask("POST", "/_security/api_key", {"name": "ingest"}, login=tuple(owner.values()))
    with Proxy(elasticsearch.url, tls=certified(tmp_path / "ca.pem")) as proxy:
        store |= {"url": proxy.url} | ({"api_key": key["encoded"]} if scheme == "ApiKey" else owner)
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
