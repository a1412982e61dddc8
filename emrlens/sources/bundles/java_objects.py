"""Enough of Java's object serialisation to read an IFile's index, as plain data."""

from typing import Any, NamedTuple

from emrlens.sources.cursor import Cursor

MAGIC = b"\xac\xed\0\x05"
ITEMS = "items"  # under this key, an object has what it wrote beyond its fields: a list's or a map's content
_DEEPEST = 32
_FIRST_HANDLE = 0x7E0000
_NULL, _REFERENCE, _CLASS, _OBJECT, _STRING, _BLOCK, _END, _ENUM = 0x70, 0x71, 0x72, 0x73, 0x74, 0x77, 0x78, 0x7E
_SIZES = {"B": 1, "Z": 1, "C": 2, "S": 2, "I": 4, "F": 4, "J": 8, "D": 8}


class _Class(NamedTuple):
    fields: list[tuple[str, str]]  # type letter and name
    writes_more: bool
    base: Any


def read_object(data: Cursor) -> Any:
    """Objects become dicts. Raises ValueError, or UnreadableError where the data ends."""
    if data.take(len(MAGIC)) != MAGIC:
        raise ValueError("not a Java object")
    return _Reader(data).item(0)


class _Reader:
    def __init__(self, data: Cursor) -> None:
        self._data = data
        self._handles: list[Any] = []

    def item(self, depth: int) -> Any:
        if depth > _DEEPEST:
            raise ValueError("nested too deep")
        tag = self._data.integer(1)
        if tag == _NULL:
            return None
        if tag == _REFERENCE and 0 <= (number := self._data.integer(4) - _FIRST_HANDLE) < len(self._handles):
            return self._handles[number]
        if tag == _STRING:
            self._handles.append(self._data.java_text())
            return self._handles[-1]
        if tag == _CLASS:
            return self._class(depth + 1)
        if tag not in (_OBJECT, _ENUM):
            raise ValueError(f"unexpected tag {tag:#x}")
        of_class = self.item(depth + 1)
        value: dict[str, Any] = {}
        self._handles.append(value)
        if tag == _ENUM:
            value["name"] = self.item(depth + 1)
        else:
            self._fill(value, of_class, depth + 1)
        return value

    def _class(self, depth: int) -> _Class:
        self._data.java_text(), self._data.take(8)  # its name and serial number
        handle = len(self._handles)
        self._handles.append(None)
        flags, fields = self._data.integer(1), []
        for _ in range(self._data.integer(2)):
            fields.append((letter := chr(self._data.integer(1, signed=False)), self._data.java_text()))
            if letter not in _SIZES:
                self.item(depth)  # the name of its type
        self._items(depth)
        self._handles[handle] = described = _Class(fields, bool(flags & 1), self.item(depth))
        return described

    def _fill(self, value: dict[str, Any], of_class: Any, depth: int) -> None:
        if not isinstance(of_class, _Class) or depth > _DEEPEST:
            raise ValueError("an object has no class")
        if of_class.base:
            self._fill(value, of_class.base, depth + 1)
        for letter, name in of_class.fields:
            value[name] = self._data.integer(_SIZES[letter]) if letter in _SIZES else self.item(depth)
        if of_class.writes_more:
            value[ITEMS] = self._items(depth)

    def _items(self, depth: int) -> list[Any]:
        items = []
        while (tag := self._data.peek()) != bytes([_END]):
            if tag == bytes([_BLOCK]):
                self._data.take(self._data.take(2)[1])
            else:
                items.append(self.item(depth))
        self._data.take(1)
        return items
