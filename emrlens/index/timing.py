"""Times for the records that state none.

Such a record was written within some span. Its `time` is the likelier end of that span, and its TIME_BOUND is the
other end. Retention goes by the later of the two, and rules that count spread the records between them.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from emrlens.events import DAY, MINUTE, TIME_BOUND
from emrlens.index.logs import Guess, Log, Owners, for_rows
from emrlens.parsers.times import in_the_right_hour

NEARLY_A_YEAR = 360 * DAY
_MILLISECOND = 1000
_SOON = 10 * MINUTE  # a file's time can be so much later than its last line, since EMR uploads every five minutes
_TIME, _LOG = pl.col("time"), pl.col("log")
_PREVIOUS, _NEXT, _END, _SEEN_WITHOUT = map(pl.col, ("last_stated", "next_stated", "end", "seen_without"))


class _Context(NamedTuple):
    """What is known of when a log was written, besides its own stamps."""

    start: int | None  # of its siblings, or else when a daemon last looked and did not find it
    end: int  # of what it held when it was first read
    is_end_stated: bool  # by a sibling, and not only by the time of a file that may be a copy
    modified: int
    seen_without: int | None
    read_before: int


def with_times(rows: pl.DataFrame, logs: Sequence[Log], owners: Owners, zone: str) -> pl.DataFrame:
    """Fills `time`, and adds `time_inferred`, TIME_BOUND and `last_stated`. Each log's rows are together."""
    earlier = for_rows(rows, [log.generation.position.time for log in logs])
    if zone != "UTC":
        rows = rows.with_columns(in_the_right_hour(rows.select("log", "time"), earlier, zone))
    if any(log.seen_without for log in logs):
        rows = _keep_years(rows, logs)
    _note_spans(rows, logs)
    stated_by = pl.when(_TIME.is_not_null()).then(_LOG)
    rows = rows.with_columns(
        time_inferred=_TIME.is_null() | (pl.col("is_unsure") if "is_unsure" in rows else False),
        last_stated=pl.when(stated_by.forward_fill() == _LOG).then(_TIME.forward_fill()).otherwise(earlier),
    )
    bounds = pl.repeat(None, rows.height, dtype=pl.Int64, eager=True).alias(TIME_BOUND)
    if not rows["time"].has_nulls():
        return rows.with_columns(bounds)
    following = pl.when(stated_by.backward_fill() == _LOG).then(_TIME.backward_fill())
    unstamped = rows.select("log", "line", "last_stated", next_stated=following).filter(rows["time"].is_null())
    guesses, places = _guess(unstamped, logs, owners), rows["time"].is_null().arg_true()
    return rows.with_columns(
        rows["time"].clone().scatter(places, guesses["time"]), bounds.scatter(places, guesses[TIME_BOUND])
    )


def note_open_guesses(rows: pl.DataFrame, logs: Sequence[Log]) -> None:
    """A log's last records are parsed again when it grows, and must keep the times that they were given."""
    guessed = rows.select("log", "line", "time", TIME_BOUND).filter(rows["time_inferred"] & ~rows["settled"])
    found: dict[int, list[Guess]] = {}
    for number, *guess in changes_of_guess(guessed, "log").iter_rows():
        found.setdefault(number, []).append(Guess(*guess))
    for number, guesses in found.items():
        logs[number].generation = logs[number].generation._replace(open_guesses=json.dumps(guesses))


def changes_of_guess(guessed: pl.DataFrame, log: str) -> pl.DataFrame:
    """Returns the first row of each log, and those whose guess is not that of the row before."""
    columns = pl.col(log, "time", TIME_BOUND)
    return guessed.filter(pl.any_horizontal(columns.ne_missing(columns.shift())))


def _keep_years(rows: pl.DataFrame, logs: Sequence[Log]) -> pl.DataFrame:
    """A stamp without a year takes its file's. One that is parsed again, after a year's pause, must not move."""
    latest = for_rows(rows, [log.generation.last_time if log.seen_without else None for log in logs])
    is_stored = rows["line"] <= for_rows(rows, [log.read_before for log in logs])
    return rows.with_columns(time=pl.when(is_stored, latest + NEARLY_A_YEAR < _TIME).then(latest).otherwise(_TIME))


def _note_spans(rows: pl.DataFrame, logs: Sequence[Log]) -> None:
    for number, first, last in rows.group_by("log").agg(first=_TIME.min(), last=_TIME.max()).drop_nulls().iter_rows():
        generation = logs[number].generation
        logs[number].generation = generation._replace(
            first_time=min(first, generation.first_time or first), last_time=max(last, generation.last_time or last)
        )


def _guess(rows: pl.DataFrame, logs: Sequence[Log], owners: Owners) -> pl.DataFrame:
    numbers = rows["log"].unique().to_list()
    schema = dict.fromkeys(_Context._fields, pl.Int64) | {"is_end_stated": pl.Boolean, "log": pl.UInt32}
    contexts = pl.DataFrame([(*_context_of(logs[number], owners), number) for number in numbers], schema, orient="row")
    rows = rows.join(contexts, "log", how="left", maintain_order="left")
    # A stamp from long before the file was seen without it shows that an old log was still being copied.
    is_old_copy = (_NEXT < _SEEN_WITHOUT - DAY).fill_null(False)
    is_new = pl.col("line") > pl.col("read_before")
    is_appended = _SEEN_WITHOUT.is_not_null() & is_new & ~is_old_copy
    guess = pl.when(is_appended).then(_guess_appended()).otherwise(_guess_found())
    if kept := [(number, *made) for number in numbers for made in logs[number].guesses]:
        schema = {"log": pl.UInt32} | dict.fromkeys(("line", "kept_time", "kept_bound"), pl.Int64)
        earlier = pl.DataFrame(kept, schema, orient="row")
        rows = rows.join_asof(earlier, on="line", by="log", check_sortedness=False)
        is_kept = pl.col("kept_time").is_not_null() & ~is_new
        guess = pl.when(is_kept).then(_span(pl.col("kept_time"), pl.col("kept_bound"))).otherwise(guess)
    guesses = rows.select(guess.alias("guess")).unnest("guess")
    return guesses.with_columns(pl.when(pl.col(TIME_BOUND) != _TIME).then(TIME_BOUND))


def _guess_found() -> pl.Expr:
    """A record that was there when its log was first read is dated by the nearest stamp, or by the log's end."""
    ends_much_later = _NEXT.is_null() & pl.col("is_end_stated") & (_END > _PREVIOUS + _SOON)
    return (
        pl.when(ends_much_later)
        .then(_span(_END, _PREVIOUS))
        .when(_PREVIOUS.is_not_null())
        .then(_span(_PREVIOUS, pl.max_horizontal(_PREVIOUS, pl.coalesce(_NEXT, _END))))
        .when(_NEXT.is_not_null())
        .then(_span(_NEXT, _NEXT))
        .otherwise(_span(_END, pl.min_horizontal("start", _END)))
    )


def _guess_appended() -> pl.Expr:
    """A record that came later was written after its file was seen without it, and before what follows it."""
    latest = pl.max_horizontal(_SEEN_WITHOUT, pl.coalesce(_NEXT, "modified"))
    follows_closely = (_PREVIOUS >= _SEEN_WITHOUT) & (_NEXT.is_not_null() | (latest <= _PREVIOUS + _SOON))
    return (
        pl.when(follows_closely)
        .then(_span(_PREVIOUS, pl.max_horizontal(_PREVIOUS, latest)))
        .otherwise(_span(latest, pl.max_horizontal(_PREVIOUS, _SEEN_WITHOUT)))
    )


def _span(time: pl.Expr, bound: pl.Expr) -> pl.Expr:
    return pl.struct(time.alias("time"), bound.alias(TIME_BOUND))


def _context_of(log: Log, owners: Owners) -> _Context:
    written, modified = (time // _MILLISECOND * _MILLISECOND for time in (log.generation.first_seen, log.modified))
    seen_without = log.seen_without and -(-log.seen_without // _MILLISECOND) * _MILLISECOND
    context = _Context(log.absent_at, written, False, modified, seen_without, log.read_before)
    if not (siblings := owners.stamped_siblings(log)):
        return context
    start = min(sibling.first_time or 0 for sibling in siblings)
    end = max(sibling.last_time or sibling.position.time or sibling.first_time or 0 for sibling in siblings)
    # Where the siblings' files have their true times, and are not later copies, so has this one.
    siblings_written = max(sibling.sighting.modified or sibling.first_seen for sibling in siblings)
    outlasts_them = siblings_written < end + DAY and written > siblings_written + _SOON
    return context._replace(
        start=start, end=written if outlasts_them or start < written < end else end, is_end_stated=True
    )
