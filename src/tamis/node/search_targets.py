"""Chooses the shards that a search visits."""

from collections.abc import Sequence

from tamis.errors import IllegalArgumentError
from tamis.node.index import Index
from tamis.node.node import Node
from tamis.wildcards import matches

SearchTarget = tuple[Index, int]  # an index and one of its shard numbers


def choose_shards(node: Node, indices: Sequence[Index], routings: Sequence[str], preference: str) -> list[SearchTarget]:
    """In the order that breaks ties between hits, which in Elasticsearch is by shard number and then by index."""
    targets = [
        (index, number)
        for index in indices
        for number in (set(index.route(routings)) if routings else range(index.shard_count))
    ]
    if preference.startswith("_shards:"):
        listed, _, preference = preference.removeprefix("_shards:").partition("|")
        wanted = _shard_numbers(listed)
        targets = [(index, number) for index, number in targets if number in wanted]
    if preference.startswith("_"):
        _check_choice_of_copy(node, preference)
    targets.sort(key=lambda target: (target[1], target[0].name))
    return targets


def _shard_numbers(listed: str) -> set[int]:
    try:
        return {int(number) for number in listed.split(",")}
    except ValueError:
        raise IllegalArgumentError(f"the preference [_shards] takes shard numbers, not [{listed}]") from None


def _check_choice_of_copy(node: Node, preference: str) -> None:
    """Each shard has one copy, on this node, so a preference can only rule it out."""
    kind, _, criteria = preference.partition(":")
    if kind not in ("_local", "_only_local", "_prefer_nodes", "_only_nodes"):
        raise IllegalArgumentError(f"no Preference for [{kind}]")
    names = (node.id, node.name, "_local", "_all", "_master")
    if kind == "_only_nodes" and not any(matches(wanted, name) for wanted in criteria.split(",") for name in names):
        raise IllegalArgumentError(f"no data nodes with criteria [{criteria}] found")
