"""An index's mapping: which fields it has, and how it treats those it has not."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from typing import Any, Self, TypeVar

import msgspec

from tamis.analysis.registry import Analysis
from tamis.errors import BadRequestError, IllegalArgumentError, MapperParsingError
from tamis.mapping.fields import AliasField, DateField, DenseVectorField, Environment, FieldType, JoinField, build_field
from tamis.mapping.fields.metadata import SOURCE
from tamis.mapping.index_sort import read_index_sort
from tamis.mapping.objects import RootType, RoutingOptions, SourceOptions
from tamis.mapping.parameters import Definition, show
from tamis.mapping.runtime import overlaid, read_runtime_fields
from tamis.mapping.scan import BatchScanner, Scan
from tamis.mapping.scanner.documents import Documents
from tamis.mapping.scanner.table import PathTable
from tamis.mapping.similarity import read_similarities
from tamis.mapping.source import SourcePolicy
from tamis.mapping.templates import Template
from tamis.mapping.timestamps import TIMESTAMP
from tamis.mapping.tree import MAX_DEPTH, ROOT, Entries, FieldTree
from tamis.segment.schema import ROUTING
from tamis.settings import IndexSettings
from tamis.wildcards import matches

OptionsT = TypeVar("OptionsT", SourceOptions, RoutingOptions)

IDENTITY = {each.name for each in (IndexSettings.uuid, IndexSettings.provided_name, IndexSettings.creation_date)}


class Mapping:
    """Immutable. `Mapping(mapping.to_dict(), mapping.settings)` is the same mapping again.

    The constructor does not enforce the `index.mapping.*.limit` settings, since they can be lowered below what an
    index already holds. A new mapping from a user comes through `create`, which does.
    """

    def __init__(self, definition: Definition, settings: IndexSettings, analysis: Analysis | None = None) -> None:
        self.settings = settings
        self.analysis = analysis or Analysis(settings.analysis)
        environment = Environment(settings, self.analysis, read_similarities(settings.similarity))
        self._read(definition, environment, {})

    def _read(self, definition: Definition, environment: Environment, built: Entries) -> None:
        with _parsing():
            definition = without_type_name(definition)
            self._source_options = _read_options(SourceOptions, definition)
            self._routing_options = _read_options(RoutingOptions, definition)
            self._adopt(_read_tree(definition, environment, built))

    @classmethod
    def create(cls, definition: Definition, settings: IndexSettings, analysis: Analysis | None = None) -> Self:
        mapping = cls(definition, settings, analysis)
        mapping.analysis.check_limits(settings)
        mapping._check_new()
        return mapping

    def _adopt(self, tree: FieldTree) -> None:
        self.tree = tree
        leaves = [entry for entry in tree.entries.values() if isinstance(entry, FieldType)]
        self.aliases = {leaf.name: leaf for leaf in leaves if isinstance(leaf, AliasField)}
        self.join = next((leaf for leaf in leaves if isinstance(leaf, JoinField)), None)
        self.graphs = {leaf.name: leaf.graph for leaf in leaves if isinstance(leaf, DenseVectorField) and leaf.graph}
        fields = [field for leaf in leaves if leaf.name not in self.aliases for field in leaf.with_multi_fields()]
        self._indexed_fields = {field.name: field for field in fields if not field.is_hidden}
        self._all_indexed = {each.name: each for field in fields for each in (field, *field.parts)}
        self._adopt_runtime(tree.root.runtime)
        self.source = SourcePolicy(self._source_options, leaves, tree.nested_paths)
        self.index_sort = read_index_sort(self.settings, self._root_field)
        self.routing_required = self._routing_options.required or self.settings.routing_partition_size > 1
        self.requires_timestamp: bool = tree.root.timestamp["enabled"]
        vars(self).pop("paths", None)

    def _root_field(self, name: str) -> FieldType | None:
        return None if self.tree.nested_paths(name) else self._indexed_fields.get(name)

    def _adopt_runtime(self, definitions: Definition) -> None:
        """A runtime field hides an indexed one of the same name."""
        self.runtime = read_runtime_fields(definitions, self.tree.environment)
        self.fields = self._indexed_fields | {name: runtime.field for name, runtime in self.runtime.items()}
        concrete = self._all_indexed | self.fields | self.tree.metadata_fields
        targets = {name: concrete[alias.path] for name, alias in self.aliases.items() if alias.path in concrete}
        self._listed_fields, self._all_fields = targets | self.fields, targets | concrete
        vars(self).pop("likeness", None)

    @cached_property
    def likeness(self) -> object:
        """Equal for the mappings of indices that differ only in who they are, as those from one template do."""
        if self.runtime:  # which may be a search's own
            return object()
        chosen = [entry for entry in self.settings.raw.items() if entry[0] not in IDENTITY]
        return self.analysis, hashlib.sha256(msgspec.json.encode([self.to_dict(), chosen])).digest()

    def with_runtime(self, definitions: Definition) -> Self:
        """With a search's `runtime_mappings`."""
        changed = copy(self)
        changed._adopt_runtime(overlaid(self.tree.root.runtime, definitions))
        return changed

    def _check_new(self) -> None:
        for entry in self.tree.entries.values():
            self.tree.check_limits(entry)
            if isinstance(entry, FieldType):
                self.tree.check_references(entry)
        if self.join and self.settings.routing_partition_size > 1:
            raise IllegalArgumentError(f"cannot create join field [{self.join.name}] for a partitioned index")
        timestamp = self.tree.entries.get(TIMESTAMP)
        if self.requires_timestamp and not (isinstance(timestamp, DateField) and timestamp.doc_values):
            raise IllegalArgumentError(
                f"data stream timestamp field [{TIMESTAMP}] must be of type [date] or [date_nanos], with doc values"
            )
        for alias in self.aliases.values():
            self.tree.check_alias(alias, self._all_fields.get(alias.path))
        with _parsing():
            for template in map(Template, self.tree.root.dynamic_templates):
                template.check(self.tree.environment)

    def merged(self, update: Definition) -> Self:
        """With a user's update applied. Raises if it contradicts what is already mapped."""
        with _parsing():
            update = without_type_name(update)
            kept = {"subobjects": False} if not self.tree.root.subobjects else {}
            root = _read_tree(kept | update, self.tree.environment, {}).root
            source, routing = _read_options(SourceOptions, update), _read_options(RoutingOptions, update)
        if SOURCE in update:
            self._source_options.check_update(source)
        if ROUTING in update:
            self._routing_options.check_update(routing)
        tree = self.tree.copy()
        tree.root = tree.root.merged(root)
        tree.add_properties(ROOT, update.get("properties"))
        merged = self.with_tree(tree)
        merged._check_new()
        return merged

    def redefined(self, definition: Definition) -> Self:
        """Another mapping with the same settings. It builds only the fields that differ."""
        changed = copy(self)
        changed._read(definition, self.tree.environment, self.tree.entries)
        return changed

    def with_tree(self, tree: FieldTree) -> Self:
        changed = copy(self)
        changed._adopt(tree)
        return changed

    def to_dict(self) -> Definition:
        options = {part.type: part.printed_parameters() for part in (self._routing_options, self._source_options)}
        return {name: printed for name, printed in options.items() if printed} | self.tree.to_dict()

    def field(self, name: str) -> FieldType | None:
        """A leaf field, multi-field, metadata field or key of a flattened one. An alias gives its target."""
        if (field := self._all_fields.get(name)) is not None:
            return field
        keys = name.split(".", MAX_DEPTH)
        for count in range(len(keys) - 1, 0, -1):
            if (whole := self._all_fields.get(".".join(keys[:count]))) is not None:
                return whole.member(".".join(keys[count:]))
        return None

    def matching(self, pattern: str) -> list[FieldType]:
        return list(dict.fromkeys(self.named(pattern).values()))

    def named(self, pattern: str) -> dict[str, FieldType]:
        """The names that fit, aliases too, and their fields. A metadata field or hidden one has to be named in full."""
        if "*" not in pattern:
            return {pattern: field} if (field := self.field(pattern)) else {}
        return {name: field for name, field in self._listed_fields.items() if matches(pattern, name)}

    def fields_under(self, path: str) -> list[FieldType]:
        """The fields at any depth inside an object."""
        prefix = f"{path}."
        return [field for name, field in self.fields.items() if name.startswith(prefix)]

    def stand_in(self, name: str, type_name: str) -> FieldType:
        """A field of this type with default parameters, which is not added: for a sort's `unmapped_type`."""
        return build_field(name, {"type": type_name}, self.tree.environment)

    def scan(self, sources: Sequence[bytes], ids: Sequence[str], routings: Sequence[str | None] | None = None) -> Scan:
        """Validates JSON documents and extracts their values. It changes nothing, so any thread may call it.

        With `routings`, it also refuses a child in a join that has none.
        """
        return BatchScanner(self, Documents(sources, ids, routings)).run()

    @cached_property
    def paths(self) -> PathTable:
        """The mapping as the scanner's kernel reads it."""
        return PathTable(self.tree)


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except BadRequestError as error:
        raise MapperParsingError(f"Failed to parse mapping: {error.reason}") from error


def without_type_name(definition: Any) -> Definition:
    if isinstance(definition, dict) and definition.keys() == {"_doc"}:
        definition = definition["_doc"]
    if not isinstance(definition, dict):
        raise MapperParsingError(f"a mapping must be an object, not [{show(definition)[:100]}]")
    return definition


def _read_options(options_class: type[OptionsT], definition: Definition) -> OptionsT:
    given = definition.get(options_class.type, {})
    if not isinstance(given, dict):
        raise MapperParsingError(f"[{options_class.type}] config must be an object")
    return options_class(options_class.type, given)


def _read_tree(definition: Definition, environment: Environment, built: Entries) -> FieldTree:
    given = {key: value for key, value in definition.items() if key not in ("properties", SOURCE, ROUTING)}
    tree = FieldTree(RootType(ROOT, given), environment)
    tree.add_properties(ROOT, definition.get("properties"), built)
    return tree
