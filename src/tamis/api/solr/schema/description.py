"""The schema as its user describes it, kept in the mapping's `_meta`.

Every field in it becomes a dynamic template. So documents get the same fields through both APIs, and a field can be
replaced or deleted until a document has used it.
"""

from typing import Any

import msgspec

from tamis.api.solr.params import UnservedError
from tamis.api.solr.schema import defaults
from tamis.api.solr.schema.analyzers import analyzer_names
from tamis.api.solr.schema.defaults import Described
from tamis.errors import IllegalArgumentError
from tamis.mapping.mapping import Mapping
from tamis.mapping.parameters import Definition
from tamis.query.dsl.solr_syntax import UNIQUE_KEY
from tamis.wildcards import matches

FORMAT_VERSION = 1
META_KEY = "solr"
STRING_COPIES = "*_str"  # of guessed text fields, for sorting and facets
LONGEST_STRING_COPY = 256


class Description(msgspec.Struct, kw_only=True):
    format: int = FORMAT_VERSION
    types: dict[str, Described]
    fields: dict[str, Described]  # dynamic ones too, whose names have a star
    copies: list[tuple[str, str]]  # from where to where

    @classmethod
    def default(cls) -> "Description":
        return cls(types=dict(defaults.TYPES), fields=defaults.FIELDS | defaults.DYNAMIC_FIELDS, copies=[])

    @classmethod
    def stored_in(cls, mapping: Mapping) -> "Description | None":
        """None for an index that was not created as a collection."""
        if (stored := (mapping.tree.root.meta or {}).get(META_KEY)) is None:
            return None
        try:
            description = msgspec.convert(stored, cls)
        except msgspec.ValidationError as problem:
            raise IllegalArgumentError(f"the mapping's [_meta.{META_KEY}] is no schema: {problem}") from None
        if description.format > FORMAT_VERSION:
            raise IllegalArgumentError(f"the schema has format [{description.format}], which needs a newer release")
        return description

    def rule_for(self, name: str) -> str | None:
        """The field's own name, or else the longest pattern that fits it."""
        if name in self.fields:
            return name
        return max((pattern for pattern in self.fields if matches(pattern, name)), key=len, default=None)

    def properties(self, field: Described) -> Described:
        """With those that it takes from its type."""
        if field["type"] not in self.types:
            raise IllegalArgumentError(f"Field type '{field['type']}' not found.")
        return self.types[field["type"]] | field

    def destinations(self, name: str) -> list[str]:
        return [to for source, to in self.copies if to != name and matches(source, name)]

    def definition(self, name: str) -> Definition | None:
        """The mapping of a field, or of the fields that fit a pattern, if the schema describes it."""
        if (rule := self.rule_for(name)) is None:
            return None
        definition = self._typed(self.fields[rule]) | {"copy_to": self.destinations(name)}
        if rule == STRING_COPIES and definition["type"] == "keyword":
            definition |= {"ignore_above": LONGEST_STRING_COPY, "copy_to": []}
        return definition

    def mapping(self, meta: Definition | None = None) -> Definition:
        named = {*self.fields, *(source for source, _ in self.copies if source != "*")}
        templates = [
            {name: {"match": name, "mapping": self.definition(name)}}
            for name in sorted(named, key=lambda name: ("*" in name, -len(name), name))
            if self.rule_for(name)
        ]
        for kind, type_name in defaults.GUESSES.items():
            has_string_copy = kind == "string" and STRING_COPIES in self.fields
            copies = [*self.destinations("*"), *["{name}_str"] * has_string_copy]
            guessed = self._typed({"type": type_name}) | {"copy_to": copies}
            templates.append({f"guessed {kind}": {"match_mapping_type": kind, "mapping": guessed}})
        return {
            "_meta": (meta or {}) | {META_KEY: msgspec.json.decode(msgspec.json.encode(self))},
            "subobjects": False,
            "dynamic_date_formats": ["strict_date_time||strict_date_time_no_millis"],
            "dynamic_templates": templates,
            "properties": {UNIQUE_KEY: self.definition(UNIQUE_KEY)},
        }

    def _typed(self, field: Described) -> Definition:
        properties = self.properties(field)
        definition: dict[str, Any] = {"type": mapping_type(properties)}
        is_indexed = properties.get("indexed", True)
        if definition["type"] == "text":
            built_in = defaults.BUILT_IN_ANALYZERS.get(field["type"])
            definition |= {"analyzer": built_in} if built_in else analyzer_names(field["type"], properties)
            definition |= {"fielddata": is_indexed, "norms": not properties.get("omitNorms")}
            if properties.get("omitTermFreqAndPositions") or properties.get("omitPositions"):
                definition["index_options"] = "docs" if properties.get("omitTermFreqAndPositions") else "freqs"
            elif is_indexed and "positionIncrementGap" in properties:
                definition["position_increment_gap"] = properties["positionIncrementGap"]
        elif definition["type"] == "date":
            definition["format"] = "strict_date_optional_time||epoch_millis"
        return definition if is_indexed or definition["type"] == "binary" else definition | {"index": False}


def mapping_type(properties: Described) -> str:
    java_class = str(properties.get("class"))
    if (kind := defaults.MAPPING_TYPES.get(java_class.rpartition(".")[2])) is None:
        raise UnservedError("field class", java_class)
    return kind
