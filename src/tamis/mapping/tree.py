"""The objects and fields of a mapping by path, and how definitions are merged into them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from copy import copy
from typing import Any, Self, cast

from tamis.errors import IllegalArgumentError, MapperParsingError
from tamis.mapping.fields import AliasField, DenseVectorField, Environment, FieldType, JoinField, build_field
from tamis.mapping.fields.metadata import RESERVED_NAMES, metadata_fields
from tamis.mapping.objects import NestedType, ObjectType, RootType
from tamis.mapping.parameters import Definition, show
from tamis.mapping.runtime import COMPOSITE, read_runtime_fields

ROOT = ""
MAX_DEPTH = 128  # whatever `index.mapping.depth.limit` says, since mappings are read and printed by recursion

Entries = Mapping[str, ObjectType | FieldType]
_NO_ENTRIES: Entries = {}


class FieldLimitError(IllegalArgumentError):
    def __init__(self, limit: int) -> None:
        super().__init__(f"Limit of total fields [{limit}] has been exceeded")


def parent_of(path: str) -> str:
    return path.rpartition(".")[0]


def child_of(parent: str, key: str) -> str:
    return f"{parent}.{key}" if parent else key


def lineage(path: str) -> Iterator[str]:
    """The path and the objects around it, innermost first, without the root."""
    while path:
        yield path
        path = parent_of(path)


def split_name(name: str) -> list[str]:
    """The keys that a dotted name stands for. Dots at its end mean nothing."""
    if not name:
        raise IllegalArgumentError("field name cannot be an empty string")
    if not name.strip("."):
        raise IllegalArgumentError("field name cannot contain only dots")
    keys = name.rstrip(".").split(".")
    if not all(key.strip() for key in keys):
        raise IllegalArgumentError(f"field name cannot contain only whitespace: ['{name[:100]}']")
    return keys


class FieldTree:
    """Mutable: a `Mapping` never changes its own, and updates work on a copy."""

    def __init__(self, root: RootType, environment: Environment) -> None:
        self.root = root
        self.environment = environment
        self.metadata_fields = metadata_fields(environment)
        self.entries: dict[str, ObjectType | FieldType] = {}  # an object comes before its contents
        self.field_count = 0  # objects and multi-fields count too
        self.nested_count = 0

    def copy(self) -> Self:
        duplicate = copy(self)
        duplicate.entries = dict(self.entries)
        return duplicate

    def add_properties(self, parent: str, properties: Any, built: Entries = _NO_ENTRIES) -> None:
        """A field of `built`, which must have the same environment, is used again if its definition is the same."""
        if not properties:
            return
        if not isinstance(properties, dict):
            raise MapperParsingError(
                f"[properties] of [{parent or '_doc'}] must be an object, not [{show(properties)}]"
            )
        for name, definition in properties.items():
            *object_keys, last_key = split_name(name)
            path = parent
            for key in object_keys:
                path = child_of(path, key)
                if not isinstance(self.entries.get(path), ObjectType):
                    self.add(path, {})
            self.add(child_of(path, last_key), definition, built)

    def add(self, path: str, definition: Any, built: Entries = _NO_ENTRIES) -> None:
        """Defines a field or an object inside an existing object, or updates the one that is there."""
        if not isinstance(definition, dict):
            raise MapperParsingError(
                f"Expected map for property [fields] on field [{path}] but got [{show(definition)}]"
            )
        if path in RESERVED_NAMES:
            raise MapperParsingError(f"Field [{path}] is defined more than once: it is a metadata field")
        if path.count(".") >= MAX_DEPTH:
            raise _too_deep(path, MAX_DEPTH)
        type_name = definition.get("type", "object")
        if type_name not in ("object", "nested"):
            if not isinstance(field := built.get(path), FieldType) or field.definition != definition:
                field = build_field(path, definition, self.environment)
            if self.flat_holder(path) is not None:
                self._check_own_name(field)
            self._put(field)
            return
        if "type" not in definition and definition and not definition.keys() & {"properties", *ObjectType.parameters}:
            raise MapperParsingError(f"No type specified for field [{path}]")
        given = {key: value for key, value in definition.items() if key not in ("type", "properties")}
        stays_nested = "type" not in definition and self.is_nested(path)
        added = NestedType(path, given) if type_name == "nested" or stays_nested else ObjectType(path, given)
        if (holder := self.flat_holder(path)) is None:
            self._put(added)
        elif isinstance(added, NestedType) or not added.enabled or added.dynamic not in (None, self.dynamic_of(holder)):
            raise MapperParsingError(
                f"Object [{path}] cannot be flattened into [{holder or '_doc'}], which has [subobjects] set to false: "
                "it is nested or disabled, or its [dynamic] differs"
            )
        self.add_properties(path, definition.get("properties"), built)

    def flat_holder(self, path: str) -> str | None:
        """The object around the path that has `subobjects: false`. Below it, dots are only part of names."""
        outer = path
        while outer := outer.rpartition(".")[0]:
            if isinstance(entry := self.entries.get(outer), ObjectType):
                return None if entry.subobjects else outer
        return None if self.root.subobjects or not path else ROOT

    def _check_own_name(self, field: FieldType) -> None:
        """Where there are no objects, a field may lie under another, whose multi-fields are named alike."""
        outer = [each for each in map(self.entries.get, lineage(parent_of(field.name))) if isinstance(each, FieldType)]
        is_taken = any(field.name in _inner_names(each) or each.takes_members for each in outer)
        if is_taken or not self.entries.keys().isdisjoint(_inner_names(field)):
            raise MapperParsingError(f"Field [{field.name}] or one of its multi-fields is defined more than once")

    def _put(self, entry: ObjectType | FieldType) -> None:
        old = self.entries.get(entry.name)
        if old is not None:
            entry = _merged(old, entry)
            self._count(old, -1)
        self._count(entry, 1)
        self.entries[entry.name] = entry

    def remove_last(self) -> None:
        self._count(self.entries.popitem()[1], -1)

    def _count(self, entry: ObjectType | FieldType, step: int) -> None:
        self.field_count += step * (len(entry.with_multi_fields()) if isinstance(entry, FieldType) else 1)
        self.nested_count += step * isinstance(entry, NestedType)

    def dynamic_of(self, path: str) -> str:
        """What happens to unknown fields in an object: `true`, `false`, `strict` or `runtime`."""
        for entry in map(self.entries.get, lineage(path)):
            if isinstance(entry, ObjectType) and entry.dynamic:
                return entry.dynamic
        return self.root.dynamic or "true"

    def is_runtime_only(self, path: str) -> bool:
        """Whether a runtime field stands there, so that a document's value stays in its source and maps nothing."""
        definition = self.root.runtime.get(path)
        is_leaf = isinstance(definition, dict) and definition.get("type") != COMPOSITE
        is_in_object = not parent_of(path) or isinstance(self.entries.get(parent_of(path)), ObjectType)
        return is_leaf and (is_in_object or self.flat_holder(path) is not None) and path not in self.entries

    def add_runtime(self, path: str, definition: Definition) -> None:
        read_runtime_fields({path: definition}, self.environment)  # refuses a bad one
        limit = self.environment.settings.total_fields_limit
        if self.field_count + len(self.root.runtime) >= limit:
            raise FieldLimitError(limit)
        self.root = self.root.merged(RootType(ROOT, {"runtime": {path: definition}}))

    def is_nested(self, path: str) -> bool:
        return isinstance(self.entries.get(path), NestedType)

    def nested_paths(self, path: str) -> list[str]:
        """The nested objects at and around a path, innermost first."""
        return [outer for outer in lineage(path) if self.is_nested(outer)] if self.nested_count else []

    def holding_levels(self, path: str) -> list[int]:
        """The rows that take a field's values, by how deeply they are nested: its own, and those that include it."""
        if not self.nested_count:
            return [0]
        around = [cast(NestedType, self.entries[outer]) for outer in self.nested_paths(path)]
        levels = {len(around)}
        for level, nested in zip(range(len(around), 0, -1), around, strict=True):
            if level in levels and nested.include_in_parent:
                levels.add(level - 1)
            if level in levels and nested.include_in_root:
                levels.add(0)
        return sorted(levels)

    def check_limits(self, entry: ObjectType | FieldType) -> None:
        """Raises if the entry, or the tree with it, is past a limit that the index's settings set."""
        settings = self.environment.settings
        if self.field_count > settings.total_fields_limit:
            raise FieldLimitError(settings.total_fields_limit)
        if self.nested_count > settings.nested_fields_limit:
            raise IllegalArgumentError(f"Limit of nested fields [{settings.nested_fields_limit}] has been exceeded")
        # The root's fields are at depth 1, and an object counts as deep as its fields would be.
        if isinstance(entry, ObjectType) and entry.name.count(".") + 2 > settings.depth_limit:
            raise _too_deep(entry.name, settings.depth_limit)
        multi_field_keys = entry.multi_fields if isinstance(entry, FieldType) else ()
        for key in (entry.name.rpartition(".")[2], *multi_field_keys):
            if len(key) > settings.field_name_length_limit:
                raise IllegalArgumentError(
                    f"Field name [{key}] is longer than the limit of [{settings.field_name_length_limit}] characters"
                )

    def check_references(self, field: FieldType) -> None:
        self._check_copies(field)
        if isinstance(field, JoinField):
            joins = [name for name, entry in self.entries.items() if isinstance(entry, JoinField)]
            if len(joins) > 1 or self.nested_paths(field.name):
                raise IllegalArgumentError(f"Only one [join] field can be defined, outside nested ones, got {joins}")

    def check_alias(self, alias: AliasField, target: FieldType | None) -> None:
        if isinstance(self.entries.get(alias.path), AliasField):
            problem = "an alias cannot refer to " + ("itself" if alias.path == alias.name else "another alias")
        elif target is None or target.is_metadata:
            problem = "an alias must refer to an existing field in the mappings"
        elif self.nested_paths(alias.name) != self.nested_paths(alias.path):
            problem = "an alias must have the same nested scope as its target"
        else:
            return
        raise MapperParsingError(f"Invalid [path] value [{alias.path}] for field alias [{alias.name}]: {problem}.")

    def _check_copies(self, field: FieldType) -> None:
        for destination in field.copy_to:
            split_name(destination)
            if destination in RESERVED_NAMES or isinstance(self.entries.get(destination), ObjectType):
                raise IllegalArgumentError(f"Cannot copy to field [{destination}] since it is an object or metadata")
            if isinstance(self.entries.get(destination), AliasField):
                raise IllegalArgumentError(f"Cannot copy to a field alias [{destination}].")
            if isinstance(self.entries.get(destination), DenseVectorField):
                raise IllegalArgumentError(f"Cannot copy to field [{destination}] since it is a [dense_vector]")
            outer = map(self.entries.get, lineage(parent_of(destination)))
            if destination not in self.entries and any(isinstance(each, FieldType) for each in outer):
                raise IllegalArgumentError(f"[copy_to] may not be used to copy to a multi-field: [{destination}]")
            if not set(self.nested_paths(destination)) <= set(self.nested_paths(field.name)):
                raise IllegalArgumentError(
                    f"Illegal combination of [copy_to] and [nested] mappings: [copy_to] of [{field.name}] may only copy"
                    f" data to the current nested document or any of its parents, however it names [{destination}]"
                )

    def to_dict(self) -> Definition:
        properties: defaultdict[str, Definition] = defaultdict(dict)
        for path, entry in reversed(self.entries.items()):
            holder = self.flat_holder(path)
            parent = parent_of(path) if holder is None else holder
            key = path.removeprefix(parent and f"{parent}.")
            printed = entry.definition if isinstance(entry, FieldType) else entry.to_dict(_by_name(properties[path]))
            properties[parent][key] = printed
        return self.root.to_dict(_by_name(properties[ROOT]))


def _merged(old: ObjectType | FieldType, new: ObjectType | FieldType) -> ObjectType | FieldType:
    if isinstance(old, FieldType) and isinstance(new, FieldType):
        return old.merged(new)
    if isinstance(old, ObjectType) and isinstance(new, ObjectType):
        return old.merged(new)
    raise IllegalArgumentError(f"can't merge a non object mapping [{old.name}] with an object mapping")


def _inner_names(field: FieldType) -> set[str]:
    return {each.name for whole in field.with_multi_fields() for each in (whole, *whole.parts)} - {field.name}


def _by_name(properties: Definition) -> Definition:
    return dict(sorted(properties.items()))


def _too_deep(path: str, limit: int) -> IllegalArgumentError:
    return IllegalArgumentError(f"Limit of mapping depth [{limit}] has been exceeded due to object field [{path}]")
