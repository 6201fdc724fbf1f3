"""Runtime fields: a search works their values out by a script, or reads them from the source."""

from typing import Any, NamedTuple

from tamis.errors import MapperParsingError
from tamis.mapping.fields import Environment, FieldType, build_field
from tamis.mapping.parameters import Definition, show

RUNTIME_TYPES = ("boolean", "date", "double", "geo_point", "ip", "keyword", "long")
COMPOSITE = "composite"


class RuntimeField(NamedTuple):
    field: FieldType  # as if it had doc values and no index
    script: Any  # as the user wrote it, or None
    member: str | None  # of the maps that a composite field's script emits
    ignores_errors: bool


def overlaid(definitions: Definition, changes: Definition) -> Definition:
    return {name: definition for name, definition in (definitions | changes).items() if definition is not None}


def read_runtime_fields(definitions: Definition, environment: Environment) -> dict[str, RuntimeField]:
    """By name. A composite field stands for its members."""
    fields = {}
    for name, definition in definitions.items():
        if not isinstance(definition, dict):
            raise MapperParsingError(f"Expected map for runtime field [{name}] definition but got [{show(definition)}]")
        given = dict(definition)
        script, on_error = given.pop("script", None), given.pop("on_script_error", "fail")
        if on_error not in ("fail", "continue"):
            raise MapperParsingError(f"Unknown value [{show(on_error)}] for [on_script_error] of [{name}]")
        members: Any = {None: given}
        if given.get("type") == COMPOSITE:
            members = given.get("fields")
            if script is None or not members or not isinstance(members, dict) or len(given) > 2:
                raise MapperParsingError(f"composite runtime field [{name}] takes a [script] and its [fields]")
        for member, parameters in members.items():
            path = name if member is None else f"{name}.{member}"
            fields[path] = RuntimeField(_field(path, parameters, environment), script, member, on_error == "continue")
    return fields


def _field(name: str, parameters: Any, environment: Environment) -> FieldType:
    type_name = parameters.get("type") if isinstance(parameters, dict) else None
    if type_name is None:
        raise MapperParsingError(f"No type specified for runtime field [{name}]")
    if type_name not in RUNTIME_TYPES:
        raise MapperParsingError(f"No handler for type [{show(type_name)}] declared on runtime field [{name}]")
    if unknown := parameters.keys() - {"type", "meta", *(("format", "locale") if type_name == "date" else ())}:
        raise MapperParsingError(f"unknown parameter [{min(unknown)}] on runtime field [{name}] of type [{type_name}]")
    return build_field(name, parameters | {"index": False}, environment)
