"""Dynamic mapping: the fields that a batch of documents adds, a document at a time."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import Any, Self, cast

from tamis.errors import BadRequestError, IllegalArgumentError
from tamis.mapping.dates import date_format
from tamis.mapping.fields import ConstantKeywordField, DenseVectorField, FieldType
from tamis.mapping.fields.base import NumberText
from tamis.mapping.fields.dense_vector import LEAST_DYNAMIC_DIMS, MAX_DIMS
from tamis.mapping.fields.numbers import NUMBER
from tamis.mapping.objects import DYNAMIC_DATE_FORMATS, ObjectType
from tamis.mapping.parameters import Definition, show
from tamis.mapping.scanner.table import PathTable
from tamis.mapping.templates import DEFAULT_TYPES, RUNTIME_DEFAULTS, Template
from tamis.mapping.tree import MAX_DEPTH, FieldTree, child_of, lineage, parent_of, split_name

INTEGER = re.compile(r"[+-]?[0-9]+")
STRING_DEFINITION = {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}
LONGEST_DATE = 200


class StrictMappingError(BadRequestError):
    type = "strict_dynamic_mapping_exception"

    @classmethod
    def about(cls, parent: str, key: str) -> Self:
        return cls(f"mapping set to strict, dynamic introduction of [{key}] within [{parent or '_doc'}] is not allowed")


class Draft:
    """A mapping's tree and table, which grow as fields are met. What a document adds is then kept or discarded."""

    def __init__(self, tree: FieldTree, table: PathTable) -> None:
        self.tree = tree.copy()
        self.table = table.copy_for(self.tree)
        self._templates = [Template(named) for named in tree.root.dynamic_templates]
        self._copiers: defaultdict[str, set[str]] = defaultdict(set)  # the fields that copy to or into each path
        self._note_copiers(tree.entries.values())
        self.keep()

    def keep(self) -> None:
        self._entry_count, self._checkpoint = len(self.tree.entries), self.table.checkpoint()
        self._root = self.tree.root
        self._replaced: dict[str, FieldType] = {}

    def discard(self) -> None:
        self.tree.root = self._root
        self.tree.entries.update(self._replaced)
        self._replaced = {}
        self._cut_to(self._entry_count)
        self.table.roll_back(self._checkpoint)

    def _cut_to(self, entry_count: int) -> None:
        while len(self.tree.entries) > entry_count:
            self.tree.remove_last()

    def add_field(self, parent: str, key: str, sample: Any, number_count: int = 0) -> None:
        """`sample` is the first value of the field, with a number as its `NumberText` and any object as `{}`.

        `number_count` is the length of the array that holds it, if that holds nothing but numbers.
        """
        split_name(key)  # refuses a blank one
        path = child_of(parent, key)
        if not self.tree.is_runtime_only(path):
            definition, is_runtime = self._define(path, sample, number_count)
            if not is_runtime:
                self._add_indexed(path, definition)
                return
            self.tree.add_runtime(path, definition)
        self.table.add([path])

    def _add_indexed(self, path: str, definition: Definition) -> None:
        """If it raises, nothing is added."""
        known_count = len(self.tree.entries)
        try:
            added = self._extend_tree(path, definition)
        except BadRequestError:
            self._cut_to(known_count)
            raise
        self.table.add([entry.name for entry in added] + [path] * (path not in self.tree.entries))

    def _extend_tree(self, path: str, definition: Definition) -> list[ObjectType | FieldType]:
        known_count = len(self.tree.entries)
        self.tree.add(path, definition)
        added = list(islice(reversed(self.tree.entries.values()), len(self.tree.entries) - known_count))[::-1]
        if not added and len(self.table.node_paths) > MAX_DEPTH * self.tree.environment.settings.total_fields_limit:
            raise IllegalArgumentError(f"too many objects without fields, such as [{path}]")
        self._note_copiers(added)
        for entry in added:
            self.tree.check_limits(entry)
            for affected in map(self.tree.entries.get, (entry.name, *self._copiers.get(entry.name, ()))):
                if isinstance(affected, FieldType):
                    self.tree.check_references(affected)
        return added

    def _note_copiers(self, entries: Iterable[ObjectType | FieldType]) -> None:
        for entry in entries:
            for destination in entry.copy_to if isinstance(entry, FieldType) else ():
                for path in lineage(destination):
                    self._copiers[path].add(entry.name)

    def settle(self, leaf_path: str, sample: Any) -> None:
        """Gives a constant its value, or maps the fields that a leaf is copied to and the objects around them."""
        leaf = cast(FieldType, self.tree.entries[leaf_path])
        if isinstance(leaf, ConstantKeywordField) and not isinstance(sample, dict):
            self._complete(leaf, value=str(show(sample)))
        for destination in leaf.copy_to:
            for path in reversed(list(lineage(destination))):
                if path in self.tree.entries:
                    continue
                parent, key = parent_of(path), path.rpartition(".")[2]
                if self.tree.dynamic_of(parent) == "strict":
                    raise StrictMappingError.about(parent, key)
                if self.tree.dynamic_of(parent) == "false":
                    break
                self.add_field(parent, key, sample if path == destination else {})
        self.table.add([leaf.name], are_settled=True)

    def settle_dims(self, leaf: DenseVectorField, first_vector: Any) -> None:
        self._complete(leaf, dims=len(leaf.elements(first_vector)))
        self.table.add([leaf.name])

    def _complete(self, leaf: FieldType, **parameters: Any) -> None:
        self._replaced[leaf.name] = leaf
        self.tree.add(leaf.name, leaf.to_dict() | parameters)

    def _define(self, path: str, sample: Any, number_count: int) -> tuple[Definition, bool]:
        """And whether that is of a runtime field."""
        kind, pattern = self._detect(sample)
        template = next((template for template in self._templates if template.applies(path, kind)), None)
        is_runtime = kind in RUNTIME_DEFAULTS and self.tree.dynamic_of(parent_of(path)) == "runtime"
        if template is not None:
            definition, is_runtime = template.definition(path, kind), template.is_runtime
        elif is_runtime:
            definition = {"type": RUNTIME_DEFAULTS[kind]}
        elif kind == "double" and LEAST_DYNAMIC_DIMS <= number_count <= MAX_DIMS:
            definition = {"type": DenseVectorField.type}
        else:
            definition = dict(STRING_DEFINITION) if kind == "string" else {"type": DEFAULT_TYPES[kind]}
        if definition["type"] == "date" and pattern is not None and "format" not in definition:
            definition["format"] = pattern
        return definition, is_runtime

    def _detect(self, sample: Any) -> tuple[str, str | None]:
        """The kind of a value, as templates name it, and its format if it is a date that needs one."""
        root = self.tree.root
        if not isinstance(sample, str):
            return "boolean" if isinstance(sample, bool) else "object", None
        if NUMBER.fullmatch(sample):  # never a date, though `2024` could be read as one
            is_number = isinstance(sample, NumberText) or root.numeric_detection
            return ("long" if INTEGER.fullmatch(sample) else "double") if is_number else "string", None
        if root.date_detection and len(sample) <= LONGEST_DATE:
            for pattern in root.dynamic_date_formats:
                if date_format(pattern).try_parse(sample) is not None:
                    return "date", None if pattern == DYNAMIC_DATE_FORMATS[0] else pattern
        return "string", None
