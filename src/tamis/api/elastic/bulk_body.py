"""Reads the lines of a bulk request.

An action line that cannot be read refuses the whole request, since nothing then says what the next line is. Any
other fault belongs to its item alone.
"""

from codecs import BOM_UTF8
from typing import NamedTuple, get_args

import msgspec

from tamis.api.elastic.actions import Action, ActionName, Defaults, as_text, blank_operation, check_action, read_update
from tamis.errors import IllegalArgumentError, TamisError, ValidationError
from tamis.node.operations import Operation, Update

# Fractions are read as text, so that the id 1.50 keeps its spelling.
_decode_action = msgspec.json.Decoder(dict[ActionName, Action], strict=False, float_hook=str).decode
_decode_outline = msgspec.json.Decoder(dict[str, dict[str, msgspec.Raw]]).decode
_PARAMETERS = {field.encode_name for field in msgspec.structs.fields(Action)}
_UNREAD_UPDATE = Update(b"{}")


class Bulk(NamedTuple):
    operations: list[Operation]
    refused: dict[int, TamisError]  # by position in `operations`


def parse_bulk(body: bytes, defaults: Defaults) -> Bulk:
    if not body.endswith(b"\n"):
        raise IllegalArgumentError("The bulk request must be terminated by a newline [\\n]")
    operations: list[Operation] = []
    refused: dict[int, TamisError] = {}
    lines = enumerate(body.removeprefix(BOM_UTF8).split(b"\n")[:-1], start=1)
    last_name = last_action = None
    for number, line in lines:
        try:
            ((name, action),) = _decode_action(line).items()
            document_id, action.id = action.id, None
            if document_id is not None and type(document_id) is not str:
                document_id = as_text(document_id, "_id")
            if action.routing is not None:
                action.routing = as_text(action.routing, "routing")
            if action != last_action or name != last_name:  # as a rule, neighbours differ only in their ids
                last_name, last_action = name, action
                blank, fault = blank_operation(name, action, defaults), _fault(name, action, defaults)
                routing, create, condition, target = blank.routing, blank.create, blank.condition, blank.target
        except (ValueError, RecursionError, TamisError) as problem:
            if not line.strip():
                continue
            raise _malformed(number, line, problem) from None

        source = None
        if name != "delete":
            _, source = next(lines, (0, None))
            if source is None:
                raise IllegalArgumentError(f"Action/metadata line [{number}] is not followed by a document")
        operation = Operation(document_id or "", source, routing, create, document_id is None, condition, target)
        if fault is not None:
            refused[len(operations)] = fault
        if name == "update" or name == "delete":
            try:
                _finish_change(operation, action, defaults)
            except TamisError as error:
                refused.setdefault(len(operations), error)
        operations.append(operation)

    if not operations:
        raise ValidationError("no requests added")
    return Bulk(operations, refused)


def _fault(name: ActionName, action: Action, defaults: Defaults) -> TamisError | None:
    try:
        check_action(action)
    except TamisError as error:
        return error
    return None


def _finish_change(operation: Operation, action: Action, defaults: Defaults) -> None:
    """Unlike a new document, an update or a delete needs an id. An update's second line is no source."""
    lacks_id, operation.generated_id = operation.generated_id, False
    body, operation.source = operation.source, None
    if body is not None:
        operation.update = _UNREAD_UPDATE  # so that it is reported as an update even if its body is bad
        read_update(operation, body, action, defaults)
    if lacks_id:
        raise ValidationError("id is missing")


def _malformed(number: int, line: bytes, problem: Exception) -> IllegalArgumentError:
    """Says what is wrong with an action line, in Elasticsearch's words where it has them."""
    start = f"Malformed action/metadata line [{number}]"
    try:
        outline = _decode_outline(line)
    except (ValueError, RecursionError) as flaw:
        return IllegalArgumentError(f"{start}: {flaw}")
    if not outline:
        return IllegalArgumentError(f"{start}, expected FIELD_NAME but found [END_OBJECT]")
    (name, parameters), *others = outline.items()
    if name not in get_args(ActionName):
        return IllegalArgumentError(
            f"{start}, expected field [create], [delete], [index] or [update] but found [{name}]"
        )
    if others:
        return IllegalArgumentError(f"{start}, expected END_OBJECT but found [{others[0][0]}]")
    if unknown := parameters.keys() - _PARAMETERS:
        return IllegalArgumentError(f"Action/metadata line [{number}] contains an unknown parameter [{min(unknown)}]")
    return IllegalArgumentError(f"{start}: {problem}")
