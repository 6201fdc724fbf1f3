"""Takes a request's operations through their pipelines, before anything else is done with them."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from tamis.cluster.transport import action
from tamis.errors import IllegalStateError, TamisError
from tamis.node.ingest.choice import choose_pipelines
from tamis.node.ingest.compiled import NO_PIPELINE
from tamis.node.ingest.forwarding import ask_ingest_node, catch_up
from tamis.node.ingest.messages import Choice, Group, Ingested
from tamis.node.node import Node
from tamis.node.operations import NO_COPIES, Operation, Receipt, Target, UpdateResult, Written

MAX_REROUTES = 30
_DROPPED = UpdateResult("noop", version=-3, seq_no=-2, primary_term=0, routing=None, source=None)


def has_pipelines(node: Node, operations: Sequence[Operation]) -> bool:
    seen: set[Target] = set()
    target = None
    for operation in operations:
        if operation.target is not target:
            target = operation.target
            if target not in seen and choose_pipelines(node, target) is not None:
                return True
            seen.add(target)
    return False


async def ingest(node: Node, written: Written) -> None:
    """Gives `written` new operations, and the results of those that fail or are dropped. The old ones do not change."""
    started = time.monotonic()
    written.operations = operations = list(written.operations)
    visited: dict[int, list[str]] = {}
    groups = _grouped(node, operations, (at for at in range(len(operations)) if at not in written.results))
    if not groups:
        return
    while groups:
        try:
            done = await ask_ingest_node(node, _run_groups, groups)
        except TamisError as error:
            written.results |= {position: error for group in groups for position in group.operations}
            break
        moving = []
        for position, is_rerouted in done.moved.items():
            indices = visited.setdefault(position, [operations[position].target.index])
            moved = done.operations[position]
            indices.append(moved.target.index)
            if is_rerouted and (indices[-1] in indices[:-1] or len(indices) > MAX_REROUTES):
                done.errors[position] = IllegalStateError(f"index cycle detected: [{', '.join(indices)}]")
            else:
                moved.target = replace(moved.target, pipeline=None if is_rerouted else NO_PIPELINE)
                moving.append(position)
        _record(done, operations, written)
        groups = _grouped(node, operations, moving)
    written.ingest_millis = int((time.monotonic() - started) * 1000)


def _record(done: Ingested, operations: list[Operation], written: Written) -> None:
    for position, operation in done.operations.items():
        operations[position] = operation
    written.results |= done.errors
    for position in done.dropped:
        written.results[position] = _DROPPED
        written.receipts[position] = Receipt(operations[position].target.index, NO_COPIES, forced_refresh=False)


def _grouped(node: Node, operations: Sequence[Operation], positions: Iterable[int]) -> list[Group]:
    choices: dict[Target, Choice | None] = {}
    batches: defaultdict[Choice | None, dict[int, Operation]] = defaultdict(dict)
    target, batch = None, {}
    for position in positions:
        operation = operations[position]
        if operation.target is not target:  # neighbours mostly share one, which spares hashing it
            target = operation.target
            if target not in choices:
                choices[target] = choose_pipelines(node, target)
            batch = batches[choices[target]]
        if operation.source is not None or (operation.update is not None and operation.update.upsert is not None):
            batch[position] = operation
    return [Group(choice, batch) for choice, batch in batches.items() if choice is not None and batch]


@action(lane="writes")
async def _run_groups(node: Node, groups: list[Group]) -> Ingested:
    await catch_up(node)
    with node.new_context() as context:
        return await node.pipelines.run(context, groups)
