"""The bulk API, with each item's own outcome."""

import polars as pl

from emrlens.columns import as_lines
from emrlens.exceptions import StoreError
from emrlens.store.cluster import replicas
from emrlens.store.cluster.connection import PASSING, Connection, pauses, reason_in

REQUEST_BYTES = 5_000_000
_FINE = (200, 201)
_OF_THE_DOCUMENT = (400, 413)


def send(connection: Connection, items: pl.Series, *, also_fine: tuple[int, ...] = ()) -> dict[int, str]:
    """Each item is an action, with its document if it has one. Returns why the server will never take some, by place.

    It returns once every other one is acknowledged.
    """
    rows = items.to_frame("item").with_row_index("place")
    request = pl.col("item").str.len_bytes().cast(pl.Int64).cum_sum() // REQUEST_BYTES
    is_large = pl.col("item").str.len_bytes() > REQUEST_BYTES
    refused: dict[int, str] = {}
    for _, some in rows.group_by(request, is_large.alias("alone"), maintain_order=True):
        refused |= _send_creating_indices(connection, some.select("place", "item"), (*_FINE, *also_fine))
    return refused


def _send_creating_indices(connection: Connection, rows: pl.DataFrame, fine: tuple[int, ...]) -> dict[int, str]:
    """The server creates a missing index by itself, unless its default replicas do not fit its zones."""
    refused = _send_until_taken(connection, rows, fine)
    if not (places := [place for place, why in refused.items() if replicas.zones_in(why)]):
        return refused
    without_index = rows.filter(pl.col("place").is_in(places))
    for name in without_index["item"].str.extract('"_index":"([^"]+)"').unique():
        replicas.create_index(connection, name)
    others = {place: why for place, why in refused.items() if not replicas.zones_in(why)}
    return others | _send_until_taken(connection, without_index, fine)


def _send_until_taken(connection: Connection, rows: pl.DataFrame, fine: tuple[int, ...]) -> dict[int, str]:
    refused: dict[int, str] = {}
    for _ in pauses(connection.cluster.patience):  # nothing else is sent meanwhile, which is what 429 asks for
        body = as_lines(rows["item"])
        answer = connection.ask("POST", "/_bulk", body, allow=(413,), filter_path="errors,items.*.status,items.*.error")
        if answer.get("status") and rows.height > 1:
            halves = rows.iter_slices(-(-rows.height // 2))
            return refused | {
                place: why for half in halves for place, why in _send_until_taken(connection, half, fine).items()
            }
        if answer.get("status"):
            return refused | {rows["place"][0]: "it is larger than http.max_content_length"}
        again = []
        for number, item in enumerate(answer["items"] if answer["errors"] else ()):
            [outcome] = item.values()
            if outcome["status"] in _OF_THE_DOCUMENT:
                refused[rows["place"][number]] = reason_in(outcome)
            elif outcome["status"] not in fine:
                again.append(number)
                failure = f"{outcome['status']}: {reason_in(outcome)}"
                if outcome["status"] not in (*PASSING, 500):
                    raise StoreError(f"the store at {connection.location} answered {failure}")
        if not again:
            return refused
        rows = rows[again]
    raise StoreError(f"the store at {connection.location} kept answering {failure}")
