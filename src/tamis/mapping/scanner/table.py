"""A mapping as kernels read it: a hash table from an object and a key to a node, and each node's targets."""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import takewhile
from typing import cast

import numpy as np

from tamis.mapping.fields import ConstantKeywordField, DenseVectorField, FieldType
from tamis.mapping.fields.metadata import DOC_COUNT, IGNORED, NESTED_PATH, RESERVED_NAMES
from tamis.mapping.objects import NestedType, ObjectType
from tamis.mapping.scanner.tokenizer import NONE
from tamis.mapping.tree import ROOT, FieldTree, lineage, parent_of
from tamis.native import (
    I32,
    PADDING,
    U8,
    Array,
    Bytes,
    Growable,
    Int32,
    Struct,
    UInt8,
    compare_bytes,
    copy,
    entry_point,
    hash_bytes,
    inlined,
    reserve,
)
from tamis.native.structs import StructT
from tamis.segment.schema import FieldSpec

ROOT_NODE = 0
IGNORED_FIELD, NESTED_PATH_FIELD = 0, 1  # their places among the specs
MAX_FIELDS_FORESEEN = 1 << 16


class Role(IntEnum):
    OBJECT = 0
    NESTED = 1
    DISABLED = 2
    METADATA = 3
    PREFIX = 4  # only the start of fields' names, where `subobjects` is false
    LEAF = 5
    POINT = 6  # a leaf to which an array of numbers is one value
    MAP = 7  # a leaf inside which a dotted key may go on
    VECTOR = 8  # a leaf that takes its whole value at once


class Dynamic(IntEnum):
    TRUE = 0
    FALSE = 1
    STRICT = 2
    RUNTIME = TRUE  # either way the walk stops, for the field to be mapped


class Node(Struct):
    parent: Int32  # its `scope`
    scope: Int32  # the first node that had this path
    path_start: Int32  # the path lies in `Paths.names`, and ends with the key
    key_start: Int32
    key_end: Int32
    first_target: Int32
    last_target: Int32  # not included
    role: UInt8
    dynamic: UInt8
    nesting: UInt8  # how many nested objects are at or around it
    is_unsettled: UInt8  # its first value adds to the mapping: what it is copied to, a constant, or `dims`
    is_flat: UInt8  # it lies where `subobjects` is false, so even a leaf may have members
    bucket: Int32
    next_in_bucket: Int32


class Target(Struct):
    """A field that takes the values of a leaf: its own field, a multi-field, or one that it is copied to."""

    field: Int32  # its place among the specs, or NONE if segments hold nothing for it
    name_start: Int32
    name_end: Int32
    nesting: UInt8
    has_null_value: UInt8
    form: UInt8  # this and the rest are the field's `Shortcut`
    limit: int
    scale: float
    reads_strings: UInt8
    stencil_start: Int32  # among the names
    stencil_end: Int32


class Paths(Struct):
    nodes: Growable[Array[Node]]
    targets: Growable[Array[Target]]
    names: Growable[U8]
    buckets: I32  # the latest node of each
    node_count: int
    target_count: int
    name_size: int
    nested_objects_limit: int


@inlined
def _bucket_of(paths: Paths, parent: int, key_hash: int) -> int:
    return (key_hash + parent) & (len(paths.buckets) - 1)


@inlined
def find_node(paths: Paths, parent: int, key: Bytes, key_hash: int) -> int:
    index: int = paths.buckets[_bucket_of(paths, parent, key_hash)]
    while index != NONE:
        node = paths.nodes[index]
        if node.parent == parent and compare_bytes(paths.names[node.key_start : node.key_end], key) == 0:
            break
        index = node.next_in_bucket
    return index


@entry_point
def _append(paths: Paths, nodes: Array[Node], targets: Array[Target], names: Bytes) -> None:
    paths.nodes = reserve(paths.nodes, paths.node_count + len(nodes))
    paths.targets = reserve(paths.targets, paths.target_count + len(targets))
    paths.names = reserve(paths.names, paths.name_size + len(names) + PADDING)
    copy(paths.nodes[paths.node_count :], nodes)
    copy(paths.targets[paths.target_count :], targets)
    copy(paths.names[paths.name_size :], names)
    for index in range(paths.node_count, paths.node_count + len(nodes)):
        node = paths.nodes[index]
        node.bucket = _bucket_of(paths, node.parent, hash_bytes(paths.names[node.key_start : node.key_end]))
        node.next_in_bucket = paths.buckets[node.bucket]
        paths.buckets[node.bucket] = index
    paths.node_count += len(nodes)
    paths.target_count += len(targets)
    paths.name_size += len(names)


class PathTable:
    """Equal trees give equal tables. A mapping's own table never changes; a draft's grows with its tree."""

    def __init__(self, tree: FieldTree) -> None:
        self._tree = tree
        settings = tree.environment.settings
        fields_foreseen = max(len(tree.entries), min(settings.total_fields_limit, MAX_FIELDS_FORESEEN))
        buckets = np.full(1 << fields_foreseen.bit_length(), NONE, np.int32)
        self.paths = Paths(buckets=buckets, nested_objects_limit=settings.nested_objects_limit)
        self.node_paths: list[str] = []
        self.target_fields: list[FieldType] = []
        self.specs: list[FieldSpec] = []
        self._spec_indexes: dict[str, int] = {}
        self._scopes: dict[str, int] = {}
        self.spec_index(tree.metadata_fields[IGNORED])
        self.spec_index(tree.metadata_fields[NESTED_PATH])
        self.add([ROOT, *RESERVED_NAMES, *tree.entries, *filter(tree.is_runtime_only, tree.root.runtime)])

    def copy_for(self, tree: FieldTree) -> "PathTable":
        """One that can grow with a copy of the tree."""
        table, own = object.__new__(PathTable), self.paths
        table._tree = tree
        table.paths = Paths(buckets=np.full_like(own.buckets, NONE), nested_objects_limit=own.nested_objects_limit)
        _append(table.paths, own.nodes[: own.node_count], own.targets[: own.target_count], own.names[: own.name_size])
        table.node_paths, table.target_fields, table.specs = [*self.node_paths], [*self.target_fields], [*self.specs]
        table._spec_indexes, table._scopes = dict(self._spec_indexes), dict(self._scopes)
        return table

    def spec_index(self, field: FieldType) -> int:
        if field.spec is not None and field.name not in self._spec_indexes:
            self._spec_indexes[field.name] = len(self.specs)
            self.specs.append(field.spec)
        return self._spec_indexes.get(field.name, NONE)

    def add(self, new_paths: Iterable[str], are_settled: bool = False) -> None:
        """A path that is added again gets a new node, which hides the old one."""
        nodes: list[tuple[int, ...]] = []
        targets: list[tuple[float, ...]] = []
        names = bytearray()
        name_size = self.paths.name_size

        def add_name(name: str) -> tuple[int, int]:
            start = name_size + len(names)
            names.extend(name.encode())
            return start, name_size + len(names)

        for path in self._with_prefixes(new_paths):
            entry = self._tree.root if path == ROOT else self._tree.entries.get(path)
            entry = self._tree.metadata_fields[path] if path == DOC_COUNT else entry
            first_target = len(self.target_fields)
            receivers, is_unsettled = self._receivers(entry) if isinstance(entry, FieldType) else ([], False)
            for field in receivers:
                named, has_null_value = (self.spec_index(field), *add_name(field.name)), field.null_value is not None
                *shortcut, stencil = field.shortcut
                for nesting in self._tree.holding_levels(field.name):
                    targets.append((*named, nesting, has_null_value, *shortcut, *add_name(stencil)))
                    self.target_fields.append(field)
                for part in field.parts:
                    self.spec_index(part)

            scope = self._scopes.setdefault(path, len(self.node_paths))
            self.node_paths.append(path)
            parent = NONE if path == ROOT else self._scopes[parent_of(path)]
            start, end = add_name(path)
            key_start = end - len(path.rpartition(".")[2].encode())
            dynamic, nesting = Dynamic[self._tree.dynamic_of(path).upper()], len(self._tree.nested_paths(path))
            place = parent, scope, start, key_start, end, first_target, len(self.target_fields)
            role = _role(path, entry, self._tree)
            is_flat = role is not Role.METADATA and self._tree.flat_holder(path) is not None
            is_unsettled = role is Role.PREFIX or (is_unsettled and not are_settled)
            nodes.append((*place, role, dynamic, nesting, is_unsettled, is_flat, NONE, NONE))
        _append(self.paths, _array_of(Node, nodes), _array_of(Target, targets), np.frombuffer(names, np.uint8))

    def _with_prefixes(self, paths: Iterable[str]) -> Iterator[str]:
        for path in paths:
            if (parent := parent_of(path)) not in self._scopes:
                yield from reversed(list(takewhile(lambda outer: outer not in self._scopes, lineage(parent))))
            yield path

    def _receivers(self, leaf: FieldType) -> tuple[list[FieldType], bool]:
        """The fields that take a leaf's values, and whether the first value has to settle some."""
        destinations = [leaf, *map(self._tree.entries.get, leaf.copy_to)]
        mapped = [field for field in destinations if isinstance(field, FieldType)]
        receivers = [field for whole in mapped for field in whole.with_multi_fields()]
        awaits_constant = isinstance(leaf, ConstantKeywordField) and leaf.value is None
        awaits_dims = isinstance(leaf, DenseVectorField) and leaf.dims is None
        return receivers, awaits_constant or awaits_dims or len(mapped) < len(destinations)

    def checkpoint(self) -> tuple[int, int, int, int]:
        return len(self.node_paths), len(self.target_fields), len(self.specs), self.paths.name_size

    def roll_back(self, checkpoint: tuple[int, int, int, int]) -> None:
        node_count, target_count, spec_count, name_size = checkpoint
        for node in self.paths.nodes[node_count : self.paths.node_count][::-1]:
            self.paths.buckets[node["bucket"]] = node["next_in_bucket"]
        for path in self.node_paths[node_count:]:
            if self._scopes.get(path, NONE) >= node_count:
                del self._scopes[path]
        for spec in self.specs[spec_count:]:
            del self._spec_indexes[spec.name]
        del self.node_paths[node_count:], self.target_fields[target_count:], self.specs[spec_count:]
        self.paths.node_count, self.paths.target_count, self.paths.name_size = node_count, target_count, name_size


def _array_of(struct: type[StructT], rows: Sequence[tuple[float, ...]]) -> Array[StructT]:
    return cast(Array[StructT], np.array(rows, struct.dtype))


def _role(path: str, entry: ObjectType | FieldType | None, tree: FieldTree) -> Role:
    if entry is None:
        return Role.METADATA if path in RESERVED_NAMES else Role.DISABLED if tree.is_runtime_only(path) else Role.PREFIX
    if isinstance(entry, DenseVectorField):
        return Role.VECTOR
    if isinstance(entry, FieldType):
        return Role.MAP if entry.takes_members else Role.POINT if entry.takes_objects else Role.LEAF
    if not entry.enabled:
        return Role.DISABLED
    return Role.NESTED if isinstance(entry, NestedType) else Role.OBJECT
