"""Secrets that go on in their writer's next line, though lines of other writers come first.

Such a secret is masked only if it is in one record. So that record takes in the lines between, whatever they are.
"""

import numpy as np
import polars as pl

from emrlens.parsers.line_kinds import Classifier, is_headerless
from emrlens.parsers.secret_ties import find_tied_lines
from emrlens.parsers.wrappers.layers import combined
from emrlens.parsers.wrappers.splits import FARTHEST_PART

_LINE, _WRITER = pl.col("line"), pl.col("fitting_writer")


def with_secrets_ties(rows: pl.DataFrame, shapes: pl.Series, classifier: Classifier) -> pl.DataFrame:
    """Of the inner lines that are not blank. The shapes are bytes, with their line ends, and the last one is blank.

    A line `is_tied` if it goes on with a secret, `is_within_secret` if it lies between two lines of another's, and
    `awaits` its `writers_next_line` if that could go on with one.
    """
    may_lead = rows["is_wrapped"] & pl.Series(classifier.may_lead_into_secret(shapes)).gather(rows["shape"])
    if not may_lead.any():
        return rows.with_columns(is_tied=False, is_within_secret=False, awaits=False, writers_next_line=_LINE)
    # After an interruption, a wrapper that is not certain stays on. It still tells who wrote the line.
    writer = pl.when("is_wrapped").then("writer").otherwise(combined("writer", "writer_0"))
    own = rows.with_row_index("row").with_columns(may_lead=may_lead, fitting_writer=writer)
    own = own.sort("group", _WRITER, maintain_order=True)
    is_near = pl.col("last").shift() + FARTHEST_PART >= _LINE
    follows = (pl.col("group") == pl.col("group").shift()) & _WRITER.eq(_WRITER.shift()) & is_near
    own = own.with_columns(follows=follows.fill_null(False))
    own = own.with_columns(is_tied=_tied(own, shapes)).with_columns(
        before=pl.col("row").shift(), writers_next_line=pl.when("follows").then(_LINE).shift(-1)
    )
    gaps, steps = own.filter("is_tied"), np.zeros(rows.height, np.int32)
    np.add.at(steps, gaps["before"].to_numpy() + 1, 1)
    np.add.at(steps, gaps["row"].to_numpy(), -1)
    found = own.sort("row").select("is_tied", "writers_next_line", awaits=pl.col("may_lead") | pl.col("is_tied"))
    return rows.hstack(found).with_columns(is_within_secret=steps.cumsum() > 0)


def _tied(own: pl.DataFrame, shapes: pl.Series) -> pl.Series:
    """A blank is put before each run of one writer's lines, so that nothing is tied to the run before."""
    places = np.arange(own.height) + (~own["follows"]).cum_sum().to_numpy()
    numbers = np.full(places[-1] + 1, len(shapes) - 1, np.intp)
    may_lead, may_follow = np.zeros((2, len(numbers)), np.bool_)
    numbers[places], may_lead[places] = own["shape"].to_numpy(), own["may_lead"].to_numpy()
    may_follow[places] = is_headerless(own["kind"].to_numpy())
    return pl.Series(find_tied_lines(shapes, numbers, may_lead, may_follow)[places])
