"""The inner nodes of a mapping: objects, nested objects and the root."""

from typing import Any, Self

from tamis.errors import IllegalArgumentError, MapperParsingError
from tamis.mapping import timestamps
from tamis.mapping.dates import date_format
from tamis.mapping.parameters import (
    Configured,
    Definition,
    Parameter,
    Update,
    boolean,
    json_object,
    one_of,
    show,
    texts,
)
from tamis.mapping.runtime import overlaid
from tamis.mapping.templates import read_templates

DYNAMIC_DATE_FORMATS = ["strict_date_optional_time", "yyyy/MM/dd HH:mm:ss||yyyy/MM/dd"]


class ObjectType(Configured):
    """Immutable. The `FieldTree` knows what is in it."""

    type = "object"

    dynamic = Parameter[str | None]("dynamic", None, one_of("true", "false", "strict", "runtime"), Update.FREELY)
    enabled = Parameter("enabled", True, boolean)
    subobjects = Parameter("subobjects", True, boolean)

    def unknown_parameter(self, key: str, value: Any) -> MapperParsingError:
        subject = f"Mapping definition for [{self.name}]" if self.name else "Root mapping definition"
        return MapperParsingError(f"{subject} has unsupported parameters:  [{key} : {show(value)}]")

    def merged(self, update: "ObjectType") -> Self:
        """Unlike a field, an object keeps the parameters that the update does not name."""
        if update.type != self.type:
            raise IllegalArgumentError(f"can't merge a non-nested mapping [{self.name}] with a nested mapping")
        merged = type(self)(self.name, self.given | update.given)
        self.check_update(merged)
        return merged

    def to_dict(self, properties: Definition) -> Definition:
        printed = {"type": self.type} if self.type == "nested" or (self.name and not properties) else {}
        return printed | self.printed_parameters() | ({"properties": properties} if properties else {})


class NestedType(ObjectType):
    """Each of its objects is a row of its own, in the block of its document."""

    type = "nested"

    include_in_parent = Parameter("include_in_parent", False, boolean, echoed=True)
    include_in_root = Parameter("include_in_root", False, boolean, echoed=True)


def _date_formats(value: Any) -> list[str]:
    patterns = [] if value == "none" else texts(value)
    for pattern in patterns:
        if pattern.startswith("epoch_"):
            raise ValueError(f"Epoch [{pattern}] is not supported as dynamic date format")
        date_format(pattern)
    return patterns


def _switch(value: Any) -> Definition:
    if json_object(value).keys() != {"enabled"}:
        raise ValueError("it takes only [enabled]")
    return {"enabled": boolean(value["enabled"])}


class RootType(ObjectType):
    timestamp = Parameter[Definition](timestamps.OPTION, {"enabled": False}, _switch, Update.FREELY)
    meta = Parameter[Definition | None]("_meta", None, json_object, Update.FREELY)
    dynamic_date_formats = Parameter(
        "dynamic_date_formats", DYNAMIC_DATE_FORMATS, _date_formats, Update.FREELY, echoed=True
    )
    dynamic_templates = Parameter[list[Definition]]("dynamic_templates", [], read_templates, Update.FREELY, echoed=True)
    date_detection = Parameter("date_detection", True, boolean, Update.FREELY, echoed=True)
    numeric_detection = Parameter("numeric_detection", False, boolean, Update.FREELY, echoed=True)
    runtime = Parameter[Definition]("runtime", {}, json_object, Update.FREELY)

    def merged(self, update: ObjectType) -> Self:
        """Runtime fields are replaced one by one, and null removes one."""
        if "runtime" in update.given:
            update = RootType(self.name, update.given | {"runtime": overlaid(self.runtime, update.given["runtime"])})
        return super().merged(update)


class SourceOptions(Configured):
    type = "_source"

    enabled = Parameter("enabled", True, boolean)
    includes = Parameter[list[str]]("includes", [], texts)
    excludes = Parameter[list[str]]("excludes", [], texts)


class RoutingOptions(Configured):
    type = "_routing"

    required = Parameter("required", False, boolean)
