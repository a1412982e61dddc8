"""A real OpenSearch that demands a copy of each shard in each of its zones, as Amazon's domains can."""

from unittest.mock import patch

import pytest
from helpers import configure, request, write

from emrlens import Lens
from emrlens.parsers.headers import INNER
from emrlens.settings.store import Cluster
from emrlens.store.cluster import journal, replicas
from emrlens.store.cluster.connection import connected

AWARENESS = "cluster.routing.allocation.awareness"


@pytest.fixture
def store(opensearch):
    with opensearch.empty_store() as settings:
        configure(Lens(), store=settings | {"patience": "0s"})
        yield settings


@pytest.fixture
def demand(opensearch):
    def change(attributes, zones, balance, default_replicas):
        settings = {
            f"{AWARENESS}.attributes": attributes,
            f"{AWARENESS}.force.zone.values": zones,
            f"{AWARENESS}.balance": balance,
            "cluster.default_number_of_replicas": default_replicas,
        }
        opensearch.ask("PUT", "/_cluster/settings", {"persistent": settings})

    yield lambda zones, default_replicas=None: change("zone", zones, bool(zones), default_replicas)
    change(None, None, None, None)


def replicas_of(opensearch, store, setting="auto_expand_replicas"):
    indices = opensearch.ask("GET", f"/{store['prefix']}-*/_settings")
    return {name.partition("-")[2]: index["settings"]["index"][setting] for name, index in indices.items()}


def ingest_month(logs, month):
    assert Lens().ingest(write(logs / f"{month}.log", request(time=f"2025-{month}-05"))).problems == []


def change_template(opensearch, store, change):
    path = f"/_index_template/{store['prefix']}-events"
    template = opensearch.ask("GET", path)["index_templates"][0]["index_template"]
    change(template["template"])
    opensearch.ask("PUT", path, template)


@pytest.mark.parametrize(
    ("zones", "default_replicas", "expected"),
    [(None, None, "0-1"), ("a,b", None, "0-1"), ("a,b", 2, "0-1"), ("a,b,c", None, "0-2"), ("a,b,c", 2, "0-2"), ("a,b,c,d", 0, "0-3")],
)  # fmt: skip
def test_every_index_fits_the_zones_and_one_node_is_green(
    opensearch, store, demand, logs, zones, default_replicas, expected
):
    demand(zones, default_replicas)
    with patch.object(journal, "_COMMITS_BETWEEN_FOLDS", 1):
        summary = Lens().ingest(write(logs / "a.log", request(time="2025-01-05") + request(time="2025-02-05")))
    assert (summary.problems, Lens().count()) == ([], 2)
    names = ("events-2025.01", "events-2025.02", "commits", "catalog")
    assert replicas_of(opensearch, store) == dict.fromkeys(names, expected)
    assert opensearch.ask("GET", f"/_cluster/health/{store['prefix']}-*?wait_for_status=green")["status"] == "green"


@pytest.mark.parametrize("lacks_a_field", [False, True])
def test_a_store_goes_on_when_its_cluster_gains_zones(opensearch, store, demand, logs, lacks_a_field):
    ingest_month(logs, "01")
    if lacks_a_field:
        change_template(opensearch, store, lambda template: template["mappings"]["properties"].pop(INNER))
    demand("a,b,c")
    ingest_month(logs, "02")
    assert Lens().count("acme") == 2
    assert replicas_of(opensearch, store) == {"commits": "0-1", "events-2025.01": "0-1", "events-2025.02": "0-2"}


def test_replicas_that_the_owner_chose_are_kept(opensearch, store, demand, logs):
    demand("a,b,c")
    ingest_month(logs, "01")
    chosen = {"auto_expand_replicas": "false", "number_of_replicas": "5"}
    change_template(opensearch, store, lambda template: template["settings"]["index"].update(chosen))
    ingest_month(logs, "02")
    assert replicas_of(opensearch, store, "number_of_replicas")["events-2025.02"] == "5"


def test_an_index_that_another_writer_has_just_created_is_kept(store, demand, logs):
    demand("a,b,c")
    ingest_month(logs, "01")
    replicas.create_index(connected(Cluster(**store), True), f"{store['prefix']}-events-2025.01")
    assert Lens().count() == 1
