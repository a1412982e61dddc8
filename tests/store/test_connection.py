"""Reaching a search cluster, with a stand-in for what the server says."""

import json

import pytest
from helpers import configure, free_port, write
from search_server import Proxy
from werkzeug.wrappers import Response

from emrlens import Lens, StoreError
from emrlens.settings.store import Cluster
from emrlens.store.cluster.connection import says_it_is_opensearch


@pytest.fixture
def server():
    with Proxy("") as proxy:
        proxy.answer = lambda *_: Response('{"tagline": "The OpenSearch Project"}')
        yield proxy
    says_it_is_opensearch.cache_clear()


def refusal(**store):
    configure(Lens(), store=store | {"patience": "0s"})
    with pytest.raises(StoreError) as raised:
        Lens().count()
    return str(raised.value)


def test_opensearch_is_known_by_how_it_refuses_a_user_with_only_index_permissions(server):
    reason = "no permissions for [cluster:monitor/main] and User [name=ada, backend_roles=[], requestedTenant=null]"
    server.answer = lambda *_: Response(json.dumps({"error": {"type": "security_exception", "reason": reason}}), 403)
    assert says_it_is_opensearch(Cluster(url=server.url))


def test_an_amazon_domain_that_wants_signed_requests_says_so(server):
    said = {"Message": "User: anonymous is not authorized to perform: es:ESHttpGet"}
    server.answer = lambda *_: Response(json.dumps(said), 403)
    assert refusal(url=server.url).endswith("give aws_region")


def test_the_first_request_goes_as_the_clients_do_without_proxy_or_netrc(server, monkeypatch, tmp_path):
    monkeypatch.setenv("NETRC", str(write(tmp_path / "netrc", "default login other password secret\n")))
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    assert says_it_is_opensearch(Cluster(url=server.url, api_key="key"))
    assert [headers["authorization"] for _, headers in server.requests] == ["ApiKey key"]


@pytest.mark.parametrize(
    ("environment", "told"),
    [
        ({"AWS_PROFILE": "typo"}, "(typo) could not be found"),
        ({"AWS_CREDENTIAL_EXPIRATION": "2020-01-01T00:00:00Z"}, "have expired"),
        ({}, "is not OpenSearch"),
    ],
)
def test_what_stops_a_signed_request_is_named(server, monkeypatch, environment, told):
    for name, value in ({"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing"} | environment).items():
        monkeypatch.setenv(name, value)
    server.answer = lambda *_: Response("<html>Dashboards</html>", content_type="text/html")
    assert told in refusal(url=server.url, aws_region="us-east-1")
