"""How many replicas an index has: none on one node, one on several, and a copy in each zone where that is demanded.

With `cluster.routing.allocation.awareness.balance`, OpenSearch wants the copies of a shard to be a multiple of its
zones. Its refusal gives their number, so no permission to read the cluster's settings is needed.

It checks a new index by the settings in the request and by `cluster.default_number_of_replicas`, and ignores the
template. So where that default does not fit, a write cannot create its own index, and the index is created here.
"""

import re
from collections.abc import Callable

from emrlens.exceptions import StoreError
from emrlens.store.cluster.connection import Connection, Json

USUAL_REPLICAS = {"auto_expand_replicas": "0-1"}
_SETTINGS = ("auto_expand_replicas", "number_of_replicas")
_DEMAND = re.compile(r"Validation Failed: 1: expected [a-z ]+ multiple of total awareness attributes \[(\d+)\]")


def zones_in(refusal: str) -> int | None:
    """Returns None if the refusal has another reason."""
    return int(demand[1]) if (demand := _DEMAND.search(refusal)) else None


def put_template(connection: Connection, name: str, template: Json) -> None:
    def put(index_settings: Json) -> Json:
        content = template["template"] | {"settings": {"index": index_settings}}
        return connection.ask("PUT", f"/_index_template/{name}", template | {"template": content})

    _send_balanced(put, _index_settings(template))


def create_index(connection: Connection, name: str) -> None:
    """It gets the replicas that its template asks for, if the cluster accepts them. Another writer may be quicker."""

    def put(index_settings: Json) -> Json:
        return connection.ask("PUT", f"/{name}", {"settings": {"index": index_settings}})

    settings = _index_settings(connection.ask("POST", f"/_index_template/_simulate_index/{name}"))
    try:
        _send_balanced(put, {key: value for key, value in settings.items() if key in _SETTINGS})
    except StoreError as error:
        if "resource_already_exists_exception" not in str(error):
            raise


def _index_settings(template: Json) -> Json:
    return dict(template.get("template", {}).get("settings", {}).get("index", {}))


def _send_balanced(send: Callable[[Json], Json], settings: Json) -> None:
    try:
        send(settings)
    except StoreError as error:
        if not (zones := zones_in(str(error))):
            raise
        send(settings | {"auto_expand_replicas": f"0-{zones - 1}", "number_of_replicas": zones - 1})
