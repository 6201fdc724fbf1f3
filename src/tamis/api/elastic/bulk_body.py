"""Reads the lines of a bulk request.

An action line that cannot be read refuses the whole request, since nothing then says what the next line is. Any
other fault belongs to its item alone.
"""

from codecs import BOM_UTF8
from itertools import repeat
from typing import Any, NamedTuple, cast, get_args

import msgspec

from tamis.api.elastic.actions import Action, ActionName, Defaults, as_text, blank_operation, check_action, read_update
from tamis.api.elastic.bulk_runs import MAX_RUN, Form, cut_at_id, form_of, read_run
from tamis.errors import IllegalArgumentError, TamisError, ValidationError
from tamis.node.operations import Operation, Update

ALIKE_BEFORE_RUN = 8  # looking for a run costs as much as reading this many lines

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
    bulk = _Reader(body, defaults).read()
    if not bulk.operations:
        raise ValidationError("no requests added")
    return bulk


class _Reader:
    """As a rule, neighbours differ only in their ids. What they share is then worked out once."""

    _name: ActionName | None = None
    _action = Action()  # without its id
    _blank: Operation
    _fault: TamisError | None

    def __init__(self, body: bytes, defaults: Defaults) -> None:
        self._body = body
        self._defaults = defaults
        self._offset = len(BOM_UTF8) if body.startswith(BOM_UTF8) else 0
        self._next_try = 0  # the number of operations at which to look for a run
        self._operations: list[Operation] = []
        self._refused: dict[int, TamisError] = {}

    def read(self) -> Bulk:
        body, operations = self._body, self._operations
        while (start := self._offset) < len(body):
            line = self._next_line()
            try:
                document_id = self._read_action(line)
            except (ValueError, RecursionError, TamisError) as problem:
                if not line.strip():
                    continue
                raise _malformed(self._line_number(start), line, problem) from None
            source, blank, first = None, self._blank, len(operations)
            if self._name != "delete":
                if self._offset == len(body):
                    number = self._line_number(start)
                    raise IllegalArgumentError(f"Action/metadata line [{number}] is not followed by a document")
                source = self._next_line()
            shared = blank.routing, blank.create, document_id is None, blank.condition, blank.target
            operations.append(Operation(document_id or "", source, *shared))
            if len(operations) >= self._next_try and (form := self._form(line, document_id is not None)) is not None:
                self._read_runs(form, shared)
            if self._fault is not None or self._name in ("update", "delete"):
                self._finish_from(first)
        return Bulk(operations, self._refused)

    def _next_line(self) -> bytes:
        start = self._offset
        self._offset = self._body.index(b"\n", start) + 1
        return self._body[start : self._offset - 1]

    def _line_number(self, offset: int) -> int:
        return self._body.count(b"\n", 0, offset) + 1

    def _read_action(self, line: bytes) -> str | None:
        """Returns its id."""
        ((name, action),) = _decode_action(line).items()
        document_id, action.id = action.id, None
        if document_id is not None and type(document_id) is not str:
            document_id = as_text(document_id, "_id")
        if action.routing is not None:
            action.routing = as_text(action.routing, "routing")
        if action != self._action or name != self._name:
            self._blank, self._fault = blank_operation(name, action, self._defaults), _fault(action)
            self._name, self._action = name, action
            self._next_try = max(self._next_try, len(self._operations) + ALIKE_BEFORE_RUN)
        return cast(str | None, document_id)

    def _form(self, line: bytes, has_id: bool) -> Form | None:
        self._next_try = len(self._operations) + ALIKE_BEFORE_RUN
        around_id = cut_at_id(line) if has_id else (line, b"")
        if around_id is None:
            return None
        if has_id:
            (action,) = _decode_action(b"null".join(around_id)).values()
            if action.id is not None:  # the line was cut elsewhere
                return None
        return form_of(*around_id, has_id, has_source=self._name != "delete")

    def _read_runs(self, form: Form, shared: tuple[Any, ...]) -> None:
        while (run := read_run(self._body, self._offset, form)) is not None:
            ids, sources = run.ids or repeat("", run.length), run.sources or repeat(None)
            self._operations += map(Operation, ids, sources, *map(repeat, shared))
            self._offset = run.end
            if run.length < MAX_RUN:
                return
        self._next_try = len(self._operations) + MAX_RUN  # so that the odd line is behind before the next try

    def _finish_from(self, first: int) -> None:
        for position, operation in enumerate(self._operations[first:], first):
            if self._fault is not None:
                self._refused[position] = self._fault
            if self._name in ("update", "delete"):
                try:
                    _finish_change(operation, self._action, self._defaults)
                except TamisError as error:
                    self._refused.setdefault(position, error)


def _fault(action: Action) -> TamisError | None:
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
