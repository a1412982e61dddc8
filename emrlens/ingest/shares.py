"""Files in shares that other machines can ingest apart: no two shares have a stream or a generation in common."""

import heapq
import sys
from collections.abc import Sequence
from typing import NamedTuple

from emrlens.index.counts import Counts
from emrlens.index.local import LocalEngine
from emrlens.ingest.grouping import Group
from emrlens.ingest.memory import MemoryWriter
from emrlens.ingest.plan import LARGEST_TASK, SMALLEST_TASK, cost_of_group
from emrlens.ingest.run import Ingest, Observer, Options, Summary
from emrlens.parsers.origins import Place
from emrlens.store.protocol import Sink, Update

_MOST_FILES = 900  # fewer than a wave of objects


class Done(NamedTuple):
    updates: list[Update]
    summary: Summary
    counts: Counts
    bundles: list[str]  # the paths of files that hold other logs, if they were left packed
    places: list[Place]  # of the logs that came out of bundles


def in_shares(groups: Sequence[Group], workers: int) -> list[Group]:
    """Joins the groups into shares of about the same size, the largest first."""
    total, files = sum(map(cost_of_group, groups)), sum(len(group.entries) for group in groups)
    count = max(-(-total // LARGEST_TASK), -(-files // _MOST_FILES), min(workers, -(-total // SMALLEST_TASK)))
    count += -count % workers if count > workers else 0
    loads = [(0, number, Group()) for number in range(min(count, len(groups)))]
    for group in sorted(groups, key=cost_of_group, reverse=True):
        load, number, share = loads[0]
        share.entries += group.entries
        share.known |= group.known
        heapq.heapreplace(loads, (load + cost_of_group(group), number, share))
    return [share for *_, share in sorted(loads, reverse=True)]


def run_share(share: Group, sink: Sink, options: Options, machine: str, *, unpack: bool) -> Done:
    writer = MemoryWriter(sink, share.known.values(), [entry.seen for entry in share.entries if entry.seen], machine)
    at_once = options._replace(files_in_a_batch=sys.maxsize)  # a later batch would find nothing committed
    ingest = Ingest(writer, LocalEngine(1), at_once, Observer())
    ingest.left_packed, ingest.places = (None, []) if unpack else ([], None)
    summary = ingest.of(entry.file for entry in share.entries)
    return Done(
        writer.updates, summary, ingest.counts, [file.path for file in ingest.left_packed or ()], ingest.places or []
    )
