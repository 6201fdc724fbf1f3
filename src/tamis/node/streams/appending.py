"""Which writes a data stream takes: new documents under its own name, and changes under a backing index's."""

from tamis.cluster.index_parts import Backing
from tamis.errors import IllegalArgumentError
from tamis.node.operations import Operation, Written


def refuse_misdirected(backing: Backing, is_direct: bool, batch: dict[int, Operation], written: Written) -> None:
    """Takes such operations out of the batch. `is_direct` means that they name the backing index itself."""
    object_to = _objection_of_index if is_direct else _objection_of_stream
    unusual = [(position, each) for position, each in batch.items() if is_direct or not each.create or each.routing]
    for position, operation in unusual:
        if reason := object_to(backing, operation):
            written.results[position] = IllegalArgumentError(reason)
            del batch[position]


def _objection_of_stream(backing: Backing, operation: Operation) -> str | None:
    if not operation.create:
        return "only write ops with an op_type of create are allowed in data streams"
    if operation.routing and not backing.options.allow_custom_routing:
        return (
            f"index request targeting data stream [{backing.stream}] specifies a custom routing but the "
            "[allow_custom_routing] setting was not enabled in the data stream's template."
        )
    return None


def _objection_of_index(backing: Backing, operation: Operation) -> str | None:
    if operation.source is None or (operation.condition is not None and operation.condition.if_seq_no is not None):
        return None
    kind = "create" if operation.create else "index and no if_primary_term and if_seq_no set"
    return (
        f"index request with op_type={kind} targeting backing indices is disallowed, "
        f"target corresponding data stream [{backing.stream}] instead"
    )
