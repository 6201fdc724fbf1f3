"""`tamis.open`, and the database that it returns."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tamis.embedded.engine import Engine
from tamis.embedded.index import Index
from tamis.embedded.values import as_json_value
from tamis.errors import IndexNotFoundError
from tamis.node import indices
from tamis.node.management.claims import IndexExistsError
from tamis.node.names import DELETING
from tamis.settings import IndexSettings

if TYPE_CHECKING:
    from elasticsearch import Elasticsearch


def open(path: str | os.PathLike[str] | None = None, *, settings: Mapping[str, Any] | None = None) -> "Database":
    """Opens the database in a folder, which is made if need be. With no path, it lasts only until it is closed.

    `settings` are a node's, as `tamis serve -E` takes them.
    """
    return Database(Engine(path, dict(settings or {})))


class Database:
    """A set of indices. Any number of threads may share it. Close it, or use it in a `with` block."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.path = Path(engine.node.settings.data_path)

    def create_index(
        self,
        name: str,
        fields: Mapping[str, str | Mapping[str, Any]] | None = None,
        *,
        settings: Mapping[str, Any] | None = None,
        exist_ok: bool = False,
    ) -> Index:
        """`fields` gives each field a type (`"keyword"`) or a whole mapping. Others get theirs from their first value.

        With `exist_ok`, an index that is there already is brought in line with the arguments, which fails if they
        change what cannot be changed, such as a field's type.
        """
        properties = {
            field: {"type": kind} if isinstance(kind, str) else kind for field, kind in (fields or {}).items()
        }
        mapping = as_json_value({"properties": properties})
        self._engine.call(self._create_index, name, mapping, as_json_value(settings or {}), exist_ok)
        return Index(self._engine, name)

    def delete_index(self, name: str) -> None:
        engine = self._engine
        engine.call(indices.delete_indices, engine.node, engine.new_context(), [self[name].name], DELETING)

    def client(self) -> "Elasticsearch":
        """The official Elasticsearch client, wired to this database in-process: the whole REST API, with no socket."""
        from tamis.embedded.client import connect  # few programs need it, and it is slow to import

        return connect(self._engine)

    def close(self) -> None:
        """Commits everything and frees the folder. Closing twice is harmless."""
        self._engine.close()

    def __getitem__(self, name: str) -> Index:
        """The name may be an alias or a data stream."""
        if name not in self:
            raise IndexNotFoundError(name)
        return Index(self._engine, name)

    def __contains__(self, name: str) -> bool:
        return self._engine.call(self._is_known, name)

    def __iter__(self) -> Iterator[str]:
        """The names of the indices, in order."""
        return iter(self._engine.call(self._index_names))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<tamis.Database {str(self.path)!r}>"

    async def _is_known(self, name: str) -> bool:
        return name in self._engine.node.names

    async def _index_names(self) -> list[str]:
        return sorted(self._engine.node.indices)

    async def _create_index(self, name: str, mapping: dict[str, Any], settings: dict[str, Any], exist_ok: bool) -> None:
        node, context = self._engine.node, self._engine.new_context()
        try:
            await indices.create_index(node, context, name, settings, mapping)
        except IndexExistsError:
            if not exist_ok:
                raise
            index = node.index(name)
            wanted = IndexSettings(settings).raw
            if changes := {key: value for key, value in wanted.items() if index.settings.raw.get(key) != value}:
                await indices.put_settings(node, context, [index], changes, preserve_existing=False)
            await indices.put_mapping(node, context, [index], mapping)
