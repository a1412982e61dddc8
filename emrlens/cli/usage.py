"""emrlens usage"""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from emrlens.api import Lens
from emrlens.cli.options import DONE_IN_PART, Color, Csv, Json, Parquet, Query, Since, Until, at_most_one, limit_option
from emrlens.cli.search import remark_on
from emrlens.cli.terminal import Pen, short_path, tell
from emrlens.exceptions import EmrlensError
from emrlens.wording import counted

if TYPE_CHECKING:
    import polars as pl


def usage(
    query: Query = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD,...", help="account, asset, referring_site, day, month, agent, or any other field."
        ),
    ] = None,
    since: Since = None,
    until: Until = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="The zone of days, months, --since and --until.")
    ] = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="DATABASE_URL", help="Bring a table up to date, as in postgresql://HOST/DATABASE."),
    ] = None,
    table: Annotated[str, typer.Option(metavar="NAME", help="The table for --to.")] = "emrlens_usage",
    limit: Annotated[int | None, limit_option("rows")] = None,
    as_json: Json = False,
    as_csv: Csv = False,
    parquet: Parquet = None,
    colour: Color = None,
) -> None:
    """Sum the requests and bytes in access logs.

    Example: emrlens usage --by account,month
    """
    from emrlens.cli.export import Export
    from emrlens.index.jobs import CUMULATIVE
    from emrlens.search.unbilled import find_unbilled
    from emrlens.search.usage import usage_of

    lens, export = Lens(), Export(as_json, as_csv, parquet)
    if to and (since or until or limit):
        raise EmrlensError("--to writes whole days or months, so it takes no --since, --until or --limit")
    at_most_one(to=bool(to), json=as_json, csv=as_csv, parquet=bool(parquet))
    zone = lens.usage_zone(timezone)
    question = lens.question(" ".join(query or ()), since, until, zone=zone)
    by = by or (["account" if "account" in question.names.fields else "site"] + ["day"] * bool(to))
    with lens.store.reading() as snapshot:
        rows, refused = usage_of(snapshot, question, by, zone)
        if refused and rows.is_empty():
            raise EmrlensError("\n".join(f"{short_path(path)}: {CUMULATIVE}" for path in refused))
        unbilled = find_unbilled(snapshot, question)
        if to:
            from emrlens.search.databases import write_usage

            print(f"Wrote {counted(rows.height, 'row')} to {table} in {write_usage(rows, to, table)}.")
        elif export:
            export.write([rows.head(limit or rows.height)])
        elif rows.height:
            is_statement = limit is None and set(rows.columns[:-2]) <= {"account", "day", "month"}
            _print(rows, 0 if is_statement else export.limit(limit), lens, Pen(sys.stdout, colour))
        remark_on(question, snapshot, None if rows.height else "No requests match.")
    for path in refused:
        tell(f"{short_path(path)} is left out: {CUMULATIVE}", "yellow")
    for lines in unbilled:
        tell(f"{short_path(lines.path)}: {lines.reason}", "yellow")
    if refused or unbilled:
        raise typer.Exit(DONE_IN_PART)


def _print(rows: "pl.DataFrame", limit: int, lens: Lens, pen: Pen) -> None:
    import polars as pl

    from emrlens.cli.tables import print_table
    from emrlens.search.usage import in_units

    size = pl.col("bytes")
    top = rows.head(limit or rows.height).with_columns(GB=size / 1000**3, GiB=size / 1024**3)
    top = top.with_columns(pl.col("GB", "GiB").cast(pl.Decimal(None, 3)))
    if set(rows.columns[:-2]) == {"account", "month"} and (caps := lens.settings().usage.caps):
        share = size.cast(pl.Int128) * 100 // pl.col("account").replace_strict(caps, default=None)
        top = top.with_columns((share.cast(pl.String) + "%").fill_null("").alias("of cap"))
    print_table([top], pen, right=["of cap"])
    requests, total = int(rows["requests"].sum()), int(rows["bytes"].cast(pl.Int128).sum())
    print(
        f"\n{counted(requests, 'request')}, {counted(total, 'byte')}: {in_units(total)}, or"
        f" {in_units(total, binary=True)}."
    )
    if top.height < rows.height:
        tell(f"The first {top.height:,} of {rows.height:,} rows. Use --limit 0 for all.")
