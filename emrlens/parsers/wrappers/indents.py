"""Airflow's spark-submit hook strips each line. The indents that give a trace its form are put back."""

import polars as pl

from emrlens.parsers.wrappers.payloads import DATED_HEADER
from emrlens.shapes import ShapedTexts

_PYTHON_FRAME = r'^File "[^\n]*", line 0'
_AFTER_A_TAB = (
    r"^at [^ (]+\.[^ (.]+ ?\(|^\.\.\. 0+ (?:more|common frames|elided)|^Suppressed: "
    # YARN's report on an application
    r"|^(?:client token|diagnostics|ApplicationMaster (?:host|RPC port)|queue|start time"
    r"|final status|tracking URL|user): "
)
_ENDS_TRACEBACK = rf"^(?:[A-Za-z0_]+\.)*[A-Z][A-Za-z0_]*(?::|$)|^[a-z_]+\.[a-z_]+: |^Traceback |^$|{DATED_HEADER}"
_MOST_SOURCE_LINES = 10  # below one frame of a traceback
_INDENTS = pl.Series(["", "\t", "  ", "    "])


def with_indents(lines: ShapedTexts, rows: pl.DataFrame) -> tuple[ShapedTexts, pl.Series]:
    """Also gives the number of characters that were added to each line."""
    if not rows["is_stripped"].any():
        return lines, pl.zeros(rows.height, pl.UInt32, eager=True)
    has = lines.shapes.str.contains
    of_shapes = pl.DataFrame(
        {
            "is_frame": has(_PYTHON_FRAME),
            "has_tab": has(_AFTER_A_TAB),
            "ends": has(_ENDS_TRACEBACK),
            "is_indented": has("^[ \t]"),
        }
    )
    found = rows.select("group", "is_stripped").hstack(of_shapes[lines.shape_numbers])
    group = pl.col("group")
    interrupts = ~pl.col("is_stripped") | pl.col("ends") | pl.col("has_tab") | group.ne_missing(group.shift())
    is_frame = pl.col("is_stripped") & pl.col("is_frame")
    in_traceback = pl.when(is_frame).then(True).when(interrupts).then(False).forward_fill(_MOST_SOURCE_LINES)
    kind = pl.when(~pl.col("is_stripped") | pl.col("is_indented")).then(0).when("has_tab").then(1)
    kinds = found.select(kind.when(is_frame).then(2).when(in_traceback).then(3).otherwise(0)).to_series()
    changed = (kinds > 0).arg_true()
    shapes = _INDENTS.gather(kinds.gather(changed)) + lines.shapes.gather(lines.shape_numbers.gather(changed))
    indented = ShapedTexts(
        shapes, pl.int_range(len(changed), dtype=pl.UInt32, eager=True), lines.digits.gather(changed)
    )
    return lines.with_rows(changed, indented).compacted(), _INDENTS.str.len_chars().gather(kinds)
