"""A field's place in a document, such as `user.names.0` or `_ingest._value`."""

from functools import lru_cache
from typing import Any

import msgspec

from tamis.errors import IllegalArgumentError
from tamis.ingest.document import Document
from tamis.ingest.values import class_name

MAX_DEPTH = 100
ABSENT: Any = msgspec.UNSET


class Path:
    __slots__ = ("_in_ingest", "_leaf", "_parents", "_parts", "key", "text")

    def __init__(self, text: str) -> None:
        if not text:
            raise IllegalArgumentError("path cannot be null nor empty")
        self.text = text
        self._in_ingest = text.startswith("_ingest.")
        self._parts = text.removeprefix("_ingest." if self._in_ingest else "_source.").rstrip(".").split(".")
        if self._parts == [""] or len(self._parts) > MAX_DEPTH:
            raise IllegalArgumentError(f"path [{text[:1000]}] is not valid")
        *self._parents, self._leaf = self._parts
        self.key = None if self._in_ingest or self._parents else self._leaf  # of a field at the top

    def __str__(self) -> str:
        return self.text

    def find(self, document: Document) -> Any:
        """The value, or ABSENT."""
        if self.key is not None:
            return document.ctx.get(self.key, ABSENT)
        return self._walk(document, self._parts)

    def get(self, document: Document) -> Any:
        if (value := self.find(document)) is ABSENT:
            raise self.missing(document)
        return value

    def set(self, document: Document, value: Any) -> None:
        """Makes the objects on the way."""
        if self.key is not None:
            document.ctx[self.key] = value
            return
        parent: Any = document.ingest if self._in_ingest else document.ctx
        for part in self._parents:
            if type(parent) is dict:
                parent = parent[part] if part in parent else parent.setdefault(part, {})
            elif (member := _member(parent, part)) is ABSENT:
                raise self._dead_end(parent, part)
            else:
                parent = member
        if type(parent) is dict:
            parent[self._leaf] = value
        elif type(parent) is not list:
            holder = "null parent" if parent is None else f"parent object of type [{class_name(parent)}]"
            raise IllegalArgumentError(f"cannot set [{self._leaf}] with {holder} as part of path [{self}]")
        elif _member(parent, self._leaf) is ABSENT:
            raise self._dead_end(parent, self._leaf)
        else:
            parent[int(self._leaf)] = value

    def append(self, document: Document, values: list[Any], allow_duplicates: bool = True) -> None:
        """A single value that is there becomes a list, unless nothing is added to it."""
        present = self.find(document)
        joined = [] if present is ABSENT else present if type(present) is list else [present]
        length = len(joined)
        for value in values:
            if allow_duplicates or value not in joined:
                joined.append(value)
        if present is ABSENT or len(joined) > length:
            self.set(document, joined)

    def remove(self, document: Document) -> bool:
        """Whether it was there."""
        parent: Any = document.ctx if self.key is not None else self._walk(document, self._parents)
        if type(parent) is dict:
            return parent.pop(self._leaf, ABSENT) is not ABSENT
        if _member(parent, self._leaf) is ABSENT:
            return False
        del parent[int(self._leaf)]
        return True

    def missing(self, document: Document) -> IllegalArgumentError:
        """Says where the path ends."""
        value = self._walk(document, [])
        for part in self._parts:
            if (member := _member(value, part)) is ABSENT:
                break
            value = member
        return self._dead_end(value, part)

    def _walk(self, document: Document, parts: list[str]) -> Any:
        value: Any = document.ingest if self._in_ingest else document.ctx
        for part in parts:
            value = value.get(part, ABSENT) if type(value) is dict else _member(value, part)
        return value

    def _dead_end(self, parent: Any, part: str) -> IllegalArgumentError:
        if type(parent) is dict:
            problem = f"field [{part}] not present"
        elif type(parent) is not list:
            holder = "null" if parent is None else f"object of type [{class_name(parent)}]"
            problem = f"cannot resolve [{part}] from {holder}"
        elif part.removeprefix("-").isdecimal():
            problem = f"[{part}] is out of bounds for array with length [{len(parent)}]"
        else:
            problem = f"[{part}] is not an integer, cannot be used as an index"
        return IllegalArgumentError(f"{problem} as part of path [{self}]")


path_of = lru_cache(maxsize=4096)(Path)  # for names that come from documents


def _member(value: Any, part: str) -> Any:
    if type(value) is list and part.isdecimal() and len(part) < 10 and int(part) < len(value):
        return value[int(part)]
    return value.get(part, ABSENT) if type(value) is dict else ABSENT
