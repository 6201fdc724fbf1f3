"""The privilege that each kind of write needs."""

from collections.abc import Sequence

from tamis.errors import TamisError
from tamis.node.name_syntax import with_dates
from tamis.node.names import Names
from tamis.node.operations import Operation, Written
from tamis.node.security.access import current_principal


def refuse_forbidden(names: Names, operations: Sequence[Operation], written: Written) -> None:
    """An operation that its user may not make fails alone."""
    if current_principal() is None:
        return
    refusals: dict[tuple[str, tuple[str, ...]], TamisError | None] = {}
    for position, operation in enumerate(operations):
        wanted = operation.target.index, _privileges(operation)
        if wanted not in refusals:
            refusals[wanted] = _refusal(names, *wanted)
        if refusal := refusals[wanted]:
            written.results.setdefault(position, refusal)


def _privileges(operation: Operation) -> tuple[str, ...]:
    if (update := operation.update) is not None:
        return ("index",) if update.fetch is None and update.script is None else ("index", "read")
    if operation.source is None:
        return ("delete",)
    return ("create_doc",) if operation.create or operation.generated_id else ("create",)


def _refusal(names: Names, name: str, privileges: Sequence[str]) -> TamisError | None:
    try:
        for privilege in privileges:
            names.require(with_dates(name), privilege)
    except TamisError as refusal:
        return refusal
    return None
