"""The commands that change a schema, and the update of the mapping that they come to."""

from typing import Any

from tamis.api.solr.bodies import listed
from tamis.api.solr.params import Params, UnservedError
from tamis.api.solr.schema import defaults
from tamis.api.solr.schema.analyzers import ANALYZER_KEYS
from tamis.api.solr.schema.defaults import Described
from tamis.api.solr.schema.description import Description, mapping_type
from tamis.api.solr.schema.fields import Field
from tamis.api.solr.schema.schema import VERSION
from tamis.errors import IllegalArgumentError
from tamis.mapping.fields import FieldType
from tamis.mapping.mapping import Mapping
from tamis.mapping.parameters import Definition, show
from tamis.query.dsl.solr_syntax import UNIQUE_KEY

Command = tuple[str, Described]

_FLAGS = (
    *("indexed", "stored", "multiValued", "required", "sortMissingFirst", "sortMissingLast", "omitNorms"),
    *("omitTermFreqAndPositions", "omitPositions"),
    # These say how Solr stores what the engine can always give.
    *("docValues", "uninvertible", "large", "termVectors", "termPositions", "termOffsets"),
)
_FIELD_KEYS = (*_FLAGS, "type", "default")
_TYPE_KEYS = (*_FLAGS, *ANALYZER_KEYS, "class", "positionIncrementGap", "precisionStep")


def mapping_update(mapping: Mapping, commands: list[Command]) -> Definition:
    before, after = Description.stored_in(mapping), Description.stored_in(mapping)
    if before is None or after is None:
        raise IllegalArgumentError("this index was not created as a collection; change it through its [_mapping]")
    for action, arguments in commands:
        _apply(after, action, arguments, mapping)
    for source, destination in after.copies:
        _check_copy(after, source, destination, mapping)
    for name, described in after.fields.items():
        if "default" in described:  # one that does not suit the field would make every update fail
            Field(name, mapping_type(after.properties(described))).value(described["default"])
    update = after.mapping(mapping.tree.root.meta)
    for name, field in mapping.tree.entries.items():
        if isinstance(field, FieldType) and (changed := _redefined(field, before, after)):
            update["properties"][name] = changed
    return update


def _redefined(field: FieldType, before: Description, after: Description) -> Definition | None:
    """Of a field that documents have used. The mapping refuses a change that would need them indexed again."""
    old, new = before.definition(field.name), after.definition(field.name)
    if new is not None:
        return None if new == old else new
    if old is not None:
        raise IllegalArgumentError(f"documents have used the field [{field.name}], so it cannot be deleted")
    dropped, wanted = before.destinations(field.name), after.destinations(field.name)
    kept = [name for name in field.copy_to if name not in dropped]
    return None if dropped == wanted else field.to_dict() | {"copy_to": kept + wanted}


def _apply(schema: Description, action: str, arguments: Described, mapping: Mapping) -> None:
    verb, _, noun = action.partition("-")
    if noun == "copy-field" and verb in ("add", "delete"):
        _change_copies(schema, verb, arguments)
        return
    if noun not in ("field", "dynamic-field", "field-type") or verb not in ("add", "replace", "delete"):
        raise UnservedError("schema command", action)
    name, is_type = arguments.get("name"), noun == "field-type"
    table, title = schema.types if is_type else schema.fields, noun.replace("-", " ").capitalize()
    _check_name(name, noun)
    is_guessed = noun == "field" and mapping.field(str(name)) is not None and not schema.rule_for(str(name))
    if verb == "add" and (name in table or is_guessed or name == VERSION):
        raise IllegalArgumentError(f"{title} '{name}' already exists.")
    if verb != "add" and name not in table and not is_guessed:
        raise IllegalArgumentError(f"{title} '{name}' is not present in this schema.")
    if is_type and verb != "add":
        _check_type_is_free(schema, str(name), verb)
    if verb != "delete":
        table[str(name)] = _properties(arguments, is_type)
    elif is_guessed or name == UNIQUE_KEY:
        raise IllegalArgumentError(f"documents use the field [{name}], so it cannot be deleted")
    else:
        del table[str(name)]


def _check_name(name: Any, noun: str) -> None:
    if not isinstance(name, str) or not name:
        raise IllegalArgumentError(f"a {noun} needs a [name]")
    if noun == "dynamic-field":
        if name.count("*") != 1 or "*" not in (name[0], name[-1]):
            raise IllegalArgumentError(f"the name of dynamic field [{name}] must either begin or end with a star")
    elif "*" in name or (noun == "field-type" and "." in name):
        raise IllegalArgumentError(f"[{name}] cannot be the name of a {noun}")


def _check_type_is_free(schema: Description, name: str, verb: str) -> None:
    if name in defaults.TYPES:
        raise IllegalArgumentError(f"cannot {verb} the built-in field type [{name}]; add one of another name")
    if verb == "delete" and (user := next((key for key, each in schema.fields.items() if each["type"] == name), None)):
        raise IllegalArgumentError(f"Can't delete '{name}' because it's the field type of '{user}'.")


def _properties(arguments: Described, is_type: bool) -> Described:
    properties = {key: value for key, value in arguments.items() if key != "name"}
    if unknown := properties.keys() - (_TYPE_KEYS if is_type else _FIELD_KEYS):
        raise UnservedError("property", min(unknown))
    if is_type:
        mapping_type(properties)
    elif not isinstance(properties.get("type"), str):
        raise IllegalArgumentError(f"the field [{arguments['name']}] needs a [type]")
    elif "*" in arguments["name"] and ("default" in properties or "required" in properties):
        raise IllegalArgumentError("a dynamic field can be neither required nor have a default")
    flags = Params.of((key, show(value)) for key, value in properties.items() if key in _FLAGS)
    return properties | {key: flags.flag(key) for key in flags}


def _change_copies(schema: Description, verb: str, arguments: Described) -> None:
    if unknown := arguments.keys() - {"source", "dest"}:
        raise UnservedError("property", min(unknown))
    if len(arguments) < 2:
        raise IllegalArgumentError("a copy field needs a [source] and a [dest]")
    for destination in listed(arguments["dest"]):
        copy = show(arguments["source"]), show(destination)
        if verb == "delete" and copy not in schema.copies:
            raise IllegalArgumentError(f"Copy field directive not found: '{copy[0]}' -> '{copy[1]}'")
        schema.copies = [each for each in schema.copies if each != copy] + [copy] * (verb == "add")


def _check_copy(schema: Description, source: str, destination: str, mapping: Mapping) -> None:
    if "*" in destination:
        raise UnservedError("pattern as a copy field's [dest]", destination)
    for name in (destination,) if source == "*" else (source, destination):
        if not (schema.rule_for(name) or mapping.field(name)):
            raise IllegalArgumentError(f"copyField '{name}' matches neither a field nor a dynamic field.")
