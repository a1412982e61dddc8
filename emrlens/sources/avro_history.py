"""Job history in its binary form, as one line of JSON for each record."""

import io
import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

from emrlens.exceptions import CorruptError, UnreadableError

MAGIC = b"Avro-Binary\n"
MAX_RECORD_BYTES = 16_000_000  # of the schema too
_PRIMITIVES = frozenset(("boolean", "int", "long", "float", "double", "string"))
# fastavro has no one class for bad data.
_BAD_DATA = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


def as_json_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    import fastavro.schema

    try:
        schema, pending = _schema(blocks)
        for block in chain([b""], blocks):
            lines, pending = _records(pending + block, schema)
            yield b"".join(lines)
            if len(pending) > MAX_RECORD_BYTES:
                raise ValueError(f"a record is longer than {MAX_RECORD_BYTES // 1_000_000} MB")
        if pending:
            _records(pending, schema, must_start=True)
    except (*_BAD_DATA, fastavro.schema.SchemaParseException) as error:
        raise CorruptError(f"corrupt job history ({str(error)[:100]})") from None
    except EOFError:
        raise UnreadableError("job history that is cut short") from None


def _schema(blocks: Iterator[bytes]) -> tuple[Any, bytes]:
    """The writer's own, and the bytes after it."""
    import fastavro

    start = b""
    while start.count(b"\n") < 2:
        if len(start) > MAX_RECORD_BYTES or (block := next(blocks, None)) is None:
            raise EOFError
        start += block
    _, written, rest = start.split(b"\n", 2)
    schema = fastavro.parse_schema(json.loads(written))
    _check_consumes_bytes(schema, set())
    return schema, rest


def _check_consumes_bytes(schema: Any, finished: set[str]) -> None:
    """A type that nests itself or takes no bytes could keep the reader going for ever."""
    kind = schema["type"] if isinstance(schema, dict) else schema
    if isinstance(kind, list):
        parts = [branch for branch in kind if branch != "null"]
    elif kind == "record" and schema["fields"]:
        parts = [field["type"] for field in schema["fields"]]
    elif kind in ("array", "map"):
        parts = [schema["items" if kind == "array" else "values"]]
    elif kind == "enum" or kind in _PRIMITIVES or kind in finished:
        parts = []
    else:
        raise ValueError(f"its schema has an unexpected type, {kind}")
    for part in parts:
        _check_consumes_bytes(part, finished)
    if kind in ("record", "enum"):
        finished.add(schema["name"])


def _records(data: bytes, schema: Any, *, must_start: bool = False) -> tuple[list[bytes], bytes]:
    """The lines of the records that `data` starts with, and the bytes from the first that could not be read."""
    import fastavro
    import orjson

    source, lines, end = io.BytesIO(data), [], 0
    try:
        while end < len(data):
            record = fastavro.schemaless_reader(source, schema, None, handle_unicode_errors="replace")
            lines.append(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
            end = source.tell()
    except (EOFError, *_BAD_DATA):
        if must_start:
            raise
    return lines, data[end:]
