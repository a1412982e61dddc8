"""A job's _conf.xml, in which Hadoop writes each setting on a line of its own. There are a thousand to a job."""

import polars as pl

RECORD = r"^<property>\s*<name>"
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&#10;": "\n", "&#13;": "\r", "&amp;": "&"}


def fields_json(text: pl.Expr) -> pl.Expr:
    def content(tag: str) -> pl.Expr:
        after = text.str.splitn(f"<{tag}>", 2).struct.field("field_1")
        return after.str.splitn("<", 2).struct.field("field_0").str.replace_many(_ENTITIES)

    fields = pl.struct(
        record=pl.lit("SETTING"), setting=content("name"), value=content("value"), source=content("source")
    )
    return fields.struct.json_encode()
