"""Loads files into an index."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import msgspec

from tamis.connectors.client import Client, index_path
from tamis.connectors.files.documents import Documents, holds_documents
from tamis.connectors.files.fields import Fields
from tamis.connectors.files.fractions import fractional_fields
from tamis.connectors.files.json_file import read_json
from tamis.connectors.files.source import InputError, Source
from tamis.connectors.files.table import Table, TableOptions
from tamis.connectors.mappings import existing_mapping, unmapped
from tamis.connectors.sink import Sink
from tamis.connectors.writes import Rejection, Tally, Write
from tamis.errors import IllegalArgumentError

INDEX_SECTIONS = {"mappings", "settings", "aliases"}

Readers = dict[Source | Documents, Iterator[Write | Rejection]]


class Observer(Protocol):
    def note(self, message: str) -> None: ...
    def reject(self, rejection: Rejection) -> None: ...
    def advance(self, tally: Tally, fraction_read: float) -> None: ...


@dataclass(frozen=True)
class Loader:
    client: Client
    index: str
    observer: Observer
    id_field: str | None
    mapping_file: Path | None
    encoding: str | None
    table_options: TableOptions

    def __post_init__(self) -> None:
        if self.index.startswith("_") or not {"*", ","}.isdisjoint(self.index):  # all that match would get the fields
            raise IllegalArgumentError(f"[{self.index}] is not the name of one index")

    def load(self, paths: list[Path]) -> Tally:
        """Doubts about any table are settled before the first change to the server."""
        with tempfile.TemporaryDirectory(prefix="tamis-load-") as folder:
            spool = Path(folder)
            definition = _read_definition(Source(self.mapping_file, None, spool)) if self.mapping_file else {}
            document_paths = dict.fromkeys(filter(holds_documents, paths))
            sources = [Source(path, self.encoding, spool) for path in paths if path not in document_paths]
            documents = self._list_documents(list(document_paths), spool, alone=not sources)
            existing = existing_mapping(self.client, self.index)
            tables = {source: self._survey(source) for source in sources if not source.holds_json()}
            given = definition.get("mappings", {})
            mapping = _merged(existing or {}, given)
            fields = Fields(list(tables.values()), mapping, self.observer.note)
            self._prepare_index(definition, exists=existing is not None)
            json_sources = [source for source in sources if source not in tables]
            planned = _merged(mapping, {"properties": fields.additions})
            additions = fields.additions | fractional_fields(json_sources, planned, self.observer.note)
            additions = unmapped(documents.fields, planned) | additions
            if additions and _leaves_types_to_guesswork(mapping):
                self._put_mapping({"properties": additions})
            readers: Readers = {
                source: table.read(fields.of_table[table])
                if (table := tables.get(source))
                else read_json(source, self.id_field)
                for source in sources
            }
            return self._send(readers | {documents: documents.read()})

    def _list_documents(self, paths: list[Path], spool: Path, alone: bool) -> Documents:
        if alone and self.id_field is not None:
            raise IllegalArgumentError("--id is for JSON and tables; the id of any other file is its path")
        documents = Documents(paths, self.encoding, spool)
        if skipped := ", ".join(f"{count:,} {cause}" for cause, count in sorted(documents.skipped.items())):
            self.observer.note(f"Files skipped: {skipped}")
        if alone and not documents:
            raise IllegalArgumentError(
                "found no text, Markdown, HTML or e-mail; to load JSON or tables, name the files"
            )
        return documents

    def _survey(self, source: Source) -> Table:
        table = Table(source, self.table_options, self.id_field)
        if table.layout.header_line > 1 and self.table_options.header_line is None:
            self.observer.note(f"{source.name}:{table.layout.header_line}: the header is here; lines above are skipped")
        return table

    def _prepare_index(self, definition: dict[str, Any], exists: bool) -> None:
        if not exists:
            self.client.call("PUT", index_path(self.index), definition)
            return
        if "mappings" in definition:
            self._put_mapping(definition["mappings"])
        if unused := " and ".join(sorted(definition.keys() - {"mappings"})):
            self.observer.note(f"[{self.index}] exists and keeps its own {unused}, not those in {self.mapping_file}")

    def _put_mapping(self, mapping: dict[str, Any]) -> None:
        self.client.call("PUT", f"{index_path(self.index)}/_mapping", mapping)

    def _send(self, readers: Readers) -> Tally:
        total_bytes = sum(source.size for source in readers) or 1
        finished_bytes = 0

        def advance(tally: Tally) -> None:
            self.observer.advance(tally, min(1, (finished_bytes + source.position) / total_bytes))

        with Sink(self.client, self.index, self.observer.reject, advance) as sink:
            for source, reader in readers.items():
                try:
                    for item in reader:
                        if isinstance(item, Write):
                            sink.add(item)
                        else:
                            sink.reject(item)
                except InputError as error:  # what came before the damage, and the other files, still load
                    sink.reject(error.rejection)
                finished_bytes += source.size
            sink.flush()
        self.client.call("POST", f"{index_path(self.index)}/_refresh")
        return sink.tally


def _read_definition(source: Source) -> dict[str, Any]:
    """The body of a request to create an index. The file holds that, or only its `mappings`."""
    with source.open() as text:
        try:
            content = msgspec.json.decode(text.read(), type=dict[str, Any])
            definition = content if content.keys() & INDEX_SECTIONS else {"mappings": content}
            msgspec.convert(definition.get("mappings", {}), _Object)
        except msgspec.DecodeError as error:
            raise source.error(None, f"this is not a mapping in JSON ({error})") from None
    return definition


class _Object(msgspec.Struct):
    """As much of a mapping's shape as the loader relies on. The server checks the rest."""

    type: str = "object"
    properties: "dict[str, _Object]" = {}


def _merged(existing: dict[str, Any], update: dict[str, Any]) -> dict[str, Any]:
    merged = existing | update
    for key in existing.keys() & update.keys():
        if isinstance(existing[key], dict) and isinstance(update[key], dict):
            merged[key] = _merged(existing[key], update[key])
    return merged


def _leaves_types_to_guesswork(mapping: dict[str, Any]) -> bool:
    return mapping.get("dynamic", True) in (True, "true") and not mapping.get("dynamic_templates")
